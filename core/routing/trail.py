"""The trail of a job, from either end: source job, route, copies, gridmanager, batch system."""

from enum import IntEnum

from msgspec import Struct

from poolwatch.core.pool.jobs import JobSet, Universe
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing.grid import Resource
from poolwatch.core.routing.history import history
from poolwatch.core.routing.links import ENDED, claimant, copies, maker, source_of
from poolwatch.core.routing.places import Leg, place_of
from poolwatch.core.routing.presence import has_trail, is_copy
from poolwatch.core.routing.route import Route, Statement
from poolwatch.core.routing.routers import Router, routers_of
from poolwatch.core.routing.sbatch import SBATCH_ATTRIBUTES
from poolwatch.core.routing.transform import last_writer


class Step(IntEnum):
    ROUTER = 1
    ROUTE = 2
    COPY = 3
    GRIDMANAGER = 4
    BATCH = 5


class Trail(Struct, frozen=True):
    """As much of a trail as the queues show."""

    router: Router | None
    source: Leg | None
    """None when starting from a copy, and for a grid job that no router made."""
    job: Leg | None
    """The one that does the work: the copy, or a grid job. None if the source has no copy now."""

    @property
    def route_name(self) -> str:
        return self.job.ad.text("RouteName") if self.job else ""

    @property
    def route(self) -> Route | None:
        return self.router.table.route(self.route_name) if self.router else None

    def writer(self, attribute: str) -> tuple[Route, Statement] | None:
        """Which statement of the router's may have set this attribute of the copy."""
        if not (self.router and self.route and self.job):
            return None
        return last_writer(self.router.table, self.route, self.job.ad, attribute)


def follow(snapshot: Snapshot, job: JobSet) -> Trail | None:
    """None for a job that no router has touched and that is no grid job."""
    if not has_trail(job):
        return None
    ad = job.ad
    place, name, ended = place_of(snapshot, job.schedd), claimant(ad), job.status in ENDED
    if name or not (is_copy(ad) or job.universe == Universe.GRID):
        routers = [router for router in routers_of(snapshot, job.schedd) if name in ("", router.name)]
        if not routers:
            return Trail(None, Leg(place, ad), None) if name else None
        source = Leg(place, ad, routers[0].spans_schedds, ended)
        return Trail(routers[0], source, copies(snapshot, routers[0]).get(job.id) if name else None)
    if Resource(ad.text("GridResource")).is_slurm:
        place.queue(snapshot, SBATCH_ATTRIBUTES)
    router = maker(snapshot, job.schedd, ad.text("RoutedBy")) if is_copy(ad) else None
    return Trail(router, None, Leg(place, ad, bool(router and router.spans_schedds), ended))


def with_source(snapshot: Snapshot, trail: Trail) -> Trail:
    """The trail of a copy, with the job that it was made from."""
    if trail.source or not (trail.router and trail.job):
        return trail
    return Trail(trail.router, source_of(snapshot, trail.router, trail.job), trail.job)


def attempts(snapshot: Snapshot, trail: Trail) -> tuple[list[Leg], str]:
    """Every copy of the source job, oldest first, and why some may be missing."""
    found = {trail.job.id: trail.job} if trail.job else {}
    if not (trail.router and trail.source):
        return list(found.values()), ""
    past, problem = history(snapshot, trail.router), ""
    if past.reaches > trail.source.ad.number("QDate") and not past.reading.error:
        whole = history(snapshot, trail.router, trail.source.id)
        past, problem = (past, whole.reading.error) if whole.reading.absent else (whole, "")
    queued = copies(snapshot, trail.router).get(trail.source.id)
    found |= {copy.id: copy for copy in (*past.of(trail.source), queued) if copy}
    return sorted(found.values(), key=lambda copy: copy.ad.number("ClusterId")), problem or past.reading.error
