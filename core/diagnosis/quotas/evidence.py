"""The figures behind a group's limit, and what an operator would not expect in them."""

from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.origins import transformed
from poolwatch.core.diagnosis.phrases import holders, idle_claims, quoted
from poolwatch.core.diagnosis.quotas.position import ROUNDS, Position, hoarders, unit
from poolwatch.core.diagnosis.quotas.strays import strays
from poolwatch.core.negotiation.groups import Group
from poolwatch.core.pool.expression import literal
from poolwatch.core.text import listed, number, short_name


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


def misfiled(case: Case) -> str:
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


def _scaled_down(case: Case, group: Group) -> Iterator[str]:
    if not group.parent or not group.configured:
        return
    total = sum(each.configured or 0 for each in group.parent.children if each.static == group.static)
    whole = case.model.quotas[group.parent].subtree
    if not group.static and total > 1 + 1e-6:
        yield f"The fractions at that level add up to {number(total)}, so each is divided by that"
    elif group.static and total > whole and not case.policy.oversubscribes:
        yield f"The quotas at that level add up to {number(total)}, and are scaled down to {number(whole)}"


def hoarded(case: Case) -> str:
    if not (groups := hoarders(case)):
        return ""
    return (
        f" They are allotted to {listed(group.name for group in groups)}, whose jobs do not take them, and "
        f"{ROUNDS} = {len(case.forecast.last.cycle.rounds)} leaves no round to pass them on."
    )


def weighing(case: Case) -> Iterator[str]:
    if (weights := case.offers.now.column("slotweight").texts) != ["Cpus"] and case.policy.weighted:
        yield f"Usage is counted in SlotWeight = {listed(quoted(text or 'Cpus') for text in weights)}"


def arithmetic(case: Case) -> Iterator[str]:
    position = Position.of(case)
    if pool := pool_size(case):
        yield pool
    yield from weighing(case)
    yield from transformed(case, "AccountingGroup")
    for stray in case.model.remember(strays, lambda: list(strays(case.policy))):
        if stray.near in case.group.path:
            yield stray.text
    for group in dict.fromkeys([case.group, position.binding]):
        standing = position.standing(group)
        if group.parent:
            configured = "is not set" if group.configured is None else f"= {group.configured:.10g}"
            surplus = (
                "="
                if case.policy.knobs.text(group.surplus_knob)
                else "is not set, so GROUP_ACCEPT_SURPLUS applies:"
            )
            yield (
                f"In the running negotiator, {group.quota_knob} {configured}; "
                f"{group.surplus_knob} {surplus} {str(group.accepts_surplus).lower()}"
            )
            yield from _scaled_down(case, group)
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
