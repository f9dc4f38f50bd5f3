"""What a job's state means for its worker, and when to give up on it."""

import signal

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.core.pool.jobs import Status as JobStatus
from poolwatch.core.submission.attributes import Monitoring
from poolwatch.core.submission.cfg import Checks
from poolwatch.core.submission.sightings import Sighting
from poolwatch.core.submission.worker import LIVE, Status, Worker
from poolwatch.core.text import duration, printable

GAVE_UP = "poolwatch gave up: "
"""Starts the RemoveReason of a job that counts as failed, so that this survives a crash after the removal."""

_HOPELESS_HOLDS = ("Job not found", "Failed to start GAHP")
_SPOOLING_INPUT = 16
_WRAPPER_EXITS = {
    1: "the wrapper failed",
    2: "the wrapper killed a hung pilot",
    64: "trouble with CVMFS",
    80: "the proxy is bad or about to expire",
}
_PILOT_EXITS = {
    65: "a general error",
    66: "it could not make a folder",
    67: "a file is missing",
    68: "trouble with the proxy",
    69: "the disk is full",
    70: "an exception",
    71: "it could not get the queue data",
    72: "the queue data is faulty",
    73: "the software area is missing",
    74: "a timeout fetching JSON",
    75: "the filesystem is a black hole",
    76: "the middleware could not be imported",
    77: "an input is missing",
    78: "the PanDA queue is not active",
    79: "the PanDA server is unreachable",
}


class Ending(Struct, frozen=True):
    """What a worker becomes once its job has been removed."""

    status: Status
    reason: str


def after(worker: Worker, job: Sighting, payload_type: str | None = None) -> Worker:
    """The worker as that sighting leaves it."""
    status, reason = _meaning(job, payload_type)
    ended = 0 if status in LIVE else job.entered
    return replace(
        worker,
        status=status,
        reason=reason and printable(reason),
        batch_id=job.batch_id,
        started=job.started,
        ended=ended,
        lost=0,
    )


def overdue(worker: Worker, job: Sighting, rules: Monitoring, checks: Checks, now: float) -> Ending | None:
    """Whether a live worker's job should be removed. `worker` is as it was before the sighting."""
    if job.status == JobStatus.HELD:
        if job.hold_reason in _HOPELESS_HOLDS:
            return Ending(Status.FAILED, f"held for good: {job.hold_reason}")
        if now - job.entered > rules.held_timeout:
            return Ending(Status.FAILED, f"held for over {duration(rules.held_timeout)}: {job.hold_reason}")
    if now - worker.created > checks.worker_queue_time_limit and _meaning(job, None)[0] is Status.SUBMITTED:
        return Ending(Status.CANCELLED, f"it did not start within {duration(checks.worker_queue_time_limit)}")
    return unspooled(worker, job)


def unspooled(worker: Worker, job: Sighting) -> Ending | None:
    """A job that still waits for its input when its submitter is gone will wait for ever."""
    if job.hold_code == _SPOOLING_INPUT and worker.status is Status.PENDING:
        return Ending(
            Status.FAILED, f"its input was never uploaded: {worker.reason or 'the submitter was stopped'}"
        )
    return None


def exit_reason(code: int, payload_type: str | None) -> str:
    if payload_type != "atlas_pilot_wrapper":
        return f"exit code {code}"
    if code in _WRAPPER_EXITS:
        return f"exit code {code}: {_WRAPPER_EXITS[code]}"
    pilot = code // 256 if code % 256 == 0 else code
    if pilot > 128:
        return f"exit code {code}: the pilot was ended by {_signal_name(pilot - 128)}"
    return f"exit code {code}" + (
        f": the pilot stopped, {_PILOT_EXITS[pilot]}" if pilot in _PILOT_EXITS else ""
    )


def _meaning(job: Sighting, payload_type: str | None) -> tuple[Status, str]:
    waiting = Status.IDLE if job.started else Status.SUBMITTED
    match job.status:
        case JobStatus.IDLE:
            return waiting, ""
        case JobStatus.RUNNING | JobStatus.TRANSFERRING:
            return Status.RUNNING, ""
        case JobStatus.SUSPENDED:
            return waiting, "suspended"
        case JobStatus.HELD:
            return waiting, f"held: {job.hold_reason}"
        case JobStatus.REMOVED if job.remove_reason.startswith(GAVE_UP):
            return Status.FAILED, job.remove_reason.removeprefix(GAVE_UP)
        case JobStatus.REMOVED:
            held = f"; it had been held: {job.hold_reason}" if job.hold_reason else ""
            return Status.CANCELLED, f"removed: {job.remove_reason or 'no reason was given'}{held}"
        case JobStatus.COMPLETED if job.exit_code == 0:
            return Status.FINISHED, ""
        case JobStatus.COMPLETED if job.exit_code is not None:
            return Status.FAILED, exit_reason(job.exit_code, payload_type)
        case JobStatus.COMPLETED if job.exit_signal:
            return Status.FAILED, f"ended by {_signal_name(job.exit_signal)}"
        case JobStatus.COMPLETED:
            return Status.FAILED, "it ended without an exit code"
    return Status.FAILED, f"its JobStatus is {job.status}, which is none that HTCondor defines"


def _signal_name(number: int) -> str:
    names = {each.value: each.name for each in signal.Signals}
    return f"signal {number}" + (f" ({names[number]})" if number in names else "")
