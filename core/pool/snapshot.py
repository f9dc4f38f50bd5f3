"""All that has been read from one pool, at one moment."""

from collections.abc import Callable, Hashable, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from poolwatch.core.pool.query import Query, Reading

P = ParamSpec("P")
T = TypeVar("T")

Sources = list[tuple[Query, Reading | None]]
Memory = dict[Hashable, tuple[Any, Sources]]

_NOT_RECORDED = Reading(error="the capture does not hold it")


class Missing(Exception):
    """The evidence that a question needs before it can be answered. `Pool.ask` fetches it."""

    def __init__(self, queries: list[Query]) -> None:
        super().__init__(", ".join(query.key for query in queries))
        self.queries = queries


class Snapshot:
    """Readings never change. The snapshot only notes which were used, and what was derived from them."""

    def __init__(
        self,
        collector: str,
        readings: Mapping[str, Reading],
        now: float,
        *,
        only_schedds: tuple[str, ...] = (),
        recorded: bool = False,
        memory: Memory | None = None,
    ) -> None:
        self.collector = collector
        self.readings = readings
        self.now = now
        self.only_schedds = only_schedds
        self.recorded = recorded
        self.used: Sources = []
        self.memory: Memory = memory or {}

    def has(self, query: Query) -> bool:
        reading = self.readings.get(query.key)
        return reading is not None and (query.attributes <= reading.attributes or bool(reading.error))

    def expect(self, *queries: Query) -> None:
        """Say what will be read soon, so that it is fetched alongside whatever is missing now."""
        self.used += [(query, self.readings.get(query.key)) for query in queries]

    def require(self, *queries: Query) -> None:
        """Raise Missing for all of these at once, so that they are fetched in parallel."""
        self.expect(*queries)
        if not self.recorded and (missing := [query for query in queries if not self.has(query)]):
            raise Missing(missing)

    def read(self, query: Query) -> Reading:
        self.require(query)
        return self.readings.get(query.key, _NOT_RECORDED)

    def updated(self, readings: Mapping[str, Reading], now: float) -> "Snapshot":
        """The next snapshot. It keeps each derived value whose sources are unchanged."""
        memory = {
            key: (value, sources)
            for key, (value, sources) in self.memory.items()
            if all(readings.get(query.key) is reading for query, reading in sources)
        }
        return Snapshot(self.collector, readings, now, only_schedds=self.only_schedds, memory=memory)


def derived(function: Callable[Concatenate[Snapshot, P], T]) -> Callable[Concatenate[Snapshot, P], T]:
    """Compute once, until a reading that the function used is replaced. Arguments must be hashable."""

    @wraps(function)
    def remembering(snapshot: Snapshot, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (function, snapshot.collector, args, *kwargs.items())
        if key in snapshot.memory:
            value, sources = snapshot.memory[key]
            snapshot.used += sources
            return cast(T, value)
        start = len(snapshot.used)
        result = function(snapshot, *args, **kwargs)
        snapshot.memory[key] = result, list(dict(snapshot.used[start:]).items())
        return result

    return remembering
