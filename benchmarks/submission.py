"""Submitting and polling 1,000 workers, against condor_submit and against bare calls to the bindings."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.frame import Bench, Comparison, Cost
from lab.pool import LabPool, start_pool
from lab.waiting import wait_for
from poolwatch.core.actions.gate import Gate
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.submission.ledger import Ledger
from poolwatch.core.submission.monitor import Monitor
from poolwatch.core.submission.plan import plan_queue
from poolwatch.core.submission.queueconfig import load_config
from poolwatch.core.submission.resources import Choices
from poolwatch.core.submission.sightings import PROJECTION
from poolwatch.core.submission.submitter import submit

TEMPLATE = """\
executable = /bin/true
arguments = "-s {computingSite} -q {pandaQueueName} -j {pilotJobLabel} -i {pilotType} {pilotPythonOption}"
initialdir = {accessPoint}
log = {logDir}/{logSubdir}/grid.$(Cluster).$(Process).log
output = {logDir}/{logSubdir}/grid.$(Cluster).$(Process).out
error = {logDir}/{logSubdir}/grid.$(Cluster).$(Process).err
environment = "HARVESTER_ID={harvesterID} HARVESTER_WORKER_ID={workerID} GTAG={gtag}"
request_cpus = {nCoreTotal}
request_memory = {requestRam}
periodic_remove = JobStatus == 2 && time() - EnteredCurrentStatus > 604800
+harvesterID = "{harvesterID}"
+harvesterWorkerID = "{workerID}"
+sdfPath = "{sdfPath}"
queue 1
"""
QUEUE = {
    "mapType": "NoJob",
    "submitter": {"templateFile": "pilot.sdf", "logDir": "logs", "logBaseURL": "https://logs.lab.test"},
    "messenger": {"accessPoint": "work/${_workerID_3.2}/${_workerID_1.0}/${workerID}"},
}
POLLS = 15


def measure(bench: Bench) -> Iterator[Comparison]:
    yield from compare(20 if bench.shape.name == "tiny" else 1000, bench.repeats)


def compare(count: int, repeats: int) -> Iterator[Comparison]:
    """On a schedd of its own, emptied before each submission. Each side's runs alternate with the other's."""
    umask = os.umask(0)  # Under root the schedd runs as nobody, and writes the jobs' logs.
    try:
        with (
            start_pool("DAEMON_LIST = MASTER COLLECTOR SCHEDD") as pool,
            patch.dict(os.environ, pool.env() | {"XDG_DATA_HOME": str(pool.work / "data")}),
            Ledger() as ledger,
        ):
            htcondor.reload_config()
            yield from _Race(pool, ledger, count).run(repeats)
    finally:
        os.umask(umask)


class _Race:
    def __init__(self, pool: LabPool, ledger: Ledger, count: int) -> None:
        self.pool, self.ledger, self.count = pool, ledger, count
        (pool.work / "pilot.sdf").write_text(TEMPLATE)
        (pool.work / "queueconfig.json").write_text(json.dumps({"Q": QUEUE}))
        self.monitor = Monitor(ledger, load_config(pool.work / "queueconfig.json"))

    def run(self, repeats: int) -> Iterator[Comparison]:
        name, ours, bare = f"submit {self.count:,} workers", [], []
        for _ in range(repeats):
            ours.append(self._afresh(self._submit))
            bare.append(self._afresh(self._bare_submission()))
        files = [worker.submit_file for worker in self.ledger.workers()[-self.count :]]
        one_by_one = self._afresh(partial(_condor_submit_each, files))
        yield Comparison(name, _median(ours), "one condor_submit each", Cost(one_by_one))
        yield Comparison(name, _median(ours), "a bare bulk call to the bindings", _median(bare))

        self._afresh(self._submit)
        constraint = f'harvesterID == "{self.ledger.harvester_id}"'
        query = lambda: htcondor.Schedd().query(constraint, PROJECTION)  # noqa: E731
        polls, queries = zip(
            *((_timed(self.monitor.check), _timed(query)) for _ in range(POLLS)), strict=True
        )
        yield Comparison(f"poll {self.count:,} workers", _median(polls), "a bare query", _median(queries))

    def _submit(self) -> None:
        """All of it: reading the files, planning, folders and submit files, the ledger and the audit log."""
        config = load_config(self.pool.work / "queueconfig.json")
        plan = plan_queue(config, "Q", self.count, self.ledger, Choices(cores=1, memory=2000))
        assert all(worker.batch_id for worker in submit(Gate(), self.ledger, plan))

    def _bare_submission(self) -> Callable[[], object]:
        """The same jobs, with their folders and rows ready made."""
        first = self.ledger.next_id() - self.count
        plan = plan_queue(self.monitor.config, "Q", self.count, self.ledger, Choices(cores=1, memory=2000))
        (batch,) = plan.batches
        rows = batch.rows(range(first, first + self.count))
        return lambda: htcondor.Schedd().submit(htcondor.Submit(batch.body), itemdata=iter(rows))

    def _afresh(self, submission: Callable[[], object]) -> float:
        self.pool.run("condor_rm", "-all", check=False)
        wait_for(lambda: not self.pool.run("condor_q", "-allusers", "-af", "ClusterId"), "an empty queue")
        self.monitor.check()
        return _timed(submission)


def _condor_submit_each(files: list[str]) -> None:
    for file in files:
        subprocess.run(["condor_submit", Path(file)], check=True, capture_output=True)


def _timed(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def _median(times: list[float] | tuple[float, ...]) -> Cost:
    return Cost(statistics.median(times))
