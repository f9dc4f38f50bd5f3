"""The far end of the console's terminal: it sends keys, and reads what is drawn as soon as it is."""

import os
import pty
import re
import select
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from benchmarks.frame import Bench, family
from lab.pool import POOLWATCH

_SIZE = (40, 120)
_FIRST_ROW = 7
"""The line of the terminal on which a table's first row is drawn."""
_STYLE = re.compile(rb"\x1b\[[\d;]*m")
_PATIENCE = 600


class Terminal:
    def __init__(self, process: psutil.Popen, descriptor: int, started: float) -> None:
        self.process, self.started = process, started
        self.received = 0
        self._descriptor = descriptor

    def send(self, keys: str) -> None:
        os.write(self._descriptor, keys.encode())

    def time(self, keys: str, sign: str) -> float:
        """Seconds from pressing the keys until something that matches `sign` is drawn."""
        start, drawn = time.perf_counter(), b""
        self.send(keys)
        while not re.search(sign, _STYLE.sub(b"", drawn).decode(errors="replace")):
            if time.perf_counter() - start > _PATIENCE or self.process.poll() is not None:
                raise TimeoutError(f"{keys!r} did not lead to {sign!r}")
            drawn = drawn[-100_000:] + self._read(1)
        return time.perf_counter() - start

    @staticmethod
    def cursor_on_row(row: int) -> str:
        return rf"\x1b\[{_FIRST_ROW + row};1H▌"

    def read_for(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self._read(left)

    def rest(self, calm: float = 0.4) -> None:
        """Wait until no daemon is being called and nothing is being worked out."""
        while True:
            before = self.cpu_seconds()
            self.read_for(calm)
            members = family(self.process)
            asleep = len(members) == 2 and all(each.status() == psutil.STATUS_SLEEPING for each in members)
            if asleep and self.cpu_seconds() - before < 0.025:
                return

    def cpu_seconds(self, *, alone: bool = False) -> float:
        """Of the process that draws, or of that and all it has started, living or ended."""
        total = 0.0
        for member in [self.process] if alone else family(self.process):
            with suppress(psutil.NoSuchProcess):
                total += sum(member.cpu_times()[:4])
        return total

    def quit(self) -> float:
        start = time.perf_counter()
        self.send("q")
        while self.process.poll() is None:
            self._read(0.005)
        return time.perf_counter() - start

    def _read(self, timeout: float) -> bytes:
        ready, _, _ = select.select([self._descriptor], [], [], timeout)
        data = os.read(self._descriptor, 1 << 16) if ready else b""
        self.received += len(data)
        return data


@contextmanager
def console(bench: Bench) -> Iterator[Terminal]:
    """The console, once it has begun to draw."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, _SIZE)
    env = bench.env | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
    started = time.perf_counter()
    process = psutil.Popen([POOLWATCH], stdin=theirs, stdout=theirs, stderr=subprocess.STDOUT, env=env)
    try:
        terminal = Terminal(process, ours, started)
        terminal.time("", r"\x1b\[\?1049h")
        yield terminal
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
