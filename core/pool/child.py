"""Run a daemon call in a forked child.

The bindings hold the GIL and have no timeout, so only a process can be waited for and killed.
A fork starts in milliseconds, with the bindings already imported.
"""

import ctypes
import os
import pickle
import select
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Generic, NoReturn, TypeVar, cast

from poolwatch.core.errors import PoolwatchError, Timeout
from poolwatch.core.pool.refusals import explained
from poolwatch.core.text import duration

T = TypeVar("T")

_LOG_BYTES = 4096
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


class Child(Generic[T]):
    """One call in progress. It dies with the thread that started it."""

    def __init__(self, function: Callable[[], T], timeout: float) -> None:
        self.started = time.monotonic()
        self.deadline = self.started + timeout
        self.cpu_seconds = 0.0
        """Known once it has ended."""
        self._received = bytearray()
        self._ended = False
        self._pipe, write_end = os.pipe()
        parent = os.getpid()
        self.pid = os.fork()
        if self.pid == 0:
            _run(function, write_end, parent)
        os.close(write_end)
        os.set_blocking(self._pipe, False)

    def fileno(self) -> int:
        return self._pipe

    def done(self) -> bool:
        """Take what the child has sent, and say whether `result` is ready."""
        try:
            while chunk := os.read(self._pipe, 1 << 20):
                self._received += chunk
        except BlockingIOError:
            return time.monotonic() >= self.deadline
        self._ended = True
        return True

    def result(self) -> T:
        """What the function returned. Raises PoolwatchError if it raised, crashed or ran late."""
        status = self.kill()
        if not self._ended:
            raise Timeout(f"no answer within {duration(self.deadline - self.started)}")
        try:
            value, error = pickle.loads(self._received)
        except (EOFError, pickle.UnpicklingError):
            cause = signal.strsignal(-status) if status < 0 else f"exit code {status}"
            raise PoolwatchError(f"the process that called the daemon crashed: {cause}") from None
        if error:
            raise error
        return cast(T, value)

    def kill(self) -> int:
        """End the child and any program that it runs, and return its exit code."""
        os.kill(self.pid, signal.SIGKILL)
        with suppress(ProcessLookupError):  # It had not yet made its group.
            os.killpg(self.pid, signal.SIGKILL)
        os.close(self._pipe)
        _, status, usage = os.wait4(self.pid, 0)
        self.cpu_seconds = usage.ru_utime + usage.ru_stime
        return os.waitstatus_to_exitcode(status)


def wait(children: Iterable[Child[T]], timeout: float) -> None:
    """Sleep until a child has sent something or passed its deadline, or until the timeout."""
    poller = select.poll()
    for child in children:
        poller.register(child, select.POLLIN)
        timeout = min(timeout, child.deadline - time.monotonic())
    poller.poll(max(0, timeout) * 1000)


def call(function: Callable[[], T], timeout: float) -> T:
    """Run the function in a child and wait for it. Its result must be picklable."""
    child = Child(function, timeout)
    try:
        while not child.done():
            wait([child], timeout)
    except BaseException:
        child.kill()
        raise
    return child.result()


def _run(function: Callable[[], object], pipe: int, parent: int) -> NoReturn:
    try:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() == parent:
            _detach()
            with os.fdopen(pipe, "wb") as stream:
                pickle.dump(_outcome(function), stream, pickle.HIGHEST_PROTOCOL)
    finally:
        os._exit(0)


def _detach() -> None:
    """Keep the bindings' chatter off the screen, and the parent's signal handlers out of the child."""
    os.setpgid(0, 0)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream, target in enumerate((nowhere, nowhere, os.memfd_create("log"))):
        os.dup2(target, stream)
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def _outcome(function: Callable[[], object]) -> tuple[object, PoolwatchError | None]:
    from poolwatch.core.pool.bindings import htcondor  # A parent that only draws never loads them.

    try:
        htcondor.enable_debug("D_ALWAYS")
        return function(), None
    except PoolwatchError as error:
        return None, error
    except Exception as error:
        log = os.pread(2, _LOG_BYTES, max(0, os.fstat(2).st_size - _LOG_BYTES)).decode(errors="replace")
        message = str(error).strip() or type(error).__name__
        return None, PoolwatchError(explained(message, log))
