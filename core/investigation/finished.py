"""The jobs that left each queue most recently."""

from poolwatch.core.investigation.history import MOST_JOBS, History
from poolwatch.core.investigation.lookup import find_job
from poolwatch.core.investigation.timeline import ending
from poolwatch.core.listings.columns import age_column, schedd_column, submitter_columns, user_and_group
from poolwatch.core.listings.constraint import meets, not_kept
from poolwatch.core.listings.freshness import oldest, problems
from poolwatch.core.listings.listing import Column, Listing, amount
from poolwatch.core.listings.page import Note, Scope, Target, Tone
from poolwatch.core.listings.selection import is_submitter, schedds_in, status_word
from poolwatch.core.pool.expression import canonical, quote
from poolwatch.core.pool.jobs import JobSet, Status
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.text import duration, size


def finished(snapshot: Snapshot, scope: Scope) -> Listing[JobSet]:
    constraint = "true" if snapshot.recorded else _constraint(scope)
    queries = [History(schedd, constraint) for schedd in schedds_in(snapshot, scope)]
    snapshot.require(*queries)
    readings = {query.schedd.name: snapshot.read(query) for query in queries}
    every = [JobSet(name, ad) for name, reading in readings.items() for ad in reading.ads]
    rows = [
        job
        for job in sorted(every, key=lambda job: -_ended_at(job))
        if (not scope.submitter or is_submitter(scope.submitter, job.submitter))
        and (not snapshot.recorded or meets(snapshot, scope, job.ad))
    ]
    notes = problems(snapshot, {f"the history of {name}": reading for name, reading in readings.items()})
    if any(len(reading.ads) >= MOST_JOBS for reading in readings.values()):
        notes += (Note(f"only the latest {MOST_JOBS} of each schedd are read", Tone.MUTED),)
    columns: list[Column[JobSet]] = [
        Column("job", "Job", lambda job: job.id, order=lambda job: (job.cluster, job.ad.integer("ProcId"))),
        *submitter_columns(
            lambda job: job.submitter,
            lambda job: user_and_group(job)[0],
            lambda job: user_and_group(job)[1],
            shown=not scope.submitter,
        ),
        schedd_column(lambda job: job.schedd, readings, drop=2),
        Column("batch", "Batch", lambda job: job.batch, width=10, drop=4),
        Column("status", "Status", lambda job: status_word(job.status), tone=_tone),
        age_column("seconds_ago", "Ago", _ended_at, snapshot.now),
        amount("run_seconds", "Ran", lambda job: job.ad.number("RemoteWallClockTime"), duration, drop=1),
        amount("used_memory_mb", "Memory", lambda job: job.ad.number("MemoryUsage") or None, size, drop=3),
        amount("memory_mb", "Asked", lambda job: job.ad.number("RequestMemory") or None, size, drop=5),
        Column("slot", "Slot", lambda job: job.ad.text("LastRemoteHost") or None, width=14, drop=6),
        Column("ending", "Ending", lambda job: ending(job.ad) or None, tone=_tone, width=14),
        Column("exit_code", "", lambda job: job.ad.integer("ExitCode") if "exitcode" in job.ad else None),
    ]
    return Listing(
        "finished jobs",
        columns,
        rows,
        id=lambda job: job.key,
        target=lambda job: Target("timeline", Scope(keys=(job.key,)), job.id),
        ad=lambda job: dict(find_job(snapshot, job.key).ad.spelled()),
        stale=lambda job: readings[job.schedd].stale,
        notes=notes + not_kept(snapshot, scope, (job.ad for job in every)),
        read_at=oldest(readings.values()),
    )


def _constraint(scope: Scope) -> str:
    """The schedd does the choosing, so that the limit falls on the jobs that are wanted."""
    terms = [f"({canonical(scope.constraint)})"] if scope.constraint else []
    if user := scope.submitter.partition("@")[0].rpartition(".")[2]:
        terms.append(f'stringListMember({quote(user)}, AccountingGroup ?: Owner, ".")')
    return " && ".join(terms) or "true"


def _ended_at(job: JobSet) -> float:
    return job.ad.number("EnteredCurrentStatus")


def _tone(job: JobSet) -> Tone:
    if job.status is Status.REMOVED:
        return Tone.MUTED
    return Tone.BAD if job.ad.flag("ExitBySignal") or job.ad.integer("ExitCode") else Tone.GOOD
