"""The doctor's checks of routers and grid resources."""

from collections.abc import Iterator
from typing import Literal

from poolwatch.core.diagnosis.results import Checkup, Fault, Fix
from poolwatch.core.diagnosis.routing_copy import BLIND_FIX
from poolwatch.core.diagnosis.routing_fixes import amended, router_fix
from poolwatch.core.diagnosis.routing_grid import outage_advice, outage_words
from poolwatch.core.diagnosis.routing_near_miss import SCOPE_RULE, mend_route, mend_table
from poolwatch.core.diagnosis.routing_unrouted import start_router
from poolwatch.core.pool.jobs import Universe, queues
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing.choice import wrong_scope
from poolwatch.core.routing.grid import Resource, grid_queue
from poolwatch.core.routing.old_syntax import without_scope
from poolwatch.core.routing.places import Place
from poolwatch.core.routing.route import Route
from poolwatch.core.routing.routers import Router, all_routers
from poolwatch.core.text import listed, plural


def faults(snapshot: Snapshot) -> Checkup:
    routers = all_routers(snapshot)
    found = [fault for router in routers for fault in _router_faults(router)]
    for queue in queues(snapshot):
        for outage in grid_queue(snapshot, Place(queue.schedd)).outages.values():
            evidence, fix = outage_advice(snapshot, outage)
            found.append(
                Fault("grid-resource-down", "critical", f"{outage_words(outage)}.", tuple(evidence), (fix,))
            )
    return Checkup(tuple(found), tuple(text for router in routers for text in router.unchecked))


def _router_faults(router: Router) -> Iterator[Fault]:
    table, title = router.table, router.title
    if router.knobs.reading.absent:
        return
    if table.stopped:
        summary = f"The router {title} routes nothing: {table.stopped}."
        yield Fault("router-without-routes", "critical", summary, fixes=(Fix(mend_table(router), "admin"),))
    elif router.trouble:
        severity: Literal["critical", "warning"] = "critical" if router.is_down else "warning"
        yield Fault(
            "router-down", severity, f"The router {title} {router.trouble}.", fixes=(start_router(router),)
        )
    if router.is_blind:
        summary = f"The router {title} sends copies to schedd {router.destination.name}, but does not read that schedd's queue file."
        yield Fault("router-cannot-see-copies", "critical", summary, fixes=(BLIND_FIX,))
    yield from _ignored_syntax(router)
    for route in table.routes:
        if not route.fault:
            yield from _route_faults(router, route)
        elif route.listed and not route.old_syntax:
            check = "route-invalid" if route.text else "route-undefined"
            fix = router_fix(*mend_route(router, route))
            yield Fault(check, "warning", f"Route {route.name} of {title} {route.fault}.", fixes=(fix,))


def _ignored_syntax(router: Router) -> Iterator[Fault]:
    ignored = [route for route in router.table.routes if route.old_syntax and route.fault and route.listed]
    if ignored or router.table.ignored:
        what = [plural(len(ignored), "route")] * bool(ignored) + list(router.table.ignored)
        summary = f"The router {router.title} ignores {listed(what)} in the old syntax."
        fix = (
            router_fix(*mend_route(router, ignored[0]))
            if ignored
            else Fix("Write them in the current syntax.", "admin")
        )
        evidence = tuple(f"Route {route.name} {route.fault}." for route in ignored)
        yield Fault("route-old-syntax", "warning", summary, evidence, (fix,))


def _route_faults(router: Router, route: Route) -> Iterator[Fault]:
    name, resource = f"{route.name} of {router.title}", Resource(route.grid_resource)
    if scope := wrong_scope(route):
        bare = amended(router, route, f"REQUIREMENTS {without_scope(route.requirements)}")
        summary = f"Route {name} says {scope} in its REQUIREMENTS, so it misses the jobs that it describes."
        evidence = (f"REQUIREMENTS {route.requirements}", SCOPE_RULE)
        yield Fault(
            "route-scope-prefix", "warning", summary, evidence, (router_fix(bare, f"Drop {scope} there."),)
        )
    if route.requirements == "true" and route.variable("Requirements"):
        summary = f"Route {name} takes every job: `Requirements = …` sets a variable, and is no REQUIREMENTS statement."
        edit = amended(router, route, f"REQUIREMENTS {without_scope(route.variables['requirements'])}")
        yield Fault(
            "route-requirements-ignored", "warning", summary, fixes=(router_fix(edit, "Drop the `=`."),)
        )
    if route.universe != Universe.GRID or route.edits_in_place or "$" in resource.text:
        return
    if resource.text and not resource.is_known and not route.values_set("gridresource"):
        summary = f'Route {name} has GridResource = "{resource.text}", which the gridmanager does not know.'
        yield Fault(
            "route-bad-resource", "warning", summary, fixes=(Fix("For Slurm it is `batch slurm`.", "admin"),)
        )
