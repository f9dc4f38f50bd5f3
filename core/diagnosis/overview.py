"""The pool at a glance: its use, and all waiting jobs by cause."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from poolwatch.core.diagnosis.results import CauseTotal, Outlook, Overview, Verdict
from poolwatch.core.diagnosis.unused import unused_cores
from poolwatch.core.diagnosis.why import verdicts
from poolwatch.core.negotiation.loading import negotiators, offers, only_routes
from poolwatch.core.negotiation.offers import amounts
from poolwatch.core.pool.census import JobSets
from poolwatch.core.pool.daemons import schedds
from poolwatch.core.pool.jobs import ACTIVE, JobSet, Status, queues
from poolwatch.core.pool.slots import slot_queries, slots
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.routing.presence import is_mirror
from poolwatch.core.text import short_name


@derived
def totals(snapshot: Snapshot) -> Overview:
    """The figures alone, which need no analysis."""
    snapshot.expect(*slot_queries(snapshot))
    snapshot.expect(*map(JobSets, schedds(snapshot).values()))
    offered, read = offers(snapshot), queues(snapshot, schedds(snapshot).values())
    counts: Counter[Status] = Counter()
    for job in (job for queue in read for job in queue.sets if not is_mirror(snapshot, job)):
        counts[Status.RUNNING if job.status in ACTIVE else job.status] += job.count
    problems = {f"the queue of {queue.schedd.name}": queue.reading.error for queue in read}
    problems["the slots"] = slots(snapshot).reading.error
    whole, used = (
        {name: sum(amounts(table, name)) for name in ("Cpus", "Memory", "GPUs")}
        for table in (offered.empty, offered.held)
    )
    return Overview(
        machines=offered.count_machines(offered.now.everything),
        cores=whole["Cpus"],
        cores_used=used["Cpus"],
        memory=whole["Memory"],
        memory_used=used["Memory"],
        gpus=whole["GPUs"],
        gpus_used=used["GPUs"],
        running=counts[Status.RUNNING],
        idle=counts[Status.IDLE],
        held=counts[Status.HELD],
        causes=(),
        unused=(),
        unchecked=tuple(f"{what}: {error}" for what, error in problems.items() if error),
    )


@derived
def overview(snapshot: Snapshot) -> Overview:
    causes = sorted(
        _cause_totals(snapshot), key=lambda total: (list(Outlook).index(total.outlook), -total.jobs)
    )
    figures = totals(snapshot)
    expected = [] if only_routes(snapshot) else negotiators(snapshot)
    silent = [each.policy.knobs.reading.error for each in expected if not each.policy.known]
    unchecked = (*figures.unchecked, *(f"the negotiator's settings: {error}" for error in silent))
    return replace(figures, causes=tuple(causes), unused=tuple(unused_cores(snapshot)), unchecked=unchecked)


def _cause_totals(snapshot: Snapshot) -> Iterator[CauseTotal]:
    grouped: dict[tuple[str, Outlook], list[tuple[JobSet, Verdict]]] = {}
    for job, verdict in verdicts(snapshot).items():
        if not is_mirror(snapshot, job):
            grouped.setdefault((verdict.cause, verdict.outlook), []).append((job, verdict))
    for (cause, outlook), members in grouped.items():
        example, verdict = max(members, key=lambda member: member[0].count)
        owners: Counter[str] = Counter()
        for job, _ in members:
            owners[short_name(job.submitter)] += job.count
        earliest = min(job.ad.number("EnteredCurrentStatus", snapshot.now) for job, _ in members)
        yield CauseTotal(
            cause=cause,
            outlook=outlook,
            jobs=owners.total(),
            cores=sum(job.count * job.ad.number("RequestCpus", 1) for job, _ in members),
            oldest_wait=max(0, round(snapshot.now - earliest)),
            owners=tuple(name for name, _ in owners.most_common()),
            summary=verdict.summary,
            example=example.key,
        )
