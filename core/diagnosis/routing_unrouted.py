"""An idle job that no router has claimed."""

from collections.abc import Iterator

from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.diagnosis.routing_copy import keeps_losing, removed
from poolwatch.core.diagnosis.routing_fixes import amended, edit_routes
from poolwatch.core.diagnosis.routing_near_miss import no_route
from poolwatch.core.diagnosis.routing_stop import Stop, stop, waited
from poolwatch.core.pool.expression import evaluate, names_in
from poolwatch.core.pool.jobs import Status
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing.choice import takers
from poolwatch.core.routing.history import history
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.route import SETTERS, Route, is_expression
from poolwatch.core.routing.routers import Router
from poolwatch.core.routing.settings import settings
from poolwatch.core.routing.traffic import RUNNING, Load, objection, traffic
from poolwatch.core.routing.trail import Step
from poolwatch.core.routing.transform import routed_ad
from poolwatch.core.text import duration, listed, number, plural

_THROTTLE_WINDOW = 600
"""The router counts failures for so many seconds, and then sets the route's rate for as long."""


def matching_routes(snapshot: Snapshot, router: Router, job: Leg) -> tuple[Route, ...]:
    """The routes that would take the job if they had room."""
    return (
        () if objection(router, job.ad) else takers(router.table, router.table.loaded, job.ad, snapshot.now)
    )


def unrouted(snapshot: Snapshot, router: Router, job: Leg) -> Stop:
    if not (matching := matching_routes(snapshot, router, job)):
        return no_route(snapshot, router, job)
    counts = traffic(snapshot, router)
    if router.is_down or (router.trouble and waited(job) > router.lag):
        return router_down(router, f"Route {matching[0].name} matches the job")
    if counts.is_full:
        return _router_full(snapshot, router, job)
    if not (taking := takers(router.table, counts.open_routes, job.ad, snapshot.now)):
        return _route_full(snapshot, router, job, matching)
    route = taking[0]
    if "managed" in job.ad and (failing := _failing(snapshot, router, job, route)):
        return failing
    if waited(job) > router.lag and not route.edits_in_place:
        return _overdue(snapshot, router, job, route)
    names = " or ".join(each.name for each in (taking if router.takes_turns else [route]))
    summary = f"Route {names} matches the job and has room; the router looks every {duration(router.period)}."
    outlook = Outlook.UNKNOWN if router.blind_spots else Outlook.STARTING
    return stop("in-transit", outlook, summary, at=(Step.ROUTE, f"{names} will take it"))


def router_down(router: Router, lead: str) -> Stop:
    outlook = Outlook.BLOCKED if router.is_down else Outlook.UNKNOWN
    summary = f"{lead}, but the router {router.title} {router.trouble}."
    return stop(
        "router-down", outlook, summary, at=(Step.ROUTER, router.trouble), fixes=[start_router(router)]
    )


def start_router(router: Router) -> Fix:
    text = f"On {router.host}, see MasterLog and JobRouterLog for why it is silent, and start it again."
    return Fix(
        text,
        "admin",
        "condor_on -daemon JOB_ROUTER" if router.is_silent else "condor_restart -daemon JOB_ROUTER",
    )


def _router_full(snapshot: Snapshot, router: Router, job: Leg) -> Stop:
    counts, knob = traffic(snapshot, router), "JOB_ROUTER_MAX_JOBS"
    enough = counts.jobs + max(1, sum(load.waiting_jobs for load in counts.loads.values()))
    moving = any(copy.status is not Status.HELD for load in counts.loads.values() for copy in load.copies)
    return stop(
        "route-throttled",
        Outlook.WAITING if moving else Outlook.BLOCKED,
        f"The router has {plural(counts.jobs, 'job')} over all its routes, and {knob} is {number(router.max_jobs)}.",
        at=(Step.ROUTER, f"{number(counts.jobs)} of {number(router.max_jobs)} jobs ({knob})"),
        fixes=[edit_routes(snapshot, router, job, {knob: str(enough)}, f"Raise {knob} to {number(enough)}.")],
    )


def _route_full(snapshot: Snapshot, router: Router, job: Leg, matching: tuple[Route, ...]) -> Stop:
    counts = traffic(snapshot, router)
    route = next((each for each in matching if counts.load(each).limit_reached(each)), matching[0])
    load = counts.load(route)
    limit = load.limit_reached(route) or "MaxJobs"
    most = route.max_idle if limit == "MaxIdleJobs" else route.max_jobs
    waiting = max(1, load.waiting_jobs)
    raised = {"MaxJobs": load.jobs + waiting} if load.jobs + waiting > route.max_jobs else {}
    if 0 <= route.max_idle < load.idle + waiting:
        raised["MaxIdleJobs"] = load.idle + waiting
    edit = amended(router, route, *(f"{name} = {value}" for name, value in raised.items()))
    raising = listed(f"{name} to {number(value)}" for name, value in raised.items())
    stuck = load.statuses[Status.HELD]
    counted = load.idle if limit == "MaxIdleJobs" else load.jobs
    # Held jobs keep their place for good. Any other will start or end, and so make room.
    drains = any(counts.load(each).statuses[Status.HELD] < _tightest(each) for each in matching)
    return stop(
        "route-throttled",
        Outlook.WAITING if drains else Outlook.BLOCKED,
        f"Route {route.name} matches the job but is at its {limit} of {number(most)}: {_census(load)}.",
        at=(Step.ROUTE, f"{route.name} is full: {number(counted)} of {number(most)} ({limit})"),
        evidence=[
            "The router counts every job that is not running as idle, held ones too."
            * (load.idle > load.statuses[Status.IDLE]),
            f"{plural(load.waiting_jobs, 'job waits', 'jobs wait')} for this route, in no order of priority."
            * (waiting > 1),
            *(f"Route {each.name} matches too, and is full too." for each in matching if each is not route),
        ],
        fixes=[
            edit_routes(snapshot, router, job, edit, f"Raise {raising} in route {route.name}."),
            Fix(f"Mend or remove its {plural(stuck, 'held job')}.", "admin", f"poolwatch routes {route.name}")
            if stuck
            else None,
        ],
    )


def _tightest(route: Route) -> int:
    return route.max_jobs if route.max_idle < 0 else min(route.max_jobs, route.max_idle)


def _census(load: Load) -> str:
    kinds = {
        "running": sum(load.statuses[status] for status in RUNNING),
        "idle": load.statuses[Status.IDLE],
        "held": load.statuses[Status.HELD],
        "vanished": load.vanished + load.statuses[Status.REMOVED],
    }
    parts = [f"{number(count)} {kind}" for kind, count in kinds.items() if count]
    return f"its routed jobs are {listed(parts, 4)}" if parts else "that closes it"


def _failing(snapshot: Snapshot, router: Router, job: Leg, route: Route) -> Stop | None:
    """The router has claimed the job before and let it go."""
    past = history(snapshot, router)
    if attempts := past.of(job):
        return removed(router, job, attempts) if keeps_losing(attempts) else None
    if past.reaches > job.ad.number("QDate") and not past.reading.error:
        return None
    if past.reading.error and traffic(snapshot, router).is_counted:
        return None
    if "routedtojobid" in job.ad and traffic(snapshot, router).is_counted:
        return None
    causes = list(_why_no_copy(snapshot, router, job, route))
    guess = f"a statement of the route fails, or schedd {router.destination.name} refuses the copy"
    return stop(
        "route-failed",
        Outlook.BLOCKED if causes else Outlook.UNKNOWN,
        f"Route {route.name} matches, but the router let the job go without making a copy: {causes[0] if causes else guess}.",
        at=(Step.COPY, "the router could not submit one"),
        evidence=[
            *(f"Also, {cause}." for cause in causes[1:]),
            "It tries again every few polls; JobRouterLog has its own words.",
        ],
        fixes=[
            Fix(f"Mend that in route {route.name} or at the schedd. The job itself needs nothing.", "admin")
        ],
    )


def _why_no_copy(snapshot: Snapshot, router: Router, job: Leg, route: Route) -> Iterator[str]:
    place, table = router.destination, router.table
    if error := place.queue(snapshot).reading.error:
        yield f"its destination, schedd {place.name}, cannot be reached ({error})"
        return
    for transform in (*table.before, route, *table.after):
        for each in transform.statements:
            if each.keyword in SETTERS and "$" not in each.value and not is_expression(each.value):
                yield f"`{each.line}` in {transform.knob} holds no valid expression"
    knobs = settings(snapshot, place.schedd)
    for knob in (f"SUBMIT_REQUIREMENT_{name}" for name in knobs.words("SUBMIT_REQUIREMENT_NAMES")):
        router.source.queue(snapshot, names_in(knobs.text(knob)))
        copy = routed_ad(table, route, job.ad, snapshot.now)
        if (
            copy
            and not knobs.flag(f"{knob}_IS_WARNING", False)
            and not evaluate(knobs.text(knob, "true"), copy, now=snapshot.now)
        ):
            yield f"schedd {place.name} refuses it, since it fails {knob} = {knobs.text(knob)}"


def _overdue(snapshot: Snapshot, router: Router, job: Leg, route: Route) -> Stop:
    load, name = traffic(snapshot, router).load(route), route.name
    failures = history(snapshot, router).failures.get(name.lower(), [])
    recent = sum(snapshot.now - copy.since < 2 * _THROTTLE_WINDOW for copy in failures)
    if recent > route.failure_threshold * _THROTTLE_WINDOW:
        return stop(
            "route-throttled",
            Outlook.WAITING,
            f"Route {name} matches and has room, but seems to be backing off: {plural(recent, 'job')} failed on it "
            f"in {duration(2 * _THROTTLE_WINDOW)}, and its FailureRateThreshold is {route.failure_threshold:g} a second.",
            at=(Step.ROUTE, f"{name} is backing off after {plural(recent, 'failure')}"),
            evidence=[
                f"The last was job {failures[-1].name}: {failures[-1].ad.text('RemoveReason', 'JobFailureTest is true')}"
            ],
            fixes=[
                Fix(
                    "Mend what fails. The cap then eases every ten minutes, and a restart of the router lifts it.",
                    "admin",
                )
            ],
            unchecked=[f"the rate cap of route {name}, which only the table in JobRouterLog shows"],
        )
    if load.waiting_jobs > load.room(route):
        summary = f"Route {name} has room for {number(load.room(route))} of the {number(load.waiting_jobs)} jobs that wait for it"
        limits = f"MaxJobs is {number(route.max_jobs)} and MaxIdleJobs {number(route.max_idle)}"
        return stop(
            "route-throttled",
            Outlook.WAITING,
            f"{summary}: {limits}.",
            at=(Step.ROUTE, f"{name} is nearly full"),
        )
    return stop(
        "in-transit",
        Outlook.UNKNOWN,
        f"Route {name} matches and has room, so the router should take the job within {duration(router.lag)}; "
        f"it has been idle for {duration(waited(job))}.",
        at=(Step.ROUTE, f"{name} should take it"),
        evidence=[
            "That is normal if the job, the route or its load has just changed. If not, see JobRouterLog."
        ],
    )
