"""The doctor's checks of routers and grid resources."""

from collections.abc import Iterator
from typing import Literal

from poolwatch.core.diagnosis.results import Checkup, Fault, Fix
from poolwatch.core.diagnosis.routes.copies import BLIND_FIX
from poolwatch.core.diagnosis.routes.fixes import rewritten, router_fix
from poolwatch.core.diagnosis.routes.grid import outage_advice, outage_words
from poolwatch.core.diagnosis.routes.mends import mend_route, mend_table
from poolwatch.core.diagnosis.routes.near_miss import SCOPE_RULE
from poolwatch.core.diagnosis.routes.unrouted import start_router
from poolwatch.core.pool.jobs import Universe, queues
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing.choice import wrong_scope
from poolwatch.core.routing.grid import Resource, grid_queue
from poolwatch.core.routing.places import place_of
from poolwatch.core.routing.route import SETTERS, Route, is_expression
from poolwatch.core.routing.routers import Router, all_routers
from poolwatch.core.text import listed, plural


def faults(snapshot: Snapshot) -> Checkup:
    routers = all_routers(snapshot)
    found = [fault for router in routers for fault in _router_faults(router)]
    for queue in queues(snapshot):
        for outage in grid_queue(snapshot, place_of(snapshot, queue.schedd.name)).outages.values():
            evidence, fix = outage_advice(snapshot, outage)
            found.append(
                Fault("grid-resource-down", "critical", f"{outage_words(outage)}.", tuple(evidence), (fix,))
            )
    return Checkup(tuple(found), tuple(text for router in routers for text in router.unchecked))


def _router_faults(router: Router) -> Iterator[Fault]:
    table, subject = router.table, f"The router {router.title}"
    if table.stopped and not router.knobs.reading.absent:
        summary, fix = f"{subject} routes nothing: {table.stopped}.", router_fix(*mend_table(router))
        yield Fault("router-without-routes", "critical", summary, fixes=(fix,))
    elif router.trouble:
        severity: Literal["critical", "warning"] = "critical" if router.is_down else "warning"
        yield Fault("router-down", severity, f"{subject} {router.trouble}.", fixes=(start_router(router),))
    if router.is_blind:
        summary = f"{subject} sends copies to schedd {router.destination.name}, whose queue it does not read."
        yield Fault("router-cannot-see-copies", "critical", summary, fixes=(BLIND_FIX,))
    yield from _ignored_syntax(router)
    for route in table.routes:
        if route.listed and not (route.old_syntax and route.fault):
            yield from _route_faults(router, route)


def _ignored_syntax(router: Router) -> Iterator[Fault]:
    ignored = [route for route in router.table.routes if route.old_syntax and route.fault and route.listed]
    what = [plural(len(ignored), "route")] * bool(ignored) + list(router.table.ignored)
    if what:
        summary = f"The router {router.title} ignores {listed(what)} in the old syntax."
        evidence = tuple(f"Route {route.name} {route.fault}." for route in ignored)
        fix = router_fix(rewritten(router) if ignored else None, "Write the routes in the current syntax.")
        yield Fault("route-old-syntax", "warning", summary, evidence, (fix,))


def _route_faults(router: Router, route: Route) -> Iterator[Fault]:
    def fault(check: str, words: str, *evidence: str, fix: Fix | None = None) -> Fault:
        fix = fix or router_fix(*mend_route(router, route))
        return Fault(check, "warning", f"Route {route.name} of {router.title} {words}.", evidence, (fix,))

    if route.fault:
        yield fault("route-invalid" if route.text else "route-undefined", route.fault)
    elif scope := wrong_scope(route):
        words = f"says {scope} in its REQUIREMENTS, so it misses the jobs that it describes"
        yield fault("route-scope-prefix", words, f"REQUIREMENTS {route.requirements}", SCOPE_RULE)
    elif route.assigns_requirements:
        yield fault(
            "route-takes-everything", "takes every job, since `Requirements = …` only sets a variable"
        )
    for each in route.statements:
        if each.keyword in SETTERS and "$" not in each.value and not is_expression(each.value):
            fix = Fix("Correct it; a string needs its quotes.", "admin")
            yield fault("route-invalid", f"skips `{each.line}`, which holds no valid expression", fix=fix)
    if _lacks_resource(router, route):
        words = f'has the GridResource "{route.grid_resource}", for which the gridmanager has no handler'
        advice = 'For Slurm, write GridResource = "batch slurm"; for an HTCondor pool, UNIVERSE vanilla.'
        yield fault("route-bad-resource", words, fix=Fix(advice, "admin"))


def _lacks_resource(router: Router, route: Route) -> bool:
    transforms = (*router.table.before, route, *router.table.after)
    computed = any(each.writes == "gridresource" for transform in transforms for each in transform.statements)
    if route.fault or route.universe != Universe.GRID or route.edits_in_place or computed:
        return False
    return "$" not in route.grid_resource and not Resource(route.grid_resource).is_known
