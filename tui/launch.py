"""Open the console, and leave nothing behind when it closes."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.settings import Options
from poolwatch.tui import places
from poolwatch.tui.engine.client import Engine
from poolwatch.tui.engine.protocol import Look

if TYPE_CHECKING:
    from poolwatch.tui.app import Console

_SECONDS_TO_LEAVE = 5


def open_console(options: Options) -> None:
    """Raises PoolwatchError, with the screen untouched, if the pools cannot be opened."""
    # Textual would believe these over the terminal, even after a resize.
    for name in ("COLUMNS", "LINES"):
        os.environ.pop(name, None)
    # A new pane takes Textual three frames, however little there is to draw.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    if status := asyncio.run(_run(options)):
        sys.exit(status)


@asynccontextmanager
async def console_for(options: Options) -> AsyncIterator["Console"]:
    """The app, not yet running, and its engine for as long as the block lasts."""
    engine = await Engine.start(options, Look(places.OVERVIEW, hasty=True))
    try:
        # Textual loads while the engine is already reading the pool.
        from poolwatch.tui.app import Console
        from poolwatch.tui.session import Session

        await engine.opened()
        yield Console(Session(options, engine))
    finally:
        engine.stop()


async def _run(options: Options) -> int | None:
    async with console_for(options) as app:
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise PoolwatchError("the console needs a terminal (over SSH, use -t); see --help for commands")
        _exit_on_signals(app)
        app.call_after_refresh(gc.freeze)  # What is loaded by then stays, and to scan it would stall a key.
        await app.run_async()
    return app.return_code


def _exit_on_signals(app: "Console") -> None:
    loop = asyncio.get_running_loop()

    def leave(number: int, _: object) -> None:
        # Textual can block for ever writing to a terminal that has gone. The engine ends when we do.
        signal.alarm(_SECONDS_TO_LEAVE)
        loop.call_soon_threadsafe(app.exit, None, 128 + number)

    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, leave)
