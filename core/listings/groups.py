"""The tree of accounting groups."""

from poolwatch.core.listings.columns import sentence
from poolwatch.core.listings.freshness import oldest, problems
from poolwatch.core.listings.listing import Column, Listing, amount
from poolwatch.core.listings.page import Scope, Target, Tone
from poolwatch.core.listings.raw import account_ad, accounts_meeting
from poolwatch.core.listings.selection import is_within
from poolwatch.core.negotiation import standings
from poolwatch.core.negotiation.standings import GroupStanding
from poolwatch.core.pool.daemons import daemons
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Bar, Line, Link
from poolwatch.core.text import number


def groups(snapshot: Snapshot, scope: Scope) -> Listing[GroupStanding]:
    tree = standings.groups(snapshot)
    meeting, notes = accounts_meeting(snapshot, scope)
    named = set(map(str.lower, scope.keys))
    rows = [
        group
        for group in tree
        if (not named or group.name.lower() in named)
        and (not scope.group or is_within(group.name, scope.group))
        and (meeting is None or group.name.lower() in meeting)
    ]
    reading = daemons(snapshot).reading
    return Listing(
        "groups",
        _columns(max((group.quota for group in tree), default=0)),
        rows,
        id=lambda group: group.name,
        target=lambda group: Target("submitters", Scope(group=group.name), group.name),
        ad=lambda group: account_ad(snapshot, group.name),
        subject=lambda group: Link("groups", (group.name,)),
        stale=lambda group: reading.stale,
        detail=_detail,
        notes=problems(snapshot, {"the collector": reading}) + notes,
        read_at=oldest([reading]),
    )


def _columns(pool_size: float) -> list[Column[GroupStanding]]:
    def against_quota(key: str, title: str, tone: Tone, drop: int = 0) -> Column[GroupStanding]:
        return amount(
            key,
            title,
            lambda group: getattr(group, key),
            _weight,
            tone=tone,
            bar=lambda group: Bar(getattr(group, key), group.quota),
            drop=drop,
        )

    return [
        Column("name", "Group", lambda group: group.name, indent=lambda group: group.depth, width=16),
        Column("parent", "", lambda group: group.parent or None),
        amount(
            "quota",
            "Quota",
            lambda group: group.quota,
            _weight,
            bar=lambda group: Bar(group.quota, pool_size),
        ),
        against_quota("usage", "Usage", Tone.RUNNING),
        against_quota("demand", "Demand", Tone.IDLE),
        against_quota("surplus", "Surplus", Tone.GOOD, drop=2),
        Column("policy", "Borrows", _policy, drop=3),
        amount("allocation", "Allocated", lambda group: group.allocation, _weight, drop=4),
        amount("limit", "Limit", lambda group: group.limit, _weight, drop=5),
        amount("configured", "Configured", lambda group: group.configured, "{:.10g}".format, drop=6),
        amount("submitters", "Submitters", lambda group: group.submitters, drop=7),
        Column("dynamic", "", lambda group: group.dynamic),
        Column("accepts_surplus", "", lambda group: group.accepts_surplus),
        Column("autoregroup", "", lambda group: group.autoregroup),
    ]


def _detail(group: GroupStanding) -> tuple[Line, ...]:
    use = f"uses {_weight(group.usage)} of {_weight(group.quota)} and wants {_weight(group.demand)}"
    if not group.depth:
        return sentence(f"The whole pool {use}.")
    surplus = "accepts surplus" if group.accepts_surplus else "accepts no surplus"
    return sentence(f"{group.name} {use}. It {surplus}, and is allocated {_weight(group.allocation)}.")


def _weight(value: float) -> str:
    return number(round(value, 1 if value < 100 else 0))


def _policy(group: GroupStanding) -> str | None:
    ways = ["surplus"] * group.accepts_surplus + ["regroup"] * group.autoregroup
    return (", ".join(ways) or "no") if group.depth else None
