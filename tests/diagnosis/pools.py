"""Recorded pools, and variations on them that no scenario stages."""

from msgspec.structs import replace

from lab.captures import capture_of
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import quote
from poolwatch.core.pool.pool import Pool
from poolwatch.core.pool.query import Reading
from poolwatch.core.pool.snapshot import Snapshot


def recorded(name):
    return Pool.recorded(capture_of(name)).snapshot


def with_readings(snapshot, prefix, change):
    assert any(key.startswith(prefix) for key in snapshot.readings)
    readings = {
        key: change(each) if key.startswith(prefix) else each for key, each in snapshot.readings.items()
    }
    return Snapshot(snapshot.collector, readings, snapshot.now, recorded=True)


def with_ads(snapshot, prefix, **expressions):
    edits = Ad.of_expressions(expressions)
    return with_readings(
        snapshot, prefix, lambda each: replace(each, ads=tuple(ad.overlaid(edits) for ad in each.ads))
    )


def with_knobs(snapshot, values):
    return with_ads(snapshot, "knobs|negotiator", **{name: quote(text) for name, text in values.items()})


def refusing(snapshot, prefix):
    return with_readings(snapshot, prefix, lambda _: Reading(error="access was refused"))
