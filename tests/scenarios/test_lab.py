"""Other tests lean on these promises of the lab, and would pass for the wrong reason without them."""

import pytest

from lab.pool import LabPool, Status, ToolFailed
from lab.programs import htcondor_version

pytestmark = pytest.mark.live


def test_the_read_only_client_can_read_and_nothing_else(lab_pool: LabPool) -> None:
    job = lab_pool.submit(hold=True)
    reader = lab_pool.env(read_only=True)

    assert lab_pool.run("condor_q", job, "-af", "JobStatus", env=reader) == "5\n"
    for write in (["condor_release", job], ["condor_userprio", "-setfactor", "ann@lab.test", "5"]):
        lab_pool.run(*write, env=reader, check=False)
    with pytest.raises(ToolFailed):
        lab_pool.run("condor_qedit", job, "Colour", "1", env=reader)

    assert lab_pool.status(job) == Status.HELD
    if htcondor_version() != "23.9":  # That negotiator takes the change from this client too.
        assert "ann@" not in lab_pool.run("condor_userprio", "-allusers", "-negotiator")


def test_a_job_of_an_extra_schedd_runs_on_an_extra_startd(lab_pool: LabPool) -> None:
    lab_pool.add_startd("node2.lab.test", "NUM_CPUS = 2", wait=False)
    lab_pool.add_schedd("ap2.lab.test")

    job = lab_pool.submit(host="ap2.lab.test", requirements='Machine == "node2.lab.test"')

    lab_pool.await_status(job, Status.RUNNING, host="ap2.lab.test")
    assert lab_pool.jobs(host="ap2.lab.test")[0]["RemoteHost"] == "slot1_1@node2.lab.test"
