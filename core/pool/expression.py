"""ClassAd expressions as text: their literals, the names they read, and evaluation by classad2."""

import re
from collections.abc import Iterable, Mapping
from enum import Enum
from functools import lru_cache
from typing import Any, Literal

import classad2

from poolwatch.core.errors import PoolwatchError

# Loading HTCondor switches classad2 to its rules, under which a bare name falls back to the other ad.
from poolwatch.core.pool import bindings  # noqa: F401
from poolwatch.core.text import shortened


class Special(Enum):
    """The values that are no boolean, number or string. Unlike classad2's own, these are falsy."""

    UNDEFINED = "undefined"
    ERROR = "error"
    COMPOUND = "a list or an ad"

    def __bool__(self) -> bool:
        return False


Value = bool | int | float | str | Special
Scope = Literal["my", "target", ""]

STRING = r'"(?:[^"\\]|\\.)*"'
QUOTED_NAME = r"'(?:[^'\\]|\\.)*'"
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
NAME = r"[A-Za-z_]\w*"
KEYWORDS = frozenset({"true", "false", "undefined", "error", "is", "isnt"})

_CONSTANTS: dict[str, Value] = {
    "true": True,
    "false": False,
    "undefined": Special.UNDEFINED,
    "error": Special.ERROR,
}
_LITERAL = re.compile(rf"(?P<string>{STRING})|(?P<integer>-?\d+)|(?P<real>-?{NUMBER})", re.ASCII)
_REFERENCE = re.compile(
    rf"{STRING}|{NUMBER}|(?:(my|target)\s*\.\s*)?({NAME}|{QUOTED_NAME})(\s*\()?", re.IGNORECASE
)
_CLOCK = re.compile(rf"({STRING})|\btime\s*\(\s*\)|\b(?:(?:my|target)\.)?currenttime\b", re.IGNORECASE)
_UGLY = re.compile(rf"({STRING})|(\d\.\d{{15}}E[-+]\d+)|\b(isnt|is)\b|( {{2,}})")
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)", re.DOTALL)
_NEEDS_ESCAPE = re.compile(rb'["\\]|[^ -~]')
_CONTROLS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))


@lru_cache(maxsize=1 << 16)
def literal(text: str) -> Value | None:
    """The value that the text spells, or None if it has to be evaluated."""
    match = _LITERAL.fullmatch(text)
    if match is None:
        return _CONSTANTS.get(text.lower())
    if match["string"]:
        return _unquote(text)
    return int(text) if match["integer"] and len(text) < 30 else float(text)


def _unquote(text: str) -> str:
    """classad2.unquote raises on bytes that are not UTF-8, which any job owner can write."""
    if "\\" not in text:
        return text[1:-1]

    def byte(match: re.Match[bytes]) -> bytes:
        code = match[1]
        return bytes([int(code, 8) if len(code) == 3 else _CONTROLS.get(code[0], code[0])])

    return _ESCAPE.sub(byte, text[1:-1].encode(errors="surrogateescape")).decode(errors="surrogateescape")


def quote(value: Value) -> str:
    """The literal for a value, safe to put in a constraint."""
    if isinstance(value, Special):
        return "error" if value is Special.ERROR else "undefined"
    if not isinstance(value, str):
        return repr(value).lower()

    def escape(match: re.Match[bytes]) -> bytes:
        return b"\\" + (match[0] if match[0] in b'"\\' else b"%03o" % ord(match[0]))

    return f'"{_NEEDS_ESCAPE.sub(escape, value.encode(errors="surrogateescape")).decode()}"'


def canonical(text: str) -> str:
    """The expression as classad2 writes it. Raises PoolwatchError unless it is exactly one expression."""
    try:
        ad = classad2.ClassAd(f"[before = 0; expression = {text}\n; after = 0]")
        if len(ad) == 3:
            return repr(ad.lookup("expression")).strip()
    except (classad2.ClassAdException, ValueError, KeyError):
        pass
    raise PoolwatchError(f"not a valid ClassAd expression: {shortened(text)}")


def pretty(text: str) -> str:
    """Canonical text as operators write it: 1.25 for 1.250000000000000E+00, and =?= for `is`."""

    def simpler(match: re.Match[str]) -> str:
        string, real, operator, _ = match.groups()
        if string:
            return _ESCAPED_UTF8.sub(lambda run: _unquote(f'"{run[0]}"'), string)
        if real:
            return repr(float(real))
        return {"is": "=?=", "isnt": "=!="}[operator] if operator else " "

    return _UGLY.sub(simpler, text).strip()


_ESCAPED_UTF8 = re.compile(r"(?<!\\)(?:\\[23][0-7]{2})+")


@lru_cache(maxsize=1 << 14)
def references(text: str) -> tuple[tuple[Scope, str], ...]:
    """Each attribute that the text may read, as spelled there. Errs towards too many."""
    found: dict[tuple[Any, str], None] = {}
    for match in _REFERENCE.finditer(text):
        scope, name, call = match.groups()
        if name and not call and name.lower() not in KEYWORDS:
            found[(scope or "").lower(), name.strip("'")] = None
        elif name and name.lower() == "eval":
            # eval() reads whatever its strings name.
            for string in re.findall(STRING, text[match.end() :]):
                found.update(dict.fromkeys(references(_unquote(string))))
    return tuple(found)


@lru_cache(maxsize=1 << 14)
def names_in(text: str) -> frozenset[str]:
    """The names of `references`, in lower case."""
    return frozenset(name.lower() for _, name in references(text))


def reachable(names: Iterable[str], *ads: Mapping[str, str]) -> set[str]:
    """The lower-case names, and all that their definitions in these ads lead to."""
    seen, pending = set(names), list(names)
    while pending:
        name = pending.pop()
        for ad in ads:
            if name in ad and literal(ad[name]) is None:
                new = names_in(ad[name]) - seen
                seen |= new
                pending += new
    return seen


def at_time(text: str, now: float) -> str:
    """The text with its clock stopped."""
    return _CLOCK.sub(lambda match: match[1] or str(int(now)), text) if "ime" in text.lower() else text


Attributes = tuple[tuple[str, str], ...]


@lru_cache(maxsize=1 << 13)
def _classad(attributes: Attributes, now: float) -> Any:
    body = ";".join(f"'{name}'={at_time(text, now)}" for name, text in attributes)
    return classad2.ClassAd(f"[{body}]")


@lru_cache(maxsize=1 << 13)
def _tree(text: str, now: float) -> Any:
    return classad2.ExprTree(at_time(text, now))


def compute(text: str, my: Attributes, target: Attributes, now: float) -> Value:
    """Evaluate with classad2, given only the attributes that the text reads."""
    try:
        other = _classad(target, now)
        own = _classad(my, now)
        # One ad cannot be both sides of a match.
        value = _tree(text, now).eval(own, classad2.ClassAd(repr(other)) if own is other else other)
    except UnicodeError:
        return Special.COMPOUND
    except (classad2.ClassAdException, ValueError, KeyError):
        return Special.ERROR
    if isinstance(value, classad2.Value):
        return Special.UNDEFINED if value is classad2.Value.Undefined else Special.ERROR
    return value if isinstance(value, bool | int | float | str) else Special.COMPOUND


def evaluate(
    text: str, my: Mapping[str, str], target: Mapping[str, str] | None = None, now: float = 0
) -> Value:
    """The value of an expression in one ad, or between two."""
    if (value := literal(text)) is not None:
        return value
    target = target or {}
    names = sorted(reachable(names_in(text), my, target))
    own, other = (tuple((name, ad[name]) for name in names if name in ad) for ad in (my, target))
    return _remembered(text, own, other, now)


_remembered = lru_cache(maxsize=1 << 14)(compute)


def is_true(value: Value | None) -> bool:
    """Whether a match would take the value for true: a string never is, a number other than 0 is."""
    return isinstance(value, int | float) and value != 0
