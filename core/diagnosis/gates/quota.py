"""Group quotas: which node of the tree leaves the job's group no room, and why surplus does not help."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.gates.parallel import view
from poolwatch.core.diagnosis.phrases import holders, idle_claims, quoted
from poolwatch.core.diagnosis.remedies import set_negotiator
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.negotiation.allocation import room_under
from poolwatch.core.negotiation.forecast import Forecast
from poolwatch.core.negotiation.groups import Group
from poolwatch.core.negotiation.standings import GroupStanding, group_standing
from poolwatch.core.pool.expression import literal
from poolwatch.core.text import listed, number, plural, short_name

_ROUNDS = "GROUP_QUOTA_MAX_ALLOCATION_ROUNDS"


@dataclass(frozen=True, eq=False)
class Position:
    """A group's, in the replay. It is the same for all the group's jobs."""

    forecast: Forecast
    group: Group

    @classmethod
    def of(cls, case: Case) -> "Position":
        return case.forecast.remember((cls, case.group), lambda: cls(case.forecast, case.group))

    def standing(self, group: Group | None = None) -> GroupStanding:
        return group_standing(self.forecast, group or self.group)

    @cached_property
    def usage(self) -> float:
        return self.forecast.opening.group_usage[self.group]

    @cached_property
    def limit(self) -> float:
        """The highest of the next cycle, before it is cut to an integer."""
        return max((grant.limit for grant in self.forecast.next.cycle.grants(self.group)), default=0)

    @cached_property
    def closed(self) -> bool:
        """No free slot can be had from the start."""
        return not self.group.autoregroup and int(self.limit) <= self.usage

    @cached_property
    def fills_up(self) -> bool:
        """It has room now, but the jobs that start first leave less than a slot's worth."""
        cycle = self.forecast.last.cycle
        limit = max((int(grant.limit) for grant in cycle.grants(self.group)), default=0)
        room = limit - self.forecast.last.closing.group_usage[self.group]
        return not self.group.autoregroup and (room <= 0 or room < self.forecast.model.supply.lightest)

    @cached_property
    def binding(self) -> Group:
        """The nearest node that refuses surplus and has less than a core to give, else the group itself."""
        model, market = (
            self.forecast.model,
            self.forecast.opening if self.closed else self.forecast.last.closing,
        )
        full = (each for each in self.group.path if room_under(each, model.quotas, market.group_usage) < 1)
        refusing = (each for each in self.group.path if not each.accepts_surplus)
        return next(full, None) or next(refusing, self.group)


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


def unit(case: Case, amount: float) -> str:
    cores = case.offers.now.column("slotweight").texts == ["Cpus"] and case.policy.slot_weight == "SlotWeight"
    return plural(amount, "core" if cores else "slot" if not case.policy.weighted else "weighted core")


def _closed_to(case: Case) -> str:
    if not case.free:
        return "a slot that frees up goes to another group"
    free = case.model.supply.weight_of(case.free)
    return f"the {unit(case, free).replace(' ', ' free ', 1)} {'is' if free == 1 else 'are'} closed to it"


def pool_size(case: Case) -> str:
    """Worth a word only if the quotas are shares of less than the whole pool."""
    supply, knobs = case.model.supply, [f"NEGOTIATOR_{kind}_CONSTRAINT" for kind in ("SLOT_POOLSIZE", "SLOT")]
    narrowing = [
        f"{knob} = {text}"
        for knob in knobs
        if (text := case.policy.knobs.text(knob)) and literal(text) is not True
    ]
    return (
        f"The pool counts as {unit(case, supply.size_for_groups)}, by {listed(narrowing)}"
        if narrowing
        else ""
    )


def _misfiled(case: Case) -> str:
    """Why the job counts under another group than the one that it names."""
    whole = short_name(case.job.submitter)
    if whole.lower() in case.policy.tree.by_name and "accountinggroup" in case.ad:
        return (
            f' Its AccountingGroup is just "{whole}", with no user after a dot, '
            f"so the last part is taken for a user, who counts under {case.group.name}."
        )
    named = whole.rpartition(".")[0]
    if not named or named.lower() == case.group.name.lower() or "accountinggroup" not in case.ad:
        return ""
    orphaned = named.lower() in map(str.lower, case.policy.tree.orphans)
    lacks = f"its parent {named.rpartition('.')[0]}" if orphaned else "it"
    return f" The job names {named}, but counts under {case.group.name}, since GROUP_NAMES lacks {lacks}."


def _taken_by_static_quotas(case: Case, group: Group) -> Iterator[str]:
    siblings = group.parent.children if group.parent and group.configured and not group.static else []
    if static := [each for each in siblings if each.static and each.configured]:
        quotas = case.model.quotas
        left = max(0, quotas[group.path[1]].subtree - sum(quotas[each].subtree for each in static))
        yield (
            f"That is a fraction of the {number(left)} left by the static quota "
            f"of {listed(each.name for each in static)}"
        )


def _hoarders(case: Case) -> list[Group]:
    """The groups that are still allotted more than they take when the last round of allocation ends."""
    step = case.forecast.last
    allotted, usage = step.cycle.rounds[-1].allocations, step.closing.group_usage
    open_to_it = case.free and all(group.accepts_surplus for group in case.group.path if group.parent)
    others = (group for group in case.policy.tree if open_to_it and group is not case.group)
    return [group for group in others if allotted[group] - usage[group] >= case.weight]


def _hoarded(case: Case) -> str:
    if not (groups := _hoarders(case)):
        return ""
    return (
        f" They are allotted to {listed(group.name for group in groups)}, whose jobs do not take them, and "
        f"{_ROUNDS} = {len(case.forecast.last.cycle.rounds)} leaves no round to pass them on."
    )


def _evidence(case: Case) -> Iterator[str]:
    position = Position.of(case)
    if pool := pool_size(case):
        yield pool
    if (weights := case.offers.now.column("slotweight").texts) != ["Cpus"] and case.policy.weighted:
        yield f"Usage is counted in SlotWeight = {listed(quoted(text or 'Cpus') for text in weights)}"
    for group in dict.fromkeys([case.group, position.binding]):
        standing = position.standing(group)
        if group.parent:
            configured = "is not set" if group.configured is None else f"= {number(group.configured)}"
            yield (
                f"{group.quota_knob} {configured}; "
                f"{group.surplus_knob} = {str(group.accepts_surplus).lower()}"
            )
            yield from _taken_by_static_quotas(case, group)
        figures = {
            "quota": standing.quota,
            "usage": standing.usage,
            "demand": standing.demand,
            "allocation": standing.allocation,
        }
        name = group.name if group.parent else "The whole pool"
        yield f"{name}: " + ", ".join(f"{what} {number(value)}" for what, value in figures.items())
    yield (
        f"The limit in the next cycle is {number(int(position.limit))}, with {number(position.usage)} in use"
    )
    tree, claims = case.policy.tree, case.offers.by_occupant.items()
    within = sum(rows for name, rows in claims if position.binding in tree.group_of(str(name)).path)
    if within and position.binding.parent:
        yield f"In {position.binding.name}, the slots are held by {holders(case.offers, within)}"
    yield from idle_claims(case.offers, within)


def _fixes(case: Case) -> Iterator[Fix | list[Fix]]:
    position = Position.of(case)
    path = case.group.path
    refusing = [each for each in path[: path.index(position.binding) + 1] if not each.accepts_surplus]
    if refusing:
        text = f"Let {listed(each.name for each in refusing)} use what other groups leave idle"
        yield set_negotiator(case.policy, text, {each.surplus_knob: "true" for each in refusing})
    if _hoarders(case):
        more = str(len(case.forecast.last.cycle.rounds) + 2)
        yield set_negotiator(case.policy, "Allow more rounds of allocation", {_ROUNDS: more})
    if position.binding.parent:
        yield _more_quota(case, position.binding)
    else:
        text = "Submit it with accounting_group and accounting_group_user, or leave some quota to no group"
        yield Fix(text, "user")
    if case.policy.constraint("SLOT_POOLSIZE") != "true":
        settings = {"NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT": "true"}
        yield set_negotiator(case.policy, "Count every slot in the size of the pool", settings)


def _more_quota(case: Case, group: Group) -> list[Fix]:
    """A later spin wants a whole slot's room."""
    used = sum(case.forecast.last.closing.group_usage[each] for each in group.subtree)
    rooms = (case.weight, max(case.weight, case.model.supply.lightest))
    options = []
    for needed in sorted({math.ceil(used + room) for room in rooms}):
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


def _reason(case: Case, outlook: Outlook, summary: str) -> Reason:
    return Reason(
        outlook, summary + _hoarded(case) + _misfiled(case), lambda: _evidence(case), lambda: _fixes(case)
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
        yield from _evidence(case)
        yield (
            "Demand is the weight of the group's serial jobs. "
            "Parallel jobs and idle claims count only as usage"
        )

    def fixes() -> Iterator[Fix | list[Fix]]:
        yield from _fixes(case)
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
