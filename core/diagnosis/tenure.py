"""Why the running jobs keep the slots that a job waits for, though it may seem to have the better claim."""

from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.job_edits import set_values
from poolwatch.core.diagnosis.origins import behind
from poolwatch.core.diagnosis.phrases import (
    quoted,
)
from poolwatch.core.diagnosis.quotas.evidence import misfiled
from poolwatch.core.diagnosis.quotas.position import Position
from poolwatch.core.diagnosis.results import Fix
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause, describe
from poolwatch.core.negotiation.bidders import Bidder
from poolwatch.core.negotiation.offers import of_slots
from poolwatch.core.text import listed, number, plural, short_name


def reasons(case: Case) -> Iterator[str]:
    yield from _staying(case)
    yield from _entitlement(case)
    if rank := _ranking(case):
        theirs = describe(of_slots(case.offers.held, "MY.CurrentRank").tally(rank.among))
        yield (
            f"RANK = {quoted(rank, 200)} would evict a job that it rates lower. "
            f"For this one RANK {describe(rank.values())}, as {rank.facts()}; CurrentRank {theirs}"
        )
        yield from behind(case, list(rank.culprits()))
    if not case.policy.preempts:
        yield "NEGOTIATOR_CONSIDER_PREEMPTION is false, so no running job is evicted"
    elif case.policy.never_evicts and case.policy.known:
        yield "PREEMPTION_REQUIREMENTS is false, so no running job is evicted for priority"


def fixes(case: Case) -> Iterator[Fix]:
    if rank := _ranking(case):
        yield from set_values(case, rank.culprits(), present_only=True)
        where = listed(case.offers.machines(case.offers.homes_of(rank.among)))
        yield Fix(f"If it is meant to come first on {where}, make RANK there prefer it", "machine owner")


def _reuses(case: Case, bidder: Bidder, claims: int) -> bool:
    """Whether it has another job waiting that would fit a slot that it holds."""
    if not (own := claims & case.offers.by_occupant.get(bidder.name, 0)):
        return False
    held = case.offers.held
    return any(
        (each is not case.request or each.job.count > 1)
        and case.model.fit(each).empty & case.usable
        and all(
            own & of_slots(held, f"MY.{name}").order.at_least(need)
            for name, need in each.profile.needs.items()
        )
        for each in bidder.requests
    )


def _staying(case: Case) -> Iterator[str]:
    """Why the holders may keep their slots even when a job ends, or a policy says otherwise."""
    offers, name = case.offers, case.job.submitter
    claims = offers.claims_on(case.usable)
    if not case.policy.never_evicts and (own := claims & offers.by_holder.get(name, 0)):
        yield (
            f"{short_name(name)} holds {plural(own.bit_count(), 'slot')} there, "
            "and priority never evicts a submitter's own"
        )
    if reusing := [short_name(each.name) for each in case.model.bidders if _reuses(case, each, claims)]:
        yield (
            f"More jobs of {listed(dict.fromkeys(reusing))} wait, "
            "and reuse those claims for as long as the machines' CLAIM_WORKLIFE allows"
        )


def _ranking(case: Case) -> Clause | None:
    """The machines' RANK, where it looks at the job and likes this one no better than what runs."""
    offers = case.offers
    if not case.policy.preempts or not offers.now.column("rank").expressions:
        return None
    whole = Clause.of(
        offers.held, "MY.Rank > MY.CurrentRank", Side.SLOT, case.subject, offers.claims_on(case.usable)
    )
    ranks = Clause.of(
        offers.held, "MY.Rank", Side.SLOT, case.subject, 0 if whole.passing else whole.among
    ).parts()
    return next((rank for rank in ranks if set(rank.job_attributes) - {"scheduler"}), None)


def _entitlement(case: Case) -> Iterator[str]:
    """A group that is short of its quota expects to be served at once."""
    if not (tree := case.policy.tree):
        return
    if note := misfiled(case):
        yield note.strip(" .")
    position, claims = Position.of(case), case.offers.claims_on(case.usable)
    holding = {tree.group_of(str(name)) for name, rows in case.offers.by_occupant.items() if rows & claims}
    standings = [position.standing(group) for group in tree if group in holding and group.parent]
    own, over = position.standing(), [each for each in standings if each.usage > each.quota]
    if case.group.parent and own.usage < own.quota:
        uses = (
            f"{each.name} uses {number(each.usage)} of a quota of {number(each.quota)}"
            for each in [own, *over]
        )
        yield f"{listed(uses)}; a quota by itself evicts nobody"
