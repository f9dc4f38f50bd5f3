"""Jobs folded by batch, as condor_q folds them."""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from poolwatch.core.diagnosis.results import Outlook, Verdict
from poolwatch.core.listings.columns import (
    age_column,
    count_columns,
    first_of,
    schedd_column,
    sentence,
    submitter_columns,
    user_and_group,
)
from poolwatch.core.listings.listing import Column, Listing, amount
from poolwatch.core.listings.page import VITAL, Scope, Target, Tone
from poolwatch.core.listings.selection import counted_as, select_jobs, select_sets, verdicts
from poolwatch.core.listings.tones import OUTLOOK_TONES
from poolwatch.core.pool.daemons import find_schedd
from poolwatch.core.pool.jobs import JobSet, Queue, Status, whole_job_ad
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Link


class Batch(Struct):
    schedd: str
    submitter: str
    name: str
    sets: dict[JobSet, int] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    verdicts: list[Verdict] = field(default_factory=list)
    """One for each cause, the most urgent and then the most common first."""

    @property
    def first(self) -> JobSet:
        return next(iter(self.sets))

    @property
    def clusters(self) -> list[int]:
        return sorted({like.cluster for like in self.sets})


def batches(snapshot: Snapshot, scope: Scope, causes: bool = True) -> Listing[Batch]:
    counts, sources = select_sets(snapshot, scope, alike=causes)
    found: dict[tuple[str, str, str], Batch] = {}
    for like, count in counts.items():
        key = (like.schedd, like.submitter, like.batch)
        batch = found.get(key) or found.setdefault(key, Batch(*key))
        batch.sets[like] = count
        batch.counts[counted_as(like.status)] += count
    if causes:
        known = verdicts(snapshot)
        for batch in found.values():
            batch.verdicts = _ranked(batch, known)
    queues = {queue.schedd.name: queue for queue in sources.queues}

    def inside(batch: Batch) -> Scope:
        return replace(scope, schedd=batch.schedd, submitter=batch.submitter, batch=batch.name)

    def first_ad(batch: Batch) -> dict[str, str]:
        first = batch.first
        schedd = find_schedd(snapshot, batch.schedd)
        return dict(whole_job_ad(snapshot, schedd, first.cluster, first.ad.integer("ProcId")).spelled())

    columns: list[Column[Batch]] = [
        Column("batch", "Batch", lambda batch: batch.name, width=12, drop=VITAL),
        *submitter_columns(
            lambda batch: batch.submitter,
            lambda batch: user_and_group(batch.first)[0],
            lambda batch: user_and_group(batch.first)[1],
            shown=not scope.submitter,
        ),
        schedd_column(lambda batch: batch.schedd, queues, drop=2),
        Column(
            "clusters",
            "Cluster",
            lambda batch: tuple(map(str, batch.clusters)),
            first_of,
            order=lambda batch: batch.clusters[0],
            drop=3,
        ),
        amount("done", "Done", lambda batch: _done(batch, queues[batch.schedd]), tone=Tone.GOOD, drop=4),
        *count_columns(lambda batch, status: batch.counts[status]),
        amount("jobs", "Queued", lambda batch: batch.counts.total(), drop=5),
        age_column(
            "age", "Age", lambda batch: min(like.ad.number("QDate") for like in batch.sets), snapshot.now, 4
        ),
        *(_cause_columns(any(batch.verdicts for batch in found.values())) if causes else ()),
    ]
    return Listing(
        "batches",
        columns,
        list(found.values()),
        id=lambda batch: f"{batch.schedd}#{batch.submitter}#{batch.name}",
        target=lambda batch: Target("jobs", inside(batch), batch.name),
        ad=first_ad,
        subject=lambda batch: Link("jobs", tuple(job.key for job in select_jobs(snapshot, inside(batch))[0])),
        stale=lambda batch: batch.schedd in sources.stale,
        detail=lambda batch: next((sentence(each.summary, each.outlook) for each in batch.verdicts), ()),
        notes=sources.notes,
        read_at=sources.read_at,
    )


def _tone(batch: Batch) -> Tone:
    return OUTLOOK_TONES[batch.verdicts[0].outlook] if batch.verdicts else Tone.MUTED


def _cause_columns(shown: bool) -> list[Column[Batch]]:
    return [
        Column(
            "outlook",
            "Outlook" * shown,
            lambda batch: batch.verdicts[0].outlook if batch.verdicts else None,
            tone=_tone,
            drop=3,
        ),
        Column(
            "causes",
            "Why" * shown,
            lambda batch: tuple(each.cause for each in batch.verdicts),
            first_of,
            _tone,
            width=22,
            drop=VITAL,
        ),
    ]


def _ranked(batch: Batch, known: Mapping[JobSet, Verdict]) -> list[Verdict]:
    found = [(known[like], count) for like, count in batch.sets.items() if like in known]
    found.sort(key=lambda pair: (list(Outlook).index(pair[0].outlook), -pair[1]))
    by_cause: dict[str, Verdict] = {}
    for verdict, _ in found:
        if verdict.cause:
            by_cause.setdefault(verdict.cause, verdict)
    return list(by_cause.values())


def _done(batch: Batch, queue: Queue) -> int | None:
    """Jobs that completed or were removed. Unknown if the batch has only part of a cluster."""
    for like in batch.sets:
        if "dag_nodesdone" in like.ad:
            return like.ad.integer("DAG_NodesDone")
    done = 0
    for cluster in batch.clusters:
        sets = queue.by_cluster.get(cluster, [])
        if not sets or any(batch.sets.get(like) != like.count for like in sets):
            return None
        made = sets[0].ad.integer("JobMaterializeNextProcId", sets[0].ad.integer("TotalSubmitProcs"))
        unfinished = sum(like.count for like in sets if like.status not in (Status.COMPLETED, Status.REMOVED))
        done += max(0, made - unfinished)
    return done
