"""Why no route takes a job."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from msgspec import Struct

from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.diagnosis.routes.fixes import amended, edit_routes, router_fix
from poolwatch.core.diagnosis.routes.mends import fit_job, mend_route, mend_table, widen_route
from poolwatch.core.diagnosis.routes.stop import Stop
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing.choice import (
    RouteVerdict,
    deciding_route,
    is_considered,
    judge,
    nearest,
    verdicts,
    wrong_scope,
)
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.route import Route
from poolwatch.core.routing.routers import Router
from poolwatch.core.routing.table import CONSTRAINT
from poolwatch.core.routing.traffic import objection
from poolwatch.core.routing.trail import Step
from poolwatch.core.text import listed, shortened

SCOPE_RULE = "The router tests REQUIREMENTS with the job as TARGET and again as MY, so only bare names work."
_ERROR_RULE = "The router first tests all routes joined by ||, in order of name, and an error ends that test."
_MOST_EVIDENCE = 8


class _Reason(Struct, frozen=True):
    text: str
    in_short: str
    fixes: Iterable[Fix | None] = ()
    rule: str = ""


def no_route(snapshot: Snapshot, router: Router, job: Leg) -> Stop:
    found = verdicts(router.table, job.ad, snapshot.now)
    reason = _reason(snapshot, router, job, found)
    lead = "No route that could be checked takes" if router.blind_spots else "No route takes"
    return Stop(
        "no-route-matches",
        Outlook.UNKNOWN if router.blind_spots else Outlook.BLOCKED,
        f"{lead} the job: {reason.text}.",
        at=(Step.ROUTE, reason.in_short),
        evidence=chain([reason.rule], islice(_evidence(router, found), _MOST_EVIDENCE)),
        fixes=() if router.blind_spots else reason.fixes,
    )


def _reason(snapshot: Snapshot, router: Router, job: Leg, found: list[RouteVerdict]) -> _Reason:
    table = router.table
    if router.blind_spots and not table.routes:
        return _Reason(router.blind_spots[0], "the routes could not be read")
    willing = [verdict.route for verdict in found if not verdict.failing]
    near = nearest([verdict for verdict in found if not verdict.route.fault])
    if table.missing_transforms or not (willing or near):
        return _Reason(table.stopped, "the router has no usable route", [router_fix(*mend_table(router))])
    if why := objection(router, job.ad):
        fixes = [Fix("Start HTCondor as root, so that its router can act for any user.", "admin")]
        is_unprivileged = not router.serves(job.ad)
        return _Reason(f"the router passes it over, because {why}", why, fixes * is_unprivileged)
    if not is_considered(table, job.ad, snapshot.now):
        return _constraint_unmet(snapshot, router, job)
    if near and not willing:
        return _near_miss(snapshot, router, job, near)
    return _willing_in_vain(snapshot, router, job, min(willing, key=lambda route: bool(route.fault)))


def _near_miss(snapshot: Snapshot, router: Router, job: Leg, near: RouteVerdict) -> _Reason:
    name, failing = near.route.name, near.failing
    needs = listed(shortened(clause.text) for clause in failing)
    facts = listed(dict.fromkeys(filter(None, (clause.facts for clause in failing))))
    text = f"the nearest, {name}, needs {needs}" if len(router.table.loaded) > 1 else f"{name} needs {needs}"
    if facts:
        text += f", but {facts}"
    if unknown := next(
        (route for route in router.table.routes if route.fault and not route.is_legible), None
    ):
        text += f"; and route {unknown.name} {unknown.fault}"

    def fixes() -> Iterator[Fix | None]:
        yield fit_job(snapshot, router, job, failing)
        yield widen_route(snapshot, router, job, near)

    return _Reason(text, f"none takes it; {name} needs {needs}", fixes())


def _constraint_unmet(snapshot: Snapshot, router: Router, job: Leg) -> _Reason:
    failing = [clause for clause in judge(router.table.constraint, job.ad, snapshot.now) if not clause.passes]
    why = listed(clause.words for clause in failing) or "the job is TARGET, and not MY"

    def fixes() -> Iterator[Fix | None]:
        yield fit_job(snapshot, router, job, failing)
        yield Fix(f"Widen {CONSTRAINT}.", "admin")

    return _Reason(f"it fails {CONSTRAINT}, where {why}", "the job fails the source constraint", fixes())


def _willing_in_vain(snapshot: Snapshot, router: Router, job: Leg, route: Route) -> _Reason:
    """The route's REQUIREMENTS describe the job, and yet the router does not send it there."""
    name, scope = route.name, wrong_scope(route)
    if route.fault or scope:
        fix = edit_routes(snapshot, router, job, *mend_route(router, route))
        if route.fault:
            return _Reason(f"route {name} would, but it {route.fault}", f"{name} is not loaded", [fix])
        text = f"route {name} would, but its REQUIREMENTS put {scope} before a name"
        return _Reason(text, f"{name} would take it, but says {scope}", [fix], SCOPE_RULE)
    spoiler = deciding_route(router.table, router.table.loaded, job.ad, snapshot.now) or route
    guarded = amended(router, spoiler, f"REQUIREMENTS ({spoiler.requirements}) =?= true")
    fix = edit_routes(snapshot, router, job, guarded, f"Keep the error inside route {spoiler.name}.")
    text = f"route {name} would, but the REQUIREMENTS of route {spoiler.name} give an error for this job"
    return _Reason(text, f"an error in {spoiler.name} hides it from {name}", [fix], _ERROR_RULE)


def _evidence(router: Router, found: Sequence[RouteVerdict]) -> Iterator[str]:
    for route in router.table.routes:
        if not route.is_legible:
            yield f"Route {route.name} {route.fault}."
    for verdict in sorted(found, key=lambda verdict: len(verdict.failing)):
        route = verdict.route
        if verdict.failing and not route.listed:
            continue
        met = "it takes any job" if route.requirements == "true" else f"the job meets {route.requirements}"
        words = "; ".join(clause.words for clause in verdict.failing)
        unloaded = f" It {route.fault}." if route.fault else ""
        yield f"Route {route.name}: {words or met}.{unloaded}"
