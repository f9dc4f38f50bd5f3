"""Changes to a job or to the routes, each tried on the model of the router."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from msgspec.structs import replace

from poolwatch.core.diagnosis.results import Fix
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.changes import EditJob
from poolwatch.core.pool.jobs import Status, Universe
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.routing.choice import takers
from poolwatch.core.routing.grid import Resource, grid_queue
from poolwatch.core.routing.history import history
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.route import WITHHELD, Route
from poolwatch.core.routing.routers import Router
from poolwatch.core.routing.sbatch import Option, megabytes, minutes, options, partition_option
from poolwatch.core.routing.slurm import partitions
from poolwatch.core.routing.table import NAMES, knob_of
from poolwatch.core.routing.traffic import objection, traffic
from poolwatch.core.routing.transform import routed_ad

Edit = Mapping[str, str]
"""New values of settings. As in a configuration file, `$(NAME)` in the value of NAME is its old value."""


def edit_job(snapshot: Snapshot, router: Router, job: Leg, edits: Mapping[str, str], text: str) -> Fix:
    command = job.command("condor_qedit", *(word for pair in edits.items() for word in pair))
    effect = _effect(snapshot, router, router, job.ad.overlaid(Ad.of_expressions(edits)))
    changes = tuple(EditJob(job.key, name, value) for name, value in edits.items())
    return Fix(text, "user", command, bool(effect), effect=effect, changes=changes)


def edit_routes(snapshot: Snapshot, router: Router, job: Leg, edit: Edit | None, text: str) -> Fix:
    effect = _effect(snapshot, router, _reconfigured(router, tuple(edit.items())), job.ad) if edit else ""
    return replace(router_fix(edit, text), verified=bool(effect), effect=effect)


def router_fix(edit: Edit | None, text: str) -> Fix:
    if not edit:
        return Fix(text, "admin")
    lines = (
        f"{name} @=end\n{value}\n@end" if "\n" in value else f"{name} = {value}"
        for name, value in edit.items()
    )
    return Fix(text, "admin", "\n".join(lines), daemon="job_router")


def amended(router: Router, route: Route, *lines: str) -> Edit | None:
    """Add statements to the end of a route, where they beat earlier ones. None if that cannot be written."""
    if route.old_syntax:
        return rewritten(router, {route: lines})
    return {route.knob: "\n".join([f"$({route.knob})", *lines])}


def rewritten(router: Router, additions: Mapping[Route, tuple[str, ...]] = {}) -> Edit | None:
    """All routes of the old syntax in the current one. None unless they say exactly the same there."""
    edit, names = {}, []
    for route in router.table.routes:
        name = re.sub(r"\W+", "_", route.name) if route.old_syntax else route.name
        names += [name] * route.listed
        if route.old_syntax and route.listed:
            if WITHHELD in route.text or any(each.keyword == "evalset" for each in route.statements):
                return None
            edit[knob_of(name)] = "\n".join([*(s.line for s in route.statements), *additions.get(route, ())])
    return None if router.table.unread else {NAMES: " ".join(names), **edit}


@lru_cache(maxsize=64)
def _reconfigured(router: Router, edit: tuple[tuple[str, str], ...]) -> Router:
    knobs = router.knobs
    for name, value in edit:
        knobs = knobs.with_value(name, value.replace(f"$({name})", knobs.text(name)))
    return replace(router, knobs=knobs)


def _effect(snapshot: Snapshot, router: Router, changed: Router, ad: Ad) -> str:
    """What the changed router does with the job. Empty unless it routes it, and nothing known stops it."""
    counts = traffic(snapshot, router)
    if router.trouble or router.unchecked or not counts.is_counted or objection(changed, ad):
        return ""
    if 0 <= changed.max_jobs <= counts.jobs or Status.of(ad) is Status.HELD:
        return ""
    found = takers(changed.table, counts.with_room(changed.table.loaded), ad, snapshot.now)
    chosen = found if changed.takes_turns else found[:1]
    for route in chosen:
        load = counts.load(route)
        if load.room(route) < load.waiting_jobs or any(_obstacles(snapshot, router, changed, route, ad)):
            return ""
    return f"route {' or '.join(route.name for route in chosen)} takes the job" if chosen else ""


def _obstacles(snapshot: Snapshot, router: Router, changed: Router, route: Route, ad: Ad) -> Iterator[bool]:
    """Each reason to doubt that the copy would get anywhere."""
    # A slot for a vanilla copy is the negotiator's business, which this model leaves out.
    yield route.universe != Universe.GRID or route.edits_in_place or not router.destination.schedd.address
    yield router.is_blind
    yield route.grid_resource in grid_queue(snapshot, router.destination).outages
    yield route.name.lower() in history(snapshot, router).failures
    copy, resource = routed_ad(changed.table, route, ad, snapshot.now), Resource(route.grid_resource)
    yield copy is None or not resource.is_known
    if copy is not None:
        asked = options(copy)
        yield tuple(asked) in _refused(snapshot, router, route.name.lower())
        name, known = partition_option(asked)[0], partitions(snapshot, resource)
        named = [each for each in known if each.name == name or (each.is_default and not name)]
        yield bool(known) and not any(each.fits(minutes(copy), megabytes(copy)) for each in named)


@derived
def _refused(snapshot: Snapshot, router: Router, route: str) -> set[tuple[Option, ...]]:
    """What the route's held copies asked for."""
    load = traffic(snapshot, router).loads.get(route)
    return {tuple(options(copy.ad)) for copy in (load.copies if load else ()) if copy.status is Status.HELD}


def reroute(source: Leg) -> str:
    """The router lets go of a held job, which makes it start afresh once it is released."""
    claimed = source.command("condor_q", "-af", "Managed")
    wait = f'until [ "$({claimed})" != External ]; do sleep 2; done'
    return f"{source.command('condor_hold')} && {wait} && {source.command('condor_release')}"
