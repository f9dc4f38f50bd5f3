"""Looking for workers' jobs in a schedd's queue and history. The queries run in child processes."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from msgspec import Struct

from poolwatch.core.actions.daemons import locate_schedd
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import from_classads
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.child import Child, wait
from poolwatch.core.pool.expression import quote
from poolwatch.core.pool.jobs import Status as JobStatus
from poolwatch.core.pool.knobs import remote_value
from poolwatch.core.submission.worker import Host

T = TypeVar("T")
ClassAd = Any

PROJECTION = [
    *("ClusterId", "ProcId", "harvesterWorkerID"),
    *("JobStatus", "LastJobStatus", "JobStartDate", "EnteredCurrentStatus"),
    *("ExitCode", "ExitBySignal", "ExitSignal"),
    *("HoldReason", "HoldReasonCode", "LastHoldReason", "RemoveReason"),
]
_IDS_PER_SEARCH = 2000
"""The schedd passes the constraint to its history helper as one argument."""
_LONG_RUN = 16
_WITH_DETAILS = frozenset({JobStatus.REMOVED, JobStatus.COMPLETED, JobStatus.HELD})
_USUAL_HISTORY_BYTES, _USUAL_SEARCH_LIMIT = 20 << 20, 10_000
_LARGE_RECORD_BYTES = 20_000


class Sighting(Struct, frozen=True, array_like=True):
    """A worker's job, as the schedd last described it."""

    batch_id: str
    status: int
    started: float = 0
    entered: float = 0
    """When it came to this status, by our clock."""
    exit_code: int | None = None
    exit_signal: int | None = None
    hold_code: int = 0
    hold_reason: str = ""
    remove_reason: str = ""

    @classmethod
    def of(cls, job: ClassAd, skew: float = 0) -> "Sighting":
        status, last = integer(job, "JobStatus"), integer(job, "LastJobStatus")
        if last == JobStatus.COMPLETED or (last == JobStatus.REMOVED and status != JobStatus.COMPLETED):
            status = last
        entered = integer(job, "EnteredCurrentStatus") - skew
        basics = (f"{job['ClusterId']}.{job['ProcId']}", status, integer(job, "JobStartDate"), entered)
        if status not in _WITH_DETAILS:  # Most jobs, and converting their ads would double a poll's time.
            return cls(*basics)
        (ad,) = from_classads([job])
        if status == JobStatus.HELD:
            return cls(*basics, hold_code=ad.integer("HoldReasonCode"), hold_reason=ad.text("HoldReason"))
        if status == JobStatus.REMOVED:
            held = ad.text("LastHoldReason") or ad.text("HoldReason")
            return cls(*basics, hold_reason=held, remove_reason=ad.text("RemoveReason"))
        if ad.flag("ExitBySignal"):
            return cls(*basics, exit_signal=ad.integer("ExitSignal"))
        return cls(*basics, exit_code=code if isinstance(code := ad.value("ExitCode"), int) else None)


def integer(job: ClassAd, name: str) -> int:
    value = _value(job, name)
    return value if type(value) is int else 0


def worker_id(job: ClassAd) -> int:
    """0 for a job that has none."""
    text = _value(job, "harvesterWorkerID")
    return int(text) if isinstance(text, str) and text.isdecimal() and len(text) < 19 else 0


def _value(job: ClassAd, name: str) -> object:
    try:
        return job[name]
    except (KeyError, UnicodeDecodeError):
        return None


def jobs_of(harvester_id: str) -> str:
    """A constraint. The copies that a router or Condor-C makes have our attributes, but are not ours."""
    return (
        f"harvesterID =?= {quote(harvester_id)} && RoutedFromJobId is undefined && SubmitterId is undefined"
    )


def among(ids: Iterable[int]) -> str:
    """A constraint on the worker's id. Ids come in runs, which cost far less to test than a list."""
    runs: list[list[int]] = []
    for each in sorted(ids):
        if runs and runs[-1][1] == each - 1:
            runs[-1][1] = each
        else:
            runs.append([each, each])
    number = "int(harvesterWorkerID)"
    singles = [each for first, last in runs if last - first < _LONG_RUN for each in range(first, last + 1)]
    tests = [
        f"{number} >= {first} && {number} <= {last}" for first, last in runs if last - first >= _LONG_RUN
    ]
    tests += [f"member({number}, {{{','.join(map(str, singles))}}})"] * bool(singles)
    return f"({' || '.join(tests)})"


def connect(host: Host) -> Any:
    return htcondor.Schedd(locate_schedd(host.pool, host.schedd))


def queued(host: Host, harvester_id: str, projection: list[str] = PROJECTION) -> list[ClassAd]:
    return list(connect(host).query(jobs_of(harvester_id), projection))


def in_queue(host: Host, harvester_id: str, expected: Mapping[int, str]) -> dict[int, Sighting]:
    """`expected` gives each worker's batch id, or nothing if it has none yet."""
    jobs = queued(host, harvester_id)
    clock = integer(jobs[0], "ServerTime") if jobs else 0
    return match(jobs, expected, clock and clock - int(time.time()))


def ages(host: Host, harvester_id: str) -> dict[int, float]:
    """For how long each queued worker's job has had its present status."""
    return {
        worker_id(job): (integer(job, "ServerTime") or time.time()) - integer(job, "EnteredCurrentStatus")
        for job in queued(host, harvester_id, ["harvesterWorkerID", "EnteredCurrentStatus"])
    }


def in_history(host: Host, harvester_id: str, expected: Mapping[int, str]) -> dict[int, Sighting]:
    """History is read from its end until enough jobs match, so the search names exactly those wanted."""
    schedd, found = connect(host), dict[int, Sighting]()
    ids = list(expected)
    for start in range(0, len(ids), _IDS_PER_SEARCH):
        wanted = set(ids[start : start + _IDS_PER_SEARCH])
        constraint = f"{jobs_of(harvester_id)} && {among(wanted)}"
        ads = schedd.history(constraint, PROJECTION, match=len(wanted))
        found |= match(ads, expected)
        if len(ads) == len(wanted) and wanted - found.keys():  # A record written twice cut the search short.
            found |= match(schedd.history(constraint, PROJECTION), expected)
    return found


def history_reaches(host: Host, moment: float) -> bool:
    """Whether every job that left the queue since then, by our clock, can still be found in the history."""
    location = locate_schedd(host.pool, host.schedd)
    schedd = htcondor.Schedd(location)
    (summary,) = schedd.query("false", opts=htcondor.QueryOpt.SummaryOnly)
    then = int(moment + integer(summary, "ServerTime") - time.time())
    if schedd.history(f"EnteredCurrentStatus < {then}", ["ClusterId"], match=1):
        return True
    kept = _records_always_kept(location)
    return kept > 0 and len(schedd.history("true", ["ClusterId"], match=kept)) < kept


def _records_always_kept(location: ClassAd) -> int:
    """A history that has fewer records has lost none to rotation, and is searched to its end."""

    def setting(name: str, default: int) -> int:
        text = remote_value(location, name) or str(default)
        return int(text) if text.isdecimal() else 0

    if not remote_value(location, "HISTORY"):
        return 0
    size = setting("MAX_HISTORY_LOG", _USUAL_HISTORY_BYTES)
    searched = setting("HISTORY_HELPER_MAX_HISTORY", _USUAL_SEARCH_LIMIT)
    return min(size // _LARGE_RECORD_BYTES, searched)


def match(jobs: Iterable[ClassAd], expected: Mapping[int, str], skew: float = 0) -> dict[int, Sighting]:
    """A job is a worker's only if both its attributes and, once that is known, its id say so."""
    found = {}
    for job in jobs:
        if (worker := worker_id(job)) in expected:
            sighting = Sighting.of(job, skew)
            if expected[worker] in ("", sighting.batch_id):
                found[worker] = sighting
    return found


def ask_all(
    calls: Mapping[Host, Callable[[], T]], timeout: float
) -> Iterator[tuple[Host, T | PoolwatchError]]:
    """Ask the schedds at once, and give each answer as it comes."""
    children = {host: Child(call, timeout) for host, call in calls.items()}
    try:
        while children:
            wait(children.values(), timeout)
            for host in [host for host, child in children.items() if child.done()]:
                try:
                    yield host, children.pop(host).result()
                except PoolwatchError as error:
                    yield host, error
    finally:
        for child in children.values():
            child.kill()
