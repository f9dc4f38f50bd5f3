"""A process that works for the console, as the console sees it. `wire` has the other end."""

import asyncio
import contextlib
import pickle
import sys
from typing import Any

from poolwatch.tui.wire import LENGTH_BYTES


class Helper:
    """A Python module running as a process of its own."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self._process, self._input, self._output = process, process.stdin, process.stdout
        self.pid = process.pid

    @classmethod
    async def start(cls, module: str) -> "Helper":
        # -P keeps the current folder, which may be anyone's, off the import path.
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", module),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
        return cls(process)

    def send(self, message: object) -> None:
        if not self._input.is_closing():
            self._input.write(pickle.dumps(message))

    async def receive(self) -> Any:
        """The next message. Raises EOFError if the process has ended."""
        length = int.from_bytes(await self._output.readexactly(LENGTH_BYTES))
        return pickle.loads(await self._output.readexactly(length))

    async def stop(self) -> None:
        """Its own children are set to die with it."""
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()
        self._input.close()
        await self._process.communicate()
