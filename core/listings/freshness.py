"""What a listing says about the age of its data, and about what could not be read."""

from collections.abc import Iterable, Mapping

from poolwatch.core.listings.page import Note, Tone
from poolwatch.core.pool.query import Query, Reading
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.text import duration

Readings = Mapping[str, Reading]
"""By the daemon's name as a sentence would give it, such as "schedd ap1"."""


def at_hand(snapshot: Snapshot, query: Query) -> bool:
    """Whether it can be read without waiting."""
    reading = snapshot.readings.get(query.key)
    return snapshot.recorded or (reading is not None and not reading.pending)


def problems(snapshot: Snapshot, readings: Readings) -> tuple[Note, ...]:
    return tuple(_problem(snapshot, name, reading) for name, reading in readings.items() if reading.error)


def _problem(snapshot: Snapshot, name: str, reading: Reading) -> Note:
    if reading.pending:
        return Note(f"still waiting for {name}")
    if reading.stale:
        return Note(f"the data of {name} is {duration(snapshot.now - reading.read_at)} old: {reading.error}")
    return Note(f"nothing is shown from {name}: {reading.error}", Tone.BAD)


def oldest(readings: Iterable[Reading]) -> float | None:
    return min((reading.read_at for reading in readings if not reading.absent), default=None)
