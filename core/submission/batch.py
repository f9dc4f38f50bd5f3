"""Workers that go to one schedd with one submit description, in which a few macros stand for what differs."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.submission.access_point import AccessPoint
from poolwatch.core.submission.placeholders import Lot, Value
from poolwatch.core.submission.worker import CLUSTER, PROCESS

ID_MACRO, FOLDER_MACRO = "poolwatch_id", "poolwatch_folder"
WORKER_ID, ACCESS_POINT = f"$({ID_MACRO})", f"$({FOLDER_MACRO})"
VARIES = "<Varies>"

_JOB_MACROS = {
    **dict.fromkeys(["Cluster", "ClusterId"], CLUSTER),
    **dict.fromkeys(["Process", "ProcId"], PROCESS),
    **dict.fromkeys(["Node", "Row", "Step", "ItemIndex"], VARIES),
}

Item = dict[str, str]


class Batch(Struct, frozen=True):
    """Nothing leaks from one worker to the next, since all have the very same commands."""

    source: str
    """The template or submit file."""
    body: str
    count: int
    lot: Lot
    values: dict[str, Value] = {}
    """Those that the template uses."""
    access_point: AccessPoint | None = None
    """None for a plain submit file, which is queued as one cluster, with its own items."""
    items: tuple[Item, ...] = ()
    spool: bool = False
    job_file_name: str = ""
    log_folder: str = ""
    """To be made, unless empty."""
    log_url: str = ""

    def rows(self, ids: Sequence[int]) -> list[Item]:
        """The macros of each worker. No row starts with # or ends in a backslash, which would drop it."""
        if self.access_point:
            return [{FOLDER_MACRO: self.access_point.of(each), ID_MACRO: str(each)} for each in ids]
        repeats = self.count // len(self.items)
        return [item for item in self.items for _ in range(repeats)]

    def fill(self, text: str, row: Item) -> str:
        return text.replace(WORKER_ID, row[ID_MACRO]).replace(ACCESS_POINT, row[FOLDER_MACRO])

    def rendered(self, worker_id: int) -> str:
        """The file that condor_submit would turn into this worker's job or, for a plain file, jobs."""
        if self.access_point:
            return self.fill(self.body, self.rows([worker_id])[0]) + "queue 1\n"
        names = ",".join(self.items[0])
        lines = "".join(f"  {' '.join(item.values())}\n" for item in self.items)
        items = f" {names} from (\n{lines})" if names else ""
        return f"{self.description(worker_id)}queue {self.count // len(self.items)}{items}\n"

    def description(self, first_id: int) -> str:
        """The commands for workers with consecutive ids."""
        if self.access_point:
            return self.body
        return f'{self.body}{ID_MACRO} = {first_id} + $(ProcId)\n+harvesterWorkerID = "$INT({ID_MACRO})"\n'

    def commands(self, ids: Sequence[int]) -> Iterator["Commands"]:
        """Each worker's commands in turn. Use one before taking the next."""
        commands = Commands(self.description(ids[0]), self.source)
        for row in self.rows(ids):
            commands.define(row)
            yield commands

    def logs(self, ids: Sequence[int]) -> list[list[str]]:
        """The paths of each worker's log, output and error."""
        if not self.access_point:
            return [commands.logs for commands in self.commands(ids)]
        # The macros are expanded once, with marks where the workers differ.
        commands, marks = Commands(self.body, self.source), {ID_MACRO: "<Id>", FOLDER_MACRO: "/<Folder>"}
        commands.define(marks)
        paths = [path.replace("<Id>", WORKER_ID).replace("/<Folder>", ACCESS_POINT) for path in commands.logs]
        if not any(WORKER_ID in path or ACCESS_POINT in path for path in paths):
            return [paths] * len(ids)
        return [[self.fill(path, row) for path in paths] for row in self.rows(ids)]


class Commands:
    """A submit description as HTCondor reads it, with its macros expanded."""

    def __init__(self, text: str, source: str) -> None:
        try:
            self._description: Any = htcondor.Submit(text)
        except (ValueError, htcondor.HTCondorException):
            raise PoolwatchError(
                f"{source}: HTCondor cannot parse it; check each if, endif and use"
            ) from None
        self._keys = {key.lower(): key for key in self._description if self._description.get(key)}
        self.define(_JOB_MACROS)

    def define(self, macros: Item) -> None:
        for name, value in macros.items():
            self._description[name] = value

    def get(self, *spellings: str) -> str:
        """The value of the first of these lower-case keys that is there, or nothing."""
        return next((self._description.expand(key) for key in spellings if key in self._keys), "")

    def flag(self, *spellings: str, default: bool = False) -> bool:
        value = self.get(*spellings).lower()
        return value in ("true", "yes", "t", "1") if value else default

    def custom(self) -> dict[str, str]:
        """The `+Name = expression` lines."""
        return {key[3:]: self.get(lower) for lower, key in self._keys.items() if lower.startswith("my.")}

    @property
    def keys(self) -> list[str]:
        return list(self._keys)

    @property
    def universe(self) -> str:
        return self.get("universe").lower() or "vanilla"

    @property
    def folder(self) -> str:
        folder = self.get("initialdir", "initial_dir", "iwd")
        return folder if folder.startswith("/") else str(Path.cwd() / folder)

    @property
    def logs(self) -> list[str]:
        return [self.path(key) for key in ("log", "output", "error")]

    def path(self, *spellings: str) -> str:
        """A file named by a command, which is relative to the initial folder."""
        return self.resolve(self.get(*spellings))

    def resolve(self, name: str) -> str:
        return name if not name or re.match(r"/|[\w+]+://", name) else f"{self.folder}/{name}"
