"""The console's line to the engine."""

import asyncio
import itertools
from collections.abc import Callable
from typing import Any

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.page import Target
from poolwatch.core.settings import Options
from poolwatch.tui.engine.protocol import (
    Ask,
    Leaf,
    Pause,
    Question,
    Refresh,
    Sample,
    Turn,
    Update,
    Watch,
    Window,
)
from poolwatch.tui.helper import Helper
from poolwatch.tui.trend import Trend

_SERVER = "poolwatch.tui.engine.server"
_CRASHED = "the process that reads the pool crashed, and is being restarted"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 10.0


class Engine:
    def __init__(self, options: Options, helper: Helper) -> None:
        self.paused = False
        self.pools: tuple[str, ...] = ()
        self.trend = Trend()
        self._options, self._helper = options, helper
        self._tickets = itertools.count(1)
        self._awaited: dict[int, asyncio.Future[Update]] = {}
        self._watch = Watch(0, None)
        self._watcher: Callable[[Update], None] = lambda update: None

    @classmethod
    async def start(cls, options: Options, first: Question | None = None) -> "Engine":
        """The engine sets about `first` at once, while the console is still loading."""
        engine = cls(options, await Helper.start(_SERVER))
        engine._watch = Watch(0, first)
        engine._brief()
        return engine

    @property
    def pid(self) -> int:
        return self._helper.pid

    async def opened(self) -> None:
        """Wait until the pools are open. Raises PoolwatchError if they cannot be, as for a bad capture."""
        try:
            self.pools = _value(await self._helper.receive())
        except EOFError:
            raise PoolwatchError("the process that reads the pool crashed as it started") from None

    async def run(self) -> None:
        """Hand out what the engine sends, and restart it whenever it dies."""
        pause = _FIRST_PAUSE
        while True:
            try:
                if self._deliver(await self._helper.receive()):
                    pause = _FIRST_PAUSE
            except EOFError:
                self._fail(_CRASHED)
                self._helper.stop()
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
                await self._restart()

    def stop(self) -> None:
        self._helper.stop()

    def watch(self, question: Question | None, watcher: Callable[[Update], None]) -> None:
        """Only one question is watched, so only what is on screen is polled."""
        self._watch, self._watcher = Watch(next(self._tickets), question), watcher
        self._helper.send(self._watch)

    async def ask(self, question: Question) -> Any:
        return await self._call(Ask(next(self._tickets), question))

    async def turn(self, target: Target, window: Window) -> Leaf | None:
        leaf: Leaf | None = await self._call(Turn(next(self._tickets), target, window))
        return leaf

    def refresh(self) -> None:
        self._helper.send(Refresh())

    def pause(self, paused: bool) -> None:
        self.paused = paused
        self._helper.send(Pause(paused))

    def _brief(self) -> None:
        for message in (self._options, Pause(self.paused), self._watch):
            self._helper.send(message)

    async def _restart(self) -> None:
        try:
            self._helper = await Helper.start(_SERVER)
            self._brief()
            self._fail(_CRASHED)  # what was asked meanwhile went to nobody
            await self.opened()
        except (OSError, PoolwatchError) as error:
            self._fail(str(error))

    async def _call(self, request: Ask | Turn) -> Any:
        self._awaited[request.ticket] = future = asyncio.get_running_loop().create_future()
        self._helper.send(request)
        try:
            return _value(await future)
        finally:
            del self._awaited[request.ticket]

    def _deliver(self, message: Update | Sample) -> bool:
        """Returns whether the watched question got its whole answer, which shows that the engine is well."""
        if isinstance(message, Sample):
            self.trend.add(message)
        elif message.ticket == self._watch.ticket:
            self._watcher(message)
            return message.final
        elif (future := self._awaited.get(message.ticket)) and not future.done():
            future.set_result(message)
        return False

    def _fail(self, failure: str) -> None:
        for ticket in (*self._awaited, self._watch.ticket):
            self._deliver(Update(ticket, failure=failure))


def _value(update: Update) -> Any:
    if update.failure:
        raise PoolwatchError(update.failure)
    return update.value
