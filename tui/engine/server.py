"""The engine's process. One thread polls the pools and analyses; another turns pages meanwhile."""

import gc
import math
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

from msgspec.structs import replace

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.pools import open_pools
from poolwatch.core.pool.pool import Pool
from poolwatch.core.pool.snapshot import Missing, Snapshot
from poolwatch.core.settings import Options
from poolwatch.tui.engine import views
from poolwatch.tui.engine.answers import Oracle
from poolwatch.tui.engine.protocol import (
    Ask,
    FindJob,
    Look,
    Pause,
    Question,
    Refresh,
    Totals,
    Turn,
    Update,
    Watch,
)
from poolwatch.tui.engine.reader import Reader
from poolwatch.tui.wire import Parent, explained

PATIENCE = 2.0
"""Seconds to wait for a daemon before answering without it."""
GATHERING = 1.0
"""Seconds to let the rest of a refresh arrive, so that twenty schedds cost one analysis and not twenty."""
LOCAL_INTERVAL = 2.0
ATTENTION = 60.0
"""After this many seconds on one screen, the console counts as unattended."""
_LISTENING, _DOZING = 0.01, 0.25


@dataclass(eq=False)
class Task:
    """A question, and when to try it next."""

    ticket: int
    question: Question
    draft: bool = False
    due: float = 0
    waiting_since: float = math.inf
    seen: tuple[Snapshot, ...] = ()
    reader: Reader | None = None

    @property
    def local(self) -> bool:
        return isinstance(self.question, Look) and self.question.target.view in views.LOCAL


class Server:
    def __init__(self, parent: Parent, options: Options, pools: Mapping[str, Pool]) -> None:
        self._parent, self._pools, self._interval = parent, pools, options.interval
        self._oracle = Oracle(options)
        self._inbox: SimpleQueue[Ask | Watch | Refresh | Pause] = SimpleQueue()
        self._asked: list[Task] = []
        self._watched: Task | None = None
        self._trend: Task | None = None
        self._sampled, self._heard = -math.inf, time.monotonic()
        self._paused = self._refresh_wanted = False

    def listen(self, messages: Iterator[Any]) -> None:
        for message in messages:
            if isinstance(message, Turn):
                self._parent.send(self._turn(message))
            else:
                self._inbox.put(message)

    def serve(self) -> None:
        while True:
            self._wait()
            self._poll()
            if task := next((task for task in self._tasks if task.due <= time.monotonic()), None):
                self._work_on(task)

    @property
    def _tasks(self) -> list[Task]:
        return [*self._asked, *filter(None, [self._watched, self._trend])]

    @property
    def _snapshots(self) -> tuple[Snapshot, ...]:
        return tuple(pool.snapshot for pool in self._pools.values())

    def _turn(self, request: Turn) -> Update:
        try:
            return Update(request.ticket, self._oracle.shelf.turn(request.target, request.window))
        except Exception as error:
            return Update(request.ticket, failure=explained(error))

    def _wait(self) -> None:
        """Take in the console's messages. While daemons are being read, `_poll` does the sleeping."""
        spare = 0 if self._busy() else self._spare(_DOZING)
        with suppress(Empty):
            self._take(self._inbox.get(timeout=spare))
            while True:
                self._take(self._inbox.get_nowait())

    def _take(self, message: Ask | Watch | Refresh | Pause) -> None:
        self._heard = time.monotonic()
        match message:
            case Ask(ticket, question):
                self._asked.append(Task(ticket, question))
            case Watch(ticket, question):
                draft = (
                    isinstance(question, Look) and question.hasty and question.target.view in views.DRAFTED
                )
                self._watched = Task(ticket, question, draft) if question else None
            case Refresh():
                self._refresh_wanted = True
                if self._watched and self._watched.local:
                    self._watched.due = 0
            case Pause(paused):
                self._paused = paused

    def _busy(self) -> int:
        return sum(pool.busy for pool in self._pools.values())

    def _spare(self, most: float) -> float:
        return max(0, min([most, *(task.due - time.monotonic() for task in self._tasks)]))

    def _outdated(self) -> list[Task]:
        return [task for task in self._tasks if task.seen != self._snapshots and not task.local]

    def _poll(self) -> None:
        # A pool drops what nobody has used since it was read, so it renews nothing until all have looked.
        behind, unattended = bool(self._outdated()), time.monotonic() - self._heard > ATTENTION
        for pool in self._pools.values():
            if self._refresh_wanted and not behind:
                pool.refresh()
            timeout = self._spare(_LISTENING) / self._busy() if pool.busy else 0
            pool.poll(timeout, paused=self._paused or behind, unattended=unattended)
        self._refresh_wanted &= behind
        for task in self._outdated():
            ready = not self._busy() or (task.reader and task.reader.supplied)
            task.due = min(task.due, time.monotonic() + (0 if ready else GATHERING))

    def _work_on(self, task: Task) -> None:
        now = time.monotonic()
        task.reader = reader = Reader(self._pools, patient=now < task.waiting_since + PATIENCE)
        try:
            update = self._oracle.answer(reader, task.question, draft=task.draft)
        except Missing:
            task.waiting_since = min(task.waiting_since, now)
            task.due, task.seen = task.waiting_since + PATIENCE, self._snapshots
            return
        except Exception as error:
            # What fails for want of a late daemon has not failed yet.
            late = reader.pending and isinstance(error, PoolwatchError)
            update = Update(notes=reader.notes(), final=False) if late else Update(failure=explained(error))
        task.waiting_since, task.seen = math.inf, self._snapshots
        task.due = 0 if task.draft else now + LOCAL_INTERVAL if task.local else math.inf
        task.draft = False
        self._deliver(task, replace(update, ticket=task.ticket))

    def _deliver(self, task: Task, update: Update) -> None:
        if task is self._watched:
            self._parent.send(update)
            if update.final and not self._trend:  # Not sooner, so that the first screen has both cores.
                self._trend = Task(0, Totals())
        elif task is self._trend:
            if update.final and update.value and time.monotonic() - self._sampled > self._interval / 2:
                self._sampled = time.monotonic()
                self._parent.send(update.value)
        elif update.final or (update.value and isinstance(task.question, FindJob)):
            self._asked.remove(task)
            self._parent.send(update)


def _main() -> None:
    # Ads are many, so collect seldom, but then in depth: an outdated analysis is one large cycle.
    gc.set_threshold(100_000, 1, 1)
    sys.setswitchinterval(0.001)  # A page must not wait long for the analysis to yield.
    parent = Parent()
    messages = parent.messages()
    options = next(messages)
    try:
        pools = open_pools(options)
    except Exception as error:
        parent.send(Update(failure=explained(error)))
        return
    parent.send(Update(value=tuple(pools)))
    server = Server(parent, options, pools)
    threading.Thread(target=server.listen, args=(messages,), daemon=True).start()
    server.serve()


if __name__ == "__main__":
    _main()
