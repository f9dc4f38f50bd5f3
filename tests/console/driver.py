"""Drive the console without a terminal, over its real engine."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import wraps
from typing import Any, ParamSpec
from unittest.mock import patch

from textual import events
from textual.keys import _character_to_key, key_to_character
from textual.pilot import Pilot

from poolwatch.core.settings import Options
from poolwatch.tui.app import Console
from poolwatch.tui.launch import console_for

P = ParamSpec("P")

DEMO = Options(demo=True, read_only=True)
SMALL, WIDE = (80, 24), (160, 40)
PATIENCE = 90
"""Seconds. A call to a stopped collector takes 60 to fail."""


def synchronous(test: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    """Let pytest run an async test."""

    @wraps(test)
    def run(*arguments: P.args, **keywords: P.kwargs) -> None:
        asyncio.run(test(*arguments, **keywords))

    return run


class Driver:
    def __init__(self, app: Console, pilot: Pilot[None]) -> None:
        self.app, self.pilot = app, pilot

    @property
    def pane(self) -> Any:
        return self.app.frame.pane

    @property
    def lines(self) -> list[str]:
        """What the top screen shows. Under a dialog, that is only the dialog."""
        return [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def words(self) -> str:
        """The text without its layout, so that a wrapped sentence reads as one."""
        return " ".join(self.text.translate(dict.fromkeys(map(ord, "│▌"))).split())

    @property
    def in_dialog(self) -> bool:
        return self.app.screen is not self.app.frame

    @staticmethod
    def name_of(key: str) -> str:
        return _character_to_key(key) if len(key) == 1 else key

    def paste(self, text: str) -> None:
        self.app.post_message(events.Paste(text))

    def send(self, key: str) -> None:
        """Press a key, and wait for nothing."""
        name = self.name_of(key)
        event = events.Key(name, key if len(key) == 1 else key_to_character(name))
        event.set_sender(self.app)
        self.app.post_message(event)

    async def press(self, *keys: str) -> None:
        """Press each key once the last has had its effect."""
        for key in keys:
            self.send(key)
            await self.settle()

    async def type(self, text: str) -> None:
        for key in text:
            self.send(key)
        await self.settle()

    async def run(self, command: str) -> None:
        """Choose something by name from the palette."""
        await self.press(":")
        await self.choose(command)

    async def choose(self, text: str) -> None:
        """Type into the open dialog, and press Enter."""
        await self.type(text)
        await self.press("enter")

    async def filter(self, text: str) -> None:
        """Pasted, since which letters get a page of their own is a race, and pages can widen a column."""
        await self.press("/")
        self.paste(text)
        await self.settle()
        await self.press("enter")

    async def drain(self) -> None:
        """Let every message that has been posted be handled."""
        for _ in range(2):
            await self.pilot._wait_for_screen()
            await asyncio.sleep(0)

    async def settle(self) -> None:
        """Wait until the engine has answered, and the answer is on the screen."""
        calm = 0
        deadline = time.monotonic() + PATIENCE
        while calm < 2 and self.app.is_running:
            assert time.monotonic() < deadline, f"the console did not settle:\n{self.text}"
            await self.drain()
            calm = calm + 1 if self._quiet() else 0
            await asyncio.sleep(0 if calm else 0.01)

    async def until(self, condition: str | Callable[[], object]) -> None:
        """Wait for words to show, or for something to be true."""
        deadline = time.monotonic() + PATIENCE
        while not (condition in self.words if isinstance(condition, str) else condition()):
            assert time.monotonic() < deadline, f"waited in vain for {condition!r}:\n{self.text}"
            await asyncio.sleep(0.03)

    async def resize(self, width: int, height: int) -> None:
        await self.pilot.resize_terminal(width, height)
        await self.until(lambda: self.app.screen.size == (width, height))
        await self.settle()

    def _quiet(self) -> bool:
        screen, groups = self.app.screen, {worker.group for worker in self.app.workers}
        # A write's worker also waits for the operator, in a dialog.
        working = groups & {"find", "constraint", "capture"} or ("write" in groups and not self.in_dialog)
        drawing = screen._layout_required or screen._scroll_required or screen._callbacks
        return bool(self.app.frame.panes) and self.pane.settled and not (working or drawing)


@asynccontextmanager
async def driving(
    options: Options = DEMO, size: tuple[int, int] = SMALL, *, settle: bool = True, **environment: str
) -> AsyncIterator[Driver]:
    with patch.dict(os.environ, {"TERM": "xterm-256color", "COLORTERM": "truecolor"}):
        os.environ.pop("NO_COLOR", None)
        os.environ.update(environment)
        async with console_for(options) as app, app.run_test(size=size, notifications=True) as pilot:
            driver = Driver(app, pilot)
            if settle:
                await driver.settle()
            yield driver
