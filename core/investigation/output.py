"""The end of a job's standard output and error: from its files, or from the machine that runs it."""

import os
import shutil
import subprocess
from typing import Literal

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.investigation.job_files import JobFile
from poolwatch.core.investigation.lookup import FoundJob, find_job
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.jobs import Status
from poolwatch.core.pool.query import Query
from poolwatch.core.pool.snapshot import Snapshot

TAIL_BYTES = 64 << 10
FOLLOW_SECONDS = 2

StreamName = Literal["stdout", "stderr"]
_ATTRIBUTES: dict[StreamName, str] = {"stdout": "Out", "stderr": "Err"}


class Output(Struct, frozen=True):
    stream: StreamName
    source: str = ""
    """The file or the slot that the text came from."""
    text: str = ""
    end: int | None = None
    """Where in the file the text ends. None if it came from the slot."""
    problem: str = ""
    finished: bool = False
    """The job has ended, so no more will come."""

    def since(self, earlier: "Output") -> str:
        """The text that has been added."""
        if self.end is not None and earlier.end is not None and self.end >= earlier.end:
            data = self.text.encode(errors="surrogateescape")
            return data[max(0, len(data) - self.end + earlier.end) :].decode(errors="surrogateescape")
        if self.text.startswith(earlier.text):
            return self.text.removeprefix(earlier.text)
        return self.text.rpartition(earlier.text[-1000:])[2]


class FileTail(Query, frozen=True):
    saved = False
    interval = FOLLOW_SECONDS
    file: JobFile

    @property
    def key(self) -> str:
        return f"tail|{self.file.owner}|{self.file.path}"

    def fetch(self) -> list[Ad]:
        with self.file.opened() as stream:
            status = os.fstat(stream.fileno())
            stream.seek(max(0, status.st_size - TAIL_BYTES))
            text = stream.read(TAIL_BYTES).decode(errors="surrogateescape")
            return [Ad.of(Text=text, End=stream.tell(), Written=status.st_mtime)]


class SandboxTail(Query, frozen=True):
    """The bindings cannot ask a starter, so this runs condor_tail. Only the job's owner and admins may."""

    saved = False
    interval = FOLLOW_SECONDS
    schedd: Daemon
    job: str
    stream: StreamName

    @property
    def key(self) -> str:
        return f"sandbox tail|{self.schedd.name}|{self.job}|{self.stream}"

    def fetch(self) -> list[Ad]:
        if not shutil.which("condor_tail"):
            raise PoolwatchError("reading it there takes condor_tail, which is not installed")
        command = ["condor_tail", "-name", self.schedd.address, "-maxbytes", str(TAIL_BYTES)]
        command += ["-no-stdout", "-stderr"] if self.stream == "stderr" else []
        done = subprocess.run(
            [*command, self.job], capture_output=True, errors="surrogateescape", timeout=self.timeout - 5
        )
        if done.returncode:
            raise PoolwatchError(" ".join(done.stderr.split()) or "condor_tail failed")
        return [Ad.of(Text=done.stdout)]


def output(snapshot: Snapshot, job: str, stream: StreamName, read_only: bool = True) -> Output:
    """Asking the job's machine takes WRITE access, so in read-only mode only files are read."""
    found = find_job(snapshot, job)
    status = Status.of(found.ad)
    file = JobFile.named_by(found.ad, _ATTRIBUTES[stream])
    if snapshot.recorded:
        return Output(stream, problem="a capture holds no output", finished=True)
    if not file:
        return Output(stream, problem=f"the job discards its {stream}", finished=True)
    reading = snapshot.read(FileTail(file))
    tail = reading.ads[0] if reading.ads else Ad()
    running = status in (Status.RUNNING, Status.SUSPENDED)
    if running and (
        not tail.integer("End") or tail.number("Written") < found.ad.number("JobCurrentStartDate")
    ):
        return _from_sandbox(snapshot, found, stream, read_only)
    finished = status in (Status.COMPLETED, Status.REMOVED)
    return Output(stream, file.path, tail.text("Text"), tail.integer("End"), reading.error, finished)


def _from_sandbox(snapshot: Snapshot, found: FoundJob, stream: StreamName, read_only: bool) -> Output:
    slot = found.ad.text("RemoteHost", "the job's machine")
    if read_only:
        return Output(stream, slot, problem=f"nothing is here yet, and read-only mode may not ask {slot}")
    reading = snapshot.read(SandboxTail(found.schedd, found.id, stream))
    problem = reading.error and f"nothing is here yet, and asking {slot} failed: {reading.error}"
    return Output(stream, slot, reading.ads[0].text("Text") if reading.ads else "", problem=problem)
