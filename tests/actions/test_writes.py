"""Each action on real daemons, judged by HTCondor's own tools."""

import os
import signal

import htcondor2
import pytest

from lab.pool import Status
from lab.waiting import wait_for
from poolwatch.core.actions.actions import ActOnJobs, CancelDrain, Drain, EditJobs, SetSubmitter, reprioritise
from poolwatch.core.actions.audit import read_audit
from poolwatch.core.actions.gate import Gate
from poolwatch.core.actions.job_steps import ActStep
from poolwatch.core.actions.perform import perform

pytestmark = pytest.mark.live


def waiting_jobs(pool, count):
    cluster = pool.submit(requirements="false", count=count).partition(".")[0]
    return cluster, tuple(f"localhost#{cluster}.{proc}" for proc in range(count))


def values(pool, cluster, attribute):
    return [job.get(attribute) for job in pool.jobs(f"ClusterId == {cluster}")]


def test_hold_release_and_remove_say_why_some_jobs_were_left(lab_pool):
    cluster, jobs = waiting_jobs(lab_pool, 3)
    assert perform(Gate(), ActOnJobs("hold", jobs[:1], 'disk "full"\n')).complete
    assert values(lab_pool, cluster, "HoldReason")[0].startswith("disk 'full' (via poolwatch")

    outcome = perform(Gate(), ActOnJobs("hold", (*jobs, "localhost#999.0", "ap.gone.test#1.0")))
    assert outcome.succeeded == jobs[1:]
    assert outcome.failed == {
        jobs[0]: "it is held",
        "localhost#999.0": "no longer in the queue",
        "ap.gone.test#1.0": "nothing was sent: the collector knows no schedd ap.gone.test",
    }
    assert read_audit()[0].result.startswith("2 of 5 succeeded, 3 failed")

    assert perform(Gate(), ActOnJobs("release", jobs[:2], pool=lab_pool.address)).complete
    assert values(lab_pool, cluster, "JobStatus") == [1, 1, 5]
    assert perform(Gate(), ActOnJobs("remove", jobs[1:])).complete
    wait_for(lambda: values(lab_pool, cluster, "ProcId") == [0], "the removals")


def test_edit_and_reprioritise(lab_pool):
    cluster, jobs = waiting_jobs(lab_pool, 2)
    edits = (("RequestMemory", "2*  128"), ("Note", '"caf\u00e9"'))
    assert perform(Gate(), EditJobs(jobs[:1], edits)).complete
    assert perform(Gate(), reprioritise(jobs, -7)).complete
    assert lab_pool.run("condor_q", cluster, "-af", "RequestMemory", "JobPrio") == "256 -7\n100 -7\n"

    outcome = perform(Gate(), EditJobs(jobs, (("ClusterId", "77"),)))
    assert list(outcome.failed) == list(jobs)
    assert "ClusterId" in outcome.failed[jobs[0]]


def test_vacate(lab_pool):
    job = lab_pool.submit()
    lab_pool.await_status(job, Status.RUNNING)
    lab_pool.run("condor_qedit", job, "Requirements", "false")
    assert perform(Gate(), ActOnJobs("vacate", (f"localhost#{job}",))).complete
    lab_pool.await_status(job, Status.IDLE)


def test_factor_ceiling_and_floor_among_many_submitters(lab_pool):
    for index in range(12):
        assert perform(Gate(), SetSubmitter(f"u{index}@lab.test", "factor", 10.5 + index)).complete

    def shown(attribute):
        lines = lab_pool.run("condor_userprio", "-negotiator", "-allusers", "-af", "Name", attribute)
        return float(dict(line.split() for line in lines.splitlines())["u9@lab.test"])

    assert shown("PriorityFactor") == 19.5
    for field, value in [("ceiling", 8), ("ceiling", -1), ("floor", 2)]:
        assert perform(Gate(), SetSubmitter("u9@lab.test", field, value)).complete
        assert shown(field) == value


def test_drain_and_cancel(lab_pool):
    assert perform(Gate(), CancelDrain(("localhost",))).failed == {"localhost": "it is not draining"}
    assert perform(Gate(), Drain(("localhost",))).complete
    wait_for(lambda: lab_pool.slots("Draining"), "the drain")
    assert perform(Gate(), Drain(("localhost",))).failed == {"localhost": "it is already draining"}
    assert perform(Gate(), CancelDrain(("localhost",))).complete
    wait_for(lambda: not lab_pool.slots("Draining"), "the end of the drain")


def test_a_client_with_only_read_access_is_told_who_it_was_taken_for(lab_pool, connect):
    cluster, jobs = waiting_jobs(lab_pool, 1)
    connect(lab_pool, read_only=True)
    for action in [
        ActOnJobs("remove", jobs),
        reprioritise(jobs, 3),
        SetSubmitter("ann@lab.test", "factor", 2),
        Drain(("localhost",)),
    ]:
        (reason,) = perform(Gate(), action).failed.values()
        assert "access to reader@" in reason
    assert lab_pool.run("condor_q", "-allusers", cluster, "-af", "JobStatus", "JobPrio") == "1 0\n"


def test_another_users_jobs_are_refused(lab_pool, monkeypatch):
    cluster, jobs = waiting_jobs(lab_pool, 1)
    with monkeypatch.context() as patch:
        patch.setenv("_CONDOR_SEC_CLAIMTOBE_USER", "daemon")
        htcondor2.reload_config()
        for action in (ActOnJobs("remove", jobs), reprioritise(jobs, 3)):
            assert "daemon@" in perform(Gate(), action).failed[jobs[0]]
    assert lab_pool.run("condor_q", cluster, "-af", "JobStatus", "JobPrio") == "1 0\n"


def test_a_schedd_that_stops_mid_write_leaves_the_outcome_unknown(lab_pool, monkeypatch):
    _, jobs = waiting_jobs(lab_pool, 1)
    write = ActStep.write

    def freeze_then_write(step, targets):
        lab_pool.signal("schedd", signal.SIGSTOP)
        return write(step, targets)

    monkeypatch.setattr(ActStep, "write", freeze_then_write)
    try:
        outcome = perform(Gate(), ActOnJobs("hold", jobs), timeout=3)
    finally:
        lab_pool.signal("schedd", signal.SIGCONT)
    assert "no answer within 3 s; the check failed too" in outcome.unknown[jobs[0]]
    assert not outcome.failed
    assert "unknown" in read_audit()[0].result


def test_a_lost_answer_is_settled_by_the_check(lab_pool, monkeypatch):
    cluster, jobs = waiting_jobs(lab_pool, 2)
    write = ActStep.write

    def write_then_crash(step, targets):
        write(step, targets[:1])
        os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(ActStep, "write", write_then_crash)
    outcome = perform(Gate(), ActOnJobs("hold", jobs))
    assert (outcome.succeeded, tuple(outcome.unknown)) == (jobs[:1], jobs[1:])
    assert values(lab_pool, cluster, "JobStatus") == [5, 1]
