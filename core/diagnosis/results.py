"""What the analysis returns. Encoded as they stand, these are the JSON of `why` and `doctor`."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from poolwatch.core.pool.changes import Change
from poolwatch.core.report import Line, Section

Who = Literal["user", "admin", "machine owner"]


class Outlook(StrEnum):
    """Most urgent first."""

    BLOCKED = "blocked"
    UNKNOWN = "unknown"
    WAITING = "waiting"
    STARTING = "starting"
    NOT_IDLE = "not-idle"


class Fix(Struct, frozen=True):
    text: str
    who: Who
    command: str | None = None
    """A shell command or, if `daemon` is set, lines for that daemon's configuration."""
    verified: bool = False
    daemon: Literal["negotiator", "schedd", "startd", "job_router"] | None = None
    effect: str = ""
    """What the replay showed, such as "340 jobs start"."""
    changes: tuple[Change, ...] = ()


class Finding(Struct, frozen=True):
    cause: str
    outlook: Outlook
    summary: str
    evidence: tuple[str, ...] = ()
    fixes: tuple[Fix, ...] = ()


class Answer(Struct, frozen=True):
    """Why one job, or one set of like jobs, is where it is."""

    job: str
    schedd: str
    submitter: str
    status: str
    waited: float
    """Seconds in this status."""
    count: int
    """Like jobs, this one included."""
    outlook: Outlook
    summary: str
    findings: tuple[Finding, ...]
    """The binding cause first. Empty for a job that runs or has ended."""
    unchecked: tuple[str, ...]
    gates: tuple[Line, ...] = ()
    breakdowns: tuple[Section, ...] = ()


class Verdict(Struct, frozen=True):
    """The head of an answer: cheap enough to have for every set of jobs at every refresh."""

    cause: str
    outlook: Outlook
    summary: str


class CauseTotal(Struct, frozen=True):
    """All idle and held jobs with one cause and outlook."""

    cause: str
    outlook: Outlook
    jobs: int
    cores: float
    oldest_wait: float
    owners: tuple[str, ...]
    """Most jobs first."""
    summary: str
    example: str
    """The job that `summary` is about, as SCHEDD#12.0."""


class Overview(Struct, frozen=True):
    machines: int
    cores: float
    cores_used: float
    memory: float
    memory_used: float
    gpus: float
    gpus_used: float
    running: int
    idle: int
    held: int
    causes: tuple[CauseTotal, ...]
    """Blocked ones first."""
    unused: tuple[Line, ...]
    """Why free cores are going unused."""
    unchecked: tuple[str, ...]


class Fault(Struct, frozen=True):
    """Something that the doctor found wrong with the pool's policy or daemons."""

    check: str
    severity: Literal["critical", "warning"]
    summary: str
    evidence: tuple[str, ...] = ()
    fixes: tuple[Fix, ...] = ()


class Checkup(Struct, frozen=True):
    faults: tuple[Fault, ...]
    unchecked: tuple[str, ...]


class Lever(Struct, frozen=True):
    """Something worth changing in a what-if. `change` holds its present value."""

    label: str
    change: Change


class Comparison(Struct, frozen=True):
    """The replay without and with some changes."""

    summary: str
    sections: tuple[Section, ...]
