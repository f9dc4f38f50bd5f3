"""What every analysis asks about routes. The rest of the package loads only for a pool that has some."""

from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import Daemon, all_schedds, daemons, schedds
from poolwatch.core.pool.jobs import JobSet, Universe
from poolwatch.core.pool.knobs import knobs
from poolwatch.core.pool.snapshot import Snapshot, derived


def is_copy(ad: Ad) -> bool:
    return "routedfromjobid" in ad


def has_trail(job: JobSet) -> bool:
    """It is a grid job, or a router has touched it."""
    ad = job.ad
    return job.universe == Universe.GRID or is_copy(ad) or "managedmanager" in ad or "routedtojobid" in ad


def lists_router(snapshot: Snapshot, schedd: Daemon) -> bool:
    """The master of the schedd's host is told to run one."""
    return "JOB_ROUTER" in map(str.upper, knobs(snapshot, "schedd", schedd).words("DAEMON_LIST"))


@derived
def may_have_router(snapshot: Snapshot, schedd: str) -> bool:
    daemon = all_schedds(snapshot).get(schedd)
    return bool(daemons(snapshot).routers) or (daemon is not None and lists_router(snapshot, daemon))


def route_attributes(snapshot: Snapshot, schedd: Daemon) -> frozenset[str]:
    """What to read of this schedd's jobs for the sake of routes, in lower case."""
    if not may_have_router(snapshot, schedd.name):
        return frozenset()
    from poolwatch.core.routing.routers import routers_of
    from poolwatch.core.routing.sbatch import SBATCH_ATTRIBUTES

    routers = routers_of(snapshot, schedd.name)
    return frozenset[str]().union(*(router.attributes | SBATCH_ATTRIBUTES for router in routers))


def is_mirror(snapshot: Snapshot, job: JobSet) -> bool:
    """A copy whose source job is listed too, so that totals must leave it out."""
    if not is_copy(job.ad):
        return False
    from poolwatch.core.routing.links import maker

    router = maker(snapshot, job.schedd, job.ad.text("RoutedBy"))
    return router is not None and router.source.schedd.name in schedds(snapshot)
