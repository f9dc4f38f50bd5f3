"""Another pool, to which jobs flock or are routed, read through the snapshot of their own."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import all_schedds
from poolwatch.core.pool.knobs import Configuration
from poolwatch.core.pool.query import Query, Reading
from poolwatch.core.pool.snapshot import Snapshot

_LEFT_ALONE = Reading(error="it belongs to the other pool, and is not asked")


class _There(Query, frozen=True):
    """A query for the other pool, under a key of its own."""

    timeout = 60
    query: Query
    collector: str

    @property
    def key(self) -> str:
        return f"{self.query.key}|{self.collector}"

    def fetch(self) -> list[Ad]:
        return replace(self.query, attributes=self.attributes).fetch()

    def also_read(self, ads: Sequence[Ad]) -> frozenset[str]:
        return self.query.also_read(ads)


class Abroad(Snapshot):
    """Its collector, negotiator and startds are asked. Of its schedds, only those that are also ours."""

    def __init__(self, home: Snapshot, collector: str) -> None:
        super().__init__(collector, home.readings, home.now, recorded=home.recorded)
        self.used, self.memory = home.used, home.memory
        self._home, self._schedds = home, all_schedds(home)

    def expect(self, *queries: Query) -> None:
        self._home.expect(*self._asked(queries))

    def require(self, *queries: Query) -> None:
        self._home.require(*self._asked(queries))

    def read(self, query: Query) -> Reading:
        return next(map(self._home.read, self._asked([query])), _LEFT_ALONE)

    def _asked(self, queries: Iterable[Query]) -> Iterable[Query]:
        for query in queries:
            field = "daemon" if isinstance(query, Configuration) and query.kind == "schedd" else "schedd"
            if (schedd := getattr(query, field, None)) is None:
                yield _There(
                    replace(query, attributes=frozenset()), self.collector, attributes=query.attributes
                )
            elif schedd.name in self._schedds:
                yield replace(query, **{field: self._schedds[schedd.name]})
