"""The job's path through the group tree."""

from collections.abc import Iterator

from msgspec.structs import replace

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.gates.quota import GATE
from poolwatch.core.diagnosis.quotas.evidence import pool_size
from poolwatch.core.diagnosis.quotas.position import Position
from poolwatch.core.negotiation.groups import Group
from poolwatch.core.negotiation.standings import GroupStanding
from poolwatch.core.report import Bar, Line, Link, Mark
from poolwatch.core.text import number


def _shown(case: Case) -> GroupStanding:
    position = Position.of(case)
    standing = position.standing(position.binding if GATE.applies(case) else case.group)
    if case.group.parent:
        return standing
    # As a node of the tree, the group of jobs without one stands for the whole pool.
    own = case.model.own_quota(case.group)
    return replace(standing, usage=position.usage, quota=own, demand=case.model.demand[case.group])


def headline(case: Case) -> str:
    if not case.policy.tree:
        return ""
    standing = _shown(case)
    return (
        f"{standing.name} {number(standing.usage)} / {number(standing.quota)}, "
        f"demand {number(standing.demand)}"
    )


def bar(case: Case) -> Bar:
    standing = _shown(case)
    return Bar(standing.usage, standing.quota)


def _configured(case: Case, group: Group) -> str:
    if group.parent is None:
        return pool_size(case) or "the whole pool"
    quota = "is not set" if group.configured is None else f"= {group.configured:.10g}"
    surplus = "accepts surplus" if group.accepts_surplus else "accepts no surplus"
    return f"{group.quota_knob} {quota}; {surplus}" + ("; autoregroup" if group.autoregroup else "")


def lines(case: Case) -> Iterator[Line]:
    position, binds = Position.of(case), GATE.applies(case)
    yield Line("From the pool down to the job's group, in slot weight", heading=True)
    for group in reversed(case.group.path):
        standing, binding = position.standing(group), binds and group is position.binding
        text = f"uses {number(standing.usage)} of {number(standing.quota)}" + (
            ": this binds" if binding else ""
        )
        link = Link("groups", (group.name,))
        yield Line(text, group.name, Mark.of(not binding), bar=Bar(standing.usage, standing.quota), link=link)
        yield Line(_configured(case, group), depth=1)
        figures = {"demand": standing.demand, "allocation": standing.allocation}
        figures |= {"surplus": standing.surplus} if group.accepts_surplus else {}
        limit = "" if standing.limit is None else f", limit {number(standing.limit)}"
        yield Line(", ".join(f"{name} {number(value)}" for name, value in figures.items()) + limit, depth=1)
    yield Line(f"The turns of {case.group.name} in the next cycle", heading=True)
    rounds = case.forecast.next.cycle.rounds
    for count, each in enumerate(rounds, 1):
        grants = [grant for grant in each.grants if grant.group is case.group]
        text = "no turn: it has no allocation, or nobody in it wants more"
        for grant in grants[-1:]:
            cut = f", cut to {number(int(grant.limit))}" if grant.limit % 1 else ""
            cap = f", capped by {grant.capped_by.name}" if grant.capped_by else ""
            text = f"limit {number(grant.limit)}{cut}{cap}; {number(grant.usage)} in use"
        yield Line(f"allocation {number(each.allocations[case.group])}, {text}", f"Round {count}")
