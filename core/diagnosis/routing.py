"""The gates of a job that is routed, waits to be, or is a grid job."""

import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from poolwatch.core.diagnosis import routing_copy
from poolwatch.core.diagnosis.gate import Examined
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.diagnosis.routing_grid import grid_stop
from poolwatch.core.diagnosis.routing_stop import Stop, stop
from poolwatch.core.diagnosis.routing_unrouted import router_down, unrouted
from poolwatch.core.pool.census import JOB_ATTRIBUTES
from poolwatch.core.pool.daemons import daemons
from poolwatch.core.pool.jobs import JobSet, Status
from poolwatch.core.pool.slots import slots
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Line, Link, Section
from poolwatch.core.routing.grid import Resource
from poolwatch.core.routing.history import history
from poolwatch.core.routing.links import claimant
from poolwatch.core.routing.places import Leg, place_of
from poolwatch.core.routing.routers import Router, routers_of
from poolwatch.core.routing.sbatch import SBATCH_ATTRIBUTES
from poolwatch.core.routing.slurm_lines import slurm_section
from poolwatch.core.routing.traffic import matching_routes
from poolwatch.core.routing.trail import Step, Trail, attempts, follow, with_source
from poolwatch.core.routing.trail_lines import TRAIL, links, logs_section, trail_section
from poolwatch.core.routing.verdict_lines import ROUTES, routes_section

_WAITING = (Status.IDLE, Status.HELD)
_POLICY_HOLDS = (3, 26)
_HELD_FOR_NO_ROUTE = re.compile(r"\b(un)?rout(e|es|ed|ing)\b", re.IGNORECASE)
_BEST_FIRST = (Outlook.STARTING, Outlook.WAITING, Outlook.UNKNOWN, Outlook.BLOCKED)


def examine(snapshot: Snapshot, job: JobSet) -> Examined | None:
    """None for a job that has nothing to do with routes or grids."""
    trail = follow(snapshot, job)
    is_free = trail is None or (trail.source is not None and not claimant(job.ad))
    if is_free and _awaits_routing(job) and (routers := routers_of(snapshot, job.schedd)):
        return _examine_unrouted(snapshot, job, routers)
    if trail is None:
        return None
    if is_free:
        return _examined(snapshot, trail, [], final=False)
    stops = list(_stops(snapshot, trail)) if job.status in _WAITING else []
    return _examined(snapshot, trail, stops, final=bool(stops) or job.status not in _WAITING)


def _awaits_routing(job: JobSet) -> bool:
    """A CE holds a job that stays unrouted, with one text for every reason."""
    if job.status is Status.HELD and job.ad.integer("HoldReasonCode") in _POLICY_HOLDS:
        return bool(_HELD_FOR_NO_ROUTE.search(job.ad.text("HoldReason")))
    return job.status is Status.IDLE


def _examine_unrouted(snapshot: Snapshot, job: JobSet, routers: list[Router]) -> Examined:
    place, has_slots = place_of(snapshot, job.schedd), bool(slots(snapshot).whole)
    for router in routers:
        place.queue(snapshot, router.attributes | SBATCH_ATTRIBUTES)
    source = Leg(place, job.ad, routers[0].spans_schedds)
    is_held = job.status is Status.HELD
    if has_slots and not is_held and not any(_aims_at(snapshot, router, source) for router in routers):
        gate = Line("none takes it out of the pool", "Route", link=Link("section", (ROUTES,)))
        return Examined((), [gate], (), lambda: [routes_section(snapshot, routers[0], source)], final=False)
    found = {router: unrouted(snapshot, router, source) for router in routers}
    router = min(found, key=lambda router: _BEST_FIRST.index(found[router][0].finding.outlook))
    stops = _held_unrouted(found[router][0], source) if is_held else found[router]
    final = is_held or not (has_slots or daemons(snapshot).negotiators)
    examined = _examined(snapshot, Trail(router, source, None), stops, final=final)
    return replace(examined, unchecked=[*examined.unchecked, *router.unchecked])


def _aims_at(snapshot: Snapshot, router: Router, job: Leg) -> bool:
    """A route would take the job away, or the job sets an attribute of the site's own that routes read."""
    if matching := matching_routes(router, job.ad, snapshot.now):
        return not matching[0].edits_in_place
    only_edits = all(route.edits_in_place for route in router.table.routes)
    return not only_edits and any(name in job.ad for name in router.attributes - JOB_ATTRIBUTES)


def _held_unrouted(cause: Stop, job: Leg) -> list[Stop]:
    """The hold, after what led to it if that still stands."""
    hold = stop(
        "held",
        Outlook.BLOCKED,
        f"The job was held for staying unrouted: {job.ad.text('HoldReason')}",
        at=(Step.ROUTE, "a route would take it now"),
        fixes=[Fix("Release it once a route will take it.", "user", job.command("condor_release"))],
    )
    if cause.finding.cause == "in-transit":
        return [hold]
    return [replace(cause, finding=replace(cause.finding, outlook=Outlook.BLOCKED)), hold]


def _stops(snapshot: Snapshot, trail: Trail) -> Iterator[Stop]:
    """What keeps a claimed job, a copy or a grid job waiting, the binding cause first."""
    router, source, job = trail.router, trail.source, trail.job
    if source and source.status is Status.HELD and not source.ad.flag("HoldCopiedFromTargetJob"):
        return
    if source and not router:
        yield _claimed_by_stranger(source)
    elif router and source and router.is_down and (not job or job.status is not source.status):
        yield router_down(router, "The job is claimed for routing")
    elif router and source and not job:
        yield routing_copy.missing(snapshot, router, source)
    elif job:
        if router and source and routing_copy.is_unseen(router, source, job):
            lead = f"The job was routed as {job.name}"
            yield router_down(router, lead) if router.trouble else routing_copy.unseen(router, source, job)
            if job.status not in _WAITING:
                return
        yield from _job_stops(snapshot, trail, job)


def _job_stops(snapshot: Snapshot, trail: Trail, job: Leg) -> Iterator[Stop]:
    router = trail.router
    if job.status not in _WAITING:
        if router and trail.source:
            lost = job.status is Status.REMOVED
            yield routing_copy.removed(router, None, [job]) if lost else routing_copy.lagging(job)
        return
    own = grid_stop(snapshot, trail, job) if job.is_grid else None
    if own is None and trail.source:
        own = routing_copy.held(job) if job.status is Status.HELD else routing_copy.in_condor_pool(job)
    if router and own and own.finding.outlook is not Outlook.BLOCKED:
        earlier = history(snapshot, router).by_source.get(job.ad.text("RoutedFromJobId"), [])
        if routing_copy.keeps_losing(earlier):
            yield routing_copy.removed(router, None, earlier)
    if own:
        yield own


def _claimed_by_stranger(source: Leg) -> Stop:
    name, command = claimant(source.ad), source.command("condor_qedit", "Managed", '"Schedd"')
    return stop(
        "router-down",
        Outlook.UNKNOWN,
        f"The job is claimed by {name}, so the pool will not start it, and no router of that name is known.",
        at=(Step.ROUTER, f"{name} sends no ad to this pool"),
        fixes=[Fix(f"If {name} is gone for good, take the job back.", "admin", command)],
    )


def _examined(snapshot: Snapshot, trail: Trail, stops: list[Stop], *, final: bool) -> Examined:
    broken = stops[0].broken if stops else None
    opened = Link("section", (TRAIL,))
    return Examined(
        [each.finding for each in stops],
        [replace(line, link=opened) for line in links(snapshot, trail, broken).values()],
        [text for each in stops for text in each.unchecked],
        partial(_sections, snapshot, trail, stops),
        final,
    )


def _sections(snapshot: Snapshot, start: Trail, stops: list[Stop]) -> list[Section]:
    trail = with_source(snapshot, start)
    copies, problem = attempts(snapshot, trail)
    sections = [trail_section(snapshot, trail, stops[0].broken if stops else None, copies, problem)]
    if trail.router and trail.source and stops and not claimant(trail.source.ad):
        sections.append(routes_section(snapshot, trail.router, trail.source))
    last = trail.job or (copies[-1] if copies else None)
    if last and last.is_grid and Resource(last.ad.text("GridResource")).is_slurm:
        sections.append(slurm_section(snapshot, replace(trail, job=last), last))
    return [*sections, logs_section(snapshot, trail, copies)]
