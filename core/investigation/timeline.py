"""What has happened to a job: from its event log if that can be read here, or else from its ad."""

from collections import deque
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from poolwatch.core.investigation.job_files import JobFile
from poolwatch.core.investigation.lookup import find_job
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.jobs import Status
from poolwatch.core.pool.query import Query
from poolwatch.core.pool.snapshot import Snapshot

MOST_EVENTS = 1000

_EVENT_NAMES = {
    "SUBMIT": "submitted",
    "EXECUTE": "started",
    "JOB_TERMINATED": "completed",
    "JOB_ABORTED": "removed",
    "JOB_UNSUSPENDED": "resumed",
}
_TOO_FREQUENT = ("IMAGE_SIZE", "JOB_AD_INFORMATION", "ATTRIBUTE_UPDATE")
_TRANSFERS = {
    1: "input is waiting for its turn",
    2: "input started",
    3: "input finished",
    4: "output is waiting for its turn",
    5: "output started",
    6: "output finished",
}
_DETAILS = ("HoldReason", "Reason", "Message", "ErrorMsg", "DisconnectReason", "SlotName", "GridResource")


class Event(Struct, frozen=True):
    time: int
    event: str
    detail: str = ""


class Timeline(Struct, frozen=True):
    job: str
    schedd: str
    source: Literal["event log", "job ad"]
    """An ad remembers only the latest event of each kind."""
    events: tuple[Event, ...]
    unchecked: tuple[str, ...]


class LoggedEvents(Query, frozen=True):
    """The latest events of one job, as ads with the fields of `Event`."""

    saved = False
    log: JobFile
    job: str

    @property
    def key(self) -> str:
        return f"events|{self.log.owner}|{self.log.path}|{self.job}"

    def fetch(self) -> list[Ad]:
        kept: deque[Ad] = deque(maxlen=MOST_EVENTS)
        with self.log.opened() as stream:
            for event in htcondor.JobEventLog(f"/proc/self/fd/{stream.fileno()}").events(stop_after=0):
                kind = event.type.name
                if f"{event.cluster}.{event.proc}" != self.job or kind in _TOO_FREQUENT:
                    continue
                if kind == "SUBMIT":
                    kept.clear()  # Those were of an older job with the same id.
                name = _EVENT_NAMES.get(kind, kind.removeprefix("JOB_").replace("_", " ").lower())
                kept.append(Ad.of(Time=int(event.timestamp), Event=name, Detail=_detail(event)))
        return list(kept)


def _detail(event: Any) -> str:
    if event.type.name == "FILE_TRANSFER":
        return _TRANSFERS.get(event.get("Type"), "")
    if event.type.name == "JOB_TERMINATED":
        return _ending(event.get("ReturnValue"), event.get("TerminatedBySignal"))
    try:
        return next((str(event[name]).strip() for name in _DETAILS if name in event), "")
    except UnicodeError:
        return "(the log's words are not UTF-8)"


def timeline(snapshot: Snapshot, job: str) -> Timeline:
    found = find_job(snapshot, job)
    log = JobFile.named_by(found.ad, "UserLog") or JobFile.named_by(found.ad, "DAGManNodesLog")
    problem = "a capture holds no event logs" if snapshot.recorded else "the job has no event log"
    if log:
        reading = snapshot.read(LoggedEvents(log, found.id))
        events = tuple(Event(ad.integer("Time"), ad.text("Event"), ad.text("Detail")) for ad in reading.ads)
        if events:
            unchecked = [reading.error] if reading.error else []
            if len(events) == MOST_EVENTS:
                unchecked.append(f"only the latest {MOST_EVENTS:,} events are shown")
            return Timeline(found.id, found.schedd.name, "event log", events, tuple(unchecked))
        problem = reading.error or f"{log.path} has no event of this job"
    dated = sorted((event for event in _remembered(found.ad) if event.time > 0), key=lambda event: event.time)
    return Timeline(found.id, found.schedd.name, "job ad", tuple(dated), (problem,))


def _remembered(ad: Ad) -> Iterator[Event]:
    yield Event(ad.integer("QDate"), "submitted")
    if ad.integer("JobStartDate") != ad.integer("JobCurrentStartDate"):
        yield Event(ad.integer("JobStartDate"), "first started")
    place = ad.text("RemoteHost") or ad.text("LastRemoteHost")
    yield Event(ad.integer("JobCurrentStartDate"), "started", place)
    yield Event(ad.integer("LastVacateTime"), "evicted", ad.text("VacateReason"))
    since = ad.integer("EnteredCurrentStatus")
    match Status.of(ad):
        case Status.HELD:
            yield Event(since, "held", ad.text("HoldReason"))
        case Status.REMOVED | Status.COMPLETED as status:
            yield Event(since, status.name.lower(), ending(ad))
        case Status.IDLE if ad.integer("LastJobStatus") == Status.HELD:
            yield Event(since, "released", ad.text("ReleaseReason"))


def ending(ad: Ad) -> str:
    """How a job that was removed or has completed came to its end."""
    if Status.of(ad) is Status.REMOVED:
        return ad.text("RemoveReason")
    code = ad.integer("ExitCode") if "exitcode" in ad else None
    return _ending(code, ad.integer("ExitSignal") if ad.flag("ExitBySignal") else None)


def _ending(code: int | None, signal: int | None) -> str:
    return f"killed by signal {signal}" if signal else "" if code is None else f"exit code {code}"
