"""The gates of a job that is routed, waits to be, or is a grid job."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.core.diagnosis.examined import Examined
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.diagnosis.routes import copies
from poolwatch.core.diagnosis.routes.grid import grid_stop
from poolwatch.core.diagnosis.routes.holds import held_unrouted, is_held_unrouted, own_hold
from poolwatch.core.diagnosis.routes.slurm import failed
from poolwatch.core.diagnosis.routes.stop import Stop
from poolwatch.core.diagnosis.routes.unrouted import router_down, unrouted
from poolwatch.core.pool.census import JOB_ATTRIBUTES
from poolwatch.core.pool.daemons import daemons
from poolwatch.core.pool.jobs import JobSet, Status, Universe
from poolwatch.core.pool.slots import slots
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.report import Line, Link, Section
from poolwatch.core.routing.choice import judge
from poolwatch.core.routing.grid import Resource
from poolwatch.core.routing.history import history
from poolwatch.core.routing.links import claimant
from poolwatch.core.routing.places import Leg, Place, place_of
from poolwatch.core.routing.presence import route_attributes
from poolwatch.core.routing.routers import Router, routers_of
from poolwatch.core.routing.slurm_lines import slurm_section
from poolwatch.core.routing.traffic import matching_routes
from poolwatch.core.routing.trail import Step, Trail, attempts, follow, with_source
from poolwatch.core.routing.trail_lines import TRAIL, links, logs_section, trail_section
from poolwatch.core.routing.verdict_lines import ROUTES, routes_section

_WAITING = (Status.IDLE, Status.HELD)
_WITHOUT_SLOT = (Universe.LOCAL, Universe.SCHEDULER)
_BEST_FIRST = (Outlook.STARTING, Outlook.WAITING, Outlook.UNKNOWN, Outlook.BLOCKED)


class _Journey(Struct, frozen=True):
    trail: Trail
    stops: Sequence[Stop] = ()
    """The binding cause first."""
    final: bool = False
    is_meant_for_pool: bool = False
    """A router could take it, but nothing suggests that anyone wants that."""


def examine_journey(snapshot: Snapshot, job: JobSet) -> Examined | None:
    journey = _journey(snapshot, job)
    if journey is None:
        return None
    trail, stops = journey.trail, journey.stops
    if journey.is_meant_for_pool and trail.router and trail.source:
        gate = Line("none takes it out of the pool", "Route", link=Link("section", (ROUTES,)))
        section = partial(routes_section, snapshot, trail.router, trail.source)
        return Examined(gates=[gate], sections=lambda: [section()], final=False)
    lines = links(snapshot, trail, stops[0].broken if stops else None).values()
    unchecked = [text for each in stops for text in each.unchecked]
    return Examined(
        [each.finding() for each in stops],
        [replace(line, link=Link("section", (TRAIL,))) for line in lines],
        unchecked + trail.router.unchecked if trail.router and stops and not trail.job else unchecked,
        partial(_sections, snapshot, trail, stops),
        journey.final,
    )


def _journey(snapshot: Snapshot, job: JobSet) -> _Journey | None:
    trail = follow(snapshot, job)
    is_free = trail is None or (trail.source is not None and not claimant(job.ad))
    routers = routers_of(snapshot, job.schedd) if is_free and job.status in _WAITING else []
    if routers and (job.status is Status.IDLE or is_held_unrouted(job) or _needs_router(snapshot, job)):
        return _unrouted_journey(snapshot, job, routers)
    if trail is None:
        return None
    if job.status not in _WAITING:
        return _Journey(trail, _bad_end(snapshot, trail), final=not is_free)
    if is_free:
        return _Journey(trail)
    if trail.source and job.status is Status.HELD and not job.ad.flag("HoldCopiedFromTargetJob"):
        return _Journey(trail, list(own_hold(snapshot, job)), final=True)
    stops = list(_stops(snapshot, trail))
    return _Journey(trail, stops, final=bool(stops))


def _unrouted_journey(snapshot: Snapshot, job: JobSet, routers: list[Router]) -> _Journey:
    source = Leg(_read_for_routes(snapshot, job.schedd), job.ad, routers[0].spans_schedds)
    was_given_up = is_held_unrouted(job)
    if not was_given_up and not any(_aims_at(snapshot, router, job) for router in routers):
        return _Journey(Trail(routers[0], source, None), is_meant_for_pool=True)
    found = {router: unrouted(snapshot, router, source) for router in routers}
    router = min(found, key=lambda router: _BEST_FIRST.index(found[router][0].outlook))
    stops = found[router]
    if was_given_up:
        stops = held_unrouted(stops[0], source)
    elif job.status is Status.HELD:
        stops = [*own_hold(snapshot, job), *(each for each in stops if each.cause != "in-transit")]
    return _Journey(Trail(router, source, None), stops, was_given_up or _needs_router(snapshot, job))


def _needs_router(snapshot: Snapshot, job: JobSet) -> bool:
    """The pool is a CE's, or `requirements = false` keeps the job from its slots until it is routed."""
    if job.universe not in _WITHOUT_SLOT and not (slots(snapshot).whole or daemons(snapshot).negotiators):
        return True
    clauses = judge(job.ad.expression("Requirements") or "true", job.ad, snapshot.now)
    return any(clause.text.lower() == "false" for clause in clauses)


@derived
def _read_for_routes(snapshot: Snapshot, schedd: str) -> Place:
    """Have the schedd's jobs read with the attributes that routes look at."""
    place = place_of(snapshot, schedd)
    place.queue(snapshot, route_attributes(snapshot, place.schedd))
    return place


def _aims_at(snapshot: Snapshot, router: Router, job: JobSet) -> bool:
    """A route would take the job away, there is no slot for it, or it sets an attribute that routes read."""
    if matching := matching_routes(router, job.ad, snapshot.now):
        return not matching[0].edits_in_place
    routes = router.table.routes
    if routes and all(route.edits_in_place for route in routes):
        return False
    if job.universe not in _WITHOUT_SLOT and not slots(snapshot).whole:
        return True
    return any(name in job.ad for name in router.attributes - JOB_ATTRIBUTES)


def _stops(snapshot: Snapshot, trail: Trail) -> Iterator[Stop]:
    """What keeps a claimed job, a copy or a grid job waiting, the binding cause first."""
    router, source, job = trail.router, trail.source, trail.job
    if source and not router:
        yield _claimed_by_stranger(source)
    elif router and source and router.is_down and (not job or job.status is not source.status):
        yield router_down(router, "The job is claimed for routing")
    elif router and source and not job:
        yield copies.missing(snapshot, router, source)
    elif job:
        if router and source and copies.is_unseen(router, source, job):
            lead = f"The job was routed as {job.name}"
            yield router_down(router, lead) if router.trouble else copies.unseen(router, source, job)
            if job.status not in _WAITING:
                return
        yield from _job_stops(snapshot, trail, job)


def _job_stops(snapshot: Snapshot, trail: Trail, job: Leg) -> Iterator[Stop]:
    router = trail.router
    if job.status not in _WAITING:
        if router and trail.source:
            lost = job.status is Status.REMOVED
            yield copies.removed(router, None, [job]) if lost else copies.lagging(job)
        return
    own = grid_stop(snapshot, trail, job) if job.is_grid else None
    if own is None and trail.source:
        own = copies.held(job) if job.status is Status.HELD else copies.in_condor_pool(snapshot, job)
    if router and own and own.outlook is not Outlook.BLOCKED:
        earlier = history(snapshot, router).by_source.get(job.ad.text("RoutedFromJobId"), [])
        if copies.keeps_losing(earlier):
            yield copies.removed(router, None, earlier)
    if own:
        yield own


def _bad_end(snapshot: Snapshot, trail: Trail) -> list[Stop]:
    """For a job that no longer waits, what Slurm has against it or against its last copy."""
    job = trail.job
    if not job and trail.source and trail.source.status is Status.COMPLETED:
        job = next(reversed(attempts(snapshot, trail)[0]), None)
    stop = job and failed(snapshot, job)
    return [stop] if stop else []


def _claimed_by_stranger(source: Leg) -> Stop:
    name, command = claimant(source.ad), source.command("condor_qedit", "Managed", '"Schedd"')
    return Stop(
        "router-down",
        Outlook.UNKNOWN,
        f"The job is claimed by {name}, so the pool will not start it, and no router of that name is known.",
        at=(Step.ROUTER, f"{name} sends no ad to this pool"),
        fixes=[Fix(f"If {name} is gone for good, take the job back.", "admin", command)],
    )


def _sections(snapshot: Snapshot, start: Trail, stops: Sequence[Stop]) -> list[Section]:
    trail = with_source(snapshot, start)
    made, problem = attempts(snapshot, trail)
    sections = [trail_section(snapshot, trail, stops[0].broken if stops else None, made, problem)]
    source = trail.source
    if trail.router and source and stops and source.status in _WAITING and not claimant(source.ad):
        sections.append(routes_section(snapshot, trail.router, source))
    last = trail.job or (made[-1] if made else None)
    if last and last.is_grid and Resource(last.ad.text("GridResource")).is_slurm:
        sections.append(slurm_section(snapshot, replace(trail, job=last), last))
    if trail.router or (last and last.is_grid):
        sections.append(logs_section(snapshot, trail, made))
    return sections
