"""Which attributes of the job and of the slot an expression reads, through other attributes too."""

from collections.abc import Mapping
from enum import Enum

from msgspec import Struct

from poolwatch.core.matching.structure import Node, parse
from poolwatch.core.matching.table import Table
from poolwatch.core.pool.expression import Scope, literal, references

MOST_RECURSION = 300
"""classad2 yields `error` at a depth of 400. Near that, only evaluating the whole gives its answer."""
_MOST_INDIRECTIONS = 40


class Side(Enum):
    """Whose expression it is: the ad that MY means."""

    JOB = "job"
    SLOT = "slot"

    __hash__ = object.__hash__  # Enum's own is written in Python, and this is part of every cache key.

    def of(self, scope: Scope) -> "Side":
        """The side that a scope names from here."""
        return self if scope != "target" else Side.SLOT if self is Side.JOB else Side.JOB


class Subject:
    """A job ad, ready to be matched. Jobs with the same `shape` read the same attributes."""

    __slots__ = ("ad", "shape")

    def __init__(self, ad: Mapping[str, str], shape: frozenset[tuple[str, str]] | None = None) -> None:
        self.ad = ad
        # Requirements and Rank vary most, and hardly anything refers to them.
        self.shape = (
            shape
            if shape is not None
            else frozenset(
                pair for pair in ad.items() if literal(pair[1]) is None and pair[0] not in UNSHAPED
            )
        )

    def with_values(self, literals: Mapping[str, str]) -> "Subject":
        return Subject({**self.ad, **literals}, self.shape)


UNSHAPED = frozenset({"requirements", "rank"})
NO_JOB = Subject({})


class Reach(Struct, frozen=True):
    job: tuple[str, ...]
    slot: tuple[str, ...]
    whole: bool
    """It is circular or very deep, so its parts do not add up to its value."""


def reach(table: Table, node: Node, side: Side, job: Subject) -> Reach:
    depths: dict[tuple[Side, str], float] = {}
    unbounded = float("inf")

    def depth_of(node: Node, side: Side, level: int) -> float:
        below = 0.0
        for scope, spelled in references(node.text):
            name, sides = spelled.lower(), [side.of(scope)]
            if not scope and not (side is Side.SLOT and table.column(name).complete):
                sides.append(side.of("target"))
            below = max(below, *(visit(each, name, level) for each in sides))
        return node.depth + below

    def visit(side: Side, name: str, level: int) -> float:
        if (side, name) not in depths:
            depths[side, name] = unbounded  # Seen again before it is done: a cycle.
            if level > _MOST_INDIRECTIONS:
                deferred.append((side, name))
                return unbounded
            depths[side, name] = follow(side, name, level + 1)
        return depths[side, name]

    def follow(side: Side, name: str, level: int) -> float:
        if side is Side.SLOT:
            texts = table.column(name).expressions
        else:
            texts = [job.ad[name]] if name in job.ad and literal(job.ad[name]) is None else []
        return max([depth_of(parse(text), side, level) for text in texts], default=0)

    deferred: list[tuple[Side, str]] = []
    depth = depth_of(node, side, 0)
    while deferred:
        follow(*deferred.pop(), 0)
    job_names, slot_names = (sorted(name for owner, name in depths if owner is each) for each in Side)
    return Reach(tuple(job_names), tuple(slot_names), depth > MOST_RECURSION)
