"""The fetching loop, with queries that read files so that a test decides what each fetch finds."""

import os
import signal
import time
from pathlib import Path

import pytest

from lab.waiting import wait_for
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.pool import CHEAP, MOST_CHILDREN, Pool
from poolwatch.core.pool.query import Query
from poolwatch.core.pool.snapshot import Missing, Snapshot, derived


class FileText(Query, frozen=True):
    """Waits while the file says "hang", and crashes if it says "crash"."""

    path: Path

    @property
    def key(self):
        return self.path.name

    def fetch(self):
        while not (text := self.path.read_text()) or text == "hang":
            time.sleep(0.01)
        if text == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        return [Ad.of(Text=text, Asked=" ".join(sorted(self.attributes)), Pid=os.getpid())]


class PrivateText(FileText, frozen=True):
    saved = False


@pytest.fixture
def pool():
    with Pool(Snapshot("cm", {}, time.time()), interval=3600) as pool:
        yield pool


@pytest.fixture
def source(tmp_path):
    def make(name, text, kind=FileText):
        (tmp_path / name).write_text(text)
        return kind(tmp_path / name)

    return make


def read(pool, query, **choices):
    return pool.ask(lambda snapshot: snapshot.read(query), **choices)


def reread(pool, query):
    pool.refresh()
    pool.settle()
    return read(pool, query)


def text(reading):
    return reading.ads[0].text("Text")


def test_evidence_is_fetched_in_a_child_and_once(pool, source):
    query = source("a", "one")
    first = read(pool, query)
    assert first.ads[0].integer("Pid") != os.getpid()
    source("a", "two")
    assert not pool.poll()
    assert read(pool, query) is first
    assert text(reread(pool, query)) == "two"


def test_polling_renews_what_is_due_unless_paused(pool, source):
    query = source("a", "one")
    read(pool, query)
    source("a", "two")
    pool.interval = 0
    pool.poll(paused=True)
    assert not pool.busy
    wait_for(lambda: pool.poll(0.05), "a refresh", pause=0)
    assert text(read(pool, query)) == "two"


class DearText(FileText, frozen=True):
    def fetch(self):
        while time.process_time() < 2 * CHEAP:
            pass
        return super().fetch()


@pytest.mark.parametrize(("kind", "renewed"), [(FileText, True), (DearText, False)])
def test_only_a_pool_that_is_dear_to_read_rests_longer_while_unattended(
    pool, source, monkeypatch, kind, renewed
):
    read(pool, source("a", "one", kind))
    later = time.monotonic() + 1.5 * pool.interval
    monkeypatch.setattr(time, "monotonic", lambda: later)
    source("a", "hang")
    pool.poll(unattended=True)
    assert pool.busy == renewed
    pool.poll()
    assert pool.busy


def test_more_attributes_are_fetched_on_top_of_the_earlier_ones(pool, source):
    path = source("a", "one").path
    read(pool, FileText(path, attributes=frozenset({"x"})))
    assert read(pool, FileText(path, attributes=frozenset({"y"}))).ads[0].text("Asked") == "x y"


def test_after_a_crash_the_last_data_is_marked_stale_until_it_recovers(pool, source):
    query = source("a", "one")
    good = read(pool, query)
    source("a", "crash")
    stale = reread(pool, query)
    assert (stale.stale, text(stale), stale.read_at) == (True, "one", good.read_at)
    assert "crashed" in stale.error
    source("a", "two")
    recovered = reread(pool, query)
    assert (recovered.error, text(recovered)) == ("", "two")


def test_what_was_never_read_is_absent_not_empty(pool, tmp_path):
    reading = read(pool, FileText(tmp_path / "none"))
    assert (reading.absent, reading.stale) == (True, False)
    assert "No such file" in reading.error


def test_a_slow_answer_is_pending_and_arrives_later(pool, source):
    query = source("a", "hang")
    assert read(pool, query, patience=0).pending
    source("a", "late")
    pool.settle()
    assert text(read(pool, query)) == "late"


def test_hung_calls_do_not_keep_others_from_their_turn(pool, source):
    hung = [source(f"hung{number}", "hang") for number in range(MOST_CHILDREN)]
    with pytest.raises(Missing):
        pool.attempt(lambda snapshot: snapshot.require(*hung))
    assert text(read(pool, source("a", "one"))) == "one"


def test_closing_leaves_no_child(pool, source):
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    before = children.read_text()
    read(pool, source("a", "hang"), patience=0)
    assert children.read_text() != before
    pool.close()
    assert children.read_text() == before


def test_what_nobody_looks_at_is_dropped(pool, source):
    kept = source("kept", "one")
    read(pool, source("dropped", "one"))
    for _ in range(3):
        reread(pool, kept)
    assert list(pool.snapshot.readings) == ["kept"]


def test_a_derived_value_lasts_until_one_of_its_sources_changes(pool, source):
    query, computed = source("a", "one"), []

    @derived
    def shouted(snapshot):
        computed.append(text(snapshot.read(query)).upper())
        return computed[-1]

    pool.ask(shouted)
    read(pool, source("b", "other"))
    assert (pool.ask(shouted), computed) == ("ONE", ["ONE"])
    source("a", "two")
    reread(pool, query)
    assert pool.ask(shouted) == "TWO"


def test_a_capture_answers_without_fetching_and_lacks_what_is_private(pool, source, tmp_path):
    public, private = source("a", "one"), source("b", "secret", PrivateText)
    pool.ask(lambda snapshot: snapshot.require(public, private))
    pool.save(tmp_path / "capture")
    source("a", "two")
    recorded = Pool.recorded(tmp_path / "capture")
    assert text(reread(recorded, public)) == "one"
    assert read(recorded, private).error == "the capture does not hold it"
