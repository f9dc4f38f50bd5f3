"""Two quotas of 84 on three 56-core slots: the breakdown says who is evicted, then the negotiator acts."""

import json
from collections import Counter
from collections.abc import Callable

import pytest

from lab.pool import LabPool, Status
from lab.scenario import load

pytestmark = pytest.mark.live

BOB, DAVE, ANN, CAROL = "group_b.bob", "group_b.dave", "group_a.ann", "group_a.carol"
SLOW = pytest.mark.exhaustive


@pytest.mark.parametrize(
    ("holders", "claimant", "cores", "evicted"),
    [
        pytest.param({BOB: 6}, ANN, 40, {BOB: 2}, id="two victims are joined"),
        pytest.param({BOB: 3, ANN: 3}, ANN, 28, {}, id="both at quota"),
        pytest.param({BOB: 4, ANN: 2}, ANN, 28, {BOB: 1}, id="under against over", marks=SLOW),
        pytest.param({BOB: 2, ANN: 4}, ANN, 28, {}, id="over against under", marks=SLOW),
        pytest.param({BOB: 3, CAROL: 3}, ANN, 28, {CAROL: 1}, id="within a group at quota", marks=SLOW),
        pytest.param({BOB: 4, CAROL: 2}, DAVE, 28, {BOB: 1}, id="within a group over quota", marks=SLOW),
    ],
)
def test_the_breakdown_foretells_the_negotiator(
    new_pool: Callable[[str], LabPool],
    holders: dict[str, int],
    claimant: str,
    cores: int,
    evicted: dict[str, int],
) -> None:
    pool = new_pool(load("quota-preemption-fires").read("config"))
    for holder, count in holders.items():
        submit(pool, holder, 28, count)
        pool.await_jobs(f'AccountingGroup == "{holder}" && JobStatus == 2', count)
    pool.shell("await busy 6; await_cycles; pause_negotiation")
    job = submit(pool, claimant, cores)
    pool.shell("await submitter_advertised")

    answer = json.loads(pool.poolwatch("why", job, "--json"))
    # Slowly, so that the outcome can be read before an evicted job strikes back.
    pool.shell("resume_negotiation 15")

    [breakdown] = [section for section in answer["breakdowns"] if section["title"] == "Preemption"]
    assert Counter(line["label"] for line in breakdown["lines"] if "is evicted" in line["text"]) == evicted
    assert (answer["outlook"] == "starting") == bool(evicted)
    displaced = f"JobStatus == 1 && ClusterId != {len(holders) + 1}"
    if evicted:
        pool.await_status(job, Status.RUNNING)
        pool.await_jobs(displaced, sum(evicted.values()))
    else:
        pool.await_cycles(2)
        assert pool.status(job) == Status.IDLE
    assert Counter(ad["AccountingGroup"] for ad in pool.jobs(displaced)) == evicted


def submit(pool: LabPool, submitter: str, cores: int, count: int = 1) -> str:
    group, user = submitter.split(".")
    return pool.submit(count=count, request_cpus=cores, accounting_group=group, accounting_group_user=user)
