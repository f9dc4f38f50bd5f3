"""A ClassAd as plain data: attribute names to expression text."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from poolwatch.core.pool.expression import (
    NAME,
    QUOTED_NAME,
    STRING,
    Special,
    Value,
    evaluate,
    is_true,
    literal,
    pretty,
    quote,
)

_PUNCTUATION = re.compile(rf"""{STRING}|{QUOTED_NAME}|["'\[\];]""")
_PLAIN = re.compile(r""""[^"\\]*"|[^"'\[]*""")
"""A value that cannot be the first part of a longer one."""
_ASSIGNMENT = re.compile(rf"({NAME}|{QUOTED_NAME}) = +(.*)")


class Ad(dict[str, str]):
    """Keys are in lower case. The typed readers take any spelling, and give the default for a value
    that is missing or of another type. Treat an ad as frozen."""

    __slots__ = ("spellings",)
    spellings: Mapping[str, str]

    @classmethod
    def of(cls, **values: Value) -> "Ad":
        """An ad of Python values."""
        return cls.of_expressions({name: quote(value) for name, value in values.items()})

    @classmethod
    def of_expressions(cls, texts: Mapping[str, str]) -> "Ad":
        ad = cls((name.lower(), text) for name, text in texts.items())
        ad.spellings = {name.lower(): name for name in texts}
        return ad

    def overlaid(self, other: "Ad") -> "Ad":
        """A copy, in which the other ad's attributes win."""
        ad = Ad(self)
        ad.update(other)
        same = self.spellings is other.spellings
        ad.spellings = self.spellings if same else {**self.spellings, **other.spellings}
        return ad

    def only(self, names: Iterable[str]) -> "Ad":
        """A copy with just these lower-case attributes."""
        ad = Ad((name, self[name]) for name in names if name in self)
        ad.spellings = self.spellings
        return ad

    def expression(self, name: str) -> str:
        return self.get(name.lower(), "")

    def value(self, name: str) -> Value:
        text = self.get(name.lower())
        if text is None:
            return Special.UNDEFINED
        value = literal(text)
        if value is not None:
            return value
        clock = literal(self.get("servertime") or self.get("mycurrenttime") or "0")
        return evaluate(text, self, now=clock if isinstance(clock, int) else 0)

    def text(self, name: str, default: str = "") -> str:
        value = self.value(name)
        return value if isinstance(value, str) else default

    def number(self, name: str, default: float = 0) -> float:
        value = self.value(name)
        return value if isinstance(value, int | float) and abs(value) < 1e19 else default

    def integer(self, name: str, default: int = 0) -> int:
        return int(self.number(name, default))

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.value(name)
        return is_true(value) if isinstance(value, int | float) else default

    def spelling(self, name: str) -> str:
        return self.spellings.get(name.lower(), name)

    def spelled(self) -> list[tuple[str, str]]:
        """Names and expressions as a person would write them, in alphabetical order."""
        return [(self.spelling(name), pretty(text)) for name, text in sorted(self.items())]


class _Assignments(dict[str, tuple[str, str]]):
    """`Name = text` to its two halves. Ads repeat most of their lines, so each is split and kept once."""

    def __init__(self) -> None:
        self.spellings: dict[str, str] = {}
        self._keys: dict[str, str] = {}

    def __missing__(self, line: str) -> tuple[str, str]:
        name, _, text = line.partition(" = ")
        if name not in self._keys or not _PLAIN.fullmatch(text):
            match = _ASSIGNMENT.fullmatch(line)
            if match is None or _split(line) is None:
                raise KeyError(line)
            name, text = match[1].strip("'"), match[2]
            self.spellings.setdefault(self._keys.setdefault(name, name.lower()), name)
        self[line] = pair = self._keys[name], text.strip()
        return pair


def _split(body: str) -> list[str] | None:
    """The parts between top-level semicolons, or None if a quote or bracket is left open."""
    parts, start, depth = [], 0, 0
    for match in _PUNCTUATION.finditer(body):
        token = match[0]
        if token in "\"'":
            return None
        depth += (token == "[") - (token == "]")
        if token == ";" and depth == 0:
            parts.append(body[start : match.start()].strip())
            start = match.end()
    return None if depth else [*parts, body[start:].strip()]


def from_classads(classads: Iterable[Any]) -> list[Ad]:
    """Convert what the bindings return. Their repr is exact, and ASCII whatever bytes an ad holds."""
    assignments = _Assignments()
    ads = []
    for classad in classads:
        body = repr(classad)[2:-2].strip()
        try:
            ad = Ad(map(assignments.__getitem__, body.split("; ") if body else ()))
        except KeyError:  # That split cut through a string or a nested ad.
            ad = Ad(map(assignments.__getitem__, _split(body) or ()))
        ad.spellings = assignments.spellings
        ads.append(ad)
    return ads
