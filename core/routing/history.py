"""Routed copies that have left the queue."""

import math
from collections import defaultdict
from collections.abc import Mapping

from msgspec import Struct

from poolwatch.core.pool.ad import Ad, from_classads
from poolwatch.core.pool.census import without_secrets
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.expression import evaluate, is_true, names_in, quote
from poolwatch.core.pool.jobs import Status
from poolwatch.core.pool.query import Query, Reading, names
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.route import Route
from poolwatch.core.routing.routers import Router
from poolwatch.core.routing.sbatch import SBATCH_ATTRIBUTES

MOST_COPIES = 2000
_DAY = 86400
_ATTRIBUTES = SBATCH_ATTRIBUTES | names("""ClusterId ProcId Owner User JobUniverse JobStatus QDate
    EnteredCurrentStatus RoutedFromJobId RoutedBy RouteName RemoveReason GridResource GridJobId LastGridJobId
    ExitCode ExitBySignal LastHoldReason""")


class EndedCopies(Query, frozen=True):
    """The last day's, newest first."""

    timeout = 60
    schedd: Daemon

    @property
    def key(self) -> str:
        return f"ended copies|{self.schedd.name}"

    def fetch(self) -> list[Ad]:
        return self._search("RoutedFromJobId isnt undefined", f"EnteredCurrentStatus < time() - {_DAY}")

    def _search(self, constraint: str, stop: str) -> list[Ad]:
        projection = list(_ATTRIBUTES | self.attributes)
        found = self.schedd.schedd().history(constraint, projection, match=MOST_COPIES, since=stop)
        return without_secrets(from_classads(found))


class EndedCopiesOfJob(EndedCopies, frozen=True):
    """Left out of captures, which would have to search the history once for each job."""

    saved = False
    source: str

    @property
    def key(self) -> str:
        return f"{super().key}|{self.source}"

    def fetch(self) -> list[Ad]:
        return self._search(f"RoutedFromJobId == {quote(self.source)}", "false")


class History(Struct, frozen=True):
    """Each list is oldest first."""

    by_source: Mapping[str, list[Leg]]
    failures: Mapping[str, list[Leg]]
    """By the route's name in lower case."""
    reaches: float
    """The time since which the recent history is complete."""
    reading: Reading

    def of(self, source: Leg) -> list[Leg]:
        """Leaves out the copies of an earlier job with the same id, from before the queue was reset."""
        born = source.ad.number("QDate")
        return [copy for copy in self.by_source.get(source.id, ()) if copy.ad.number("QDate") >= born]


@derived
def history(snapshot: Snapshot, router: Router, source: str = "") -> History:
    """The router's recent copies or, given a source job's id, all of that job's."""
    if not router.destination.schedd.address:
        return History({}, {}, math.inf, router.destination.queue(snapshot).reading)
    tested = frozenset[str]().union(*(names_in(r.variable("JobFailureTest")) for r in router.table.loaded))
    schedd = router.destination.schedd
    reading = snapshot.read(
        EndedCopiesOfJob(schedd, source) if source else EndedCopies(schedd, attributes=tested)
    )
    by_source, failures = defaultdict(list), defaultdict(list)
    routes = {route.name.lower(): route for route in router.table.loaded}
    for ad in reversed(reading.ads):
        if ad.text("RoutedBy") == router.name:
            copy, name = Leg(router.destination, ad, router.spans_schedds, ended=True), ad.text("RouteName")
            by_source[ad.text("RoutedFromJobId")].append(copy)
            if _has_failed(copy, routes.get(name.lower())):
                failures[name.lower()].append(copy)
    full = len(reading.ads) >= MOST_COPIES
    reaches = reading.ads[-1].number("EnteredCurrentStatus") if full else reading.read_at - _DAY
    return History(dict(by_source), dict(failures), math.inf if reading.absent else reaches, reading)


def was_lost(copy: Leg) -> bool:
    """Removed, and not by the router because its source job was held or removed."""
    return copy.status is Status.REMOVED and not copy.ad.text("RemoveReason").startswith("JobRouter")


def failure_reason(copy: Leg) -> str:
    return copy.ad.text("RemoveReason", "it ended, and the route's JobFailureTest is true")


def _has_failed(copy: Leg, route: Route | None) -> bool:
    test = route.variables.get("jobfailuretest") if route and copy.status is Status.COMPLETED else None
    return is_true(evaluate(test, copy.ad)) if test else was_lost(copy)
