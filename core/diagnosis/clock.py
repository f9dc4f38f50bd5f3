"""Expressions that read the clock, and so come true by waiting."""

from bisect import bisect_left
from collections.abc import Callable

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.matching.table import Table
from poolwatch.core.pool.expression import at_time

_MINUTES_AHEAD = 7 * 24 * 60


def comes_true(is_true_after: Callable[[int], object]) -> float | None:
    """In how many seconds, to the minute, if within a week. It is taken to stay true once it is."""
    if is_true_after(0):
        return 0
    if not is_true_after(60 * _MINUTES_AHEAD):
        return None
    return 60 * bisect_left(
        range(_MINUTES_AHEAD), True, key=lambda minutes: bool(is_true_after(60 * minutes))
    )


def matches_after(case: Case) -> float | None:
    """For a job that no slot would take now."""
    offers, empty = case.offers, case.offers.empty
    policy = case.slot_clause("MY.Requirements", empty.everything)
    of_slots = (text for name in policy.slot_attributes for text in empty.column(name).expressions)
    if all(at_time(text, 0) == text for text in (*case.subject.ad.values(), *of_slots)):
        return None

    def matches(seconds: int) -> int:
        then = empty.remember((Table, seconds), lambda: Table(empty.size, empty.now + seconds, empty.column))
        return case.fit.on(then) & ~offers.offline & ~offers.draining

    return empty.remember((matches_after, case.subject), lambda: comes_true(matches))
