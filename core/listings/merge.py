"""The same listing of several pools, as one."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from operator import itemgetter
from typing import Any, TypeVar

from msgspec import structs

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.listing import Column, Listing
from poolwatch.core.listings.page import Note, Target, Tone

T = TypeVar("T")
PoolRow = tuple[str, Any]


def answered(outcomes: Mapping[str, T | PoolwatchError]) -> dict[str, T]:
    """The answers of the pools that gave one. Raises PoolwatchError if none did."""
    answers = {pool: each for pool, each in outcomes.items() if not isinstance(each, PoolwatchError)}
    if not answers:
        raise PoolwatchError("\n".join(dict.fromkeys(map(str, outcomes.values()))))
    return answers


def merged(outcomes: Mapping[str, Listing[Any] | PoolwatchError]) -> Listing[Any]:
    """Rows become (pool name, row). A pool that failed becomes a note, unless all did."""
    listings = answered(outcomes)
    failures = {pool: each for pool, each in outcomes.items() if isinstance(each, PoolwatchError)}
    first = next(iter(listings.values()))
    if len(outcomes) == 1:
        return first

    def target(row: PoolRow) -> Target | None:
        found = listings[row[0]].target(row[1])
        return found and structs.replace(found, scope=structs.replace(found.scope, pool=row[0]))

    columns = [
        _joined({pool: listing.columns[index] for pool, listing in listings.items()})
        for index in range(len(first.columns))
    ]
    notes = [
        Note(f"{pool}: {note.text}", note.tone) for pool, each in listings.items() for note in each.notes
    ]
    notes += [
        Note(f"nothing is shown from pool {pool}: {error}", Tone.BAD) for pool, error in failures.items()
    ]
    return Listing(
        first.noun,
        [columns[0], Column("pool", "Pool", itemgetter(0), width=8), *columns[1:]],
        [(pool, row) for pool, listing in listings.items() for row in listing.rows],
        id=lambda row: f"{row[0]}|{listings[row[0]].id(row[1])}",
        target=target,
        ad=_by_pool({pool: listing.ad for pool, listing in listings.items()}),
        subject=_by_pool({pool: listing.subject for pool, listing in listings.items()}),
        stale=_by_pool({pool: listing.stale for pool, listing in listings.items()}),
        detail=_by_pool({pool: listing.detail for pool, listing in listings.items()}),
        notes=tuple(notes),
        read_at=min((listing.read_at for listing in listings.values() if listing.read_at), default=None),
    )


def _joined(columns: Mapping[str, Column[Any]]) -> Column[PoolRow]:
    """A column is shown if any pool shows it. Each pool's rows are read by that pool's functions."""
    first = max(columns.values(), key=lambda column: bool(column.title))
    readers: dict[str, Any] = {
        name: _by_pool({pool: getattr(column, name) for pool, column in columns.items()})
        for name in ("value", "tone", "bar", "indent", "order")
        if callable(getattr(first, name))
    }
    return replace(first, **readers)


def _by_pool(functions: Mapping[str, Callable[[Any], T]]) -> Callable[[PoolRow], T]:
    return lambda row: functions[row[0]](row[1])
