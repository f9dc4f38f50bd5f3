"""From an id as someone typed it to the job: in a queue, yet to be made by a factory, or in the history."""

from typing import NamedTuple

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.census import EndedJob, Factories
from poolwatch.core.pool.daemons import Daemon, find_schedd, schedds
from poolwatch.core.pool.jobs import JobId, JobSet, Queue, Status, job_or_cluster, queues
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.text import listed

_MOST_TELLING = (Status.IDLE, Status.HELD)


class Found(NamedTuple):
    id: str
    like: JobSet
    """The jobs that it is like."""
    own: JobSet
    """The same, described by this job's own ad."""
    place: int = 0

    @classmethod
    def first_of(cls, like: JobSet) -> "Found":
        return cls(like.id, like, like)

    @property
    def key(self) -> str:
        return f"{self.like.schedd}#{self.id}"


def find_all(snapshot: Snapshot, text: str) -> list[Found]:
    """In every schedd that has such a job."""
    wanted = JobId.parse(text)
    chosen = [find_schedd(snapshot, wanted.schedd)] if wanted.schedd else list(schedds(snapshot).values())
    read = queues(snapshot, chosen)
    found = [job for queue in read if (job := _queued(snapshot, queue, wanted))]
    reachable = [queue.schedd for queue in read if not queue.reading.absent]
    found = found or _unmade(snapshot, reachable, wanted) or _ended(snapshot, reachable, wanted)
    if not found:
        names = listed(schedd.name for schedd in reachable)
        problems = [
            f"{queue.schedd.name} could not be read: {queue.reading.error}"
            for queue in read
            if queue.reading.absent
        ]
        missing = [f"there is no job {wanted} in the queue or history of {names}"] if names else []
        raise PoolwatchError("; ".join(missing + problems) or f"{snapshot.collector} has no schedd")
    return found


def find(snapshot: Snapshot, text: str) -> Found:
    first, *others = found = find_all(snapshot, text)
    if others:
        keys = listed((each.key for each in found), 6)
        raise PoolwatchError(f"several schedds have a job {text.strip()}; they are {keys}")
    return first


def _queued(snapshot: Snapshot, queue: Queue, wanted: JobId) -> Found | None:
    sets = queue.by_cluster.get(wanted.cluster, [])
    if not sets:
        return None
    if wanted.proc is None:
        return Found.first_of(
            next((like for status in _MOST_TELLING for like in sets if like.status is status), sets[0])
        )
    if first := next((like for like in sets if like.id == str(wanted)), None):
        return Found.first_of(first)
    rows = job_or_cluster(snapshot, queue.schedd, wanted.cluster, wanted.proc)
    if rows.reading.absent:
        raise PoolwatchError(f"job {wanted} could not be read from {queue.schedd.name}: {rows.reading.error}")
    for job in rows.jobs:
        place = max(0, min(job.like.count - 1, wanted.proc - job.like.ad.integer("ProcId")))
        return Found(job.id, job.like, JobSet(job.like.schedd, job.ad, job.like.count), place)
    return None


def _unmade(snapshot: Snapshot, chosen: list[Daemon], wanted: JobId) -> list[Found]:
    snapshot.require(*map(Factories, chosen))
    found = []
    for schedd in chosen:
        for ad in snapshot.read(Factories(schedd)).ads:
            following = ad.integer("JobMaterializeNextProcId")
            proc = following if wanted.proc is None else wanted.proc
            if ad.integer("ClusterId") == wanted.cluster and following <= proc < ad.number(
                "TotalSubmitProcs", proc + 1
            ):
                described = Ad.of(JobStatus=Status.IDLE.value, JobMaterializeNextProcId=following)
                job = JobSet(schedd.name, ad.overlaid(described))
                found.append(Found(f"{wanted.cluster}.{proc}", job, job))
    return found


def _ended(snapshot: Snapshot, chosen: list[Daemon], wanted: JobId) -> list[Found]:
    asked = [EndedJob(schedd, wanted.cluster, wanted.proc) for schedd in chosen]
    snapshot.require(*asked)
    return [
        Found.first_of(JobSet(query.schedd.name, ad)) for query in asked for ad in snapshot.read(query).ads
    ]
