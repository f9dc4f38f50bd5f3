"""Consistent stand-ins for the words of a pool.

Text is replaced word by word and its punctuation kept, so that `group.user@host` still names that group,
user and host, and expressions still compare as they did.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from ipaddress import IPv4Address

from poolwatch.core.pool.expression import STRING

WORD = r"[^\x00-,./:-@\[-^`{-\x7f]+"
"""Letters of any script, digits, hyphens and underscores."""

_ADDRESS = r"<[\[\d][^<>\s]*>|(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w)|(?:[\da-f]{0,4}:){3,7}[\da-f]{1,4}\b"
_IN_TEXT = re.compile(rf"(?P<address>{_ADDRESS}|(?:[\da-f]{{1,4}}:)+:[\da-f:]*)|{WORD}", re.IGNORECASE)
_IN_CODE = re.compile(
    rf"(?P<comment>(?<!\S)#.*)|(?P<string>{STRING})|(?P<address>{_ADDRESS})"
    rf"|(?P<place>(?<![\w)])/[\w.-]+/[\w./-]*|\b[a-z][a-z\d-]*(?:\.[a-z\d-]+){{2,}})"
    rf"|(?P<word>{WORD})(?P<call>\()?"
)
# HTCondor's own words, which mean something to the analysis and nothing about a site.
_COMMON = re.compile(
    r"""[\d_-]{1,3} | slot[\d_]* | none | nice-user | dedicatedscheduler | jobrouter | true | false
    | undefined | error | is | isnt | my | target | if | else | elif | endif | defined | version | use | end
    | set | default | evalset | evalmacro | copy | rename | delete | name | universe | requirements
    | transform | vanilla | grid | local | condor | batch | slurm | pbs | lsf | sge | arc | yes | no
    | master | collector | negotiator | schedd | startd | job_router | whole | dynamic | absent
    | linux | windows | macos | x86_64 | aarch64 | ppc64le
    | (centos|rocky|almalinux|redhat|debian|ubuntu|sl)\d*""",
    re.VERBOSE,
)


class Pseudonyms:
    def __init__(self, identities: Mapping[str, str], vocabulary: Iterable[str]) -> None:
        """`identities` gives the kind, such as user or host, of each lower-case word that names someone.

        Other words are replaced too, unless they are numbers or in the lower-case vocabulary.
        """
        self._vocabulary = frozenset(vocabulary)
        self._issued: Counter[str] = Counter()
        self._others: dict[str, str] = {}
        self._addresses: dict[str, str] = {}
        # Numbered in order, because the negotiator breaks ties by name.
        private = {word: kind for word, kind in sorted(identities.items()) if not _COMMON.fullmatch(word)}
        digits = {kind: len(str(count)) for kind, count in Counter(private.values()).items()}
        self._identities = {word: self._next(kind, digits[kind]) for word, kind in private.items()}

    def text(self, text: str) -> str:
        """For a string: a name, a list, a path."""
        return _IN_TEXT.sub(lambda part: (self._address if part["address"] else self._word)(part[0]), text)

    def code(self, text: str) -> str:
        """For configuration, in which expressions and unquoted names are mixed. Comments are dropped."""
        return _IN_CODE.sub(self._in_code, text)

    def identifier(self, name: str) -> str:
        """For the name of an attribute or knob, which stays except where it spells out an identity."""
        parts = re.split("([_.])", name)
        for length in range(len(parts), 0, -2):
            for start in range(0, len(parts) - length + 1, 2):
                before, word, after = parts[:start], parts[start : start + length], parts[start + length :]
                if "".join(word).lower() in self._identities:
                    rest = (self.identifier("".join(side)) if side else "" for side in (before, after))
                    return self._word("".join(word)).join(rest)
        return name

    def _in_code(self, part: re.Match[str]) -> str:
        if not (word := part["word"]):
            return "" if part["comment"] else self.text(part[0])
        if part["call"]:
            return part[0]
        if word.lower() in self._identities or not re.search("[A-Z]", word):
            return self._word(word)
        return self.identifier(word)

    def _word(self, word: str) -> str:
        key = word.lower()
        stand_in = self._identities.get(key) or self._others.get(key)
        if stand_in is None:
            if key in self._vocabulary or key.strip("-").isdigit() or _COMMON.fullmatch(key):
                return word
            stand_in = self._others[key] = self._next("word")
        # Some comparisons heed case.
        return stand_in if word == key else stand_in.upper() if word.isupper() else stand_in.capitalize()

    def _address(self, address: str) -> str:
        if address not in self._addresses:
            self._addresses[address] = str(IPv4Address("127.1.0.1") + len(self._addresses))
        return f"<{self._addresses[address]}:9618>" if address.startswith("<") else self._addresses[address]

    def _next(self, kind: str, digits: int = 1) -> str:
        self._issued[kind] += 1
        return f"{kind}{self._issued[kind]:0{digits}}"
