"""Why no slot suits a job: the clauses of its Requirements, and what sort of flaw each is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.matching.reach import Side, Subject
from poolwatch.core.matching.structure import Kind, clauses
from poolwatch.core.matching.table import Table
from poolwatch.core.matching.tracing import Clause, smallest_conflict
from poolwatch.core.negotiation.offers import Offers
from poolwatch.core.pool.expression import Special

_PLATFORM = re.compile(r"arch|opsys\w*|microarch")
# A startd advertises these only if it has the feature, so their absence is no misspelling.
_FEATURE = re.compile(
    r"has(docker\w*|singularity|container|java|vm|sif|sandboximage|\w*filetransfer\w*|jobdeferral)"
)


class Flaw(Enum):
    SIZE = auto()
    GPU = auto()
    FILESYSTEM = auto()
    TYPE = auto()
    UNDEFINED = auto()
    PLATFORM = auto()
    OTHER = auto()


@dataclass(frozen=True, eq=False)
class Term:
    """One clause that must hold."""

    clause: Clause
    source: str
    """The top-level clause of Requirements that it is part of; empty if only the slot tests it."""
    resource: str

    @cached_property
    def passing(self) -> int:
        return self.clause.table.everything & ~self.clause.failing

    @cached_property
    def leaves(self) -> list[Clause]:
        return list(self.clause.culprits())

    @cached_property
    def undefined(self) -> list[Clause]:
        """The names in its failing leaves that neither the job nor any slot defines."""
        found = {
            name.node.name: name
            for leaf in self.leaves
            for name in leaf.names()
            if name.node.name not in name.job.ad and name.table.column(name.node.name).missing
            if name.node.name != "currenttime" and not _FEATURE.fullmatch(name.node.name)
            if not _reads_nested_ads(leaf)
        }
        return list(found.values())

    @cached_property
    def flaw(self) -> Flaw:
        read = self.clause.attributes
        if "requiregpus" in read or "availablegpus" in read:
            return Flaw.GPU
        if self.resource:
            return Flaw.SIZE
        if "filesystemdomain" in read and "filesystemdomain" in self.clause.job.ad:
            return Flaw.FILESYSTEM
        if any(map(mistyped, self.leaves)):
            return Flaw.TYPE
        if self.undefined:
            return Flaw.UNDEFINED
        of_slots = [
            name for name in self.clause.slot_attributes if not self.clause.table.column(name).missing
        ]
        return Flaw.PLATFORM if of_slots and all(map(_PLATFORM.fullmatch, of_slots)) else Flaw.OTHER


def _reads_nested_ads(leaf: Clause) -> bool:
    """Then a name may belong to one of those."""
    return "[" in leaf.node.text or bool(re.search(r"(?i)countmatches|evalineachcontext", leaf.node.text))


def mistyped(leaf: Clause) -> bool:
    """It is an error wherever it is defined, or it sets a string against something else."""
    if leaf.node.kind is Kind.COMPARISON:
        left, right = ({type(v) for v, _ in leaf.part(part).values()} - {Special} for part in leaf.node.parts)
        if left and right and (left == {str}) != (right == {str}) and (str in left) != (str in right):
            return True
    truth = leaf.truth
    return bool(truth.errors(leaf.among)) and not leaf.among & truth.false


def mismatch_in(leaf: Clause) -> str:
    if leaf.node.kind is Kind.COMPARISON:
        return "sets a string against another type"
    return "is a string where true or false is needed" if isinstance(leaf.example(), str) else "is an error"


class Terms:
    """On one table. A slot tests the sizes itself, so they count even if Requirements leaves them out."""

    def __init__(self, offers: Offers, table: Table, job: Subject, needs: Iterable[str]) -> None:
        self.table = table
        self.text = job.ad.get("requirements", "undefined")
        whole = Clause.of(table, self.text, Side.JOB, job, table.everything)
        self.all = [
            Term(clause, node.text, _resource_of(clause, offers))
            for node in clauses(self.text)
            for clause in whole.part(node).conjuncts()
        ]
        for resource in needs:
            text = f"TARGET.{resource} >= Request{resource}"
            implied = Term(Clause.of(table, text, Side.JOB, job, table.everything), "", resource)
            stated = (term for term in self.all if term.resource == resource and term.flaw is Flaw.SIZE)
            if f"request{resource.lower()}" in job.ad and all(t.passing & ~implied.passing for t in stated):
                self.all.append(implied)

    @classmethod
    def of(cls, case: Case, table: Table | None = None) -> "Terms":
        on, needs = table or case.offers.empty, case.request.profile.needs
        return on.remember((cls, case.subject), lambda: cls(case.offers, on, case.subject, needs))

    @cached_property
    def passing(self) -> int:
        return self.passing_without([])

    def passing_without(self, dropped: Iterable[Term]) -> int:
        rows, skipped = self.table.everything, set(dropped)
        for term in self.all:
            rows &= -1 if term in skipped else term.passing
        return rows

    @cached_property
    def hopeless(self) -> list[Term]:
        """Those that hold on no slot."""
        return [term for term in self.all if not term.passing]

    @cached_property
    def conflict(self) -> list[Term]:
        """The fewest that hold somewhere each, and nowhere together."""
        others = [term for term in self.all if term.passing]
        return [
            others[at] for at in smallest_conflict([term.passing for term in others], self.table.everything)
        ]

    @property
    def sizes(self) -> list[Term]:
        return [term for term in self.all if term.flaw is Flaw.SIZE]

    @cached_property
    def large_enough(self) -> int:
        return self.passing_without(set(self.all) - set(self.sizes))

    def rewritten(self, replacements: dict[str, str]) -> str:
        """Requirements with some top-level clauses replaced, or dropped for an empty text."""
        kept = (replacements.get(node.text, node.text) for node in clauses(self.text))
        return " && ".join(f"({text})" for text in kept if text) or "true"


def _resource_of(clause: Clause, offers: Offers) -> str:
    read = clause.attributes
    return next((name for name in offers.resources if {name.lower(), f"request{name.lower()}"} <= read), "")
