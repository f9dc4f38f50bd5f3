"""A helper process's pipes to the console. Both ends are our own code, so they speak pickle."""

import os
import pickle
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from poolwatch.core.errors import PoolwatchError

LENGTH_BYTES = 8


class Parent:
    """It takes over stdin and stdout, so that nothing else can write to the pipe."""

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
            self._output.write(len(data).to_bytes(LENGTH_BYTES) + data)
            self._output.flush()


def explained(error: Exception) -> str:
    """Words for a failure in a helper, where a bug must cost one answer and not the console."""
    if isinstance(error, PoolwatchError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"a fault in poolwatch itself: {error!r} at {Path(place.filename).name}:{place.lineno}"
