"""The submitters: their jobs, and where they stand with the negotiator."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from poolwatch.core.listings.columns import count_columns, first_of
from poolwatch.core.listings.listing import Column, Listing, amount
from poolwatch.core.listings.page import Cut, Scope, Target
from poolwatch.core.listings.raw import account_ad, accounts_meeting
from poolwatch.core.listings.selection import counted_as, in_group, is_submitter, select_sets
from poolwatch.core.negotiation import standings
from poolwatch.core.negotiation.standings import SubmitterStanding
from poolwatch.core.pool.slots import slot_queries
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Link
from poolwatch.core.text import number, short_name


class SubmitterRow(Struct, frozen=True):
    name: str
    counts: Counter[str]
    schedds: tuple[str, ...]
    standing: SubmitterStanding | None
    """None for one that the negotiator does not know, such as one with only grid jobs."""


def submitters(snapshot: Snapshot, scope: Scope) -> Listing[SubmitterRow]:
    snapshot.expect(*slot_queries(snapshot))
    sets, sources = select_sets(snapshot, Scope(schedd=scope.schedd))
    known = {standing.name: standing for standing in standings.submitters(snapshot)}
    meeting, notes = accounts_meeting(snapshot, scope)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    homes: dict[str, set[str]] = defaultdict(set)
    for like, count in sets.items():
        counts[like.submitter][counted_as(like.status)] += count
        homes[like.submitter].add(like.schedd)
    # Those who flock in, or whose schedd is silent, are known only to the negotiator.
    listed = {queue.schedd.name for queue in sources.queues}
    heard = {queue.schedd.name for queue in sources.queues if not queue.reading.absent}
    for name, standing in known.items():
        elsewhere = set(standing.schedds) - heard
        covered = elsewhere & listed if scope.schedd or snapshot.only_schedds else elsewhere or scope.keys
        if name not in counts and covered:
            counts[name].update(running=standing.running, idle=standing.idle, held=standing.held)
            homes[name] = elsewhere
    rows = [
        SubmitterRow(name, counts[name], tuple(sorted(homes[name])), known.get(name))
        for name in sorted(counts)
        if (not scope.keys or any(is_submitter(key, name) for key in scope.keys))
        and (not scope.group or in_group(name, scope.group))
        and (meeting is None or name.lower() in meeting)
    ]
    return Listing(
        "submitters",
        _columns(rows),
        rows,
        id=lambda row: row.name,
        target=lambda row: Target(
            "batches", Scope(schedd=scope.schedd, submitter=row.name), short_name(row.name)
        ),
        ad=lambda row: account_ad(snapshot, row.name),
        subject=lambda row: Link("submitters", (row.name,)),
        stale=lambda row: not sources.stale.isdisjoint(row.schedds),
        notes=sources.notes + notes,
        read_at=sources.read_at,
    )


def _columns(rows: list[SubmitterRow]) -> list[Column[SubmitterRow]]:
    def standing(field: str) -> Callable[[SubmitterRow], Any]:
        return lambda row: getattr(row.standing, field, None)

    def bound(key: str, title: str) -> Column[SubmitterRow]:
        return amount(key, title, standing(key), drop=1 if any(map(standing(key), rows)) else 6)

    one_domain = len({row.name.rpartition("@")[2] for row in rows}) < 2
    return [
        Column("name", "Submitter", lambda row: row.name, short_name if one_domain else str, width=24),
        *count_columns(lambda row, status: row.counts[status]),
        amount("usage", "Usage", standing("usage")),
        amount("priority", "Priority", standing("priority"), lambda value: number(round(value, 1))),
        amount("factor", "Factor", standing("factor"), drop=2),
        amount("share", "Share", standing("share"), "{:.0%}".format, drop=1),
        bound("ceiling", "Ceiling"),
        bound("floor", "Floor"),
        Column("group", "Group", standing("group"), width=16, drop=3),
        Column("schedds", "Schedd", lambda row: row.schedds, first_of, width=10, cut=Cut.DOMAIN, drop=4),
    ]
