"""The schedds: their queues, limits and health."""

from collections import Counter

from msgspec import Struct

from poolwatch.core.listings.columns import age_column, count_columns, sentence
from poolwatch.core.listings.constraint import meets, needed, not_kept
from poolwatch.core.listings.freshness import oldest, problems
from poolwatch.core.listings.listing import Column, Listing, amount
from poolwatch.core.listings.page import Note, Scope, Target, Tone
from poolwatch.core.listings.raw import daemon_ad
from poolwatch.core.listings.selection import counted_as, schedds_in
from poolwatch.core.listings.tally import counted_queues
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import Daemon, daemons
from poolwatch.core.pool.query import Reading
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Bar, Link

_BUSY_DUTY_CYCLE = 0.9


class ScheddRow(Struct, frozen=True):
    daemon: Daemon
    ad: Ad
    reading: Reading
    counts: Counter[str]

    def count(self, status: str) -> float | None:
        """From the queue itself, or failing that, as the schedd last told the collector."""
        return self.advertised(f"Total{status}Jobs") if self.reading.absent else self.counts[status]

    def advertised(self, name: str) -> float | None:
        value = self.ad.number(name, -1)
        return None if value < 0 else value

    @property
    def state(self) -> str:
        return "waiting" if self.reading.pending else "unreachable" if self.reading.error else "up"

    @property
    def read_at(self) -> float:
        return self.reading.read_at or self.ad.number("LastHeardFrom")


def schedds(snapshot: Snapshot, scope: Scope) -> Listing[ScheddRow]:
    known = daemons(snapshot, needed(scope))
    rows = []
    for queue in counted_queues(snapshot, schedds_in(snapshot, scope)):
        name = queue.schedd.name
        ad = known.schedds.get(name) or Ad.of(Name=name)
        if (not scope.keys or name in scope.keys) and meets(snapshot, scope, ad):
            counts: Counter[str] = Counter()
            for like in queue.sets:
                counts[counted_as(like.status)] += like.count
            rows.append(ScheddRow(queue.schedd, ad, queue.reading, counts))
    # A schedd that does not answer is this listing's news, not a gap in it.
    down = [Note(f"{row.daemon.name}: {row.reading.error}") for row in rows if row.state == "unreachable"]
    return Listing(
        "schedds",
        _columns(snapshot.now),
        rows,
        id=lambda row: row.daemon.name,
        target=lambda row: Target("submitters", Scope(schedd=row.daemon.name), row.daemon.name),
        ad=lambda row: daemon_ad(snapshot, row.ad),
        subject=lambda row: Link("schedds", (row.daemon.name,)),
        stale=lambda row: bool(row.reading.error),
        detail=lambda row: sentence(row.reading.error),
        notes=(
            *problems(snapshot, {"the collector": known.reading}),
            *down,
            *not_kept(snapshot, scope, known.schedds.values()),
        ),
        read_at=oldest([known.reading]),
    )


def _columns(now: float) -> list[Column[ScheddRow]]:
    def load(row: ScheddRow) -> Bar | None:
        limit = row.advertised("MaxJobsRunning")
        return None if limit is None else Bar(row.count("running") or 0, limit)

    def duty(row: ScheddRow) -> float | None:
        return row.advertised("RecentDaemonCoreDutyCycle")

    return [
        Column("name", "Schedd", lambda row: row.daemon.name, width=16),
        Column(
            "state",
            "State",
            lambda row: row.state,
            tone=lambda row: Tone.BAD if row.reading.error else Tone.GOOD,
        ),
        *count_columns(ScheddRow.count),
        amount("max_running", "Limit", lambda row: row.advertised("MaxJobsRunning"), bar=load, drop=2),
        amount(
            "duty_cycle",
            "Duty",
            duty,
            "{:.0%}".format,
            tone=lambda row: Tone.BAD if (duty(row) or 0) > _BUSY_DUTY_CYCLE else Tone.PLAIN,
            drop=1,
        ),
        amount(
            "uploads_waiting",
            "Uploads queued",
            lambda row: row.advertised("TransferQueueNumWaitingToUpload"),
            drop=5,
        ),
        Column("version", "Version", lambda row: "".join(row.daemon.version.split()[1:2]) or None, drop=3),
        age_column("uptime", "Up", lambda row: row.ad.number("DaemonStartTime"), now, drop=4),
        age_column("data_age", "Seen", lambda row: row.read_at, now, drop=1),
        Column("error", "", lambda row: row.reading.error or None),
    ]
