"""Jobs, one to a row."""

from operator import attrgetter

from msgspec import Struct

from poolwatch.core.diagnosis.results import Verdict
from poolwatch.core.listings.columns import schedd_column, sentence, submitter_columns, user_and_group
from poolwatch.core.listings.listing import Column, Listing, amount
from poolwatch.core.listings.page import VITAL, Cut, Scope, Target, Tone
from poolwatch.core.listings.selection import select_jobs, status_word, verdicts
from poolwatch.core.listings.tones import OUTLOOK_TONES, status_tone
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import find_schedd
from poolwatch.core.pool.jobs import ACTIVE, JobSet, Status, whole_job_ad
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Link
from poolwatch.core.text import duration, size


class Shared(Struct, frozen=True):
    """What like jobs have in common, read from the ad once."""

    schedd: str
    cluster: int
    submitter: str
    user: str
    group: str | None
    batch: str
    status: str
    priority: int
    cores: float | None
    memory: float | None
    gpus: float | None
    running: bool
    held: bool
    cause: str | None
    outlook: str | None
    summary: str | None
    tone: Tone


class JobRow(Struct, frozen=True, gc=False):
    """Flat, so that sorting and filtering 100,000 of them runs no Python for each."""

    id: str
    proc: int
    order: int
    seconds: int | None
    place: str | None
    shared: Shared
    own: Ad

    @property
    def key(self) -> str:
        return f"{self.shared.schedd}#{self.id}"


def job_rows(snapshot: Snapshot, scope: Scope, causes: bool = True) -> Listing[JobRow]:
    found, sources = select_jobs(snapshot, scope, whole=causes)
    known = verdicts(snapshot) if causes else {}
    shared = {like: _shared(like, known.get(like)) for like in {job.like for job in found}}
    now = int(snapshot.now)
    rows = [_row(job.own, shared[job.like], now) for job in found]

    def whole_ad(row: JobRow) -> dict[str, str]:
        schedd = find_schedd(snapshot, row.shared.schedd)
        return dict(whole_job_ad(snapshot, schedd, row.shared.cluster, row.proc).spelled())

    columns: list[Column[JobRow]] = [
        Column("job", "Job", attrgetter("id"), order=attrgetter("order"), drop=VITAL),
        *submitter_columns(
            attrgetter("shared.submitter"),
            attrgetter("shared.user"),
            attrgetter("shared.group"),
            shown=not scope.submitter,
        ),
        schedd_column(attrgetter("shared.schedd"), [queue.schedd.name for queue in sources.queues]),
        Column("batch", "Batch" * (not scope.batch), attrgetter("shared.batch"), width=10, drop=4),
        Column(
            "status", "Status", attrgetter("shared.status"), tone=lambda row: status_tone(row.shared.status)
        ),
        amount("seconds_in_status", "For", attrgetter("seconds"), duration, drop=1),
        amount("priority", "Prio", attrgetter("shared.priority"), drop=6),
        amount("cores", "Cores", attrgetter("shared.cores"), drop=2),
        amount("memory_mb", "Memory", attrgetter("shared.memory"), size, drop=3),
        amount(
            "gpus", "GPUs" * any(each.gpus for each in shared.values()), attrgetter("shared.gpus"), drop=3
        ),
        Column(
            "slot",
            "Slot" * any(each.running for each in shared.values()),
            attrgetter("place"),
            width=14,
            cut=Cut.DOMAIN,
            drop=5,
        ),
        Column("hold_reason", "", _hold_reason),
        *(_cause_columns(any(each.cause for each in shared.values())) if causes else ()),
    ]
    return Listing(
        "jobs",
        columns,
        rows,
        id=attrgetter("key"),
        target=lambda row: Target("why", Scope(keys=(row.key,)), row.id),
        ad=whole_ad,
        subject=lambda row: Link("jobs", (row.key,)),
        stale=lambda row: row.shared.schedd in sources.stale,
        detail=lambda row: sentence(_hold_reason(row) or row.shared.summary, row.shared.outlook),
        notes=sources.notes,
        read_at=sources.read_at,
    )


def _cause_columns(shown: bool) -> list[Column[JobRow]]:
    tone = attrgetter("shared.tone")
    return [
        Column("outlook", "Outlook" * shown, attrgetter("shared.outlook"), tone=tone, drop=3),
        Column("cause", "Why" * shown, attrgetter("shared.cause"), tone=tone, width=22, drop=VITAL),
        Column("summary", "", attrgetter("shared.summary")),
    ]


def _hold_reason(row: JobRow) -> str | None:
    return row.own.text("HoldReason") if row.shared.held else None


def _row(own: Ad, shared: Shared, now: int) -> JobRow:
    proc, since = own.integer("ProcId"), own.integer("EnteredCurrentStatus")
    place = (own.text("RemoteHost") or None) if shared.running else None
    seconds = max(0, now - since) if since else None
    return JobRow(
        f"{shared.cluster}.{proc}", proc, (shared.cluster << 32) + proc, seconds, place, shared, own
    )


def _shared(like: JobSet, verdict: Verdict | None) -> Shared:
    verdict = verdict if verdict and verdict.cause else None
    user, group = user_and_group(like)
    return Shared(
        schedd=like.schedd,
        cluster=like.cluster,
        submitter=like.submitter,
        user=user,
        group=group,
        batch=like.batch,
        status=status_word(like.status),
        priority=like.ad.integer("JobPrio"),
        cores=like.ad.number("RequestCpus") or None,
        memory=like.ad.number("RequestMemory") or None,
        gpus=like.ad.number("RequestGPUs"),
        running=like.status in ACTIVE,
        held=like.status is Status.HELD,
        cause=verdict.cause if verdict else None,
        outlook=verdict.outlook if verdict else None,
        summary=verdict.summary if verdict else None,
        tone=OUTLOOK_TONES[verdict.outlook] if verdict else Tone.MUTED,
    )
