"""Group quotas: which node of the tree leaves the job's group no room, and why surplus does not help."""

from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.gates.parallel import view
from poolwatch.core.diagnosis.quotas.evidence import arithmetic, hoarded, misfiled, pool_size
from poolwatch.core.diagnosis.quotas.fixes import more_room
from poolwatch.core.diagnosis.quotas.position import Position, unit
from poolwatch.core.diagnosis.remedies import set_negotiator
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.negotiation.allocation import room_under
from poolwatch.core.text import number, plural


def _applies(case: Case) -> bool:
    if not case.policy.tree or not case.waits or not (case.origin or case).request.offered:
        return False
    position = Position.of(case)
    if case.free:
        return position.closed or (
            position.fills_up and bool(case.free & case.forecast.room_left(case.request))
        )
    # With no slot free, the quota matters only if a slot that another group gives up would be closed too.
    offers, tree = case.offers, case.policy.tree
    claims = offers.claims_on(case.usable)
    others = (rows for name, rows in offers.by_holder.items() if tree.group_of(str(name)) is not case.group)
    return position.closed and (not position.usage or any(rows & claims for rows in others))


GATE = Gate("Quota", applies=_applies)
PARALLEL = Gate("Dedicated", applies=lambda case: case.policy.tree)


def _closed_to(case: Case) -> str:
    if not case.free:
        return "even a slot that another group gives up is closed to it"
    free = case.model.supply.weight_of(case.free)
    which = "" if case.free == case.offers.unclaimed else " where it would fit"
    return (
        f"the {unit(case, free).replace(' ', ' free ', 1)}{which} {'is' if free == 1 else 'are'} closed to it"
    )


def _reason(case: Case, outlook: Outlook, summary: str) -> Reason:
    return Reason(
        outlook, summary + hoarded(case) + misfiled(case), lambda: arithmetic(case), lambda: more_room(case)
    )


def _kind(case: Case) -> str:
    position = Position.of(case)
    binding, standing = position.binding, position.standing(position.binding)
    if standing.quota < 1 and not standing.usage and binding.parent:
        return "zero" if binding is case.group else "parent"
    if (
        binding is not case.group
        and room_under(binding, case.model.quotas, case.forecast.last.closing.group_usage) < 1
    ):
        return "parent"
    own = position.standing()
    undercounted = case.model.demand[case.group] <= position.usage and own.allocation >= own.demand
    return "demand" if undercounted and (case.group.accepts_surplus or position.usage < own.quota) else "own"


@GATE.cause("quota-rounds-to-zero")
def rounds_to_zero(case: Case) -> Reason | None:
    if _kind(case) != "zero":
        return None
    group = Position.of(case).binding
    quota = case.model.quotas[group].subtree
    has = (
        f"has a quota of {number(quota)}, which the negotiator cuts down to 0,"
        if quota
        else "has a quota of 0"
    )
    surplus = "no surplus is left for it" if group.accepts_surplus else "it accepts no surplus"
    return _reason(case, blocked_if(not group.accepts_surplus), f"{group.name} {has} and {surplus}.")


@GATE.cause("parent-group-at-quota")
def parent_at_quota(case: Case) -> Reason | None:
    if _kind(case) != "parent":
        return None
    position = Position.of(case)
    parent = position.standing(position.binding)
    if parent.quota < 1 and not parent.usage:
        summary = (
            f"{parent.name}, above {case.group.name}, "
            f"has a quota of {number(parent.quota)} and accepts no surplus, so {_closed_to(case)}."
        )
        return _reason(case, Outlook.BLOCKED, summary)
    summary = (
        f"{parent.name}, above {case.group.name}, uses {number(parent.usage)} of its quota of "
        f"{unit(case, parent.quota)} and accepts no surplus, so {_closed_to(case)}."
    )
    return _reason(case, Outlook.WAITING, summary)


@GATE.cause("group-demand-below-usage")
def demand_below_usage(case: Case) -> Reason | None:
    if _kind(case) != "demand":
        return None
    summary = (
        f"{case.group.name} holds {unit(case, Position.of(case).usage)}, but its demand counts as only "
        f"{number(case.model.demand[case.group])}, and surplus is granted only up to demand, "
        f"so {_closed_to(case)}."
    )

    def evidence() -> Iterator[str]:
        yield from arithmetic(case)
        yield (
            "Demand is the weight of the group's serial jobs. "
            "Parallel jobs and idle claims count only as usage"
        )

    def fixes() -> Iterator[Fix | list[Fix]]:
        yield from more_room(case)
        settings = {f"GROUP_AUTOREGROUP_{case.group.name}": "true"}
        yield set_negotiator(
            case.policy, f"Let {case.group.name} compete for whatever is left at the end of a cycle", settings
        )

    return Reason(Outlook.WAITING, summary, evidence, fixes)


@GATE.cause("group-at-quota")
def at_quota(case: Case) -> Reason | None:
    if _kind(case) != "own":
        return None
    position, group = Position.of(case), case.group
    used, quota = position.usage, case.model.own_quota(group)
    name = group.name if group.parent else "The group <none>, of jobs with no accounting group,"
    below = position.standing().usage - used if group.parent else 0
    if below and room_under(group, case.model.quotas, case.forecast.last.closing.group_usage) < 1:
        state = (
            f"and its subgroups use {number(used + below)} of its quota of "
            f"{unit(case, position.standing().quota)}"
        )
        return _reason(case, Outlook.WAITING, f"{name} {state}, so {_closed_to(case)}.")
    if not position.closed:
        state = (
            f"uses {number(used)} of its quota of {unit(case, quota)}, "
            "has no room left once other jobs start,"
        )
    elif not used and not quota:
        state = "has no quota of its own"
    elif used == quota:
        state = (
            f"uses all {unit(case, quota)} of its quota"
            if quota != 1
            else f"uses its quota of {unit(case, 1)}"
        )
    else:
        state = f"uses {unit(case, used)} against a quota of {number(quota)}"
    surplus = "gets no more surplus" if group.accepts_surplus else "accepts no surplus"
    stuck = (
        not position.standing().usage
        and position.closed
        and bool(case.free)
        and not case.forecast.next.started
    )
    return _reason(case, blocked_if(stuck), f"{name} {state} and {surplus}, so {_closed_to(case)}.")


@PARALLEL.cause("group-at-quota")
def dedicated_scheduler_at_quota(case: Case) -> Reason | None:
    """It negotiates under its own name, whatever group the job names."""
    seen = view(case)
    asking = any(
        bidder.idle and bidder.name.startswith("DedicatedScheduler") for bidder in case.model.bidders
    )
    position = Position(case.forecast, case.policy.tree.root)
    if (
        not asking
        or seen.waiting_claims.bit_count() >= seen.needed
        or not seen.free_nodes
        or not position.closed
    ):
        return None
    figures = f"may use {unit(case, int(position.limit))} and uses {number(position.usage)}"
    return Reason(
        Outlook.WAITING,
        f"The dedicated scheduler negotiates in the group <none>, whatever group the job names, "
        f"and that {figures}.",
        lambda: filter(None, [pool_size(case), f"{plural(seen.free_nodes, 'node')} would be free for it"]),
        lambda: [Fix("Leave part of the pool to no group, or count more of it as the pool's size", "admin")],
    )
