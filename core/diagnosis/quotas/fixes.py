"""Changes to the group tree that would make room for a job."""

import math
from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.quotas.position import ROUNDS, Position, hoarders, unit
from poolwatch.core.diagnosis.remedies import set_negotiator
from poolwatch.core.diagnosis.results import Fix
from poolwatch.core.negotiation.groups import Group
from poolwatch.core.text import listed


def more_room(case: Case) -> Iterator[Fix | list[Fix]]:
    position = Position.of(case)
    path = case.group.path
    refusing = [each for each in path[: path.index(position.binding) + 1] if not each.accepts_surplus]
    if refusing:
        text = f"Let {listed(each.name for each in refusing)} use what other groups leave idle"
        yield set_negotiator(case.policy, text, {each.surplus_knob: "true" for each in refusing})
    if hoarders(case):
        more = str(len(case.forecast.last.cycle.rounds) + 2)
        yield set_negotiator(case.policy, "Allow more rounds of allocation", {ROUNDS: more})
    if position.binding.parent:
        yield _more_quota(case, position.binding)
    else:
        text = "Submit it with accounting_group and accounting_group_user, or leave some quota to no group"
        yield Fix(text, "user")
    if case.policy.constraint("SLOT_POOLSIZE") != "true":
        settings = {"NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT": "true"}
        yield set_negotiator(case.policy, "Count every slot in the size of the pool", settings)


def _more_quota(case: Case, group: Group) -> list[Fix]:
    """A later spin wants a whole slot's room, and other jobs of the group may come first."""
    used = sum(case.forecast.last.closing.group_usage[each] for each in group.subtree)
    rooms = (case.weight, max(case.weight, case.model.supply.lightest))
    demand = Position.of(case).standing(group).demand
    options = []
    for needed in sorted({math.ceil(used + room) for room in (*rooms, max(*rooms, demand - used))}):
        text = f"Raise the quota of {group.name} to {unit(case, needed)}"
        if found := _fraction_for(case, group, needed):
            fraction, shrinks = found
            cost = ", which shrinks its siblings'" if shrinks else ""
            options.append(set_negotiator(case.policy, text + cost, {group.quota_knob: str(fraction)}))
        if group.configured and not group.static:
            text += ", as a fixed number in place of its fraction"
        options.append(set_negotiator(case.policy, text, {f"GROUP_QUOTA_{group.name}": str(needed)}))
    return options


def _fraction_for(case: Case, group: Group, needed: int) -> tuple[float, bool] | None:
    """The dynamic quota that comes to so much, and whether the siblings' are then scaled down."""
    quota = case.model.quotas[group].subtree
    if not group.parent or not group.configured or group.static or quota <= 0:
        return None
    others = sum(each.configured or 0 for each in group.parent.children if not each.static) - group.configured
    share = (needed + 0.01) / quota * group.configured / max(1, others + group.configured)
    if share >= 1:
        return None
    fraction = math.ceil(1000 * max(share, share * others / (1 - share))) / 1000
    return (fraction, others + fraction > 1) if fraction <= 1 else None
