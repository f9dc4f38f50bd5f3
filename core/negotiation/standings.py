"""Where each group and submitter stands with the negotiator."""

import math

from msgspec import Struct

from poolwatch.core.negotiation.accounts import Accounts
from poolwatch.core.negotiation.forecast import Forecast
from poolwatch.core.negotiation.groups import Group
from poolwatch.core.negotiation.loading import forecasts, negotiators, offers
from poolwatch.core.negotiation.pie import shares
from poolwatch.core.negotiation.supply import Supply
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import daemons
from poolwatch.core.pool.slots import slot_queries
from poolwatch.core.pool.snapshot import Snapshot


class GroupStanding(Struct, frozen=True):
    """Amounts are in slot weight, and cover the group's subtree."""

    name: str
    parent: str
    depth: int
    configured: float | None
    dynamic: bool
    """`configured` is a fraction of the parent's quota."""
    quota: float
    usage: float
    demand: float
    allocation: float
    surplus: float
    """The part of the allocation that is above the quota."""
    limit: float | None
    """What its own submitters may use in the next cycle. None if it gets no turn."""
    accepts_surplus: bool
    autoregroup: bool
    submitters: int


class SubmitterStanding(Struct, frozen=True):
    name: str
    group: str
    schedds: tuple[str, ...]
    running: int
    idle: int
    held: int
    usage: float
    priority: float
    factor: float
    share: float | None
    """Its fraction of its group's pie. None if it is not competing."""
    ceiling: float | None
    floor: float | None


def groups(snapshot: Snapshot) -> list[GroupStanding]:
    """In the order of the tree. Empty for a pool without groups."""
    return [standing for each in forecasts(snapshot) if each.model.policy.tree for standing in _groups(each)]


def _groups(forecast: Forecast) -> list[GroupStanding]:
    return [group_standing(forecast, group) for group in forecast.model.policy.tree]


def group_standing(forecast: Forecast, group: Group) -> GroupStanding:
    return forecast.remember((GroupStanding, group), lambda: _work_out(forecast, group))


def _work_out(forecast: Forecast, group: Group) -> GroupStanding:
    model, cycle = forecast.model, forecast.next.cycle
    quota = model.quotas[group].subtree
    allocation = sum(cycle.rounds[0].allocations[member] for member in group.subtree)
    names = {bidder.name for bidder in model.bidders}
    return GroupStanding(
        name=group.name,
        parent=group.parent.name if group.parent else "",
        depth=len(group.path) - 1,
        configured=group.configured,
        dynamic=group.configured is not None and not group.static,
        quota=quota,
        usage=sum(cycle.opening.group_usage[member] for member in group.subtree),
        demand=sum(model.demand[member] for member in group.subtree),
        allocation=allocation,
        surplus=max(0, allocation - quota) if group.parent else 0,
        limit=max((int(grant.limit) for grant in cycle.grants(group)), default=None),
        accepts_surplus=group.accepts_surplus,
        autoregroup=group.autoregroup,
        submitters=sum(group in model.policy.tree.group_of(name).path for name in names),
    )


def submitters(snapshot: Snapshot) -> list[SubmitterStanding]:
    """Everyone with a job or a claim, from the collector and the negotiator alone: no queue is read."""
    snapshot.expect(*slot_queries(snapshot))
    negotiator = negotiators(snapshot)[0]
    policy, accounts = negotiator.policy, Accounts(negotiator.accounts, negotiator.policy)
    usage = Supply.of(offers(snapshot), policy).usage
    ads: dict[str, list[Ad]] = {name: [] for name in usage}
    for ad in daemons(snapshot).submitters:
        ads.setdefault(ad.text("Name"), []).append(ad)

    def total(name: str, attribute: str) -> int:
        return sum(ad.integer(attribute) for ad in ads[name])

    rivals: dict[Group, dict[str, float]] = {}
    for name in ads:
        if total(name, "IdleJobs") or (policy.preempts and total(name, "RunningJobs")):
            rivals.setdefault(policy.tree.group_of(name), {})[name] = accounts[name].priority
    shared = {name: share for priorities in rivals.values() for name, share in shares(priorities).items()}
    return [
        SubmitterStanding(
            name=name,
            group=policy.tree.group_of(name).name,
            schedds=tuple(ad.text("ScheddName") for ad in ads[name]),
            running=total(name, "RunningJobs"),
            idle=total(name, "IdleJobs"),
            held=total(name, "HeldJobs"),
            usage=usage.get(name, 0),
            priority=accounts[name].priority,
            factor=accounts[name].factor,
            share=shared.get(name),
            ceiling=accounts[name].ceiling if accounts[name].ceiling < math.inf else None,
            floor=accounts[name].floor or None,
        )
        for name in sorted(ads)
    ]
