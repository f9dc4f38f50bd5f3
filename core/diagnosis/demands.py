"""What a failing expression asks for, in words that stay true when it has alternatives."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from poolwatch.core.diagnosis.phrases import most_common, quoted
from poolwatch.core.matching.structure import Kind, parse
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.text import plural

_MOST_ARMS = 3
_SHORT = 80
_MOST_FORMULAS = 3
_CARDS = ("availablegpus", "requiregpus")


class Demand(NamedTuple):
    leaf: Clause
    arms: list[Clause]
    """The leaf, and those that would do in its place."""

    @classmethod
    def of(cls, whole: Clause, leaf: Clause | None = None) -> "Demand":
        leaf = leaf or _blamed(whole)
        arms = most_common(_arms(whole.on(leaf.among), leaf))
        if len(arms) > _MOST_ARMS:
            arms.sort(key=lambda arm: not _holds(arm, leaf))
        return cls(leaf, arms or [leaf])

    @property
    def text(self) -> str:
        more = len(self.arms) - _MOST_ARMS
        rest = [plural(more, "other test")] if more > 0 else []
        return " or ".join([*map(quoted, self.arms[:_MOST_ARMS]), *rest])

    def facts(self, most: int = 3) -> str:
        """So many for each arm. One arm may show as a date what another shows as a number."""
        by_name: dict[str, str] = {}
        for fact in (fact for arm in self.arms[:_MOST_ARMS] for fact in islice(arm.each_fact(), most)):
            name = fact.partition(" ")[0]
            by_name[name] = max(by_name.get(name, ""), fact, key=len)
        return "; ".join(by_name.values())

    def against_facts(self, most: int = 3) -> str:
        return ", but ".join(filter(None, [self.text, self.facts(most)]))


def _blamed(clause: Clause) -> Clause:
    first = most_common(part.on(part.failing) for part in clause.conjuncts() if part.failing)[0]
    return max(
        most_common(first.culprits()),
        key=lambda leaf: (leaf.among.bit_count(), "undefined" not in leaf.text.lower()),
    )


def _arms(clause: Clause, leaf: Clause) -> Iterator[Clause]:
    failing = clause.on(clause.failing)
    parts = [part for part in failing.parts() if part.failing]
    if not parts:
        yield from [failing] if failing.among else []
    elif clause.node.kind is Kind.OR:
        for part in parts:
            whole = part.node.kind is Kind.AND and len(part.text) <= _SHORT
            yield from [part.on(part.failing)] if whole else _arms(part, leaf)
    else:
        yield from _arms(max(parts, key=lambda part: (_holds(part, leaf), part.failing.bit_count())), leaf)


def _holds(clause: Clause, leaf: Clause) -> bool:
    return any(each.node.text == leaf.node.text for each in clause.culprits())


def case_blind(leaf: Clause) -> str:
    """The same test without regard to letter case, if that is all that fails it."""
    text = re.sub(r"(?i)^stringListMember\b", "stringListIMember", leaf.node.text)
    if leaf.node.kind is Kind.COMPARISON and leaf.node.operator in ("is", "=?="):
        sides = [leaf.part(part) for part in leaf.node.parts]
        text = " == ".join(side.node.text for side in sides) if isinstance(sides[0].example(), str) else text
    return text if text != leaf.node.text and leaf.part(parse(text)).passing & leaf.failing else ""


def formulas(leaves: Iterable[Clause]) -> Iterator[str]:
    """Of the attributes that these read, those that are worked out from others."""
    names = (name for leaf in leaves for name in leaf.names() if name.node.name not in _CARDS)
    lines = dict.fromkeys(
        f"{name.node.spelling} is a formula: {quoted(part, 200)}, where {part.facts()}"
        for name in names
        for part in name.parts()[:1]
        if part.node is not name.node and part.names()
    )
    return islice(lines, _MOST_FORMULAS)
