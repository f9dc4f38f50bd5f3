"""Expressions that read the clock, and so come true by waiting."""

from bisect import bisect_left
from collections.abc import Callable

from msgspec.structs import replace

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.matching import bits
from poolwatch.core.matching.table import Column, Table
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.negotiation.offers import amounts
from poolwatch.core.pool.expression import at_time
from poolwatch.core.text import duration

_DAY = 24 * 60
_MINUTES_AHEAD = 7 * _DAY
_STEP = 5
_RUN_TIME = "totaljobruntime"


def comes_true(is_true_after: Callable[[int], object]) -> float | None:
    """In how many seconds, if within a week. It is taken to stay true once it is."""
    if is_true_after(0):
        return 0
    if not is_true_after(60 * _MINUTES_AHEAD):
        return None
    return bisect_left(range(60 * _MINUTES_AHEAD), True, key=lambda seconds: bool(is_true_after(seconds)))


def matches_after(case: Case) -> float | None:
    """For a job that no slot would take now."""
    offers, empty = case.offers, case.offers.empty
    policy = case.slot_clause("MY.Requirements", empty.everything)
    of_slots = (text for name in policy.slot_attributes for text in empty.column(name).expressions)
    if all(at_time(text, 0) == text for text in (*case.subject.ad.values(), *of_slots)):
        return None

    def matches(seconds: int) -> int:
        return case.fit.on(_later(empty, seconds)) & ~offers.offline & ~offers.draining

    return empty.remember((matches_after, case.subject), lambda: comes_true(matches))


def holds_after(clause: Clause) -> float | None:
    """For one that fails on all its rows now."""
    if at_time(clause.text, 0) == clause.text and _RUN_TIME not in clause.slot_attributes:
        return None
    return comes_true(lambda seconds: replace(clause, table=_later(clause.table, seconds)).passing)


def by_waiting(seconds: float | None) -> str:
    return f" That comes true in {duration(seconds)}." if seconds else ""


def _later(table: Table, seconds: int) -> Table:
    def column(name: str) -> Column:
        now = table.column(name)
        if name != _RUN_TIME:
            return now
        return Column(now.partition, [text and f"{text} + {seconds}" for text in now.texts])

    return table.remember((_later, seconds), lambda: Table(table.size, table.now + seconds, column))


def opens_after(case: Case, rows: int) -> float | None:
    """When the time of day lets it onto the first of these slots. Such a window closes again, so all
    of a week is tried."""
    empty, row = case.offers.empty, bits.first(rows)
    if row < 0 or (empty.column("clockmin").missing and empty.column("clockday").missing):
        return None
    minute, day = (amounts(empty, name)[row] for name in ("ClockMin", "ClockDay"))
    times = range(int(minute) // _STEP * _STEP + _STEP, int(minute) + _MINUTES_AHEAD, _STEP)

    def column(name: str) -> Column:
        if name == "clockmin":
            return Column.of(str(time % _DAY) for time in times)
        if name == "clockday":
            return Column.of(str((int(day) + time // _DAY) % 7) for time in times)
        return Column.constant(empty.column(name)[row], len(times))

    week = empty.remember((opens_after, row), lambda: Table(len(times), empty.now, column))
    first = bits.first(case.fit.on(week))
    return 60 * (times[first] - minute) if first >= 0 else None
