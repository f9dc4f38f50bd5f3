"""The pool's job routers: those that advertise themselves, and those that only a DAEMON_LIST names."""

import re
from functools import cached_property

from msgspec import Struct

from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.census import without_secrets
from poolwatch.core.pool.daemons import Daemon, all_schedds, daemons
from poolwatch.core.pool.knobs import Configuration, Knobs
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.routing.places import Place, locate, place_of
from poolwatch.core.routing.presence import lists_router
from poolwatch.core.routing.settings import EXPANDED, Settings, settings
from poolwatch.core.routing.table import RoutingTable, Version, build_table
from poolwatch.core.text import duration, listed

_SILENT = "sends no ad, though DAEMON_LIST has it"


class Router(Struct, frozen=True, eq=False, dict=True):
    daemon: Daemon
    """The daemon that gave the settings: the router or, failing that, its schedd."""
    host: str
    knobs: Knobs
    source: Place
    destination: Place
    trouble: str = ""
    """Why it may not be running, in words that follow its name."""
    is_down: bool = False
    """The trouble is certain."""

    @cached_property
    def name(self) -> str:
        """What it writes into ManagedManager and RoutedBy."""
        return self.knobs.text("JOB_ROUTER_NAME", "jobrouter")

    @property
    def title(self) -> str:
        return f"{self.name}@{self.host}"

    @cached_property
    def version(self) -> Version:
        return tuple(map(int, re.findall("[0-9]+", self.daemon.version)[:3]))

    @cached_property
    def table(self) -> RoutingTable:
        return build_table(self.knobs, self.version)

    @property
    def spans_schedds(self) -> bool:
        return self.source != self.destination

    @cached_property
    def is_blind(self) -> bool:
        """It sends copies to a second schedd, and is not told where that one's queue file is."""
        told = any(self.knobs.text(f"JOB_ROUTER_SCHEDD2_{name}") for name in ("JOB_QUEUE_LOG", "SPOOL"))
        return self.spans_schedds and not told

    @property
    def is_silent(self) -> bool:
        return self.trouble == _SILENT

    @cached_property
    def takes_turns(self) -> bool:
        """It rotates among the matching routes, instead of taking the first."""
        return self.knobs.flag("JOB_ROUTER_ROUND_ROBIN_SELECTION", False)

    @cached_property
    def max_jobs(self) -> int:
        """Over all routes. Negative for no limit."""
        return int(self.knobs.number("JOB_ROUTER_MAX_JOBS", -1))

    @cached_property
    def only_owner(self) -> str:
        """A router that is not root takes only its own user's jobs."""
        return self.knobs.text("USERNAME") if self.knobs.number("REAL_UID", 0) else ""

    def serves(self, ad: Ad) -> bool:
        return not self.only_owner or ad.text("Owner", self.only_owner).lower() == self.only_owner.lower()

    @cached_property
    def period(self) -> float:
        return self.knobs.number("JOB_ROUTER_POLLING_PERIOD", 10)

    @cached_property
    def lag(self) -> float:
        """A generous time for it to notice a change in a queue and to act on it."""
        return 3 * self.period + 2 * self.knobs.number("SCHEDD_JOB_QUEUE_LOG_FLUSH_DELAY", 5) + 5

    @cached_property
    def attributes(self) -> frozenset[str]:
        """Those of `table.attributes` that may be read."""
        return frozenset(without_secrets([Ad.of_expressions(dict.fromkeys(self.table.attributes, "0"))])[0])

    @cached_property
    def blind_spots(self) -> list[str]:
        """Why its choice of a route cannot be foretold."""
        if self.knobs.reading.absent:
            return [f"the routes of {self.title} could not be read: {self.knobs.reading.error}"]
        found = [f"the routes in {knob}, which only the router can read" for knob in self.table.unread]
        if private := sorted(self.table.attributes - self.attributes):
            found.append(f"routes read the job's {listed(private)}, which poolwatch does not")
        return found

    @cached_property
    def unchecked(self) -> list[str]:
        found = list(self.blind_spots)
        current = [route for route in self.table.loaded if not route.old_syntax]
        if any(not self.knobs.text(EXPANDED + route.knob) for route in current):
            found.append("any $(macro) in the routes: it takes condor_config_val to read them as written")
        for route in current:
            if any(each.conditional and each.subject.lower().startswith("max") for each in route.statements):
                found.append(f"the limits of route {route.name}, which are set inside an `if`")
        return found


@derived
def routers_of(snapshot: Snapshot, schedd: str) -> list[Router]:
    """Those that take jobs from this schedd."""
    found = [router for router in _advertised(snapshot) if router.source.schedd.name == schedd]
    if found or not (daemon := all_schedds(snapshot).get(schedd)):
        return found
    if not lists_router(snapshot, daemon):
        return []
    host = daemons(snapshot).schedds.get(schedd, Ad.of(Machine=schedd)).text("Machine")
    if any(router.host == host for router in _advertised(snapshot)):
        return []
    router = _router(snapshot, daemon, host, _SILENT, is_down=True)
    return [router] if router.source.schedd.name == schedd else []


@derived
def all_routers(snapshot: Snapshot) -> list[Router]:
    schedds = all_schedds(snapshot)
    snapshot.require(*(Configuration("schedd", schedd) for schedd in schedds.values()))
    found = [router for name in schedds for router in routers_of(snapshot, name)]
    return found + [router for router in _advertised(snapshot) if router not in found]


@derived
def _advertised(snapshot: Snapshot) -> list[Router]:
    ads = daemons(snapshot).routers
    snapshot.require(*(Settings(Daemon.of(ad)) for ad in ads))
    return [_from_ad(snapshot, ad) for ad in ads]


def _from_ad(snapshot: Snapshot, ad: Ad) -> Router:
    daemon, host = Daemon.of(ad), ad.text("Machine")
    own = settings(snapshot, daemon)
    if not own.reading.error or own.reading.pending:
        return _router(snapshot, daemon, host)
    if own.reading.absent and (neighbour := _source(snapshot, host, own).schedd).address:
        daemon = neighbour
    # A firewall may be all that keeps it from answering, but then it still reaches the collector.
    silence = daemons(snapshot).reading.read_at - ad.number("LastHeardFrom")
    is_down = silence > 2 * settings(snapshot, daemon).number("UPDATE_INTERVAL", 300) + 10
    trouble = f"does not answer ({own.reading.error}), and last sent its ad {duration(silence)} ago"
    return _router(snapshot, daemon, host, trouble, is_down=is_down)


def _router(
    snapshot: Snapshot, daemon: Daemon, host: str, trouble: str = "", is_down: bool = False
) -> Router:
    known = settings(snapshot, daemon)
    source = _source(snapshot, host, known)
    destination = _configured(snapshot, known, "SCHEDD2") or source
    return Router(daemon, host, known, source, destination, trouble, is_down)


def _source(snapshot: Snapshot, host: str, known: Knobs) -> Place:
    """The schedd that its settings name, or else the first of its host."""
    if named := _configured(snapshot, known, "SCHEDD1"):
        return named
    here = [name for name, ad in daemons(snapshot).schedds.items() if ad.text("Machine") == host]
    first = known.text("SCHEDD_NAME", host).partition("@")[0]
    return place_of(snapshot, min(here, key=lambda name: name.partition("@")[0] != first, default=host))


def _configured(snapshot: Snapshot, known: Knobs, which: str) -> Place | None:
    name, pool = known.text(f"JOB_ROUTER_{which}_NAME"), known.text(f"JOB_ROUTER_{which}_POOL")
    return locate(snapshot, name, "" if pool == known.text("COLLECTOR_HOST") else pool) if name else None
