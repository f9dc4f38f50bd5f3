"""A worker, which is exactly one HTCondor job, and the schedd that holds it."""

import posixpath
from enum import StrEnum

from msgspec import Struct

CLUSTER, PROCESS = "<Cluster>", "<Process>"
"""Stand for the job's id in the paths of its logs, which are recorded before the id is known."""
FILE_QUEUE = "file:"
"""Starts the queue name of workers that came from a submit file, with no queueconfig."""


class Status(StrEnum):
    PENDING = "pending"
    """Recorded, but not yet known to be queued."""
    SUBMITTED = "submitted"
    IDLE = "idle"
    """Waiting again after it had started."""
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"
    MISSED = "missed"
    """Certainly never queued."""


WAITING = frozenset({Status.PENDING, Status.SUBMITTED, Status.IDLE})
LIVE = WAITING | {Status.RUNNING}


class Host(Struct, frozen=True, order=True):
    """A schedd and its pool's collector. Either may be empty, for this machine's own."""

    schedd: str = ""
    pool: str = ""

    @classmethod
    def parse(cls, text: str) -> "Host":
        halves = ("", "") if text == "LOCAL" else text.partition(",")[::2]
        return cls(*("" if half.strip() == "None" else half.strip() for half in halves))

    @property
    def submission_host(self) -> str:
        """As Harvester writes it."""
        return f"{self.schedd or None},{self.pool or None}" if self.schedd or self.pool else "LOCAL"

    def __str__(self) -> str:
        name = self.schedd or ("the schedd" if self.pool else "the local schedd")
        return f"{name} in {self.pool}" if self.pool else name


class Worker(Struct, frozen=True, array_like=True):
    """A row of the ledger. Times are Unix times, and 0 for what has not happened."""

    id: int
    harvester_id: str
    queue: str
    schedd: str
    pool: str
    created: float
    ce: str = ""
    status: Status = Status.PENDING
    batch_id: str = ""
    reason: str = ""
    started: float = 0
    ended: float = 0
    lost: float = 0
    """Since when its job has been in neither the queue nor the history."""
    swept: float = 0
    spooled: bool = False
    """Whether output may be waiting at the schedd."""
    access_point: str = ""
    owns_access_point: bool = False
    """Whether that folder was made for this worker alone."""
    panda_ids: str = ""
    log: str = ""
    output: str = ""
    error: str = ""
    log_url: str = ""
    """The folder under which the three are served."""

    @property
    def host(self) -> Host:
        return Host(self.schedd, self.pool)

    @property
    def live(self) -> bool:
        return self.status in LIVE

    @property
    def job(self) -> str:
        """SCHEDD#12.0, or empty if it has no job."""
        return f"{self.schedd}#{self.batch_id}" if self.batch_id else ""

    @property
    def submit_file(self) -> str:
        name = submit_file_name(self.harvester_id, str(self.id))
        return f"{self.access_point}/{name}" if self.access_point else ""

    def path_of(self, log: str) -> str:
        """Where `log`, `output` or `error` is, with the job's id filled in."""
        cluster, _, process = self.batch_id.partition(".")
        return log.replace(CLUSTER, cluster).replace(PROCESS, process) if self.batch_id else ""

    def url_of(self, log: str) -> str:
        path = self.path_of(log)
        return f"{self.log_url}/{posixpath.basename(path)}" if self.log_url and path else ""


def submit_file_name(harvester_id: str, worker_id: str) -> str:
    return f"{harvester_id}_{worker_id}_submit.sdf"
