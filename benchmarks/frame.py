"""What every benchmark is given, and what it returns."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.shapes import Shape
from lab.pool import LabPool, ToolFailed

Command = Sequence[str | Path]
_ENOUGH_SECONDS = 30


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float | None = None
    """The peak of all the command's processes together, with shared pages counted once."""
    schedd_seconds: float | None = None
    """The CPU time that it cost the schedds and their forked children."""


@dataclass(frozen=True)
class Comparison:
    """One row of the table of times."""

    name: str
    ours: Cost
    peer_name: str = ""
    peer: Cost | None = None


@dataclass(frozen=True)
class Figure:
    """Any other measurement, with its unit in the text."""

    name: str
    text: str


class Bench:
    def __init__(self, pool: LabPool, shape: Shape, repeats: int) -> None:
        self.pool = pool
        self.shape = shape
        self.repeats = repeats
        self.env = os.environ | pool.env()
        self.job = f"{pool.host().name}#{shape.clusters // shape.schedds // 2}.0"
        """An ordinary idle job from the middle of the first schedd's queue."""
        pids = (host.pids().get("schedd") for host in pool.hosts.values())
        self._schedds = [psutil.Process(pid) for pid in pids if pid]
        self._costs: dict[tuple[str | Path, ...], Cost] = {}

    def cost(self, *command: str | Path, exit_codes: Sequence[int] = (0,)) -> Cost:
        """The median of a few runs, remembered so that a peer is timed only once.

        Watching memory slows a command, so that is done in a run of its own, which also warms the caches.
        """
        if command not in self._costs:
            peak = self._run(command, exit_codes, watch_memory=True)
            times: list[float] = []
            before = self.schedd_seconds()
            while len(times) < self.repeats and sum(times) < _ENOUGH_SECONDS:
                start = time.perf_counter()
                self._run(command, exit_codes)
                times.append(time.perf_counter() - start)
            load = (self.schedd_seconds() - before) / len(times)
            self._costs[command] = Cost(statistics.median(times), peak, load)
        return self._costs[command]

    def peer(self, *arguments: str) -> tuple[str, Cost]:
        """`condor_q` on every schedd: its command line and its cost."""
        command = ("condor_q", *["-global"] * (self.shape.schedds > 1), *arguments)
        return " ".join(command), self.cost(*command)

    def schedd_seconds(self) -> float:
        """The CPU time of all schedds so far, including their children, living or ended."""
        total = 0.0
        for process in [each for schedd in self._schedds for each in family(schedd)]:
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def _run(self, command: Command, exit_codes: Sequence[int], *, watch_memory: bool = False) -> float:
        peak = 0.0
        with tempfile.TemporaryFile("w+") as errors:
            process = subprocess.Popen(
                command,
                env=self.env,
                cwd=self.pool.work,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
            )
            while watch_memory and process.poll() is None:
                peak = max(peak, megabytes(psutil.Process(process.pid)))
                time.sleep(0.005)
            if process.wait() not in exit_codes:
                errors.seek(0)
                raise ToolFailed(f"{command} exited with {process.returncode}:\n{errors.read()}")
        return peak


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def megabytes(process: psutil.Process) -> float:
    """The memory that a process and its descendants use now, with shared pages counted once."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for member in family(process):
            with suppress(psutil.NoSuchProcess):
                total += member.memory_full_info().pss
    return total / 2**20
