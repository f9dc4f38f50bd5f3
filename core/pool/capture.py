"""Captures: a snapshot as gzipped JSON. Nothing in one is ever executed."""

import gzip
import tempfile
import zlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.query import Reading
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.text import size

VERSION = 1
MOST_BYTES = 256 << 20
"""Unpacked. A pool of a million jobs and 200,000 slots takes about half of it."""
MOST_LISTS = 4_000_000
"""Each ad is one, and so is each distinct assignment."""
MOST_VALUES = 40_000_000

_MAGIC = b"poolwatch capture "
_Time = Annotated[float, Meta(ge=0, le=1e11)]


class _Reading(Struct):
    """Each distinct `[name, expression]` is listed once, and an ad is a list of their positions."""

    read_at: _Time
    error: str
    attributes: list[str]
    assignments: list[tuple[str, str]]
    ads: list[list[Annotated[int, Meta(ge=0)]]]


class _Capture(Struct):
    collector: str
    now: _Time
    readings: dict[str, _Reading]


def encode(snapshot: Snapshot) -> bytes:
    readings = {_utf8(key): _pack(reading) for key, reading in sorted(snapshot.readings.items())}
    body = msgspec.json.encode(_Capture(_utf8(snapshot.collector), snapshot.now, readings))
    _check_size([body], "the capture")
    return gzip.compress(b"%s%d\n%s" % (_MAGIC, VERSION, body), compresslevel=4, mtime=0)


def save(snapshot: Snapshot, path: Path) -> None:
    """Write with mode 0600. A failure leaves any earlier file as it was."""
    data = encode(snapshot)
    try:
        if path.exists() and not path.is_file():
            raise PoolwatchError(f"cannot write {path}: it is not a regular file")
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".poolwatch-") as folder:
            draft = Path(folder, "capture")
            draft.touch(0o600)
            draft.write_bytes(data)
            draft.replace(path)
    except OSError as error:
        raise PoolwatchError(f"cannot write {path}: {error.strerror}") from None


def load(path: Path, only_schedds: tuple[str, ...] = ()) -> Snapshot:
    try:
        stored = msgspec.json.decode(_unzip(path), type=_Capture)
        readings = {key: _unpack(reading) for key, reading in stored.readings.items()}
    except gzip.BadGzipFile as error:
        problem = "is not a poolwatch capture" if "Not a gzip" in str(error) else f"is damaged: {error}"
        raise PoolwatchError(f"{path} {problem}") from None
    except OSError as error:
        raise PoolwatchError(f"cannot read {path}: {error.strerror}") from None
    except MemoryError:
        raise PoolwatchError(f"there is not enough memory to open {path}") from None
    except EOFError:
        raise PoolwatchError(f"{path} is cut short; copy or capture it again") from None
    except (zlib.error, ValueError, IndexError, RecursionError) as error:
        raise PoolwatchError(f"{path} is damaged: {error}") from None
    return Snapshot(stored.collector, readings, stored.now, only_schedds=only_schedds, recorded=True)


def _unzip(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise PoolwatchError(f"cannot read {path}: it is not a regular file")
    with gzip.open(path) as stream:
        header = stream.readline(40)
        version = header.removeprefix(_MAGIC).strip()
        if not header.startswith(_MAGIC) or not version.isdigit():
            raise PoolwatchError(f"{path} is not a poolwatch capture")
        if int(version) > VERSION:
            raise PoolwatchError(f"{path} has format {int(version)}, which needs a newer poolwatch")
        # Measure before keeping anything, so that an oversized file costs no memory.
        _check_size(iter(partial(stream.read, 1 << 20), b""), str(path))
        stream.seek(len(header))
        return stream.read()


def _check_size(chunks: Iterable[bytes], name: str) -> None:
    """A few bytes of JSON can stand for a whole ad or value, so those are counted too."""
    length = containers = values = 0
    for chunk in chunks:
        length += len(chunk)
        containers += chunk.count(b"[") + chunk.count(b"{")
        values += chunk.count(b",")
        if length > MOST_BYTES or containers > MOST_LISTS or values > MOST_VALUES:
            limits = f"{size(MOST_BYTES >> 20)} unpacked, {MOST_LISTS:,} lists and {MOST_VALUES:,} values"
            raise PoolwatchError(f"{name} is too large: the limits are {limits}")


def _pack(reading: Reading) -> _Reading:
    positions: dict[tuple[str, str], int] = {}
    ads = [[positions.setdefault(pair, len(positions)) for pair in ad.items()] for ad in reading.ads]
    spellings: dict[str, str] = {}
    for shared in {id(ad.spellings): ad.spellings for ad in reading.ads}.values():
        spellings.update(shared)
    assignments = [(spellings.get(name, name), text) for name, text in positions]
    return _Reading(reading.read_at, _utf8(reading.error), sorted(reading.attributes), assignments, ads)


def _utf8(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _unpack(stored: _Reading) -> Reading:
    keys = {name: name.lower() for name, _ in stored.assignments}
    spellings = {key: name for name, key in keys.items()}
    pairs = [(keys[name], text) for name, text in stored.assignments]
    ads = tuple(Ad(map(pairs.__getitem__, positions)) for positions in stored.ads)
    for ad in ads:
        ad.spellings = spellings
    return Reading(ads, stored.read_at, stored.error, frozenset(stored.attributes))
