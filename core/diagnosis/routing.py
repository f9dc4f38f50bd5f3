"""The gates of routed and grid jobs."""

from poolwatch.core.diagnosis.gate import Examined
from poolwatch.core.pool.jobs import JobSet
from poolwatch.core.pool.snapshot import Snapshot


def examine(snapshot: Snapshot, job: JobSet) -> Examined | None:
    return None
