"""Why slots refuse a job: whether that has to do with the job, and whether it will pass."""

import re
from collections.abc import Callable
from functools import cached_property, reduce
from operator import and_, or_

from poolwatch.core.diagnosis.phrases import (
    most_common,
)
from poolwatch.core.matching.reach import Side, Subject
from poolwatch.core.matching.structure import Kind
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.negotiation.offers import Offers, slots_where
from poolwatch.core.pool.expression import references

TIME_OF_DAY = "the time of day"
USAGE = "how much its submitter is running"
_PASSING = {
    "keyboardidle|consoleidle": "someone at the keyboard",
    r"\w*loadavg": "the load",
    "clockmin|clockday": TIME_OF_DAY,
    r"slot\d+_\w+|numdynamicslots|child(cpus|memory|gpus|remote\w+)": "what else runs on the machine",
    r"submitt[eo]r\w*(resourcesinuse|prio)": USAGE,
}


class Refusals:
    def __init__(self, offers: Offers, job: Subject, rows: int) -> None:
        self._offers = offers
        self.rows = rows
        policy = Clause.of(offers.empty, "MY.Requirements", Side.SLOT, job, rows)
        self.failing = [clause.on(clause.failing) for clause in policy.conjuncts() if clause.failing]

    @cached_property
    def of_all(self) -> int:
        """Those that refuse every job."""
        closed = 'MY.State == "Owner" || MY.SlotBrokenReason isnt undefined'
        return reduce(
            or_,
            map(_fails_for_any_job, self.failing),
            self.rows & (slots_where(self._offers.now, closed) | self._offers.closing),
        )

    @cached_property
    def for_now(self) -> int:
        """Those on which all that fails will change by itself."""
        return self.rows & ~reduce(or_, map(_fails_for_good, self.failing), 0)

    @cached_property
    def only_closed(self) -> int:
        """Those that refuse every job, and have nothing against this one."""
        return self.of_all & ~reduce(or_, (_fails_through(each, reads_the_job) for each in self.failing), 0)

    def closing_leaves(self) -> list[Clause]:
        return [leaf for leaf in self.leaves(self.of_all) if leaf.facts() and not reads_the_job(leaf)]

    def leaves(self, rows: int) -> list[Clause]:
        return most_common(
            leaf for clause in self.failing for leaf in clause.on(clause.among & rows).culprits()
        )


def _fails_through(clause: Clause, is_such: Callable[[Clause], bool]) -> int:
    """The rows on which leaves of one sort would make it fail, whatever became of the others."""
    failing = clause.on(clause.failing)
    parts = failing.parts() if failing.among else []
    if not parts:
        return failing.among if failing.among and is_such(failing) else 0
    if clause.node.kind is Kind.CHOICE and not is_such(failing.part(clause.node.parts[0])):
        return 0
    return reduce(
        and_ if clause.node.kind is Kind.OR else or_, (_fails_through(part, is_such) for part in parts)
    )


def _fails_for_any_job(clause: Clause) -> int:
    return _fails_through(clause, lambda leaf: not reads_the_job(leaf))


def _fails_for_good(clause: Clause) -> int:
    return _fails_through(clause, lambda leaf: not passing_reasons(leaf))


def reads_the_job(leaf: Clause) -> bool:
    """A bare name that some slot defines is the slots' own, even where it is missing."""
    explicit = leaf.side is Side.JOB or any(scope == "target" for scope, _ in references(leaf.node.text))
    read = set(leaf.job_attributes) - {"currenttime"}
    return explicit or any(name in leaf.job.ad or leaf.table.column(name).missing for name in read)


def passing_reasons(leaf: Clause) -> list[str]:
    """What it reads that changes by itself."""
    read = leaf.attributes
    return [words for pattern, words in _PASSING.items() if any(re.fullmatch(pattern, name) for name in read)]
