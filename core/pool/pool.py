"""One pool, live or recorded: the loop that fetches what a question needs, and keeps it fresh."""

import gc
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool import capture
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.bindings import configured_collector
from poolwatch.core.pool.child import Child, wait
from poolwatch.core.pool.query import Query, Reading
from poolwatch.core.pool.snapshot import Missing, Snapshot

T = TypeVar("T")

DEMO = Path(__file__).with_name("demo.capture")
MOST_CHILDREN = 8
MOST_BUSY = 0.05
"""The share of a daemon's time that refreshing one query may take."""
CHEAP = 0.2
"""CPU seconds for one refresh. A pool that costs more is read that much less often while nobody looks."""
MOST_STRETCH = 4
"""No economy makes the interval more than this many times as long."""
SLOW = 2.0
"""After this many seconds a call no longer counts against MOST_CHILDREN, so it holds nobody up."""


@dataclass
class _Standing:
    """A query that some question has used."""

    query: Query
    used: bool = True
    """Since its last fetch began. What nobody looks at is dropped, not read again."""
    finished: float = -math.inf
    cost: float = 0
    cpu_seconds: float = 0
    wanted: bool = False
    child: Child[list[Ad]] | None = None
    fetching: frozenset[str] = frozenset()

    def rest(self, interval: float) -> float:
        return max(min(interval, self.query.interval), self.cost / MOST_BUSY)


class Pool:
    """Use it from one thread, and close it or use `with`."""

    def __init__(self, snapshot: Snapshot, interval: float = 30) -> None:
        self.snapshot = snapshot
        self.interval = interval
        self.used: dict[str, Reading] = {}
        """The readings that the last question used, by their keys."""
        self._standing: dict[str, _Standing] = {}

    @classmethod
    def live(cls, collector: str | None = None, schedds: Iterable[str] = (), interval: float = 30) -> "Pool":
        """`collector` is HOST[:PORT], or a comma-separated list to fail over; by default the configured
        one. Naming schedds narrows what is listed, not what the analysis takes into account."""
        collector = collector or configured_collector()
        if not collector:
            raise PoolwatchError(
                "no HTCondor pool is configured here: name one with --pool HOST, or try --demo"
            )
        return cls(Snapshot(collector, {}, time.time(), only_schedds=tuple(schedds)), interval)

    @classmethod
    def recorded(cls, path: Path | str, schedds: Iterable[str] = ()) -> "Pool":
        return cls(capture.load(Path(path), tuple(schedds)))

    @classmethod
    def demo(cls, schedds: Iterable[str] = ()) -> "Pool":
        return cls.recorded(DEMO, schedds)

    def ask(self, question: Callable[[Snapshot], T], patience: float = math.inf) -> T:
        """Run the question, fetching what it misses until it is answered.

        After `patience` seconds, what has not arrived reads as pending; `poll` brings it in later.
        """
        deadline = time.monotonic() + patience
        while True:
            try:
                return self.attempt(question)
            except Missing as missing:
                self._wait_for(missing.queries, deadline)

    def attempt(self, question: Callable[[Snapshot], T]) -> T:
        """Run the question once, without waiting. If it raises Missing, the fetches have been started."""
        try:
            return question(self.snapshot)
        finally:
            self._note_use()
            self._start_wanted()

    def poll(self, timeout: float = 0, *, paused: bool = False, unattended: bool = False) -> bool:
        """Start the refreshes that are due, and take in what has arrived. True if the snapshot changed."""
        before = self.snapshot
        if not paused:
            now, interval = time.monotonic(), self.interval * (self.stretch if unattended else 1)
            self._renew(lambda entry: now - entry.finished >= entry.rest(interval))
        self._advance(timeout)
        return self.snapshot is not before

    def refresh(self) -> None:
        """Read everything in use again now. Follow with `poll`, or with `settle`."""
        self._renew(lambda _: True)
        self._advance(0)

    def settle(self) -> None:
        """Wait until no call is in progress."""
        while self.busy:
            self._advance(1)

    @property
    def busy(self) -> bool:
        return any(entry.child or entry.wanted for entry in self._standing.values())

    @property
    def stretch(self) -> float:
        spent = sum(entry.cpu_seconds for entry in self._standing.values())
        return min(MOST_STRETCH, max(1, spent / CHEAP))

    def saveable(self) -> Snapshot:
        """The snapshot, less the readings that may hold secrets."""
        private = {key for key, entry in self._standing.items() if not entry.query.saved}
        readings = {key: reading for key, reading in self.snapshot.readings.items() if key not in private}
        return Snapshot(self.snapshot.collector, readings, self.snapshot.now, recorded=True)

    def save(self, path: Path | str) -> None:
        """Write what has been read so far as a capture."""
        capture.save(self.saveable(), Path(path))

    def close(self) -> None:
        for entry in self._standing.values():
            if entry.child:
                entry.child.kill()
            entry.child, entry.wanted = None, False

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _note_use(self) -> None:
        used, self.snapshot.used = self.snapshot.used, []
        self.used = {query.key: reading for query, reading in dict(used).items() if reading}
        if self.snapshot.recorded:
            return
        for query in dict(used):
            entry = self._standing.setdefault(query.key, _Standing(query))
            entry.query = replace(query, attributes=query.attributes | entry.query.attributes)
            entry.used = True
            entry.wanted |= not self.snapshot.has(query) and not entry.child

    def _renew(self, due: Callable[[_Standing], bool]) -> None:
        dropped = set()
        for key, entry in self._standing.items():
            if not entry.child and not entry.wanted and due(entry):
                entry.wanted = entry.used
                if not entry.used:
                    dropped.add(key)
                entry.used = False
        if dropped:
            self._standing = {key: entry for key, entry in self._standing.items() if key not in dropped}
            kept = {key: reading for key, reading in self.snapshot.readings.items() if key not in dropped}
            self.snapshot = self.snapshot.updated(kept, self.snapshot.now)

    def _wait_for(self, queries: list[Query], deadline: float) -> None:
        while missing := [query for query in queries if not self.snapshot.has(query)]:
            for query in missing:
                entry = self._standing[query.key]
                entry.wanted |= not entry.child
            remaining = deadline - time.monotonic()
            self._advance(min(1, max(0, remaining)))
            if remaining <= 0:
                late = [query.key for query in missing if not self.snapshot.has(query)]
                self._store({key: self._failed(key, "no answer yet", pending=True) for key in late})

    def _advance(self, timeout: float) -> None:
        self._start_wanted()
        running = {key: entry.child for key, entry in self._standing.items() if entry.child}
        wait(running.values(), timeout)
        self._store({key: self._finish(key, child) for key, child in running.items() if child.done()})
        self._start_wanted()

    def _start_wanted(self) -> None:
        recently = time.monotonic() - SLOW
        entries = self._standing.values()
        room = MOST_CHILDREN - sum(1 for entry in entries if entry.child and entry.child.started > recently)
        for entry in [entry for entry in entries if entry.wanted][: max(0, room)]:
            query, earlier = entry.query, self.snapshot.readings.get(entry.query.key)
            narrow = earlier and not earlier.error and not self.snapshot.has(query)
            fetch = partial(query.widen, earlier) if earlier and narrow else query.fetch
            entry.child, entry.fetching = Child(fetch, query.timeout), query.attributes
            entry.wanted = False

    def _finish(self, key: str, child: Child[list[Ad]]) -> Reading:
        entry = self._standing[key]
        entry.child, entry.finished, entry.cost = None, time.monotonic(), 0
        collecting = gc.isenabled()
        gc.disable()  # Ads hold no cycles, and scanning them as they are unpickled doubles the time.
        try:
            ads = tuple(child.result())
        except PoolwatchError as error:
            return self._failed(key, str(error))
        finally:
            if collecting:
                gc.enable()
        # A daemon that was stopped for a while is no reason to leave it alone for minutes.
        entry.cost = min(entry.finished - child.started, MOST_STRETCH * self.interval * MOST_BUSY)
        entry.cpu_seconds = child.cpu_seconds
        return Reading(ads, time.time(), attributes=entry.fetching | entry.query.also_read(ads))

    def _failed(self, key: str, error: str, *, pending: bool = False) -> Reading:
        return replace(self.snapshot.readings.get(key, Reading()), error=error, pending=pending)

    def _store(self, readings: dict[str, Reading]) -> None:
        if readings:
            self.snapshot = self.snapshot.updated({**self.snapshot.readings, **readings}, time.time())
