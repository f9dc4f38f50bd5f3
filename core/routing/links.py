"""Which source job goes with which routed copy."""

from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.jobs import JobSet
from poolwatch.core.pool.snapshot import Snapshot


def is_copy(ad: Ad) -> bool:
    return "routedfromjobid" in ad


def is_mirror(snapshot: Snapshot, job: JobSet) -> bool:
    return is_copy(job.ad)
