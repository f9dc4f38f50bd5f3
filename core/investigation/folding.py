"""Fold the varying parts out of a hold reason, so that one trouble makes one row."""

import re
from functools import lru_cache

LONGEST_REASON = 1000

# Error numbers and exit codes tell troubles apart, so they stay.
_PARTS = re.compile(
    r"""
      (?P<kept> \b(?:errno|err|code|status|signal|subcode|HTTP)[\s:=(]{1,3}-?\d+ )
    | (?P<url> \b[a-z][a-z0-9+.-]{1,20}://[^\s'",;)]+ )
    | (?P<address> <[\d.:\[\]a-f]+(?:\?[^>]*)?> | \b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?\b )
    | (?P<slot> \bslot[\d_]+@[\w.@-]*\w )
    | (?P<path> (?<![\w/])\.{0,2}/[^\s'",;:)]+ )
    | (?P<user> (?<=\bby\ user\ )[^\s)]+ )
    | (?P<host> \b(?<![\w.-])[a-z][\w-]*(?:\.[\w-]+)+\.[a-z]{2,}\b )
    | (?P<name> (?<![\w.-])[a-z][a-z_.-]*\d[\w.-]*(?<![.]) )
    | (?P<n> \d+(?:[.,:]\d+)* )
    """,
    re.VERBOSE | re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def folded(reason: str) -> str:
    """`Error from slot1_2@wn7: over 2048 MB` becomes `Error from <slot>: over <n> MB`."""
    words = " ".join(reason[:LONGEST_REASON].split())
    return _PARTS.sub(lambda part: part[0] if part.lastgroup == "kept" else f"<{part.lastgroup}>", words)
