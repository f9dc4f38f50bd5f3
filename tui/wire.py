"""The pipes between the console and the processes that work for it. Both ends are our own code."""

import asyncio
import contextlib
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from poolwatch.core.errors import PoolwatchError

_LENGTH_BYTES = 8


class Helper:
    """The console's end: a Python module running as a process of its own."""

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
        length = int.from_bytes(await self._output.readexactly(_LENGTH_BYTES))
        return pickle.loads(await self._output.readexactly(length))

    async def stop(self) -> None:
        """Its own children are set to die with it."""
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()
        self._input.close()
        await self._process.communicate()


class Parent:
    """The helper's end. It takes over stdin and stdout, so that nothing else can write to the pipe."""

    def __init__(self) -> None:
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        self._sending = threading.Lock()
        nowhere = os.open(os.devnull, os.O_RDWR)
        os.dup2(nowhere, 0)
        os.dup2(nowhere, 1)

    def messages(self) -> Iterator[Any]:
        """What the console sends. When the console is gone, however it went, this process ends."""
        try:
            while True:
                yield pickle.load(self._input)
        except (EOFError, pickle.UnpicklingError):
            os._exit(0)

    def send(self, message: object) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        with self._sending:
            self._output.write(len(data).to_bytes(_LENGTH_BYTES) + data)
            self._output.flush()


def explained(error: Exception) -> str:
    """Words for a failure in a helper, where a bug must cost one answer and not the console."""
    if isinstance(error, PoolwatchError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"a fault in poolwatch itself: {error!r} at {Path(place.filename).name}:{place.lineno}"
