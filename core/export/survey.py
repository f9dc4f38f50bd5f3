"""Ask a pool all that the panes and the analysis will ask, so that a capture of it can answer them."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.export.folder import save
from poolwatch.core.listings.catalog import LISTINGS, build
from poolwatch.core.listings.page import Target
from poolwatch.core.pool.daemons import LocalSchedd, all_schedds
from poolwatch.core.pool.jobs import jobs, queues
from poolwatch.core.pool.pool import Pool
from poolwatch.core.pool.query import Query
from poolwatch.core.pool.slots import machines
from poolwatch.core.pool.snapshot import Missing, Snapshot

Question = Callable[[Snapshot], object]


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
        for stage in (_whole_pool, _one_by_one):
            pool.ask(partial(_rehearse, stage=stage))


def save_capture(pool: Pool) -> Path:
    """Survey the pool, and save it under a generated name."""
    survey(pool)
    return save(pool.snapshot.collector, ".capture", pool.save)


def gaps(snapshot: Snapshot) -> list[str]:
    """What could not be read, and why."""
    failed = {key: reading.error for key, reading in snapshot.readings.items() if reading.error}
    return [f"not read: {key.replace('|', ' ')}: {error}" for key, error in failed.items()]


def _rehearse(live: Snapshot, stage: Callable[[Snapshot], Iterator[Question]]) -> None:
    """Carry on past missing evidence, so that each round fetches as much as it can at once."""
    rehearsal = _Rehearsal(live.collector, live.readings, live.now, recorded=True)
    rehearsal.used = live.used
    missing: list[Query] = []
    for question in stage(rehearsal):
        try:
            question(rehearsal)
        except Missing as more:
            missing += more.queries
        except (PoolwatchError, ImportError):
            continue  # The capture will fail to answer it in the same way.
    if missing:
        raise Missing(missing)


def _whole_pool(snapshot: Snapshot) -> Iterator[Question]:
    yield from (partial(build, target=Target(view)) for view in LISTINGS)
    yield from (partial(jobs, schedd=schedd) for schedd in all_schedds(snapshot).values())
    yield _later("why:why_all")
    yield _later("doctor:doctor")


def _one_by_one(snapshot: Snapshot) -> Iterator[Question]:
    for queue in queues(snapshot):
        for like in queue.sets:
            yield _later("why:why", like.key)
            yield _later("what_if:levers", job=like.key)
    for machine in machines(snapshot):
        yield _later("unused:why_unused", machine)


def _later(name: str, *args: object, **kwargs: object) -> Question:
    import pkgutil

    return lambda snapshot: pkgutil.resolve_name(f"poolwatch.core.diagnosis.{name}")(
        snapshot, *args, **kwargs
    )
