"""How many workers a queue takes, and which CE and schedd each goes to."""

import math
import time
from collections import Counter
from random import Random

import pytest

from poolwatch.core.submission.attributes import Attributes
from poolwatch.core.submission.ces import Load, shares
from poolwatch.core.submission.hosts import draw_hosts
from poolwatch.core.submission.worker import Host, Status, Worker
from tests.submission.site import ce


def test_the_older_arc_template_name(site):
    site.write("cric.json", {"Q": {"queues": [ce("ce.lab.test", "ARC-CE")]}})
    path = site.write("ces/arc-ce_arc.sdf", "queue")
    site.queue(submitter={"templateFile": None, "CEtemplateDir": "ces", "useCRICGridCE": True})
    assert site.plan().batches[0].source == str(path)


def test_configured_ces_pair_by_position(site):
    site.queue(submitter={"ceHostname": ["a", "b"], "ceEndpoint": ["a:1", "b:2"], "ceQueueName": "q"})
    ces = {(b.lot.ce.hostname, b.lot.ce.endpoint, b.lot.ce.queue_name) for b in site.plan(60).batches}
    assert ces == {("a", "a:1", "q"), ("b", "b:2", "q")}


@pytest.mark.parametrize(
    ("fair", "expected"), [(0.5, [0.7335, 0.0282, 0.2384]), (0.2, [0.8914, 0.0075, 0.1011])]
)
def test_ce_shares_are_harvesters(fair, expected):
    loads = [Load(10, 200, 5, 150, 300), Load(5, 0, 4, 0, 0), Load(20, 40, 10, 30, 20)]
    assert shares(loads, 50, 100, fair, slave=False) == pytest.approx(expected, abs=5e-5)


def test_ce_shares_at_the_edges():
    assert shares([Load(), Load()], 5, math.inf, 0.5, slave=False) == [0.5, 0.5]
    assert shares([Load(11), Load(1)], 5, 10, 0.5, slave=True) == [0, 1]
    assert shares([Load(11), Load(12)], 5, 10, 0.5, slave=False) == [0.5, 0.5]


def test_a_ce_where_workers_stick_gets_fewer(site):
    site.write("cric.json", {"Q": {"queues": [ce("good:1"), ce("stuck:1")]}})
    site.queue(submitter={"useCRICGridCE": True})
    now, hour = time.time(), 3600
    past = [
        ("good:1", Status.FINISHED, now - hour),
        ("good:1", Status.RUNNING, now - 7 * hour),
        ("stuck:1", Status.SUBMITTED, 0),
    ]
    site.ledger.add(
        [
            Worker(n, "h", "Q", "", "", now - 8 * hour, name, status, started=started)
            for n, (name, status, started) in enumerate(past * 10, 1)
        ]
    )
    assert site.ledger.loads("Q") == {"good:1": Load(0, 10, 0, 0, 10), "stuck:1": Load(10, 0, 10, 0, 0)}
    counts = {batch.lot.ce.name: batch.count for batch in site.plan(200, random=Random(1)).batches}
    assert counts["good:1"] > 180


def test_schedds_are_drawn_by_weight_and_a_small_batch_goes_to_one():
    weights, random = {Host(str(weight)): weight for weight in (1, 2, 3, 4)}, Random(1)
    small = [draw_hosts(weights, 20, 20, random) for _ in range(2000)]
    assert {len(set(batch)) for batch in small} == {1}
    for drawn in ([batch[0] for batch in small], draw_hosts(weights, 2000, 20, random)):
        assert {host: count / 200 for host, count in Counter(drawn).items()} == pytest.approx(
            weights, abs=0.35
        )


@pytest.mark.parametrize(
    ("keys", "waiting", "running", "room"),
    [
        ({}, 9, 9, math.inf),
        ({"max_new_workers_per_cycle": 3}, 0, 0, 3),
        ({"max_workers": 10}, 2, 5, 3),
        ({"n_queue_limit_worker": 8, "n_queue_limit_worker_max": 5}, 1, 50, 4),
        ({"map_type": "NoJob", "n_queue_limit_worker_ratio": 40, "n_queue_limit_worker_min": 5}, 1, 100, 39),
        ({"map_type": "NoJob", "n_queue_limit_worker_ratio": 40, "n_queue_limit_worker_min": 5}, 1, 0, 4),
        ({"n_queue_limit_worker_ratio": 40}, 1, 0, math.inf),
    ],
)
def test_limits(keys, waiting, running, room):
    assert Attributes(**keys).room(waiting, running)[0] == room


def test_a_request_past_a_limit_is_cut_and_says_so(site):
    site.queue(maxNewWorkersPerCycle=4)
    plan = site.plan(10)
    assert (plan.count, plan.warnings[0]) == (4, "only 4 of the 10 workers fit: maxNewWorkersPerCycle is 4")
