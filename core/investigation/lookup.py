"""Finding one job's ad, in a queue or else in a history."""

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.investigation.history import History, WholeEndedJob
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.census import WholeJob
from poolwatch.core.pool.daemons import Daemon, find_schedd, schedds
from poolwatch.core.pool.jobs import JobId, job_or_cluster
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.text import listed


class FoundJob(Struct, frozen=True):
    schedd: Daemon
    id: str
    ad: Ad


def find_job(snapshot: Snapshot, job: str) -> FoundJob:
    """A cluster stands for its job 0. Raises PoolwatchError unless exactly one schedd has the job."""
    wanted = JobId.parse(job)
    cluster, proc = wanted.cluster, wanted.proc or 0
    asked = [find_schedd(snapshot, wanted.schedd)] if wanted.schedd else list(schedds(snapshot).values())
    search = _in_capture if snapshot.recorded else _in_pool
    ads, problems = search(snapshot, asked, cluster, proc)
    found = [FoundJob(schedd, f"{cluster}.{proc}", ad) for schedd, ad in ads.items()]
    if len(found) > 1:
        keys = (f"{each.schedd.name}#{each.id}" for each in found)
        raise PoolwatchError(f"several schedds have a job {cluster}.{proc}; name one of {listed(keys, 8)}")
    if not found:
        place = "the capture" if snapshot.recorded else "any queue or history that could be read"
        raise PoolwatchError("; ".join([f"job {cluster}.{proc} is not in {place}", *problems]))
    return found[0]


_Search = tuple[dict[Daemon, Ad], list[str]]


def _in_pool(snapshot: Snapshot, asked: list[Daemon], cluster: int, proc: int) -> _Search:
    problems = []
    for kind in (WholeJob, WholeEndedJob):
        queries = [kind(schedd, cluster, proc) for schedd in asked]
        snapshot.require(*queries)
        readings = dict(zip(asked, map(snapshot.read, queries), strict=True))
        if ads := {schedd: reading.ads[0] for schedd, reading in readings.items() if reading.ads}:
            return ads, []
        problems += [
            f"{schedd.name}: {reading.error}" for schedd, reading in readings.items() if reading.error
        ]
        asked = [schedd for schedd in asked if not readings[schedd].error]
    return {}, problems


def _in_capture(snapshot: Snapshot, asked: list[Daemon], cluster: int, proc: int) -> _Search:
    """Only what is known of this very job, since the rest of a set's ad describes its first."""
    queued = {
        schedd: job.like.ad.only(["qdate", "owner"]).overlaid(job.own)
        for schedd in asked
        for job in job_or_cluster(snapshot, schedd, cluster, proc).jobs
    }
    ended = (
        (schedd, ad)
        for schedd in asked
        for ad in snapshot.read(History(schedd)).ads
        if (ad.integer("ClusterId"), ad.integer("ProcId")) == (cluster, proc)
    )
    return queued or dict(ended), []
