"""The ways in which Harvester's HTCondor plugins lose or harm work, each on real daemons."""

import os
import signal
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from lab.pool import Status as JobStatus
from lab.waiting import wait_for
from poolwatch.core.actions.gate import Gate
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.submission import observing, sending
from poolwatch.core.submission.sweeper import kill, sweep
from poolwatch.core.submission.worker import Host, Worker
from tests.submission.site import NEVER_STARTS, PILOT

pytestmark = pytest.mark.live


def test_1_no_worker_inherits_anothers_commands(lab_pool, site):
    ces = [
        {"ce_endpoint": f"{flavour}.lab.test", "ce_state": "ACTIVE", "ce_flavour": flavour}
        for flavour in ("arc-ce", "htcondor-ce")
    ]
    site.write("cric.json", {"Q": {"queues": ces}})
    site.write(
        "ces/arc-ce.sdf", PILOT.format(script="true", lines=f"{NEVER_STARTS}\n+OnlyArc = {{workerID}}")
    )
    site.write("ces/htcondor-ce.sdf", PILOT.format(script="true", lines=NEVER_STARTS))
    site.queue(submitter={"templateFile": None, "CEtemplateDir": "ces", "useCRICGridCE": True})
    workers = site.submit(40)
    marks = {int(job["harvesterWorkerID"]): job.get("OnlyArc") for job in site.jobs(lab_pool)}
    assert marks == {worker.id: worker.id if worker.ce.startswith("arc") else None for worker in workers}
    assert len({worker.batch_id.partition(".")[0] for worker in workers}) == 2


def test_2_each_worker_is_one_job_with_its_own_id(lab_pool, site):
    site.queue(template=PILOT.format(script="true", lines="").replace("queue 1", "queue 2"))
    with pytest.raises(PoolwatchError, match="line 11: a worker is one job"):
        site.submit(3)
    site.queue(NEVER_STARTS)
    workers = site.submit(3)
    jobs = {
        f"{job['ClusterId']}.{job['ProcId']}": int(job["harvesterWorkerID"]) for job in site.jobs(lab_pool)
    }
    assert jobs == {worker.batch_id: worker.id for worker in workers}


def test_3_nothing_fails_after_the_jobs_are_queued(lab_pool, site):
    site.queue(NEVER_STARTS, "log={logDir}/{logSubdir}/tight.log", 'environment = "GTAG={gtag}"')
    (worker,) = site.submit()
    assert (worker.status, worker.url_of(worker.log)) == ("submitted", "")
    assert worker.path_of(worker.log) == site.jobs(lab_pool)[0]["UserLog"]

    site.queue("+Sizes = {1, 2")
    with pytest.raises(PoolwatchError, match="line 10: a stray brace"):
        site.submit()
    assert len(site.jobs(lab_pool)) == len(site.ledger.workers()) == 1


def test_4_a_lost_answer_is_not_taken_for_a_refusal(lab_pool, site, monkeypatch):
    send = sending.send

    def commit_then_die(*arguments):
        send(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)

    site.queue(NEVER_STARTS)
    monkeypatch.setattr(sending, "send", commit_then_die)
    assert [worker.status for worker in site.submit(2)] == ["submitted"] * 2
    monkeypatch.setattr(sending, "send", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    assert [worker.status for worker in site.submit(2)] == ["missed"] * 2
    assert len(site.jobs(lab_pool)) == 2


def test_4_a_pending_worker_that_has_already_run_is_found_in_the_history(lab_pool, site):
    site.queue()
    site.ledger.add(
        [worker := Worker(1, site.ledger.harvester_id, "Q", "localhost", lab_pool.address, time.time())]
    )
    with site.ledger.submitting():
        site.check()
        assert site.statuses() == ["pending"]
        ids = (f'+harvesterID = "{worker.harvester_id}"', '+harvesterWorkerID = "1"')
        job = lab_pool.submit(*ids, arguments=0, universe="local")
    lab_pool.await_status(job, JobStatus.COMPLETED)
    assert site.await_status(worker, "finished").batch_id == job


def test_5_a_reused_job_id_is_neither_reported_nor_removed(lab_pool, site):
    site.cfg(master={"harvester_id": "live-harvester"})
    site.queue(monitor={"heldTimeout": 0})
    theirs = lab_pool.submit('+harvesterID = "live-harvester"', '+harvesterWorkerID = "1"', hold=True)
    assert site.plan().harvester_id != "live-harvester"
    ours = Worker(1, site.ledger.harvester_id, "Q", "localhost", lab_pool.address, time.time())
    site.ledger.add([replace(ours, status="submitted", batch_id=theirs)])
    site.check()
    assert site.now(ours).reason == observing.LOST
    kill(Gate(), site.ledger, site.config, [1])
    assert lab_pool.status(theirs) == JobStatus.HELD


def test_6_the_end_of_a_long_job_is_not_lost(lab_pool, site, monkeypatch):
    site.queue("universe = local", script="exit 3", monitor={"useCondorHistoryMaxAge": 7200})
    with monkeypatch.context() as patch:
        day_ago = time.time() - 86400
        patch.setattr(time, "time", lambda: day_ago)
        (worker,) = site.submit()
    site.ledger.advance([replace(worker, status="running", started=day_ago)])
    assert site.await_status(worker, "failed").reason == "exit code 3"


def test_7_a_failed_query_is_no_missing_job(lab_pool, site, monkeypatch):
    site.cfg(monitor={"checkTimeout": 0})
    site.queue(NEVER_STARTS, monitor={"cancelUnknown": True})
    site.submit()
    with monkeypatch.context() as patch, lab_pool.frozen("schedd"):
        patch.setattr(observing, "QUEUE_TIMEOUT", 1)
        (trouble,) = site.check().troubles
    assert "cannot read its queue: no answer" in trouble
    assert list(site.ledger.troubled()) == [Host("localhost", lab_pool.address)]
    assert site.check().troubles == ()
    assert (site.statuses(), site.ledger.troubled()) == (["submitted"], {})


@pytest.mark.parametrize(
    "value",
    [
        "a\nexecutable = /bin/evil",
        "a\\",
        'a" b',
        "a'",
        "$(HOME)",
        "$$(Arch)",
        "$ENV(HOME)",
        "a$",
        "a b",
        "\x1b[2J",
    ],
)
def test_8_a_value_cannot_change_the_submit_file(lab_pool, site, value):
    site.queue('+Site = "{ceQueueName}"', submitter={"ceHostname": "ce.lab.test", "ceQueueName": value})
    with pytest.raises(PoolwatchError, match=r"line 10: \{ceQueueName\}, from submitter.ceQueueName"):
        site.submit()
    assert site.ledger.workers() == []


def test_9_spooling_uploads_the_input_and_fetches_the_output(lab_pool, site):
    cargo = site.write("cargo.txt", "sent along\n")
    site.queue(
        f"transfer_input_files = {cargo}",
        "should_transfer_files = YES",
        script="/bin/cat cargo.txt",
        submitter={"useSpool": True, "condorSchedd": "localhost", "condorPool": lab_pool.address},
    )
    (worker,) = site.submit()
    cargo.unlink()
    assert not (site.folder / "logs").exists()
    # A quiet schedd overlooks a job that spooling released, until something makes it sort its queue.
    wait_for(lambda: lab_pool.status(worker.batch_id) != JobStatus.HELD, "the release")
    lab_pool.run("condor_prio", "-p", "1", worker.batch_id, check=False)
    worker = site.await_status(worker, "finished")
    assert Path(worker.path_of(worker.output)).read_text() == "sent along\n"
    assert site.ledger.awaiting_retrieval() == []


def test_9_jobs_whose_input_never_came_are_removed(lab_pool, site):
    cargo = site.write("cargo.txt", "")
    site.queue(f"transfer_input_files = {cargo}", "should_transfer_files = YES", submitter={"useSpool": True})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sending.htcondor.Schedd, "spool", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
        (worker,) = site.submit()
    assert (worker.status, worker.reason.partition(":")[0]) == ("failed", "its input was never uploaded")
    assert lab_pool.status(worker.batch_id) == JobStatus.REMOVED


def test_10_only_a_folder_made_for_that_one_worker_is_deleted(lab_pool, site):
    site.queue(NEVER_STARTS, name="shared", messenger={"accessPoint": "shared/${_workerID_3.2}"})
    site.queue(NEVER_STARTS)
    site.queue(NEVER_STARTS, name="nested", messenger={"accessPoint": "work/4/${workerID}"})
    already_there = site.write("work/2/results", "precious")
    workers = [*site.submit(name="shared"), *site.submit(4)]
    (nested,) = site.submit(name="nested")
    elsewhere = site.write("elsewhere/results", "precious")
    (site.folder / "work/3/link").symlink_to(elsewhere.parent)
    Path(workers[4].submit_file).unlink()
    replaced = site.write("work/5/results", "precious")

    ids = [worker.id for worker in workers]
    assert kill(Gate(), site.ledger, site.config, ids).complete
    assert sweep(Gate(), site.ledger, site.config, ids).complete
    assert not (site.folder / "work/3").exists()
    assert list((site.folder / "shared/00").iterdir()) == []
    assert all(path.exists() for path in (already_there, elsewhere, replaced, Path(nested.submit_file)))
