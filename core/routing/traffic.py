"""How full each route is, counted as the router counts."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.jobs import JobSet, Status
from poolwatch.core.pool.query import Reading
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.routing.choice import takers
from poolwatch.core.routing.history import history
from poolwatch.core.routing.links import ENDED, claimant, copies
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.route import Route
from poolwatch.core.routing.routers import Router
from poolwatch.core.routing.sbatch import SBATCH_ATTRIBUTES

RUNNING = (Status.RUNNING, Status.TRANSFERRING)


@dataclass
class Load:
    """The jobs that the router has claimed for one route."""

    copies: list[Leg] = field(default_factory=list)
    vanished: int = 0
    """Claimed jobs that have no copy in the queue."""
    waiting: list[JobSet] = field(default_factory=list)
    """Unclaimed jobs for which this is the first route that matches."""

    @property
    def jobs(self) -> int:
        return len(self.copies) + self.vanished

    @cached_property
    def statuses(self) -> Counter[Status]:
        return Counter(copy.status for copy in self.copies)

    @cached_property
    def idle(self) -> int:
        """To the router every job that is not running is idle: held and vanished ones too."""
        return self.jobs - sum(self.statuses[status] for status in RUNNING)

    @cached_property
    def waiting_jobs(self) -> int:
        return sum(job.count for job in self.waiting)

    def limit_reached(self, route: Route) -> str:
        """MaxIdleJobs, MaxJobs or nothing."""
        if 0 <= route.max_idle <= self.idle:
            return "MaxIdleJobs"
        return "MaxJobs" if self.jobs >= route.max_jobs else ""

    def room(self, route: Route) -> int:
        room = route.max_jobs - self.jobs
        return max(0, room if route.max_idle < 0 else min(room, route.max_idle - self.idle))


@dataclass(frozen=True)
class Traffic:
    router: Router
    loads: Mapping[str, Load]
    """By the route's name in lower case, routes that are gone included."""
    readings: Mapping[str, Reading]
    """Of the queues, by schedd."""

    def load(self, route: Route) -> Load:
        return self.loads.get(route.name.lower()) or Load()

    def with_room(self, routes: tuple[Route, ...]) -> tuple[Route, ...]:
        return tuple(route for route in routes if not self.load(route).limit_reached(route))

    @cached_property
    def open_routes(self) -> tuple[Route, ...]:
        return self.with_room(self.router.table.loaded)

    @cached_property
    def jobs(self) -> int:
        return sum(load.jobs for load in self.loads.values())

    @property
    def is_full(self) -> bool:
        return 0 <= self.router.max_jobs <= self.jobs

    @property
    def is_counted(self) -> bool:
        return not any(reading.absent for reading in self.readings.values())


def objection(router: Router, ad: Ad) -> str:
    """Why the router passes over an idle job whatever its routes say, if it does."""
    if not router.serves(ad):
        return f"it runs as {router.only_owner}, not as root, so it takes only that user's jobs"
    if "managed" in ad and ad.text("Managed") in ("External", "ScheddDone"):
        return f"the job's Managed is {ad.expression('Managed')}"
    if "stageinstart" in ad and "stageinfinish" not in ad:
        return "the job's input is still being spooled"
    return "it made this job itself" if "routedby" in ad and ad.text("RoutedBy") == router.name else ""


def matching_routes(
    router: Router, ad: Ad, now: float, among: tuple[Route, ...] | None = None
) -> tuple[Route, ...]:
    """The routes that would take an idle job if these had room, or by default all."""
    routes = router.table.loaded if among is None else among
    return () if objection(router, ad) else takers(router.table, routes, ad, now)


@derived
def traffic(snapshot: Snapshot, router: Router) -> Traffic:
    source = router.source.queue(snapshot, router.attributes | SBATCH_ATTRIBUTES)
    destination = router.destination.queue(snapshot, SBATCH_ATTRIBUTES)
    loads: dict[str, Load] = {}

    def load(name: str) -> Load:
        return loads.setdefault(name.lower(), Load())

    # Sets of like jobs do not name their members, so claims and copies are paired within each cluster.
    unpaired: Counter[str] = Counter()
    for job in source.sets:
        if claimant(job.ad) == router.name:
            unpaired[str(job.cluster)] += job.count
        elif job.status is Status.IDLE:
            for route in matching_routes(router, job.ad, snapshot.now)[:1]:
                load(route.name).waiting.append(job)
    queued = copies(snapshot, router)
    for source_id, copy in sorted(queued.items(), key=lambda pair: pair[1].status in ENDED):
        cluster = source_id.partition(".")[0]
        if copy.status not in ENDED or unpaired[cluster] > 0:
            unpaired[cluster] -= 1
            load(copy.ad.text("RouteName")).copies.append(copy)
    for name in _routes_of_vanished(snapshot, router, +unpaired, source.by_cluster):
        load(name).vanished += 1
    return Traffic(router, loads, {queue.schedd.name: queue.reading for queue in (source, destination)})


def _routes_of_vanished(
    snapshot: Snapshot, router: Router, unpaired: Counter[str], clusters: Mapping[int, list[JobSet]]
) -> Iterator[str]:
    """The route that each last took or, where the history does not say, the one that it would take."""
    if not unpaired:
        return
    queued, ended = copies(snapshot, router), history(snapshot, router).by_source
    for source_id, attempts in sorted(ended.items(), key=lambda pair: -pair[1][-1].since):
        cluster = source_id.partition(".")[0]
        if source_id not in queued and unpaired[cluster] > 0:
            unpaired[cluster] -= 1
            yield attempts[-1].ad.text("RouteName")
    for cluster, count in unpaired.items():
        routes = takers(router.table, router.table.loaded, clusters[int(cluster)][0].ad, snapshot.now)
        yield from [routes[0].name if routes else ""] * count
