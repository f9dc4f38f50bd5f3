"""Who else wants the slots that a job wants: its owner's other jobs, and other submitters."""

from collections import Counter

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.negotiation.bidders import key_of
from poolwatch.core.negotiation.groups import Group
from poolwatch.core.negotiation.requests import Request


def own_ahead(case: Case) -> list[Request]:
    """The submitter's requests that the schedd offers first, and that would use the same machines."""
    backlog = case.model.backlogs.get(key_of(case.request))
    ahead = []
    for request in backlog.requests if backlog else ():
        if request.order >= case.request.order:
            break
        if request.offered and case.model.fit(request).empty & case.usable:
            ahead.append(request)
    return ahead


def _wanted_by_group(case: Case) -> dict[Group, dict[str, int]]:
    """For each submitter with jobs on offer, all the slots that would take one of them."""
    model = case.model
    wanted: dict[Group, dict[str, int]] = {}
    for bidder in model.bidders:
        of_group = wanted.setdefault(model.policy.tree.group_of(bidder.name), {})
        for request in bidder.requests:
            of_group[bidder.name] = of_group.get(bidder.name, 0) | model.fit(request).empty
    return wanted


def better_placed(case: Case) -> list[str]:
    """The others of its group who want the same machines and come first in every spin, best first."""
    wanted = case.forecast.remember("wanted", lambda: _wanted_by_group(case)).get(case.group, {})
    accounts = case.model.accounts

    def turn(name: str) -> tuple[bool, float]:
        return not below_floor(case, name), accounts[name].priority

    own = turn(case.job.submitter)
    return sorted(
        (name for name, rows in wanted.items() if turn(name) < own and rows & case.usable), key=turn
    )


def below_floor(case: Case, name: str) -> bool:
    return case.model.supply.usage.get(name, 0) < case.model.accounts[name].floor


def takers(case: Case) -> Counter[str]:
    """Who gets the slots that have room for the job now, and how many each."""

    def by_submitter() -> dict[str, int]:
        rows: dict[str, int] = {}
        for step in case.forecast.steps():
            for match in step.cycle.auction.matches:
                rows[match.request.job.submitter] = rows.get(match.request.job.submitter, 0) | 1 << match.row
        return rows

    def of_those_wanted() -> Counter[str]:
        taken = case.forecast.remember("taken", by_submitter)
        return Counter({name: (rows & wanted).bit_count() for name, rows in taken.items() if rows & wanted})

    wanted = case.free or case.usable
    return case.forecast.remember((takers, wanted), of_those_wanted)
