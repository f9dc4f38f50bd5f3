"""Numbers, sizes and times in words, and the one place where a pool's text is made harmless."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

# Controls, line separators, bidirectional overrides, and surrogates (bytes that were not UTF-8).
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out each character that a terminal would obey or could not show. Gives one line."""
    return text if text.isprintable() else _UNSAFE.sub(_spell_out, text)


def _spell_out(match: re.Match[str]) -> str:
    code = ord(match[0])
    if 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code - 0xDC00:02x}"
    return match[0].encode("unicode_escape").decode()


def number(value: float) -> str:
    """1,234 or 0.8: at most two decimals, and none that are not needed."""
    if 0 < abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def plural(count: float, noun: str, nouns: str = "") -> str:
    """1 job, 2 jobs."""
    return f"{number(count)} {noun if count == 1 else nouns or noun + 's'}"


def size(megabytes: float) -> str:
    """512 MB or 31.2 GB, in HTCondor's units of 1,024."""
    for unit, scale in (("TB", 1024**2), ("GB", 1024)):
        if megabytes >= scale:
            return f"{number(round(megabytes / scale, 1))} {unit}"
    return f"{number(round(megabytes, 1))} MB"


def duration(seconds: float) -> str:
    """21 s, 5 min, 2 h 14 min or 3 d 4 h."""
    minutes, seconds = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days} d {hours} h" if hours else f"{days} d"
    if hours:
        return f"{hours} h {minutes} min" if minutes else f"{hours} h"
    return f"{minutes} min" if minutes else f"{seconds} s"


def date(timestamp: float) -> str:
    """A time in UTC, so that an answer reads the same wherever it is opened."""
    try:
        return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    except (OverflowError, ValueError, OSError):
        return f"time {number(timestamp)}"


def listed(items: Iterable[str], most: int = 3) -> str:
    """a, b and c; or a, b, c and 4 more."""
    words = list(items)
    if len(words) > most:
        words[most:] = [f"{number(len(words) - most)} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def shortened(text: str, width: int = 90) -> str:
    """The text, cut to fit inside a sentence."""
    return text if len(text) <= width else text[: width - 1] + "…"


def short_name(name: str) -> str:
    """A submitter or a slot without its domain."""
    return name.rpartition("@")[0] or name
