"""Follow an expression down to the leaves that fail, and find the clauses that conflict."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations, islice
from operator import and_

from msgspec import Struct

from poolwatch.core.matching import bits
from poolwatch.core.matching.evaluation import definitions, reads, truth, value_at, values
from poolwatch.core.matching.outcomes import Truth, is_number
from poolwatch.core.matching.reach import Side, Subject
from poolwatch.core.matching.structure import Kind, Node, parse
from poolwatch.core.matching.table import Table
from poolwatch.core.pool.expression import Special, Value, at_time, literal, pretty, references
from poolwatch.core.text import date, listed, number, shortened

_MOST_SUBSETS = 20_000
_DAY = 86_400
_TIMESTAMP = re.compile(r"entered.*|.*(start|date|time|expir.*|until|deadline|to(retire|die))")


class Clause(Struct, frozen=True):
    """A part of an expression, bound to a job and to the slots that it applies to."""

    table: Table
    node: Node
    side: Side
    job: Subject
    among: int
    via: tuple[str, ...] = ()
    """The attributes that led here, such as Start."""

    @classmethod
    def of(cls, table: Table, text: str, side: Side, job: Subject, among: int) -> "Clause":
        return cls(table, parse(text), side, job, among)

    @property
    def text(self) -> str:
        return pretty(self.node.text)

    @property
    def truth(self) -> Truth:
        return truth(self.table, self.node, self.side, self.job)

    @property
    def passing(self) -> int:
        return self.truth.true & self.among

    @property
    def failing(self) -> int:
        return self.among & ~self.truth.true

    @property
    def job_attributes(self) -> tuple[str, ...]:
        return reads(self.table, self.node, self.side, self.job).job

    @property
    def slot_attributes(self) -> tuple[str, ...]:
        return reads(self.table, self.node, self.side, self.job).slot

    @property
    def attributes(self) -> set[str]:
        return {*self.job_attributes, *self.slot_attributes}

    def on(self, among: int) -> "Clause":
        return Clause(self.table, self.node, self.side, self.job, among, self.via)

    def part(self, node: Node, among: int | None = None) -> "Clause":
        return Clause(self.table, node, self.side, self.job, self.among if among is None else among, self.via)

    def parts(self) -> list["Clause"]:
        """One level down: operands, the branch taken, or what a name is defined as."""
        node = self.node
        if reads(self.table, node, self.side, self.job).whole:
            return []
        if node.kind in (Kind.AND, Kind.OR):
            return [self.part(part) for part in node.parts]
        if node.kind is Kind.CHOICE:
            test = self.part(node.parts[0]).truth
            branches = [
                self.part(node.parts[1], self.among & test.true),
                self.part(node.parts[2], self.among & test.false),
            ]
            # With a constant branch it is the test that explains the outcome.
            telling = all(literal(branch.node.text) is None for branch in branches if branch.failing)
            taken = [branch for branch in branches if branch.among]
            return taken if telling and not self.among & ~(test.true | test.false) else []
        if node.kind is Kind.NAME:
            variants = definitions(self.table, node, self.side, self.job) or []
            found = [
                Clause(self.table, definition, owner, self.job, rows & self.among, (*self.via, node.spelling))
                for rows, definition, owner in variants
                if rows & self.among
            ]
            constant = [clause for clause in found if literal(clause.node.text) is not None]
            if len(constant) < len(found):
                rest = sum(clause.among for clause in constant)
                return [clause for clause in found if clause not in constant] + (
                    [self.on(rest)] if rest else []
                )
        return []

    def conjuncts(self) -> list["Clause"]:
        """The clauses that must all hold, through brackets and names."""
        parts = self.parts() if self.node.kind in (Kind.AND, Kind.NAME) else []
        return [clause for part in parts for clause in part.conjuncts()] if parts else [self]

    def culprits(self) -> Iterator["Clause"]:
        """The leaves that make it fail, each on the slots where it does."""
        failing = self.on(self.failing)
        if failing.among:
            parts = failing.parts()
            for part in parts:
                yield from part.culprits()
            if not parts:
                yield failing

    def names(self) -> list["Clause"]:
        """Each attribute that the text mentions."""
        mentioned = references(self.node.text)
        return [self.part(parse(f"{scope.upper()}.{name}" if scope else name)) for scope, name in mentioned]

    def values(self) -> list[tuple[Value, int]]:
        """What it evaluates to on its slots, commonest first, with counts."""
        return values(self.table, self.node, self.side, self.job).tally(self.among)

    def example(self) -> Value:
        """Its value on the first of its slots."""
        if not self.among:
            return Special.UNDEFINED
        return value_at(self.table, self.node, self.side, self.job, bits.first(self.among))

    def facts(self, most: int = 4) -> str:
        """The values on each side, such as `RequestMemory = 65,536; Memory is 8,000 to 32,000`."""
        return "; ".join(islice(self.each_fact(), most))

    def each_fact(self) -> Iterator[str]:
        return (self._fact(name) for name in self.names() if self.among and name.node.name != "availablegpus")

    def _fact(self, name: "Clause") -> str:
        definition = self.job.ad.get(name.node.name)
        if definition and f"countmatches({name.text}".lower() in self.text.lower():
            return f"{name.text} = {pretty(definition)}"  # It has a value only for one card at a time.
        values, timed = name.values(), at_time(self.node.text, 0) != self.node.text
        text = f"{name.text} {describe(values, timed or bool(_TIMESTAMP.fullmatch(name.node.name)))}"
        past = all(isinstance(value, int) and 1e9 < value < self.table.now - _DAY for value, _ in values)
        return f"{text} (long past)" if timed and past else text


def show(value: Value, as_date: bool = False) -> str:
    if as_date and isinstance(value, int | float) and 1e9 < value < 1e10:
        return date(value)
    if isinstance(value, Special):
        return value.value
    if isinstance(value, bool):
        return str(value).lower()
    return f'"{shortened(value, 60)}"' if isinstance(value, str) else number(value)


def describe(tally: Sequence[tuple[Value, int]], as_dates: bool = False) -> str:
    if len(tally) == 1:
        return f"= {show(tally[0][0], as_dates)}"
    numbers = [value for value, _ in tally if isinstance(value, int | float) and is_number(value)]
    if len(numbers) == len(tally) > 2:
        return f"is {show(min(numbers), as_dates)} to {show(max(numbers), as_dates)}"
    return "is " + listed(f"{show(value, as_dates)} ({number(count)})" for value, count in tally)


def smallest_conflict(sets: Sequence[int], among: int) -> list[int]:
    """The positions of the fewest sets that have no row in common. Empty if all of them have one."""
    if reduce(and_, sets, among):
        return []
    distinct = {rows & among: index for index, rows in reversed(list(enumerate(sets))) if among & ~rows}
    subsets = (subset for size in range(1, len(distinct) + 1) for subset in combinations(distinct, size))
    for subset in islice(subsets, _MOST_SUBSETS):
        if not reduce(and_, subset):
            return sorted(distinct[rows] for rows in subset)
    # Too many to try: settle for a set from which none can be dropped.
    needed = list(distinct)
    for rows in distinct:
        if not reduce(and_, (other for other in needed if other != rows), among):
            needed.remove(rows)
    return sorted(distinct[rows] for rows in needed)
