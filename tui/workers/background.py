"""The monitor that runs for as long as the console is open. Only with --manage does it write to a pool."""

import asyncio
from typing import Any

from textual.app import App

from poolwatch.core.errors import PoolwatchError
from poolwatch.tui.errand import errand
from poolwatch.tui.session import Session
from poolwatch.tui.toast import toast
from poolwatch.tui.workers.orders import ERRANDS


async def run(app: App[Any], session: Session) -> None:
    told: set[str] = set()

    def tell(troubles: tuple[str, ...]) -> None:
        """Each trouble once, until it has gone and come back."""
        if fresh := [trouble for trouble in troubles if trouble not in told]:
            toast(app, f"Workers: {fresh[0]}", failed=True)
        told.clear()
        told.update(troubles)

    while not session.options.recorded:
        try:
            await errand(f"{ERRANDS}:keep_watch", session.options, progress=tell)
        except PoolwatchError as error:
            tell((f"the monitor stopped, and will start again: {error}",))
        await asyncio.sleep(session.options.interval)
