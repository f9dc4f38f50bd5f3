"""The routes, in the order in which each router tries them."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from poolwatch.core.listings.constraint import meets
from poolwatch.core.listings.freshness import oldest, problems
from poolwatch.core.listings.listing import Column, Listing, amount
from poolwatch.core.listings.page import Note, Scope, Target, Tone
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import daemons, find_schedd, schedds
from poolwatch.core.pool.jobs import Status, Universe
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Line, Mark
from poolwatch.core.routing.choice import wrong_scope
from poolwatch.core.routing.grid import Resource, grid_ads, grid_queue
from poolwatch.core.routing.history import history
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.route import Route
from poolwatch.core.routing.routers import Router, all_routers
from poolwatch.core.routing.traffic import Load, traffic
from poolwatch.core.text import number

RECENT = 3600
"""The seconds for which a failure counts as recent."""

_TONES = {"open": Tone.GOOD, "full": Tone.WARNING, "unlisted": Tone.MUTED, "unknown": Tone.WARNING}


class RouteRow(Struct, frozen=True):
    """A route or, with none, a router that has no route to show."""

    router: Router
    state: str
    reason: str = ""
    """Why the state is not `open`."""
    route: Route | None = None
    order: int | None = None
    load: Load | None = None
    """None if it is not known."""
    failures: list[Leg] | None = None
    resource: str | None = None
    """`up` or `down`, if a gridmanager has said."""

    @property
    def name(self) -> str:
        return self.route.name if self.route else ""

    @property
    def ad(self) -> Ad:
        """What a constraint reads: the route's own settings under the router's names, and its counts."""
        ad = Ad.of(
            Name=self.name, Router=self.router.title, ScheddName=self.router.source.name, State=self.state
        )
        if route := self.route:
            limits = Ad.of(
                MaxJobs=route.max_jobs, MaxIdleJobs=route.max_idle, TargetUniverse=int(route.universe)
            )
            ad = ad.overlaid(limits).overlaid(
                Ad.of(GridResource=route.grid_resource, Requirements=route.requirements)
            )
        if load := self.load:
            ad = ad.overlaid(Ad.of(Jobs=load.jobs, IdleJobs=load.idle, WaitingJobs=load.waiting_jobs))
        return ad


def routers_in(snapshot: Snapshot, scope: Scope) -> list[Router]:
    names = (
        [find_schedd(snapshot, scope.schedd).name]
        if scope.schedd
        else snapshot.only_schedds and schedds(snapshot)
    )
    return [
        router
        for router in all_routers(snapshot)
        if not names or router.source.schedd.name in names or router.destination.schedd.name in names
    ]


def route_rows(snapshot: Snapshot, router: Router) -> Iterator[RouteRow]:
    table = router.table
    if router.knobs.reading.absent:
        yield RouteRow(router, "unknown", f"its routes could not be read: {router.knobs.reading.error}")
    elif not table.routes:
        yield RouteRow(
            router, "no routes" if table.stopped else "unknown", table.stopped or router.blind_spots[0]
        )
    # Routers of one host share their settings, and each lists some of the routes.
    neighbours = [
        other for other in all_routers(snapshot) if other.host == router.host and other is not router
    ]
    theirs = {route.knob.lower() for other in neighbours for route in other.table.routes if route.listed}
    for route in (route for route in table.routes if route.listed or route.knob.lower() not in theirs):
        counts, past = traffic(snapshot, router), history(snapshot, router)
        load = counts.load(route)
        failures = [
            copy for copy in past.failures.get(route.name.lower(), []) if snapshot.now - copy.since < RECENT
        ]
        yield RouteRow(
            router,
            *_state(snapshot, router, route),
            route,
            table.loaded.index(route) + 1 if route in table.loaded else None,
            load if counts.is_counted else None,
            None if past.reading.absent else failures,
            _resource_state(snapshot, router, route),
        )


def _state(snapshot: Snapshot, router: Router, route: Route) -> tuple[str, str]:
    counts = traffic(snapshot, router)
    if route.fault:
        return "ignored" if route.listed else "unlisted", f"route {route.name} {route.fault}"
    if router.table.stopped:
        return "stopped", router.table.stopped
    if router.trouble:
        return "stopped" if router.is_down else "unknown", f"the router {router.trouble}"
    if scope := wrong_scope(route):
        return "faulty", f"route {route.name} says {scope} in its REQUIREMENTS, which does not work there"
    if not counts.is_counted:
        return "unknown", "its jobs could not be counted"
    if counts.is_full:
        return "full", f"the router is at JOB_ROUTER_MAX_JOBS = {number(router.max_jobs)}"
    limit = counts.load(route).limit_reached(route)
    return ("full", f"route {route.name} is at its {limit}") if limit else ("open", "")


def _resource_state(snapshot: Snapshot, router: Router, route: Route) -> str | None:
    if route.universe != Universe.GRID or not route.grid_resource:
        return None
    if route.grid_resource in grid_queue(snapshot, router.destination).outages:
        return "down"
    ads = grid_ads(snapshot, router.destination, Resource(route.grid_resource))
    return ("down" if "gridresourceunavailabletime" in ads[0] else "up") if ads else None


def routes(snapshot: Snapshot, scope: Scope) -> Listing[RouteRow]:
    routers = routers_in(snapshot, scope)
    named = {name.lower() for name in (*scope.keys, scope.route) if name}
    rows = [
        row
        for router in routers
        for row in route_rows(snapshot, router)
        if (not named or row.name.lower() in named) and meets(snapshot, scope, row.ad)
    ]
    readings = {"the collector": daemons(snapshot).reading}
    notes = []
    for router in routers:
        readings |= {f"schedd {name}": each for name, each in traffic(snapshot, router).readings.items()}
        if router.table.stopped and not router.knobs.reading.absent:
            notes.append(Note(f"{router.title} routes nothing: {router.table.stopped}", Tone.BAD))
        elif router.trouble:
            notes.append(
                Note(f"{router.title} {router.trouble}", Tone.BAD if router.is_down else Tone.WARNING)
            )
        notes += [Note(f"not checked: {text}", Tone.MUTED) for text in router.unchecked]
    return Listing(
        "routes",
        _columns(several=len(routers) > 1),
        rows,
        id=lambda row: f"{row.router.title}#{row.name}",
        target=lambda row: Target(
            "route", Scope(schedd=row.router.source.schedd.name, route=row.name), row.name or row.router.name
        ),
        ad=lambda row: dict(row.ad.spelled()),
        detail=_detail,
        notes=(*problems(snapshot, readings), *notes),
        read_at=oldest(readings.values()),
    )


def _detail(row: RouteRow) -> tuple[Line, ...]:
    requirements = [Line(row.route.requirements, "Takes")] if row.route and row.route.text else []
    return (*requirements, *([Line(row.reason, row.state.capitalize(), Mark.FAIL)] if row.reason else []))


def _columns(several: bool) -> list[Column[RouteRow]]:
    def of_route(read: Callable[[Route], str | int | None]) -> Callable[[RouteRow], str | int | None]:
        return lambda row: read(row.route) if row.route and row.route.text else None

    def of_load(read: Callable[[Load], int]) -> Callable[[RouteRow], int | None]:
        return lambda row: read(row.load) if row.load else None

    def against(
        key: str, title: str, count: Callable[[Load], int], limit: Callable[[Route], int]
    ) -> Iterator[Column[RouteRow]]:
        def most(row: RouteRow) -> int | None:
            return limit(row.route) if row.route and row.route.text and limit(row.route) >= 0 else None

        yield amount(key, title, of_load(count))
        yield amount(f"max_{key}", "Max", most, tone=Tone.MUTED, drop=1)

    return [
        amount("order", "#", lambda row: row.order, tone=Tone.MUTED, drop=4),
        Column("name", "Route", lambda row: row.name or None, width=10),
        Column("router", "Router" * several, lambda row: row.router.title, width=12, drop=3),
        Column("schedd", "", lambda row: row.router.source.name),
        Column("state", "State", lambda row: row.state, tone=lambda row: _TONES.get(row.state, Tone.BAD)),
        Column("target", "Target", of_route(lambda route: route.target), width=11, drop=3),
        Column("partition", "Partition", of_route(lambda route: route.partition or None), width=9, drop=2),
        *against("jobs", "Jobs", lambda load: load.jobs, lambda route: max(0, route.max_jobs)),
        *against("idle", "Idle", lambda load: load.idle, lambda route: route.max_idle),
        amount("held", "Held", of_load(lambda load: load.statuses[Status.HELD]), tone=Tone.BAD, drop=2),
        amount("waiting", "Waiting", of_load(lambda load: load.waiting_jobs), tone=Tone.IDLE),
        amount(
            "failures",
            "Failed",
            lambda row: None if row.failures is None else len(row.failures),
            tone=Tone.BAD,
            drop=2,
        ),
        Column(
            "resource",
            "Grid",
            lambda row: row.resource,
            tone=lambda row: Tone.BAD if row.resource == "down" else Tone.GOOD,
            drop=1,
        ),
        Column("requirements", "Requirements", of_route(lambda route: route.requirements), width=20, drop=5),
        Column("syntax", "", of_route(lambda route: "old" if route.old_syntax else "current")),
        Column("reason", "", lambda row: row.reason or None),
    ]
