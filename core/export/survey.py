"""Ask a pool all that the panes and the analysis will ask, so that a capture of it can answer them."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from poolwatch.core.diagnosis import why
from poolwatch.core.diagnosis.doctor import doctor
from poolwatch.core.diagnosis.unused import why_unused
from poolwatch.core.diagnosis.what_if import levers
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.export.folder import save
from poolwatch.core.listings.catalog import LISTINGS, build
from poolwatch.core.listings.page import Scope, Target
from poolwatch.core.pool.census import Factories
from poolwatch.core.pool.daemons import LocalSchedd, all_schedds
from poolwatch.core.pool.jobs import jobs, queues
from poolwatch.core.pool.pool import Pool
from poolwatch.core.pool.query import Query
from poolwatch.core.pool.slots import machines
from poolwatch.core.pool.snapshot import Missing, Snapshot
from poolwatch.core.routing.reports import route

Question = Callable[[Snapshot], object]

MOST_TRAILS = 200
"""Following a routed or grid job may run scontrol and read logs. Idle and held ones come first."""
_SENT_ON = frozenset({"routedtojobid", "routedfromjobid", "gridresource"})


class _Rehearsal(Snapshot):
    """A snapshot that is asked as a capture would be, and has what it lacks fetched.

    A live pool is asked about each job apart, while a capture answers from one list of them all.
    """

    def require(self, *queries: Query) -> None:
        wanted = [query for query in queries if query.saved and not isinstance(query, LocalSchedd)]
        self.expect(*wanted)
        if missing := [query for query in wanted if not self.has(query)]:
            raise Missing(missing)


def survey(pool: Pool) -> None:
    """Raises PoolwatchError if the collector does not answer. Other failures are recorded as such."""
    pool.ask(all_schedds)
    if not pool.snapshot.recorded:
        pool.ask(_Surveyor())


def save_capture(pool: Pool) -> Path:
    """Survey the pool, and save it under a generated name."""
    survey(pool)
    return save(pool.snapshot.collector, ".capture", pool.save)


def gaps(snapshot: Snapshot) -> list[str]:
    """What could not be read, and why."""
    failed = {key: reading.error for key, reading in snapshot.readings.items() if reading.error}
    return [f"not read: {key.replace('|', ' ')}: {error}" for key, error in failed.items()]


class _Surveyor:
    """A question made of many. It carries on past missing evidence, so each round fetches all it can."""

    def __init__(self) -> None:
        self._last = Snapshot("", {}, 0)

    def __call__(self, live: Snapshot) -> None:
        memory = self._last.updated(live.readings, live.now).memory
        self._last = rehearsal = _Rehearsal(
            live.collector, live.readings, live.now, recorded=True, memory=memory
        )
        rehearsal.used = live.used
        for stage in (_evidence, _panes, _details):
            missing: list[Query] = []
            for question in stage(rehearsal):
                try:
                    question(rehearsal)
                except Missing as more:
                    missing += more.queries
                except PoolwatchError:
                    continue  # The capture will fail to answer it in the same way.
            if missing:
                raise Missing(missing)


def _evidence(snapshot: Snapshot) -> Iterator[Question]:
    yield why.prepare
    for schedd in all_schedds(snapshot).values():
        yield partial(Snapshot.read, query=Factories(schedd))
        yield partial(jobs, schedd=schedd)


def _panes(snapshot: Snapshot) -> Iterator[Question]:
    yield doctor
    # Rows of jobs and slots are dear to build, and need nothing that the others do not.
    for view in LISTINGS.keys() - {"jobs", "slots"}:
        yield partial(build, target=Target(view))


def _details(snapshot: Snapshot) -> Iterator[Question]:
    """One answer of each kind draws on all that its like would. Each routed job has a trail of its own."""
    verdicts = why.verdicts(snapshot)
    sets = [like for queue in queues(snapshot) for like in queue.sets]
    kinds = {
        (like.schedd, like.status, like.universe, like in verdicts and verdicts[like].cause): like
        for like in sets
    }
    sent_on = [like for like in sets if not _SENT_ON.isdisjoint(like.ad)]
    sent_on.sort(key=lambda like: like not in verdicts)
    for like in dict.fromkeys([*kinds.values(), *sent_on[:MOST_TRAILS]]):
        yield partial(why.why, job=like.key)
        yield partial(levers, job=like.key)
    for name in {row.name for row in build(snapshot, Target("routes")).rows}:
        yield partial(route, scope=Scope(route=name))
    for machine in list(machines(snapshot))[:1]:
        yield partial(why_unused, machine=machine)
