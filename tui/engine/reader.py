"""Put one question to the open pools without waiting, and note what its answer rests on."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.freshness import oldest
from poolwatch.core.listings.page import Note
from poolwatch.core.pool.pool import Pool
from poolwatch.core.pool.query import Query, Reading
from poolwatch.core.pool.snapshot import Missing, Snapshot
from poolwatch.core.text import duration, listed

T = TypeVar("T")


class Reader:
    """A patient one raises Missing for what has not arrived. Otherwise that reads as pending."""

    def __init__(self, pools: Mapping[str, Pool], *, patient: bool) -> None:
        self.pools = pools
        self._patient = patient
        self._used: dict[tuple[str, str], Reading] = {}
        self._missing: list[tuple[Pool, Query]] = []

    @property
    def several(self) -> bool:
        return len(self.pools) > 1

    def each(self, question: Callable[[Snapshot], T], only: str = "") -> dict[str, T | PoolwatchError]:
        """Each pool's answer or failure. All the pools are asked before any is waited for."""
        outcomes: dict[str, T | PoolwatchError] = {}
        for name in [only] if only else self.pools:
            pool = self.pools[name]
            try:
                outcomes[name] = pool.attempt(question) if self._patient else pool.ask(question, patience=0)
            except Missing as missing:
                self._missing += [(pool, query) for query in missing.queries]
            except PoolwatchError as error:
                outcomes[name] = error.with_traceback(None)
            self._used |= {(name, key): reading for key, reading in pool.used.items()}
        if self._missing:
            raise Missing([query for _, query in self._missing])
        return outcomes

    def one(self, question: Callable[[Snapshot], T], pool: str = "") -> T:
        """The answer of this pool, or of the first."""
        [outcome] = self.each(question, pool or next(iter(self.pools))).values()
        if isinstance(outcome, PoolwatchError):
            raise outcome
        return outcome

    @property
    def supplied(self) -> bool:
        """Whether something was missing, and all of it has arrived since."""
        return bool(self._missing) and all(pool.snapshot.has(query) for pool, query in self._missing)

    @property
    def pending(self) -> bool:
        return any(reading.pending for reading in self._used.values())

    @property
    def stale(self) -> bool:
        return any(reading.stale for reading in self._used.values())

    @property
    def read_at(self) -> float | None:
        return oldest(self._used.values())

    def notes(self) -> tuple[Note, ...]:
        """What is late and what is old. What was never read is for the answer itself to say."""
        late = [self._name(*key) for key, reading in self._used.items() if reading.pending]
        old: dict[str, list[tuple[str, str]]] = {}
        for key, reading in self._used.items():
            if reading.stale and not reading.pending:
                old.setdefault(reading.error, []).append(key)
        notes = [Note(f"still waiting for {listed(dict.fromkeys(late))}")] if late else []
        for error, keys in old.items():
            age = max(self.pools[key[0]].snapshot.now - self._used[key].read_at for key in keys)
            names = listed(dict.fromkeys(self._name(*key) for key in keys))
            notes.append(Note(f"{names}: last read {duration(age)} ago; {error}"))
        return tuple(notes)

    def _name(self, pool: str, key: str) -> str:
        """A query's key begins with what is read, and then from whom."""
        return " of ".join(key.split("|")[:2]) + f" in {pool}" * self.several
