"""A real router, with copies that are vanilla jobs and so need no Slurm."""

import re
from collections.abc import Callable
from typing import TypeVar

import pytest

from lab.pool import LabPool, Status
from lab.waiting import wait_for
from poolwatch.core.diagnosis.results import Answer, Outlook
from poolwatch.core.diagnosis.why import why
from poolwatch.core.listings.page import Scope
from poolwatch.core.pool.pool import Pool
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing import reports
from poolwatch.core.routing.listing import routes
from tests.routing.words import words

T = TypeVar("T")

pytestmark = pytest.mark.live

POOL_CONFIG = """
DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER
JOB_ROUTER_POLLING_PERIOD = 1
SCHEDD_JOB_QUEUE_LOG_FLUSH_DELAY = 0
MAX_JOB_ROUTER_LOG = 0
JOB_ROUTER_ROUTE_NAMES = counted retried late
JOB_ROUTER_ROUTE_counted @=end
  REQUIREMENTS Kind =?= "counted"
  UNIVERSE vanilla
  SET Requirements ProcessIsWelcome
  MaxIdleJobs = 3
@end
JOB_ROUTER_ROUTE_retried @=end
  REQUIREMENTS Kind =?= "retried"
  UNIVERSE vanilla
@end
JOB_ROUTER_ROUTE_late @=end
  REQUIREMENTS Kind =?= "late" && time() - QDate > 5400
  UNIVERSE vanilla
@end
"""


def ask(question: Callable[[Snapshot], T]) -> T:
    with Pool.live() as pool:
        return pool.ask(question)


def answer(job: str) -> Answer:
    return ask(lambda snapshot: why(snapshot, job))


def trail(job: str) -> str:
    return words(ask(lambda snapshot: reports.trail(snapshot, Scope(keys=(job,)))))


def submit(pool: LabPool, kind: str, *lines: str, count: int = 1) -> str:
    return pool.submit(f'MY.Kind = "{kind}"', *lines, requirements="false", count=count)


def copy_of(pool: LabPool, job: str) -> str:
    [source] = pool.await_jobs(f"ClusterId == {job.partition('.')[0]} && RoutedToJobId isnt undefined")
    return source["RoutedToJobId"]


def test_the_counts_are_those_in_the_routers_own_table(lab_pool: LabPool) -> None:
    lab_pool.await_status(submit(lab_pool, "counted", "MY.ProcessIsWelcome = true"), Status.RUNNING)
    held = submit(lab_pool, "counted")
    lab_pool.run("condor_hold", copy_of(lab_pool, held))
    lab_pool.await_status(held, Status.HELD)
    submit(lab_pool, "counted", count=5)
    lab_pool.await_jobs('Kind == "counted" && RoutedToJobId isnt undefined', 4)

    [row] = ask(lambda snapshot: routes(snapshot, Scope(route="counted")).records())

    logged = re.findall(
        r"^counted +\S+ +(\d+)/ *(\d+) +(\d+)/ *(\d+)", lab_pool.host().log("JobRouterLog"), re.MULTILINE
    )
    assert [str(row[key]) for key in ("jobs", "max_jobs", "idle", "max_idle")] == list(logged[-1])
    assert (row["state"], row["jobs"], row["held"], row["waiting"]) == ("full", 4, 1, 3)
    [release] = answer(held).findings[0].fixes
    assert release.command.endswith(f" {copy_of(lab_pool, held)}")


def test_every_attempt_is_on_the_trail_from_either_end_and_after_the_end(lab_pool: LabPool) -> None:
    job = submit(lab_pool, "retried")
    first = copy_of(lab_pool, job)
    lab_pool.run("condor_rm", first)
    wait_for(lambda: copy_of(lab_pool, job) != first, "a second copy")
    second = copy_of(lab_pool, job)

    for end in (job, second):
        assert f"Source job {job}, idle" in trail(end)
        assert f"✗ Attempt 1 {first} by route retried, removed" in trail(end)
        assert f"Routed job {second}" in trail(end)
    assert f"Attempt 2 {second}" in trail(first)

    lab_pool.run("condor_rm", job)
    wait_for(lambda: not lab_pool.jobs('Kind == "retried"'), "both jobs to leave")
    assert re.search(rf"^Attempt 2 {second} .*JobRouter aborted job", trail(job), re.MULTILINE)
    assert ask(lambda snapshot: routes(snapshot, Scope(route="retried")).records())[0]["failures"] == 1


def test_a_route_that_reads_the_clock_means_waiting(lab_pool: LabPool) -> None:
    found = answer(submit(lab_pool, "late"))

    assert found.outlook is Outlook.WAITING
    assert re.search(r"route late will match it in 1 h (2\d|30) min", found.summary)


def test_a_job_that_is_meant_for_the_pool_is_not_blamed_on_routes(lab_pool: LabPool) -> None:
    causes = [finding.cause for finding in answer(lab_pool.submit(request_memory=10**6)).findings]

    assert causes[0] == "request-too-large"
    assert "no-route-matches" not in causes


def test_a_router_that_is_not_root_passes_over_other_users(lab_pool: LabPool) -> None:
    job = lab_pool.submit('MY.Kind = "retried"', requirements="false", user="ann")

    assert "takes only that user's jobs" in answer(job).summary


def test_a_job_that_shuns_the_slots_is_not_told_to_take_one(lab_pool: LabPool) -> None:
    found = answer(submit(lab_pool, "unheard of"))

    assert [finding.cause for finding in found.findings] == ["no-route-matches"]


def test_behind_a_source_jobs_own_hold_stand_the_routes(lab_pool: LabPool) -> None:
    routable, stray = (submit(lab_pool, kind, "hold = true") for kind in ("retried", "unheard of"))

    assert [finding.cause for finding in answer(routable).findings] == ["held"]
    assert [finding.cause for finding in answer(stray).findings] == ["held", "no-route-matches"]


def test_a_ce_is_not_told_to_start_a_negotiator(new_pool: Callable[..., LabPool]) -> None:
    ce = new_pool(f"{POOL_CONFIG}\nDAEMON_LIST = MASTER COLLECTOR SCHEDD JOB_ROUTER")
    wait_for(lambda: "Job_Router" in ce.run("condor_status", "-any", "-af", "MyType"), "the router's ad")
    held = ce.submit('MY.Kind = "retried"', hold=True)
    local = ce.submit(universe="local", requirements="Welcome =?= true")

    assert [finding.cause for finding in answer(held).findings] == ["held"]
    assert [finding.cause for finding in answer(local).findings] == ["local-requirements-unmet"]
