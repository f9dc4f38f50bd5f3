"""What a real Slurm's pending reasons are taken to mean, and that the fixes for them work."""

from collections.abc import Callable, Iterator

import pytest

from lab.pool import LabPool, Status, start_pool
from lab.waiting import wait_for
from poolwatch.core.diagnosis.results import Answer, Outlook
from poolwatch.core.diagnosis.why import why
from poolwatch.core.pool.pool import Pool

pytestmark = [pytest.mark.slurm, pytest.mark.exhaustive]


@pytest.fixture(scope="module")
def site() -> Iterator[LabPool]:
    with start_pool("include : $(SHARED)/routing.config\nDAEMON_LIST = MASTER COLLECTOR SCHEDD") as pool:
        pool.start_slurm()
        yield pool


@pytest.fixture(autouse=True)
def _emptied(site: LabPool, connect: Callable[..., None], monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    connect(site, read_only=True)
    monkeypatch.setenv("SLURM_CONF", site.slurm_env()["SLURM_CONF"])
    yield
    site.run("condor_rm", "-all")
    wait_for(lambda: not site.run("squeue", "-h"), "Slurm's queue to empty")


def submit(site: LabPool, options: str) -> str:
    job = site.submit(universe="grid", grid_resource="batch slurm", batch_extra_submit_args=options)
    site.await_jobs(f"ClusterId == {job.partition('.')[0]} && GridJobStatus isnt undefined")
    return job


def answer(site: LabPool, job: str, reason: str) -> Answer:
    wait_for(lambda: reason in site.run("squeue", "-h", "-o", "%r"), f"Slurm to say {reason}")
    with Pool.live() as pool:
        return pool.ask(lambda snapshot: why(snapshot, job))


def run_first_fix(site: LabPool, found: Answer) -> str:
    return site.shell(found.findings[0].fixes[0].command or "false")


def test_unlimited_time_is_cut_to_the_partitions(site: LabPool) -> None:
    job = submit(site, "-t UNLIMITED")

    found = answer(site, job, "PartitionTimeLimit")

    assert found.outlook is Outlook.BLOCKED
    assert "It asks for unlimited time, and short allows 1 h." in found.findings[0].evidence
    run_first_fix(site, found)
    site.await_status(job, Status.RUNNING)


def test_a_partition_that_is_down_is_opened(site: LabPool) -> None:
    site.run("scontrol", "update", "PartitionName=long", "State=DOWN")
    job = submit(site, "-p long")

    found = answer(site, job, "PartitionDown")

    assert found.outlook is Outlook.BLOCKED
    run_first_fix(site, found)
    site.await_status(job, Status.RUNNING)


def test_drained_nodes_block(site: LabPool) -> None:
    site.run("scontrol", "update", "NodeName=node1", "State=DRAIN", "Reason=new disk")
    try:
        found = answer(site, submit(site, "-p short"), "Nodes required")

        assert found.outlook is Outlook.BLOCKED
        assert "every node of the partition is down or drained" in found.summary
        assert "new disk" in run_first_fix(site, found)
    finally:
        site.run("scontrol", "update", "NodeName=node1", "State=RESUME")


def test_nodes_that_are_kept_for_another_partition_do_not(site: LabPool) -> None:
    site.await_status(submit(site, "-p short -n 4"), Status.RUNNING)
    submit(site, "-p short -n 4")

    found = answer(site, submit(site, "-p long"), "Nodes required")

    assert found.outlook is Outlook.WAITING
    assert "none of which is down" in found.summary
