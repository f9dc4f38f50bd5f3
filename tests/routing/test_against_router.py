"""The predicted route equals the real router's choice, on seeded random routes and jobs."""

from random import Random

import pytest

from lab.pool import LabPool
from lab.programs import htcondor_version
from lab.waiting import wait_for
from poolwatch.core.pool.jobs import jobs
from poolwatch.core.pool.pool import Pool
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing.choice import takers
from poolwatch.core.routing.routers import all_routers
from poolwatch.core.routing.traffic import traffic
from tests.routing.random_routes import random_config, random_jobs

pytestmark = pytest.mark.live

# The copies are vanilla jobs with no slot to run on, so no gridmanager is needed.
POOL_CONFIG = """
DAEMON_LIST = MASTER COLLECTOR SCHEDD JOB_ROUTER
JOB_ROUTER_POLLING_PERIOD = 1
SCHEDD_JOB_QUEUE_LOG_FLUSH_DELAY = 0
MAX_JOB_ROUTER_LOG = 0
JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE = 999
JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE = 999
"""
JOBS = 24
SEEDS = [pytest.param(seed, marks=[pytest.mark.exhaustive] * (seed >= 4)) for seed in range(100)]


def await_logged(pool: LabPool, text: str, since: int) -> None:
    wait_for(lambda: text in pool.host().log("JobRouterLog")[since:], f"the router to log {text!r}")


def log_length(pool: LabPool) -> int:
    return len(
        wait_for(
            lambda: (pool.folder / "log/JobRouterLog").exists() and pool.host().log("JobRouterLog"), "a log"
        )
    )


def predicted(snapshot: Snapshot, cluster: str) -> dict[str, str]:
    [router] = all_routers(snapshot)
    routes = traffic(snapshot, router).open_routes
    found = jobs(snapshot, router.source.schedd, f"ClusterId == {cluster}", router.attributes).jobs
    return {
        job.id: route.name
        for job in found
        for route in takers(router.table, routes, job.ad, snapshot.now)[:1]
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_each_job_takes_the_predicted_route(lab_pool: LabPool, seed: int) -> None:
    random = Random(seed)
    config = random_config(random, reads_old_syntax=htcondor_version() == "23.9")
    lab_pool.run("condor_rm", "-all", check=False)
    wait_for(lambda: not lab_pool.jobs(), "the queue to empty")
    (lab_pool.folder / "changes.d/70-routes").write_text(config)
    logged = log_length(lab_pool)
    lab_pool.run("condor_reconfig")
    await_logged(lab_pool, "Routes will be matched in", logged)

    lines = [*random_jobs(random, JOBS), f"MY.IsLast = $(Process) == {JOBS - 1}"]
    cluster = lab_pool.submit(*lines, count=JOBS).partition(".")[0]
    lab_pool.await_jobs("IsLast && RouteName isnt undefined")
    await_logged(lab_pool, "Checking for candidate jobs", log_length(lab_pool))

    chosen = {ad["RoutedFromJobId"]: ad["RouteName"] for ad in lab_pool.jobs("RouteName isnt undefined")}
    with Pool.live() as pool:
        assert pool.ask(lambda snapshot: predicted(snapshot, cluster)) == chosen, config
