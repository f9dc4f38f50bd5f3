"""The derived sbatch options equal those in the real script, and the examples in docs/ work."""

from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

import pytest

from lab.pool import LabPool, Status, start_pool
from lab.waiting import wait_for
from poolwatch.core.diagnosis.why import why
from poolwatch.core.listings.page import Scope
from poolwatch.core.pool.daemons import all_schedds
from poolwatch.core.pool.jobs import jobs
from poolwatch.core.pool.pool import Pool
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing import reports
from poolwatch.core.routing.grid import submitted_ad
from poolwatch.core.routing.places import Leg, Place
from poolwatch.core.routing.sbatch import SBATCH_ATTRIBUTES, options
from poolwatch.core.routing.script import directives, script
from tests.routing.random_routes import random_jobs
from tests.routing.words import words

pytestmark = pytest.mark.slurm

EXAMPLES = Path(__file__).parents[2] / "docs/examples/slurm"
REQUESTS = {
    "BatchQueue": ['"short"', '"long"', '"nowhere"', '"long@other"', '""', "3"],
    "Remote_Queue": ['"long"', *["undefined"] * 4],
    "BatchProject": ['"astro"', 'strcat("b", "io")'],
    "BatchRuntime": ["59", "600", "7230", '"600"', "60 * 90", "600.5"],
    "RequestMemory": ["100", "2 * 1024", "99000"],
    "NodeNumber": ["1", "2", "0"],
    "HostNumber": ["1", "2"],
    "SMPGranularity": ["2"],
    "WholeNodes": ["true", "false"],
    "RequestGPUs": ["0", "0", "2"],
    "GPUNumber": ["1", "undefined", "undefined"],
    "GPUModel": ['"a100"', "undefined", "undefined"],
    "MICNumber": ["1", *["undefined"] * 4],
    "BatchExtraSubmitArgs": ['"--hold"', '"-p long --nice=5"', '"#SBATCH --hold"'],
}


@pytest.fixture(scope="module")
def site() -> Iterator[LabPool]:
    config = "include : $(SHARED)/routing.config\nDAEMON_LIST = MASTER COLLECTOR SCHEDD\n"
    with start_pool(config + (EXAMPLES / "route.config").read_text()) as pool:
        pool.start_slurm()
        yield pool


@pytest.fixture(autouse=True)
def _connected(site: LabPool, connect: Callable[..., None], monkeypatch: pytest.MonkeyPatch) -> None:
    connect(site, read_only=True)
    monkeypatch.setenv("SLURM_CONF", site.slurm_env()["SLURM_CONF"])


@pytest.mark.parametrize("name", ["routed", "direct"])
def test_an_example_runs_with_what_it_asks_for(site: LabPool, name: str) -> None:
    job = site.run("condor_submit", "-terse", EXAMPLES / f"{name}.sub").split()[0]

    site.await_status(job, Status.RUNNING)

    assert site.run("squeue", "-h", "-t", "R", "-o", "%P %l %C %m") == "long 2:00:00 2 500M\n"
    with Pool.live() as pool:
        scope = Scope(keys=(job,))
        said = words(pool.ask(lambda snapshot: reports.trail(snapshot, scope)))
        whole = words(pool.ask(lambda snapshot: reports.script(snapshot, scope)))
    assert "partition long, RUNNING on node1" in said
    assert "The real script, from Slurm" in said
    assert "/bin/sleep 600" in whole
    site.run("condor_rm", job)
    wait_for(lambda: not site.run("squeue", "-h"), "Slurm's queue to empty")


@pytest.mark.exhaustive
def test_a_job_that_failed_in_slurm_says_so_after_it_has_left_the_queue(site: LabPool) -> None:
    failing = ("-append", "executable = /bin/false")
    job = site.run("condor_submit", "-terse", *failing, EXAMPLES / "routed.sub").split()[0]
    wait_for(lambda: not site.jobs("true"), "the job and its copy to leave the queue")

    with Pool.live() as pool:
        found = pool.ask(lambda snapshot: why(snapshot, job))

    assert "ended as FAILED in Slurm" in found.summary
    assert "✗ Routed job" in words(found.breakdowns)
    assert [section.title for section in found.breakdowns] == ["Trail", "Slurm", "Logs"]


def derived_and_real(snapshot: Snapshot, cluster: str) -> dict[str, tuple[list[str], list[str]]]:
    [schedd] = all_schedds(snapshot).values()
    found = {}
    for job in jobs(snapshot, schedd, f"ClusterId == {cluster}", SBATCH_ATTRIBUTES | {"requestgpus"}).jobs:
        leg = Leg(Place(schedd, snapshot.collector), job.ad)
        reading = script(snapshot, leg)
        assert reading.ads, reading.error
        real = [each for each in directives(reading.ads[0].text("Text")) if each[:3] not in ("-o ", "-e ")]
        found[job.id] = [option.text for option in options(submitted_ad(snapshot, leg))], real
    return found


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(1, 10))]
)
def test_the_derived_options_are_those_of_the_real_script(site: LabPool, seed: int) -> None:
    count = 20 if seed else 8
    lines = random_jobs(Random(seed), count, REQUESTS)
    cluster = site.submit(*lines, count=count, universe="grid", grid_resource="batch slurm").partition(".")[0]
    site.await_jobs(f"ClusterId == {cluster} && (JobStatus != 1 || GridJobStatus isnt undefined)", count)

    with Pool.live() as pool:
        found = pool.ask(lambda snapshot: derived_and_real(snapshot, cluster))

    site.run("condor_rm", cluster)
    assert len(found) == count
    assert {job: pair for job, pair in found.items() if pair[0] != pair[1]} == {}
