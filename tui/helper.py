"""A process that works for the console, as the console sees it. `wire` has the other end."""

import asyncio
import pickle
import subprocess
import sys
from contextlib import ExitStack
from typing import Any

from poolwatch.tui.wire import LENGTH_BYTES


class Helper:
    """A Python module running as a process of its own.

    asyncio's own subprocesses must be awaited to their end. Textual cancels a worker twice as it
    closes, and the second time would cut that short.
    """

    def __init__(
        self, pid: int, output: asyncio.StreamReader, input_: asyncio.WriteTransport, ending: ExitStack
    ) -> None:
        self.pid, self._output, self._input, self._ending = pid, output, input_, ending

    @classmethod
    async def start(cls, module: str) -> "Helper":
        loop, output = asyncio.get_running_loop(), asyncio.StreamReader()
        # -P keeps the current folder, which may be anyone's, off the import path.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        with ExitStack() as ending:
            ending.enter_context(process)
            ending.callback(process.kill)
            reading, _ = await loop.connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(output), process.stdout
            )
            ending.callback(reading.close)
            writing, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
            ending.callback(_discard, writing)
            return cls(process.pid, output, writing, ending.pop_all())

    def send(self, message: object) -> None:
        if not self._input.is_closing():
            self._input.write(pickle.dumps(message))

    async def receive(self) -> Any:
        """The next message. Raises EOFError if the process has ended."""
        length = int.from_bytes(await self._output.readexactly(LENGTH_BYTES))
        return pickle.loads(await self._output.readexactly(length))

    def stop(self) -> None:
        """Its own children are set to die with it."""
        self._ending.close()


def _discard(pipe: asyncio.WriteTransport) -> None:
    if not pipe.is_closing():
        pipe.abort()
