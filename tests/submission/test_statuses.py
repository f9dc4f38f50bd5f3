"""The status table, including states that a small pool does not readily produce."""

import classad2
import pytest

from poolwatch.core.submission.attributes import Monitoring
from poolwatch.core.submission.cfg import Checks
from poolwatch.core.submission.sightings import Sighting
from poolwatch.core.submission.statuses import after, exit_reason, overdue
from poolwatch.core.submission.worker import Status, Worker

WORKER = Worker(1, "h", "Q", "ap", "cm", 0, status=Status.SUBMITTED)


def seen(**attributes):
    return Sighting.of(classad2.ClassAd({"ClusterId": 1, "ProcId": 0, **attributes}))


@pytest.mark.parametrize(
    ("job", "status", "reason"),
    [
        (seen(JobStatus=1), "submitted", ""),
        (seen(JobStatus=1, JobStartDate=5), "idle", ""),
        (seen(JobStatus=7, JobStartDate=5), "idle", "suspended"),
        (seen(JobStatus=2), "running", ""),
        (seen(JobStatus=6), "running", ""),
        (
            seen(JobStatus=3, RemoveReason="r", LastHoldReason="h"),
            "cancelled",
            "removed: r; it had been held: h",
        ),
        (seen(JobStatus=4, ExitCode=0), "finished", ""),
        (seen(JobStatus=4, ExitCode=2), "failed", "exit code 2"),
        (seen(JobStatus=4, ExitBySignal=True, ExitSignal=9), "failed", "ended by signal 9 (SIGKILL)"),
        (seen(JobStatus=4), "failed", "it ended without an exit code"),
        (seen(JobStatus=4, ExitCode="junk"), "failed", "it ended without an exit code"),
        (seen(JobStatus=5, HoldReason="h"), "submitted", "held: h"),
        (seen(JobStatus=3, LastJobStatus=4, ExitCode=0), "finished", ""),
        (seen(JobStatus=5, LastJobStatus=3, RemoveReason="r"), "cancelled", "removed: r"),
        (seen(JobStatus=4, LastJobStatus=3, ExitCode=0), "finished", ""),
        (seen(JobStatus=9), "failed", "its JobStatus is 9, which is none that HTCondor defines"),
    ],
)
def test_status(job, status, reason):
    worker = after(WORKER, job)
    assert (worker.status, worker.reason) == (status, reason)


@pytest.mark.parametrize(
    ("job", "now", "ending"),
    [
        (seen(JobStatus=5, EnteredCurrentStatus=100), 3700, None),
        (seen(JobStatus=5, EnteredCurrentStatus=100), 3701, "failed"),
        (seen(JobStatus=5, HoldReason="Job not found"), 0, "failed"),
        (seen(JobStatus=5, HoldReason="Failed to start GAHP"), 0, "failed"),
        (seen(JobStatus=5, HoldReason="Failed to start GAHP: later"), 0, None),
        (seen(JobStatus=1), 172801, "cancelled"),
        (seen(JobStatus=1, JobStartDate=5), 172801, None),
        (seen(JobStatus=2), 172801, None),
    ],
)
def test_timeouts(job, now, ending):
    verdict = overdue(WORKER, job, Monitoring(), Checks(), now)
    assert (verdict and verdict.status) == ending


@pytest.mark.parametrize(
    ("code", "words"),
    [(64, "CVMFS"), (69, "disk is full"), (69 * 256, "disk is full"), (137, "SIGKILL"), (3, "exit code 3")],
)
def test_the_pilot_wrappers_exit_codes(code, words):
    assert words in exit_reason(code, "atlas_pilot_wrapper")
    assert exit_reason(code, None) == f"exit code {code}"


def test_a_reason_that_is_not_utf8_can_be_recorded(site):
    site.ledger.add([WORKER])
    site.ledger.advance([after(WORKER, seen(JobStatus=5, HoldReason=classad2.ExprTree(r'"\377\033[2J"')))])
    assert site.now(WORKER).reason == r"held: \xff\x1b[2J"
