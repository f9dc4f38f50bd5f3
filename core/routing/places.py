"""The schedds at the two ends of a route, of which one may be in another pool, and the jobs in them."""

import shlex
from collections.abc import Mapping

from msgspec import Struct

from poolwatch.core.pool.abroad import Abroad
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import Daemon, DaemonAds, all_schedds
from poolwatch.core.pool.jobs import Queue, Status, Universe, queues
from poolwatch.core.pool.query import Reading
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Link


class Place(Struct, frozen=True):
    schedd: Daemon
    """Without an address if it was not found. In another pool, its name has `/POOL` added."""
    collector: str
    is_foreign: bool = False
    """It is not of the pool in view."""

    @property
    def name(self) -> str:
        return self.schedd.name.removesuffix(f"/{self.collector}")

    @property
    def title(self) -> str:
        return f"{self.name} of {self.collector}" if self.is_foreign else self.name

    def command(self, tool: str, *arguments: str) -> str:
        first = self.collector.replace(",", " ").split()[0]
        return shlex.join([tool, "-pool", first, "-name", self.name, *arguments])

    def queue(self, snapshot: Snapshot, attributes: frozenset[str] = frozenset()) -> Queue:
        if not self.schedd.address:
            return Queue(self.schedd, [], Reading(error=f"the collector {self.collector} does not list it"))
        return queues(snapshot, [self.schedd], attributes)[0]


class Leg(Struct, frozen=True, eq=False):
    """One job of a trail, from a queue or from its history."""

    place: Place
    ad: Ad
    qualified: bool = False
    """The trail has two schedds, whose ids collide."""
    ended: bool = False

    @property
    def id(self) -> str:
        return f"{self.ad.get('clusterid')}.{self.ad.get('procid')}"

    @property
    def key(self) -> str:
        return f"{self.place.schedd.name}#{self.id}"

    @property
    def name(self) -> str:
        if self.place.is_foreign:
            return f"{self.place.name}#{self.id} of {self.place.collector}"
        return self.key if self.qualified else self.id

    @property
    def status(self) -> Status:
        return Status.of(self.ad)

    @property
    def is_grid(self) -> bool:
        return self.ad.integer("JobUniverse") == Universe.GRID

    @property
    def since(self) -> float:
        """The router completes a source job without noting that it changed status."""
        return max(self.ad.number("EnteredCurrentStatus"), self.ad.number("CompletionDate"))

    @property
    def link(self) -> Link | None:
        return None if self.place.is_foreign else Link("jobs", (self.key,))

    def command(self, tool: str, *arguments: str) -> str:
        return self.place.command(tool, self.id, *arguments)


def place_of(snapshot: Snapshot, name: str) -> Place:
    """A schedd of the pool in view, by its exact name."""
    return Place(all_schedds(snapshot).get(name, Daemon(name, "", "")), snapshot.collector)


def locate(snapshot: Snapshot, name: str, pool: str) -> Place:
    """The schedd that a router's settings name. `pool` is empty for the pool in view."""
    ours = all_schedds(snapshot)
    if not pool:
        return Place(_named(ours, name), snapshot.collector)
    ads = Abroad(snapshot, pool).read(DaemonAds(pool)).ads
    found = _named({ad.text("Name"): Daemon.of(ad) for ad in ads if ad.text("MyType") == "Scheduler"}, name)
    if found in ours.values():
        return Place(found, snapshot.collector)
    return Place(Daemon(f"{found.name}/{pool}", found.address, found.version), pool, is_foreign=True)


def _named(schedds: Mapping[str, Daemon], name: str) -> Daemon:
    """HTCondor completes a short name with a host or a domain."""
    for endings in (("\n",), ("@", ".")):
        starts = tuple(name.lower() + ending for ending in endings)
        for full, schedd in schedds.items():
            if f"{full.lower()}\n".startswith(starts):
                return schedd
    return Daemon(name, "", "")
