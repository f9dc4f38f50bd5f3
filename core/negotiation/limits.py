"""Concurrency limits: named counters, such as licences, that running jobs draw on."""

import re
from collections.abc import Mapping
from functools import lru_cache

from poolwatch.core.pool.knobs import Knobs

Draws = tuple[tuple[str, float], ...]

_UNLIMITED = 2_308_032
_DRAW = re.compile(r"([a-z_][\w.]*)(?::(\d+\.?\d*))?(?::.*)?")


@lru_cache(maxsize=1 << 12)
def draws(text: str) -> Draws:
    """`matlab, db.events:8` as names and amounts. The negotiator skips a name that it cannot parse."""
    matches = map(_DRAW.fullmatch, text.lower().replace(",", " ").split())
    return tuple((match[1], float(match[2] or 0) or 1.0) for match in matches if match)


def knob_for(name: str, knobs: Knobs) -> str:
    """The setting that caps a limit."""
    candidates = [f"{name.upper()}_LIMIT"]
    if "." in name:
        candidates.append(f"CONCURRENCY_LIMIT_DEFAULT_{name.rpartition('.')[0].upper()}")
    return next(filter(knobs.text, candidates), "CONCURRENCY_LIMIT_DEFAULT")


def cap(name: str, knobs: Knobs) -> float:
    return knobs.number(knob_for(name, knobs), _UNLIMITED)


def exceeded(wanted: Draws, in_use: Mapping[str, float], knobs: Knobs) -> Draws:
    return tuple((name, amount) for name, amount in wanted if in_use.get(name, 0) + amount > cap(name, knobs))


def drawn(in_use: Mapping[str, float], wanted: Draws, times: float = 1) -> Mapping[str, float]:
    """The counters after so many jobs have drawn on them."""
    if not wanted:
        return in_use
    return {**in_use, **{name: in_use.get(name, 0) + amount * times for name, amount in wanted}}
