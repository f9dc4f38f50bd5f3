import errno
import gzip
import os
import pickle
import random
import resource
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool import capture
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.query import Reading
from poolwatch.core.pool.snapshot import Snapshot

HEADER = b"poolwatch capture 1\n"
SNAPSHOT = Snapshot(
    "cm.example.org",
    {
        "daemons": Reading(
            (Ad.of(Name="界\udcff\x1b", Cpus=4), Ad.of(Cpus=4.5)), 1e9, attributes=frozenset("x")
        ),
        "job sets|ap": Reading(read_at=0.0, error="no answer"),
    },
    1e9 + 5,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "pool.capture"


def test_a_capture_is_private_and_comes_back_exactly(path):
    capture.save(SNAPSHOT, path)
    loaded = capture.load(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert (loaded.collector, loaded.now, loaded.recorded) == ("cm.example.org", 1e9 + 5, True)
    daemons, jobs = loaded.readings.values()
    assert daemons.ads == SNAPSHOT.readings["daemons"].ads
    assert (daemons.ads[0].text("name"), daemons.ads[0].spelling("cpus")) == ("界\udcff\x1b", "Cpus")
    assert (daemons.attributes, jobs.absent, jobs.error) == ({"x"}, True, "no answer")


def packed(body):
    return gzip.compress(HEADER + body)


def with_ads(ads):
    reading = b'{"read_at":1,"error":"","attributes":[],"assignments":[["A","1"]],"ads":%s}' % ads
    return packed(b'{"collector":"c","now":1,"readings":{"daemons":%s}}' % reading)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"", "not a poolwatch capture"),
        (b"MyType = 1\n", "not a poolwatch capture"),
        (pickle.dumps({"a": 1}), "not a poolwatch capture"),
        (gzip.compress(b"{}"), "not a poolwatch capture"),
        (gzip.compress(b"poolwatch capture 2\n{}"), "format 2, which needs a newer poolwatch"),
        (capture.encode(SNAPSHOT)[:-9], "cut short"),
        (packed(b"[]"), "damaged"),
        (packed(b'{"collector":"c","now":1e300,"readings":{}}'), "damaged"),
        (packed(b'{"x":' + b"[" * 100_000), "damaged"),
        (with_ads(b"[[1]]"), "damaged"),
        (with_ads(b"[[-1]]"), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_or_broken_file_is_refused_with_the_cause(path, content, named):
    path.write_bytes(content)
    with pytest.raises(PoolwatchError, match=named):
        capture.load(path)


def test_no_cut_or_flipped_bit_changes_the_data_unnoticed(path):
    whole, chance = capture.encode(SNAPSHOT), random.Random(1)
    for place in range(len(whole)):
        flipped = bytearray(whole)
        flipped[place] ^= 1 << chance.randrange(8)
        for content in (whole[:place], flipped):
            path.write_bytes(content)
            try:
                loaded = capture.load(path)
            except PoolwatchError:
                continue
            assert capture.encode(loaded) == whole  # gzip's own header has bits that mean nothing.


def test_what_is_not_a_file_is_neither_read_nor_replaced(path):
    with pytest.raises(PoolwatchError, match="No such file"):
        capture.load(path)
    os.mkfifo(path)
    with pytest.raises(PoolwatchError, match="not a regular file"):
        capture.load(path)
    with pytest.raises(PoolwatchError, match="not a regular file"):
        capture.save(SNAPSHOT, path)


@pytest.mark.parametrize("filler", [b" ", b"[],", b"0,"])
def test_an_oversized_capture_is_refused_in_little_memory(path, filler):
    path.write_bytes(packed(b"") + gzip.compress(filler * (4 << 20)) * 2000)
    done = subprocess.run(
        [Path(sys.executable).with_name("poolwatch"), "jobs", "--from", path],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (150 << 20, 150 << 20)),
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert "is too large: the limits are 256 MB unpacked" in done.stderr


def test_a_capture_that_could_not_be_opened_is_not_written(path, monkeypatch):
    monkeypatch.setattr(capture, "MOST_LISTS", 3)
    with pytest.raises(PoolwatchError, match="too large"):
        capture.save(SNAPSHOT, path)
    assert not path.exists()


def test_a_write_that_runs_out_of_room_leaves_the_earlier_file(path):
    path.write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        with pytest.raises(PoolwatchError, match=os.strerror(errno.EFBIG)):
            capture.save(SNAPSHOT, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "earlier")
