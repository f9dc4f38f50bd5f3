"""An idle job that no router has claimed."""

from bisect import bisect_left
from collections.abc import Iterator

from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.diagnosis.routes.copies import keeps_losing, removed
from poolwatch.core.diagnosis.routes.near_miss import no_route
from poolwatch.core.diagnosis.routes.stop import Stop, waited
from poolwatch.core.diagnosis.routes.throttle import held_back, route_full, router_full
from poolwatch.core.pool.expression import evaluate, is_true, names_in
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing.choice import reads_clock
from poolwatch.core.routing.history import history
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.route import Route
from poolwatch.core.routing.routers import Router
from poolwatch.core.routing.settings import settings
from poolwatch.core.routing.traffic import matching_routes, traffic
from poolwatch.core.routing.trail import Step
from poolwatch.core.routing.transform import routed_ad
from poolwatch.core.text import date, duration

_DELAYS = (60, 600, *range(3600, 86400, 3600), 7 * 86400)
"""The seconds ahead at which a route that reads the clock is tried."""


def unrouted(snapshot: Snapshot, router: Router, job: Leg) -> list[Stop]:
    """The binding cause first."""
    counts = traffic(snapshot, router)
    # A full route is left out of the router's prefilter, and then its errors hide no other route.
    taking = matching_routes(router, job.ad, snapshot.now, counts.open_routes)
    matching = taking or matching_routes(router, job.ad, snapshot.now)
    if not matching and (later := _matching_later(snapshot, router, job)):
        return [later]
    if not matching:
        # A router that has no usable route sends no ad, though it runs.
        is_also_down = router.is_down and not router.table.stopped
        return [
            no_route(snapshot, router, job),
            *[router_down(router, "A route might be found")] * is_also_down,
        ]
    if router.is_down or (router.trouble and waited(job) > router.lag):
        return [router_down(router, f"Route {matching[0].name} matches the job")]
    if counts.is_full:
        return [router_full(snapshot, router, job)]
    if taking:
        return [_failing(snapshot, router, job, taking[0]) or _not_yet(snapshot, router, job, taking)]
    return [route_full(snapshot, router, job, matching)]


def _matching_later(snapshot: Snapshot, router: Router, job: Leg) -> Stop | None:
    """A route may read the clock, as one does that takes what has waited too long."""
    if router.trouble or not reads_clock(router.table):
        return None

    def matching(delay: int) -> tuple[Route, ...]:
        return matching_routes(router, job.ad, snapshot.now + delay)

    bound = next(filter(matching, _DELAYS), None)
    if bound is None:
        return None
    delay = bisect_left(range(bound), True, key=lambda delay: bool(matching(delay)))
    route = matching(delay)[0]
    return Stop(
        "no-route-matches",
        Outlook.WAITING,
        f"No route takes the job yet: route {route.name} will match it in {duration(delay)}.",
        at=(Step.ROUTE, f"{route.name} will match in {duration(delay)}"),
        evidence=[f"Its REQUIREMENTS, {route.requirements}, come true at {date(snapshot.now + delay)}."],
    )


def router_down(router: Router, lead: str) -> Stop:
    return Stop(
        "router-down",
        Outlook.BLOCKED if router.is_down else Outlook.UNKNOWN,
        f"{lead}, but the router {router.title} {router.trouble}.",
        at=(Step.ROUTER, router.trouble),
        fixes=[start_router(router)],
    )


def start_router(router: Router) -> Fix:
    text = f"On {router.host}, see MasterLog and JobRouterLog for why it is silent, and start it again."
    # condor_restart cannot find a router. These two go through the master.
    stop = "" if router.is_silent else "condor_off -fast -daemon JOB_ROUTER && "
    return Fix(text, "admin", f"{stop}condor_on -daemon JOB_ROUTER")


def _not_yet(snapshot: Snapshot, router: Router, job: Leg, taking: tuple[Route, ...]) -> Stop:
    names = " or ".join(route.name for route in (taking if router.takes_turns else taking[:1]))
    lead = f"Route {names} matches the job and has room"
    if waited(job) <= router.lag:
        outlook = Outlook.UNKNOWN if router.blind_spots else Outlook.STARTING
        summary = f"{lead}; the router looks every {duration(router.period)}."
        return Stop("in-transit", outlook, summary, at=(Step.ROUTE, f"{names} will take it"))
    return held_back(snapshot, router, taking[0]) or Stop(
        "in-transit",
        Outlook.UNKNOWN,
        f"{lead}, so the router should take it within {duration(router.lag)}; "
        f"it has been idle for {duration(waited(job))}.",
        at=(Step.ROUTE, f"{names} should take it"),
        evidence=["That is normal if the job, the route or its load just changed. If not, see JobRouterLog."],
    )


def _failing(snapshot: Snapshot, router: Router, job: Leg, route: Route) -> Stop | None:
    """The router has claimed the job before, and let it go."""
    if "managedmanager" not in job.ad:
        return None
    past = history(snapshot, router)
    attempts = past.of(job)
    if keeps_losing(attempts):
        return removed(router, job, attempts)
    causes = list(_why_no_copy(snapshot, router, job, route))
    never_had_one = not attempts and "routedtojobid" not in job.ad and past.reaches <= job.ad.number("QDate")
    if not (causes or never_had_one):
        return None
    guess = f"a statement of the route fails, or schedd {router.destination.name} refuses the copy"
    cause, *others = causes or [guess]
    return Stop(
        "route-failed",
        Outlook.BLOCKED if causes else Outlook.UNKNOWN,
        f"Route {route.name} matches, but the router cannot submit the job's copy: {cause}.",
        at=(Step.COPY, "the router could not submit one"),
        evidence=[
            *(f"Also, {other}." for other in others),
            "The router claims the job and lets it go again every few polls. JobRouterLog has the error.",
        ],
        fixes=[Fix("Mend that; the router then tries again by itself.", "admin")],
    )


def _why_no_copy(snapshot: Snapshot, router: Router, job: Leg, route: Route) -> Iterator[str]:
    place, table = router.destination, router.table
    if error := place.queue(snapshot).reading.error:
        yield f"schedd {place.name} cannot be reached ({error})"
        return
    knobs = settings(snapshot, place.schedd)
    for name in knobs.words("SUBMIT_REQUIREMENT_NAMES"):
        knob = f"SUBMIT_REQUIREMENT_{name}"
        rule = "true" if knobs.flag(f"{knob}_IS_WARNING", False) else knobs.text(knob, "true")
        router.source.queue(snapshot, names_in(rule))
        copy = routed_ad(table, route, job.ad, snapshot.now)
        if copy and not is_true(evaluate(rule, copy, now=snapshot.now)):
            yield f"schedd {place.name} refuses it, since it fails {knob} = {rule}"
