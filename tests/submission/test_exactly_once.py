"""Submitters killed at random, schedds restarted mid-batch, and processes that share a ledger."""

import multiprocessing
import os
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import suppress
from random import Random

import pytest
from msgspec.structs import replace

from lab.waiting import wait_for
from poolwatch.core.actions.gate import Gate
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.submission import observing, submitter
from poolwatch.core.submission.ledger import VERSION, Ledger, ledger_path
from poolwatch.core.submission.monitor import Monitor
from poolwatch.core.submission.plan import plan_queue
from poolwatch.core.submission.queueconfig import Config
from poolwatch.core.submission.sweeper import sweep
from poolwatch.core.submission.worker import Status, Worker
from tests.submission.site import NEVER_STARTS, POOLWATCH

POOL_CONFIG = """
DAEMON_LIST = MASTER COLLECTOR SCHEDD
MASTER_BACKOFF_CONSTANT = 1
MASTER_BACKOFF_CEILING = 1
"""
BATCH, PER_CALL = 60, 20


def in_process(function, *arguments):
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    return process


def submit_batch(config, count=BATCH):
    with Ledger() as ledger, suppress(PoolwatchError):
        submitter.submit(Gate(), ledger, plan_queue(config, "Q", count, ledger))


def heed_interrupts():
    """A test run in the background of a shell would pass on its deafness to them."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def keep_checking(config):
    with Ledger() as ledger:
        while True:
            Monitor(ledger, config).check()
            time.sleep(0.05)


def assert_exactly_once(site, pool):
    """HTCondor's own tools say which jobs exist, in the queue and in the history."""
    wait_for(
        lambda: not site.check().troubles and Status.PENDING not in site.statuses(), "the schedd to answer"
    )
    ours = ("-constraint", f'harvesterID == "{site.ledger.harvester_id}"', "-af:j", "harvesterWorkerID")
    lines = (pool.run("condor_q", "-allusers", *ours) + pool.run("condor_history", *ours)).splitlines()
    jobs = {tuple(line.split()) for line in lines}
    workers = site.ledger.workers()
    assert jobs == {
        (worker.batch_id, str(worker.id)) for worker in workers if worker.status is not Status.MISSED
    }
    assert not any(worker.lost for worker in workers)


@pytest.mark.live
@pytest.mark.parametrize("trials", [10, pytest.param(200, marks=pytest.mark.exhaustive)])
def test_killed_submitters_and_restarted_schedds_lose_nothing(lab_pool, site, monkeypatch, trials):
    monkeypatch.setattr(submitter, "WORKERS_PER_CALL", PER_CALL)
    site.queue(NEVER_STARTS)
    random, config, seen = Random(trials), site.config, Counter()
    start = time.monotonic()
    in_process(submit_batch, config).join()
    usual = time.monotonic() - start
    for trial in range(trials):
        first = site.ledger.next_id()
        watcher = in_process(keep_checking, config) if trial % 3 == 0 else None
        process, schedd = in_process(submit_batch, config), lab_pool.pid("schedd")
        if trial % 10:  # Most trials skip the planning, in which nothing can be lost.
            wait_for(lambda first=first: site.ledger.next_id() > first, "the first record", pause=0.002)
        time.sleep(random.uniform(0, 0.7 * usual))
        victims = random.choice([[schedd], [schedd, process.pid]]) if trial % 4 == 3 else [process.pid]
        for victim in victims:
            os.kill(victim, signal.SIGKILL)
        process.join()
        doubtful = [worker.id for worker in site.ledger.workers(live=True) if worker.status is Status.PENDING]
        if schedd in victims:
            wait_for(lambda schedd=schedd: lab_pool.pid("schedd") != schedd, "a new schedd", pause=0.1)
            wait_for(
                lambda: "jobs" in lab_pool.run("condor_q", "-totals", check=False), "its answer", pause=0.1
            )
        if trial % 5 == 4:  # What was committed must now be found in the history.
            lab_pool.run("condor_rm", "-all", check=False)
        assert_exactly_once(site, lab_pool)
        if watcher:
            watcher.kill()
            watcher.join()
        seen["schedd killed" if schedd in victims else "submitter killed"] += 1
        seen.update({f"in doubt, then {worker.status}" for worker in site.ledger.find(doubtful)})
    print(dict(seen), Counter(map(str, site.statuses())))
    if trials >= 200:
        assert seen["in doubt, then missed"]
        assert seen["in doubt, then submitted"]


@pytest.mark.live
def test_an_interrupted_submission_says_that_workers_may_be_queued(lab_pool, site):
    site.queue(NEVER_STARTS)
    command = [*POOLWATCH, "submit", "--queueconfig", site.queueconfig, "--queue", "Q", "-n", "100000", "-y"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_interrupts) as process:
        wait_for(lambda: site.ledger.next_id() > 1, "the first record", pause=0.01)
        process.send_signal(signal.SIGINT)
        assert "sent so far stay queued" in process.communicate()[1]
    assert_exactly_once(site, lab_pool)


@pytest.mark.live
def test_processes_on_one_ledger_share_no_id_and_respect_the_limit(lab_pool, site):
    site.queue(NEVER_STARTS, maxWorkers=3 * BATCH)
    watcher = in_process(keep_checking, site.config)
    submitters = [in_process(submit_batch, site.config) for _ in range(4)]
    for process in submitters:
        process.join()
    assert watcher.is_alive()
    watcher.kill()
    watcher.join()
    assert [process.exitcode for process in submitters] == [0] * 4
    assert site.statuses() == ["submitted"] * 3 * BATCH
    assert_exactly_once(site, lab_pool)


@pytest.mark.live
def test_a_worker_is_missed_only_if_the_history_reaches_back_to_it(new_pool, site):
    pool = new_pool(f"{POOL_CONFIG}MAX_HISTORY_LOG = 40000")
    pool.submit(hold=True, count=100)
    pool.run("condor_rm", "-all")
    wait_for(lambda: not pool.jobs(), "the jobs to leave")
    left = int(max(pool.run("condor_history", "-af", "EnteredCurrentStatus").split()))
    site.queue()
    model = Worker(1, site.ledger.harvester_id, "Q", "localhost", pool.address, left - 60)
    site.ledger.add([model, replace(model, id=2, created=left + 5)])
    site.check()
    assert site.statuses() == ["pending", "missed"]
    assert "no longer reaches back" in site.now(model).reason


def test_an_unreachable_schedd_ends_no_worker(site, monkeypatch):
    monkeypatch.setattr(observing, "QUEUE_TIMEOUT", 2)
    site.cfg(monitor={"checkTimeout": 0, "workerQueueTimeLimit": 0})
    site.queue(monitor={"cancelUnknown": True})
    statuses = [Status.PENDING, Status.SUBMITTED, Status.RUNNING]
    site.ledger.add(
        [
            Worker(n, "h", "Q", "ap.lab.test", "127.0.0.1:1", 0, status=status)
            for n, status in enumerate(statuses, 1)
        ]
    )
    assert len(site.check().troubles) == 1
    assert site.statuses() == statuses


def test_a_worker_is_not_swept_while_its_spooled_output_may_be_waiting(site):
    model = Worker(1, "h", "Q", "ap.lab.test", "127.0.0.1:1", 0, status=Status.FINISHED, spooled=True)
    site.ledger.add([model, replace(model, id=2, ended=time.time())])
    outcome = sweep(Gate(), site.ledger, Config(), [1, 2])
    assert (outcome.succeeded, "cannot fetch spooled output" in outcome.failed["2"]) == (("1",), True)


def test_processes_that_make_the_ledger_at_once_agree_on_its_name(tmp_path):
    with multiprocessing.get_context("fork").Pool(4) as processes:
        assert len(set(processes.map(_name_of, [tmp_path / "new.sqlite"] * 8))) == 1


def _name_of(path):
    with Ledger(path) as ledger:
        return ledger.harvester_id


def test_ids_are_never_reused_and_a_final_status_never_changes(site, monkeypatch):
    site.ledger.add([Worker(7, "h", "Q", "ap", "cm", 0, status=Status.FINISHED)])
    site.ledger.advance([Worker(7, "h", "Q", "ap", "cm", 0, status=Status.RUNNING)])
    assert site.statuses() == ["finished"]
    site.ledger.note_swept([7])
    later = time.time() + 31 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    site.ledger.note_swept([])
    assert (site.ledger.workers(swept=True), site.ledger.next_id()) == ([], 8)


def test_a_newer_or_foreign_ledger_is_refused_untouched(site):
    sqlite3.connect(ledger_path()).execute(f"PRAGMA user_version = {VERSION + 1}").connection.close()
    with pytest.raises(PoolwatchError, match=f"version {VERSION + 1}; this poolwatch reads {VERSION}"):
        Ledger()
    foreign = site.write("notes.txt", "not a database, but long enough to have a header")
    with pytest.raises(PoolwatchError, match=r"cannot use the ledger .*notes\.txt"):
        Ledger(foreign)
    assert foreign.read_text().startswith("not a database")


def test_looking_makes_no_ledger(site):
    site.queue()
    elsewhere = site.folder / "unused"
    for command in (
        ["queues"],
        ["workers"],
        ["submit", "--queue", "Q", "--dry-run"],
        ["--read-only", "monitor"],
    ):
        site.run(*command, "--queueconfig", site.queueconfig, XDG_DATA_HOME=str(elsewhere))
    assert not elsewhere.exists()
    assert not (site.folder / "work").exists()
