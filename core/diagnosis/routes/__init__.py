"""Why a routed or grid job waits, and the doctor's checks of routers."""

from poolwatch.core.diagnosis.examined import Examined
from poolwatch.core.pool.jobs import JobSet
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing.presence import has_trail, may_have_router


def examine(snapshot: Snapshot, job: JobSet) -> Examined | None:
    """None for a job that has nothing to do with routes or grids."""
    if not (has_trail(job) or may_have_router(snapshot, job.schedd)):
        return None
    from poolwatch.core.diagnosis.routes.journey import examine_journey  # Dear, and most pools never need it.

    return examine_journey(snapshot, job)
