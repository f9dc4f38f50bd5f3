"""An open pool, while real daemons are stopped, killed and restarted under it."""

import signal
import socket

import pytest

from lab.waiting import wait_for
from poolwatch.core.diagnosis.why import why
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.catalog import build
from poolwatch.core.listings.page import Target
from poolwatch.core.listings.tally import JobCounts
from poolwatch.core.pool.daemons import DaemonAds, daemons
from poolwatch.core.pool.pool import Pool

pytestmark = pytest.mark.live

POOL_CONFIG = "MASTER_BACKOFF_CONSTANT = 2\nMASTER_BACKOFF_FACTOR = 1\n"
FIRST, SECOND = "localhost", "ap2.lab.test"


@pytest.fixture(scope="module")
def lab(module_pool):
    module_pool.add_schedd(SECOND, POOL_CONFIG)
    for host in (FIRST, SECOND):
        module_pool.submit(request_memory=64000, host=host)
    return module_pool


@pytest.fixture
def pool(lab, connect):
    connect(lab, read_only=True)
    with Pool.live(lab.address) as pool:
        until(pool, is_healthy)
        yield pool


def batches(snapshot):
    return build(snapshot, Target("batches"), causes=False)


def is_healthy(listing):
    return len(listing.rows) == 2 and not listing.notes


def until(pool, condition, question=batches):
    def refreshed():
        pool.refresh()
        pool.settle()
        answer = pool.ask(question)
        return answer if condition(answer) else None

    return wait_for(refreshed, "the pool to show the change")


def stale_schedds(listing):
    return [row.schedd for row in listing.rows if listing.stale(row)]


def test_a_stopped_schedd_delays_only_its_own_rows(lab, pool, monkeypatch):
    with lab.frozen("schedd", SECOND):
        before = pool.snapshot.readings[f"job counts|{FIRST}"]
        pool.refresh()

        def has_new_rows():
            pool.poll(1)  # It reports no news if the rows came while `refresh` still ran.
            return pool.snapshot.readings[f"job counts|{FIRST}"] is not before

        wait_for(has_new_rows, "rows")
        assert len(pool.attempt(batches).rows) == 2
        assert pool.busy
        pool.close()
        monkeypatch.setattr(JobCounts, "timeout", 1)
        listing = until(pool, lambda listing: stale_schedds(listing) == [SECOND])
        assert f"schedd {SECOND} is" in listing.notes[0].text
        assert "no answer within 1 s" in listing.notes[0].text
    monkeypatch.undo()
    until(pool, is_healthy)


def test_a_schedd_killed_during_a_refresh_is_stale_and_then_found_at_its_new_address(lab, pool):
    with lab.frozen("master", SECOND):
        lab.signal("schedd", signal.SIGSTOP, SECOND)
        pool.refresh()
        lab.signal("schedd", signal.SIGKILL, SECOND)
        listing = until(pool, stale_schedds)
        assert (len(listing.rows), stale_schedds(listing)) == (2, [SECOND])
        with Pool.live(lab.address) as newly_opened:
            partial = newly_opened.ask(batches)
        assert (len(partial.rows), partial.complete) == (1, False)
    until(pool, is_healthy)


def test_without_its_collector_the_pool_is_marked_stale_and_recovers(lab, pool, monkeypatch):
    with lab.frozen("master"):
        lab.signal("collector", signal.SIGSTOP)
        monkeypatch.setattr(DaemonAds, "timeout", 1)
        listing = until(pool, lambda listing: listing.notes)
        assert (len(listing.rows), "the data of the collector is" in listing.notes[0].text) == (2, True)
        monkeypatch.undo()
        pool.refresh()
        lab.signal("collector", signal.SIGKILL)
        until(pool, lambda listing: "Connection refused" in listing.notes[0].text)
        with Pool.live(lab.address) as newly_opened, pytest.raises(PoolwatchError, match="refused"):
            newly_opened.ask(batches)
    until(pool, is_healthy)


def test_without_the_negotiator_the_answer_stands_and_says_so(lab, pool):
    def answer(snapshot):
        return why(snapshot, f"{FIRST}#1.0")

    def doubts_negotiator(found):
        return any("negotiator" in text for text in (*found.unchecked, *(f.cause for f in found.findings)))

    until(pool, lambda found: not doubts_negotiator(found), answer)
    with lab.frozen("master"):
        lab.signal("negotiator", signal.SIGKILL)
        assert "request-too-large" in [f.cause for f in until(pool, doubts_negotiator, answer).findings]
    until(pool, lambda found: not doubts_negotiator(found), answer)


@pytest.mark.parametrize("hung", [False, True], ids=["dead", "hung"])
def test_a_list_of_collectors_fails_over(lab, pool, hung):
    with socket.socket() as first:
        first.bind(("127.0.0.1", 0))
        if hung:
            first.listen()
        with Pool.live(f"127.0.0.1:{first.getsockname()[1]},{lab.address}") as listed:
            assert set(listed.ask(daemons).schedds) == {FIRST, SECOND}


def test_when_no_collector_answers_each_is_named(pool):
    with socket.socket() as one, socket.socket() as other:
        for closed in (one, other):
            closed.bind(("127.0.0.1", 0))
        addresses = [f"127.0.0.1:{closed.getsockname()[1]}" for closed in (one, other)]
        with Pool.live(",".join(addresses)) as listed, pytest.raises(PoolwatchError) as failure:
            listed.ask(daemons)
    assert all(f"{address}: cannot connect" in str(failure.value) for address in addresses)
