"""A job against the claims on the machines that would take it: what protects each."""

import re
from functools import cached_property

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.phrases import most_common
from poolwatch.core.matching import bits
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.negotiation.preemption import Rights

_PRIORITY = re.compile(r"remoteuserprio|submitt[eo]r(user)?prio")


class Contest:
    """Sets of claims."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self.claims = case.offers.claims_on(case.usable)
        self.own = self.claims & case.offers.by_holder.get(case.job.submitter, 0)
        self.others = self.claims & ~self.own

    @classmethod
    def of(cls, case: Case) -> "Contest":
        return case.forecast.remember((cls, case.subject, case.job.submitter, case.usable), lambda: cls(case))

    @cached_property
    def rights(self) -> Rights:
        case = self._case
        return case.forecast.preemption.rights(case.request, case.forecast.opening, case.group)

    @cached_property
    def evictable(self) -> int:
        """By rank or by policy, were preemption on, and size and retirement no object."""
        return self.claims & self.rights.evictable

    @cached_property
    def shielded_by_rank(self) -> int:
        return self.others & self.rights.policy_allows & ~self.rights.ranks_as_high

    @cached_property
    def policy(self) -> Clause:
        case = self._case
        table, job = case.forecast.preemption.contestants(case.request, case.forecast.opening, case.group)
        return Clause.of(table, case.policy.preemption_requirements, Side.SLOT, job, self.others)

    @cached_property
    def failing_terms(self) -> list[Clause]:
        return most_common(self.policy.culprits())

    @cached_property
    def outranked(self) -> bool:
        """The policy compares priorities, and on every claim the holder's is good enough."""
        rows = 0
        for clause in self.policy.conjuncts():
            leaves = list(clause.culprits())
            if leaves and all(any(map(_PRIORITY.fullmatch, leaf.attributes)) for leaf in leaves):
                rows |= clause.failing
        return bool(rows) and rows == self.others

    @cached_property
    def holders(self) -> list[str]:
        """The other submitters, worst priority first."""
        names = (str(name) for name, rows in self._case.offers.by_holder.items() if rows & self.others)
        return sorted(names, key=lambda name: -self._case.model.accounts[name].priority)

    @cached_property
    def lost_on_fair_share(self) -> bool:
        """Fair share sets submitters against each other only within a group."""
        group_of = self._case.policy.tree.group_of
        return self.outranked and any(group_of(name) is self._case.group for name in self.holders)

    def makes_room(self, claims: int, *, joined: bool) -> bool:
        """Whether evicting from these claims would free enough in one place."""
        case, offers = self._case, self._case.offers
        if claims & case.fit.held:
            return True
        needs, stock = case.request.profile.needs, case.forecast.opening.stock
        rows = bits.rows(offers.homes_of(claims & offers.carved)) if joined else []
        return any(case.forecast.preemption.victims(row, needs, claims, stock) for row in rows)
