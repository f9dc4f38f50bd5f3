"""A job that a route matches, but that must wait for room."""

import shlex
from collections.abc import Iterator

from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.diagnosis.routes.fixes import amended, edit_routes
from poolwatch.core.diagnosis.routes.grid import grid_stop
from poolwatch.core.diagnosis.routes.stop import Stop
from poolwatch.core.pool.jobs import Status
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.routing.history import failure_reason, history
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.route import Route
from poolwatch.core.routing.routers import Router
from poolwatch.core.routing.traffic import RUNNING, Load, traffic
from poolwatch.core.routing.trail import Step, Trail
from poolwatch.core.text import duration, listed, number, plural

_WINDOW = 600
"""The router counts a route's failures for so many seconds, and then caps its rate for as long."""


def router_full(snapshot: Snapshot, router: Router, job: Leg) -> Stop:
    counts, knob, most = traffic(snapshot, router), "JOB_ROUTER_MAX_JOBS", number(router.max_jobs)
    enough = counts.jobs + max(1, sum(load.waiting_jobs for load in counts.loads.values()))
    stuck = sum(_stuck(snapshot, router, name) for name in counts.loads)

    def fixes() -> Iterator[Fix | None]:
        yield edit_routes(snapshot, router, job, {knob: str(enough)}, f"Raise {knob} to {number(enough)}.")
        yield _clear(stuck)

    return Stop(
        "route-throttled",
        Outlook.WAITING if stuck < router.max_jobs else Outlook.BLOCKED,
        f"The router has {plural(counts.jobs, 'job')} over all its routes, and {knob} is {most}.",
        at=(Step.ROUTER, f"{number(counts.jobs)} of {most} jobs ({knob})"),
        fixes=fixes(),
    )


def route_full(snapshot: Snapshot, router: Router, job: Leg, matching: tuple[Route, ...]) -> Stop:
    counts = traffic(snapshot, router)
    route = next((each for each in matching if counts.load(each).limit_reached(each)), matching[0])
    load = counts.load(route)
    limit = load.limit_reached(route) or "MaxJobs"
    count, most = (load.idle, route.max_idle) if limit == "MaxIdleJobs" else (load.jobs, route.max_jobs)
    evidence = [f"Route {each.name} matches too, and is full too." for each in matching if each is not route]
    if limit == "MaxIdleJobs" and load.idle > load.statuses[Status.IDLE]:
        evidence.append("The router counts every job that is not running as idle, held ones too.")
    if load.waiting_jobs > 1:
        evidence.append(f"{number(load.waiting_jobs)} jobs wait for this route, in no order of priority.")

    def fixes() -> Iterator[Fix | None]:
        if load.limit_reached(route):
            yield _raise_limits(snapshot, router, job, route, load)
        yield _clear(_stuck(snapshot, router, route.name.lower()), route.name)

    drains = any(_stuck(snapshot, router, each.name.lower()) < Load().room(each) for each in matching)
    return Stop(
        "route-throttled",
        Outlook.WAITING if drains else Outlook.BLOCKED,
        f"Route {route.name} matches the job, but is at its {limit} of {number(most)}{_census(load)}.",
        at=(Step.ROUTE, f"{route.name} is full: {number(count)} of {number(most)} ({limit})"),
        evidence=evidence,
        fixes=fixes(),
    )


def held_back(snapshot: Snapshot, router: Router, route: Route) -> Stop | None:
    """Why a route that has room may still be slow to take a job."""
    load, name = traffic(snapshot, router).load(route), route.name
    failures = history(snapshot, router).failures.get(name.lower(), [])
    recent = sum(snapshot.now - copy.since < 2 * _WINDOW for copy in failures)
    if recent > route.failure_threshold * _WINDOW:
        advice = "Mend what fails. The cap then eases every ten minutes; a restart of the router lifts it."
        return Stop(
            "route-throttled",
            Outlook.WAITING,
            f"Route {name} matches and has room, but seems to be backing off: {plural(recent, 'job')} failed "
            f"in {duration(2 * _WINDOW)}, and FailureRateThreshold is {route.failure_threshold:g} a second.",
            at=(Step.ROUTE, f"{name} is backing off after {plural(recent, 'failure')}"),
            evidence=[f"The last was job {failures[-1].name}: {failure_reason(failures[-1])}"],
            fixes=[Fix(advice, "admin")],
            unchecked=[f"the rate cap of route {name}, which only the table in JobRouterLog shows"],
        )
    if load.waiting_jobs <= load.room(route):
        return None
    return Stop(
        "route-throttled",
        Outlook.WAITING,
        f"Route {name} has room for {number(load.room(route))} of the {number(load.waiting_jobs)} jobs that "
        f"wait for it: MaxJobs is {number(route.max_jobs)} and MaxIdleJobs {number(route.max_idle)}.",
        at=(Step.ROUTE, f"{name} is nearly full"),
    )


@derived
def _stuck(snapshot: Snapshot, router: Router, route: str) -> int:
    """The route's jobs that keep their place until someone acts. Any other will start or end."""

    def is_stuck(copy: Leg) -> bool:
        waits = copy.is_grid and copy.status is Status.IDLE
        found = grid_stop(snapshot, Trail(router, None, copy), copy) if waits else None
        return found.outlook is Outlook.BLOCKED if found else copy.status is Status.HELD

    return sum(map(is_stuck, traffic(snapshot, router).loads.get(route, Load()).copies))


def _clear(stuck: int, *route: str) -> Fix | None:
    text = f"Mend or remove the {plural(stuck, 'routed job')} that will not start unaided."
    return Fix(text, "admin", shlex.join(["poolwatch", "routes", *route])) if stuck else None


def _raise_limits(snapshot: Snapshot, router: Router, job: Leg, route: Route, load: Load) -> Fix:
    """By enough for every job that waits, since the router takes them in no order."""
    waiting = max(1, load.waiting_jobs)
    raised = {"MaxJobs": load.jobs + waiting} if load.jobs + waiting > route.max_jobs else {}
    if 0 <= route.max_idle < load.idle + waiting:
        raised["MaxIdleJobs"] = load.idle + waiting
    edit = amended(router, route, *(f"{name} = {value}" for name, value in raised.items()))
    words = listed(f"{name} to {number(value)}" for name, value in raised.items())
    return edit_routes(snapshot, router, job, edit, f"Raise {words} in route {route.name}.")


def _census(load: Load) -> str:
    kinds = {
        "running": sum(load.statuses[status] for status in RUNNING),
        "idle": load.statuses[Status.IDLE],
        "held": load.statuses[Status.HELD],
        "vanished": load.vanished + load.statuses[Status.REMOVED],
    }
    parts = [f"{number(count)} {kind}" for kind, count in kinds.items() if count]
    return f", with {listed(parts, 4)}" if parts else ", which closes it"
