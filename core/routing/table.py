"""The routing table that a router builds from its settings."""

from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.core.pool.expression import names_in
from poolwatch.core.pool.knobs import Knobs
from poolwatch.core.routing.old_syntax import convert, hash_order, is_old_syntax, parse_ads
from poolwatch.core.routing.route import Defaults, Route, parse_route
from poolwatch.core.routing.settings import EXPANDED

Version = tuple[int, ...]

NAMES = "JOB_ROUTER_ROUTE_NAMES"
CONSTRAINT = "JOB_ROUTER_SOURCE_JOB_CONSTRAINT"
_ENTRIES = "JOB_ROUTER_ENTRIES"
_OPT_IN = "JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES"
_OLD_SYNTAX_REMOVED = (24, 10, 2)


class RoutingTable(Struct, frozen=True, eq=False, dict=True):
    routes: tuple[Route, ...] = ()
    """In the order in which they are tried. Those with a fault are not."""
    constraint: str = "true"
    before: tuple[Route, ...] = ()
    after: tuple[Route, ...] = ()
    """Transforms that edit the copy before and after its route does."""
    unread: tuple[str, ...] = ()
    """Settings that hold further routes, which only the router can read."""
    ignored: tuple[str, ...] = ()
    """Such settings that this router does not read either."""

    @cached_property
    def loaded(self) -> tuple[Route, ...]:
        return () if self.missing_transforms else tuple(route for route in self.routes if not route.fault)

    @cached_property
    def sidelined(self) -> tuple[Route, ...]:
        """Entries that are left out of the list of names take no job, but are part of the prefilter."""
        entries = (route for route in self.routes if route.knob == _ENTRIES and not route.listed)
        return tuple(route for route in entries if route.max_jobs > 0 and route.max_idle != 0)

    @cached_property
    def attributes(self) -> frozenset[str]:
        """The job attributes that decide the route, in lower case."""
        return names_in(self.constraint).union(*(names_in(route.requirements) for route in self.routes))

    @property
    def missing_transforms(self) -> list[str]:
        return [transform.knob for transform in (*self.before, *self.after) if not transform.text]

    @property
    def stopped(self) -> str:
        """Why no route is usable, if none is."""
        if self.missing_transforms:
            return f"{self.missing_transforms[0]} is listed but not defined, which stops all routing"
        if self.loaded or self.unread:
            return ""
        if self.routes:
            return f"route {self.routes[0].name} {self.routes[0].fault}"
        if self.ignored:
            return f"its routes are in {self.ignored[0]}, which this version ignores"
        return f"{NAMES} lists no route"

    def route(self, name: str) -> Route | None:
        return next((route for route in self.routes if route.name.lower() == name.lower()), None)


def build_table(knobs: Knobs, version: Version) -> RoutingTable:
    defaults = Defaults(
        int(knobs.number("JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE", Defaults().max_jobs)),
        int(knobs.number("JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE", Defaults().max_idle)),
        needs_requirements=not knobs.text(CONSTRAINT),
    )
    ignoring = _why_entries_are_ignored(knobs, version)
    entries = _entries(knobs, defaults, ignoring)
    elsewhere = _kept_elsewhere(knobs)
    unread = () if ignoring else elsewhere
    if names := list({name.lower(): name for name in knobs.words(NAMES)}.values()):
        found = [_named(name, knobs, defaults, version) or entries.get(name.lower()) for name in names]
        routes = [
            route or _undefined(name) for name, route in zip(names, found, strict=True) if route or not unread
        ]
        listed = {name.lower() for name in names}
        routes += [_left_out(route) for key, route in entries.items() if key not in listed]
    else:
        listed = set()
        routes = [
            entries[name.lower()] for name in hash_order(r.name for r in entries.values() if not r.fault)
        ]
        routes += [route for route in entries.values() if route.fault]
    routes += _unlisted(knobs, defaults, version, listed)
    before, after = (_transforms(knobs, when) for when in ("PRE", "POST"))
    ignored = elsewhere if ignoring else ()
    return RoutingTable(tuple(routes), knobs.text(CONSTRAINT, "true"), before, after, unread, ignored)


def knob_of(name: str) -> str:
    return f"JOB_ROUTER_ROUTE_{name}"


def _left_out(route: Route) -> Route:
    """Unless it has a worse fault, which listing it would not mend."""
    return route if route.fault else replace(route, fault=f"is not in {NAMES}", listed=False)


def _named(name: str, knobs: Knobs, defaults: Defaults, version: Version) -> Route | None:
    knob = knob_of(name)
    if not (text := knobs.text(knob)):
        return None
    if not is_old_syntax(text):
        return parse_route(name, knob, text, defaults, knobs.text(EXPANDED + knob))
    if not (ads := parse_ads(text)):
        return Route(name, knob, text, requirements="", fault="is not a valid ClassAd")
    route = replace(convert(ads[0], "", name, knob, defaults), name=name)
    return route if version < _OLD_SYNTAX_REMOVED else replace(route, fault=_removed(knob))


def _undefined(name: str) -> Route:
    fault = f"is listed in {NAMES}, but {knob_of(name)} is not defined"
    return Route(name, knob_of(name), "", requirements="", fault=fault)


def _unlisted(knobs: Knobs, defaults: Defaults, version: Version, listed: set[str]) -> list[Route]:
    prefix = knob_of("").lower()
    defined = {knob.removeprefix(prefix) for knob in knobs.values if knob.startswith(prefix)}
    routes = (_named(name, knobs, defaults, version) for name in sorted(defined - listed - {"names"}))
    return [replace(route, fault=f"is not in {NAMES}", listed=False) for route in routes if route]


def _entries(knobs: Knobs, defaults: Defaults, ignoring: str) -> dict[str, Route]:
    """A later entry replaces an earlier one of the same name."""
    routes = (
        convert(ad, knobs.text("JOB_ROUTER_DEFAULTS"), f"entries:{index}", _ENTRIES, defaults)
        for index, ad in enumerate(parse_ads(knobs.text(_ENTRIES)))
    )
    return {route.name.lower(): replace(route, fault=ignoring or route.fault) for route in routes}


def _kept_elsewhere(knobs: Knobs) -> tuple[str, ...]:
    found = tuple(knob for knob in (f"{_ENTRIES}_FILE", f"{_ENTRIES}_CMD") if knobs.text(knob))
    return found if is_old_syntax(knobs.text(_ENTRIES, "[")) else (*found, _ENTRIES)


def _why_entries_are_ignored(knobs: Knobs, version: Version) -> str:
    if version >= _OLD_SYNTAX_REMOVED:
        return _removed(_ENTRIES)
    if knobs.flag(_OPT_IN, True):  # A version that lacks the knob always reads them.
        return ""
    return f"is in {_ENTRIES}, which the router ignores unless {_OPT_IN} is true"


def _removed(knob: str) -> str:
    return f"is in {knob} in the old syntax, which HTCondor ignores since 24.10.2"


def _transforms(knobs: Knobs, when: str) -> tuple[Route, ...]:
    return tuple(
        parse_route(name, knob := f"JOB_ROUTER_TRANSFORM_{name}", knobs.text(knob), Defaults())
        for name in knobs.words(f"JOB_ROUTER_{when}_ROUTE_TRANSFORM_NAMES")
    )
