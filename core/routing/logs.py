"""A job's lines in JobRouterLog and GridmanagerLog, where those are files on this host."""

import os
import re
import shlex
import time
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from pathlib import Path

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.query import Query
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.routing.grid import Resource, grid_queue
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.routers import Router
from poolwatch.core.routing.settings import settings
from poolwatch.core.routing.this_host import require_local

_TAIL_BYTES = 8 << 20
_MOST_LINES = 20_000
_STAMP = r"^(?P<time>\d\d/\d\d/\d\d \d\d:\d\d:\d\d|\d{10})(?:\.\d+)? (?:(?:\([^)\n]*\)|\[\d+\]) )*?"
_JOB = r"(?P<job>\d+\.\d+)"
# Only lines of known forms are kept, since at higher debug levels others hold a job's environment.
_FORMS = [
    re.compile(_STAMP + form, re.MULTILINE)
    for form in (
        rf"Job ?Router (?P<failure>failure )?\(src={_JOB}[^)\n]*\): (?P<text>.*)",
        rf"JobRouter: (?P<text>no route found) for src={_JOB}",
        rf"JobRouter: (?P<text>Found candidate job) src={_JOB}",
        rf"(?P<text>Found job) {_JOB}",
        rf"\({_JOB}\) doEvaluateState called: gmState (?P<text>\w+)",
        rf"\({_JOB}\) (?P<text>\w+\(\) (?P<failure>failed).*)",
        r"(?P<text>(?P<failure>Failed) to start GAHP server.*|resource .* is now (?:up|down))",
    )
]
_TROUBLE = re.compile(r"dest job was removed|is now down")
_NOT_YET = re.compile(r"submitted job has not yet appeared .*\(submitted (\d+) seconds ago\)")
_PLAIN_WORDS = {
    "Found job": "took the job up",
    "GM_SUBMIT": "submitting it",
    "GM_SUBMITTED": "submitted; watching it",
    "GM_HOLD": "holding it",
    "GM_CANCEL": "cancelling it",
}
_ROUTINE = re.compile(r"GM_(INIT|START|SAVE_SANDBOX_ID|SUBMIT_SAVE|POLL_ACTIVE|DONE_SAVE|DONE_COMMIT)$")


class LogLines(Query, frozen=True):
    timeout = 10
    daemon: Daemon
    path: str

    @property
    def key(self) -> str:
        return f"log|{self.daemon.name}|{Path(self.path).name}"

    def fetch(self) -> list[Ad]:
        require_local(self.daemon)
        try:
            with Path(self.path).open("rb") as stream:
                stream.seek(max(0, stream.seek(0, os.SEEK_END) - _TAIL_BYTES))
                text = stream.read(_TAIL_BYTES).decode(errors="replace")
        except OSError as error:
            raise PoolwatchError(f"{self.path}: {error.strerror}") from None
        return parse_log(text)


def parse_log(text: str) -> list[Ad]:
    """Time, Job, Text and Failure of each line about a job or, with no Job, about a grid resource."""
    found = sorted((line for form in _FORMS for line in form.finditer(text)), key=re.Match.start)
    lines = (line.groupdict() for line in found[-_MOST_LINES:])
    return [
        Ad.of(
            Time=_seconds(line["time"]),
            Job=line.get("job", ""),
            Text=line["text"].strip(),
            Failure=bool(line.get("failure")),
        )
        for line in lines
        if _seconds(line["time"])
    ]


class Event(Struct, frozen=True):
    time: float
    daemon: str
    text: str
    is_fault: bool
    count: int = 1


class Timeline(Struct, frozen=True):
    events: list[Event]
    problems: list[str]
    """Each log that could not be read, and how to get it."""


def timeline(snapshot: Snapshot, router: Router | None, source: Leg | None, jobs: Iterable[Leg]) -> Timeline:
    """Of a source job and of the grid jobs that stand or stood for it."""
    events, problems = [], []

    def read(daemon: Daemon, path: str, host: str, fetched_as: str) -> dict[str, list[Ad]]:
        by_job, problem = _by_job(snapshot, daemon, path) if path else ({}, "its path is unknown")
        if problem:
            command = shlex.join(["condor_fetchlog", host, fetched_as])
            problems.append(
                f"{Path(path).name or 'a log'} is out of reach ({problem}); an admin can run: {command}"
            )
        return by_job

    if router and source:
        by_job = read(router.daemon, router.knobs.text("JOB_ROUTER_LOG"), router.host, "JOB_ROUTER")
        events += _events("router", by_job.get(source.id, []), source, router.lag)
    for job in (job for job in jobs if job.is_grid):
        owner, knobs = job.ad.text("Owner"), settings(snapshot, job.place.schedd)
        # If the setting ends in $(USERNAME), as in 23.9, the schedd has put its own account there.
        base = knobs.text("GRIDMANAGER_LOG").removesuffix(f".{knobs.text('USERNAME')}")
        host = job.place.name.rpartition("@")[2]
        by_job = read(job.place.schedd, base and f"{base}.{owner}", host, f"GRIDMANAGER.{owner}")
        if own := by_job.get(job.id):
            lines = sorted(
                own + _of_resource(snapshot, by_job.get("", []), job), key=lambda line: line.number("Time")
            )
            events += _events(f"gridmanager, {job.id}", lines, job)
    return Timeline(sorted(events, key=lambda event: event.time), list(dict.fromkeys(problems)))


@derived
def _by_job(snapshot: Snapshot, daemon: Daemon, path: str) -> tuple[dict[str, list[Ad]], str]:
    reading = snapshot.read(LogLines(daemon, path))
    by_job: dict[str, list[Ad]] = {}
    for line in reading.ads:
        by_job.setdefault(line.text("Job"), []).append(line)
    return by_job, reading.error


def _of_resource(snapshot: Snapshot, lines: list[Ad], job: Leg) -> list[Ad]:
    """Those that name no resource, or one that can only be the job's."""
    own, queue = job.ad.text("GridResource"), grid_queue(snapshot, job.place)
    others = {text for owner, text in queue.submitted + queue.unsubmitted if owner == job.ad.text("Owner")}
    name = _logged_name(own)
    is_clear = name not in map(_logged_name, others - {own})
    return [
        line
        for line in lines
        if line.flag("Failure") or (is_clear and f"resource {name} is" in line.text("Text"))
    ]


def _logged_name(text: str) -> str:
    """The log calls a batch system by its login host, so all local ones have the same empty name."""
    resource = Resource(text)
    return resource.login.rpartition("@")[2] if resource.kind == "batch" else resource.words[1]


def _events(daemon: str, lines: list[Ad], job: Leg, lag: float = 0) -> list[Event]:
    """The lines from the job's lifetime, with each run of like ones as one."""
    start, end = job.ad.number("QDate"), job.since + 60 if job.ended else float("inf")
    own = [
        line
        for line in lines
        if start <= line.number("Time") <= end and not _ROUTINE.match(line.text("Text"))
    ]
    events = []
    for _, like in groupby(own, lambda line: _NOT_YET.sub("", line.text("Text"))):
        run = list(like)
        text = run[-1].text("Text")
        # Every healthy job gets this line once. Only an age that goes on growing means a lost copy.
        unseen = _NOT_YET.match(text)
        is_fault = int(unseen[1]) > lag if unseen else run[-1].flag("Failure") or bool(_TROUBLE.search(text))
        words = "waits to see its copy, as it does for every job" if unseen and not int(unseen[1]) else text
        words = _PLAIN_WORDS.get(words, " ".join(words.split()))
        events.append(Event(run[0].number("Time"), daemon, words, is_fault, len(run)))
    return events


@cache
def _seconds(stamp: str) -> float:
    """0 if DEBUG_TIME_FORMAT has made it mean something else."""
    try:
        return int(stamp) if stamp.isdecimal() else time.mktime(time.strptime(stamp, "%m/%d/%y %H:%M:%S"))
    except ValueError:
        return 0
