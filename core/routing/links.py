"""Which source job goes with which routed copy."""

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.census import EndedJob
from poolwatch.core.pool.jobs import JobId, Status, job_or_cluster
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.presence import is_copy
from poolwatch.core.routing.routers import Router, all_routers
from poolwatch.core.routing.sbatch import SBATCH_ATTRIBUTES

ENDED = (Status.REMOVED, Status.COMPLETED)


def claimant(ad: Ad) -> str:
    """The name of the router that has claimed the job. The gridmanager claims jobs too, but gives no name."""
    return ad.text("ManagedManager") if "managedmanager" in ad and ad.text("Managed") == "External" else ""


@derived
def maker(snapshot: Snapshot, schedd: str, routed_by: str) -> Router | None:
    """The router that put a copy into this schedd, unless it belongs to another pool."""
    feeding = (router for router in all_routers(snapshot) if router.destination.schedd.name == schedd)
    return next((router for router in feeding if router.name == routed_by), None)


@derived
def copies(snapshot: Snapshot, router: Router) -> dict[str, Leg]:
    """The copy in the queue, by its source job's id. RoutedToJobId is late or stale, so it is not used."""
    queue = router.destination.queue(snapshot, SBATCH_ATTRIBUTES)
    made = [job for job in queue.sets if is_copy(job.ad) and job.ad.text("RoutedBy") == router.name]
    made.sort(key=lambda job: job.status not in ENDED)
    return {
        job.ad.text("RoutedFromJobId"): Leg(router.destination, job.ad, router.spans_schedds) for job in made
    }


def source_of(snapshot: Snapshot, router: Router, copy: Leg) -> Leg | None:
    """From the queue, or else from the history."""
    try:
        job = JobId.parse(copy.ad.text("RoutedFromJobId"))
    except PoolwatchError:
        return None
    schedd = router.source.schedd
    if not schedd.address:
        return None
    queued = [each.ad for each in job_or_cluster(snapshot, schedd, job.cluster, job.proc).jobs]
    ads = queued or snapshot.read(EndedJob(schedd, job.cluster, job.proc)).ads
    return Leg(router.source, ads[0], router.spans_schedds, ended=not queued) if ads else None
