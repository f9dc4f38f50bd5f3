"""The record of every worker: SQLite, in the user's data folder."""

import contextlib
import fcntl
import json
import os
import secrets
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, convert
from msgspec.structs import astuple

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.settings import data_folder
from poolwatch.core.submission.ces import Load
from poolwatch.core.submission.worker import LIVE, WAITING, Host, Status, Worker
from poolwatch.core.text import printable

VERSION = 1
_BUSY_SECONDS = 60
_HOUR = 3600
_SWEPT_ROWS_KEPT = 30 * 24 * _HOUR

_COLUMNS = ", ".join(Worker.__struct_fields__)
_IS_LIVE = f"status IN ({', '.join(sorted(repr(status.value) for status in LIVE))})"
_SCHEMA = (
    "CREATE TABLE ledger (harvester_id TEXT NOT NULL)",
    "CREATE TABLE outages (schedd, pool, since, trouble, PRIMARY KEY (schedd, pool))",
    f"CREATE TABLE workers ({_COLUMNS.replace('id', 'id INTEGER PRIMARY KEY AUTOINCREMENT', 1)})",
    "CREATE INDEX unswept ON workers (swept, status)",
    f"PRAGMA user_version = {VERSION}",
)


class Outage(Struct, frozen=True):
    """Since when a schedd has not answered, and its latest failure."""

    since: float
    trouble: str


def ledger_path() -> Path:
    return data_folder() / "ledger.sqlite"


class Ledger:
    """Safe to share among processes. Close it, or use `with`.

    Without `create`, a ledger that does not exist reads as an empty one, and nothing is made on disk.
    """

    def __init__(self, path: Path | str | None = None, *, create: bool = True) -> None:
        self.path = Path(path or ledger_path())
        with self._explained():
            if create:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            self.stored = create or self.path.exists()
            # The default journal, unlike a write-ahead log, is safe in a home folder on NFS.
            self._db = sqlite3.connect(
                self.path if self.stored else ":memory:", _BUSY_SECONDS, isolation_level=None
            )
        self._open()
        self.harvester_id: str = self._ask("SELECT harvester_id FROM ledger")[0][0]
        """Marks this ledger's jobs. It is random, so that no Harvester or other ledger has it too."""

    def __enter__(self) -> "Ledger":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def workers(self, *, queue: str = "", live: bool = False, swept: bool = False) -> list[Worker]:
        """Oldest first. `live` leaves out the final ones; `swept` adds those that were cleaned up."""
        conditions = ["? IN ('', queue)", *["swept = 0"] * (not swept), *[_IS_LIVE] * live]
        return self._select(" AND ".join(conditions), queue)

    def find(self, ids: Iterable[int]) -> list[Worker]:
        return self._select("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))

    def awaiting_retrieval(self) -> list[Worker]:
        return self._select("swept = 0 AND status IN ('finished', 'failed') AND spooled")

    def next_id(self) -> int:
        return int(self._ask("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence")[0][0])

    def tally(self) -> dict[tuple[str, str], Counter[Status]]:
        """Unswept workers by queue and CE, then by status."""
        counts: dict[tuple[str, str], Counter[Status]] = {}
        rows = self._ask("SELECT queue, ce, status, count(*) FROM workers WHERE swept = 0 GROUP BY 1, 2, 3")
        for queue, ce, status, count in rows:
            counts.setdefault((queue, ce), Counter())[Status(status)] = count
        return counts

    def occupancy(self, queue: str) -> tuple[int, int]:
        """How many of the queue's workers wait, and how many run."""
        query = (
            f"SELECT status, count(*) FROM workers WHERE swept = 0 AND {_IS_LIVE} AND queue = ? GROUP BY 1"
        )
        counts = dict(self._ask(query, queue))
        return sum(counts.get(status, 0) for status in WAITING), counts.get(Status.RUNNING, 0)

    def loads(self, queue: str) -> dict[str, Load]:
        """By CE."""
        now = time.time()
        rows = self._ask(
            """SELECT ce, sum(status = 'submitted'), sum(status = 'running'),
                      sum(old AND status = 'submitted'), sum(old AND status = 'running'),
                      sum(old AND status = 'finished')
               FROM (SELECT ce, status, created < ? AND (started = 0 OR started > ?) AS old
                     FROM workers WHERE queue = ?)
               GROUP BY ce""",
            *(now - 3 * _HOUR, now - 6 * _HOUR, queue),
        )
        return {ce: Load(*counts) for ce, *counts in rows}

    def troubled(self) -> dict[Host, Outage]:
        """The schedds that have live workers and did not answer the last check."""
        rows = self._ask(
            "SELECT * FROM outages AS s WHERE EXISTS (SELECT * FROM workers AS w "
            f"WHERE swept = 0 AND {_IS_LIVE} AND w.schedd = s.schedd AND w.pool = s.pool)"
        )
        return {Host(*row[:2]): Outage(*row[2:]) for row in rows}

    def add(self, workers: Sequence[Worker]) -> None:
        marks = ", ".join("?" * len(Worker.__struct_fields__))
        with self._transaction():
            self._db.executemany(f"INSERT INTO workers VALUES ({marks})", map(astuple, workers))

    def advance(self, workers: Iterable[Worker]) -> None:
        """Record how far these have come. A final status never changes, whoever wrote it."""
        rows = [
            (w.status, w.batch_id, printable(w.reason), w.started, w.ended, w.lost, w.id) for w in workers
        ]
        self._change(
            "UPDATE workers SET status = ?, batch_id = ?, reason = ?, started = ?, ended = ?, lost = ? "
            f"WHERE id = ? AND {_IS_LIVE}",
            rows,
        )

    def note_contact(self, host: Host, trouble: str) -> None:
        """While all is well nothing is written, so a poll need not wait for the disk."""
        key, that_schedd = (host.schedd, host.pool), "FROM outages WHERE schedd = ? AND pool = ?"
        if trouble:
            self._change(
                "INSERT INTO outages VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET trouble = ?4",
                [(*key, time.time(), printable(trouble))],
            )
        elif self._ask(f"SELECT 1 {that_schedd}", *key):
            self._change(f"DELETE {that_schedd}", [key])

    def note_retrieved(self, ids: Iterable[int]) -> None:
        self._change("UPDATE workers SET spooled = 0 WHERE id = ?", [(each,) for each in ids])

    def note_swept(self, ids: Iterable[int]) -> None:
        now = time.time()
        self._change("UPDATE workers SET swept = ? WHERE id = ?", [(now, each) for each in ids])
        self._change("DELETE FROM workers WHERE swept > 0 AND swept < ?", [(now - _SWEPT_ROWS_KEPT,)])

    @contextlib.contextmanager
    def submitting(self) -> Iterator[None]:
        """Be the one submitter. Children inherit the lock, so it outlasts any that could still commit."""
        with self._lock_file() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def abandoned(self) -> set[int]:
        """The pending workers that nobody is sending. What a schedd says of them from now on is final."""
        query = "SELECT id FROM workers WHERE swept = 0 AND status = 'pending'"
        if not self._ask(query):
            return set()
        with self._lock_file() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return set()
            return {row[0] for row in self._ask(query)}

    def _open(self) -> None:
        if not self._ask("SELECT name FROM sqlite_schema"):
            with self._transaction():
                if not self._ask("SELECT name FROM sqlite_schema"):
                    for statement in _SCHEMA:
                        self._db.execute(statement)
                    self._db.execute("INSERT INTO ledger VALUES (?)", [f"poolwatch-{secrets.token_hex(4)}"])
        if (version := self._ask("PRAGMA user_version")[0][0]) != VERSION:
            raise PoolwatchError(
                f"{self.path} is a ledger of version {version}; this poolwatch reads {VERSION}"
            )

    def _select(self, condition: str, *parameters: object) -> list[Worker]:
        rows = self._ask(f"SELECT {_COLUMNS} FROM workers WHERE {condition} ORDER BY id", *parameters)
        return convert(rows, list[Worker], strict=False)

    def _ask(self, query: str, *parameters: object) -> list[Any]:
        with self._explained():
            return self._db.execute(query, parameters).fetchall()

    def _change(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            with self._transaction():
                self._db.executemany(statement, rows)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextlib.contextmanager
    def _lock_file(self) -> Iterator[int]:
        with self._explained():
            lock = os.open(self.path.with_suffix(".lock"), os.O_RDWR | os.O_CREAT, 0o666)
        try:
            yield lock
        finally:
            os.close(lock)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise PoolwatchError(f"cannot use the ledger {self.path}: {error}") from None
