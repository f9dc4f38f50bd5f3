"""Columns and wordings that several listings share."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import TypeVar

from poolwatch.core.listings.listing import Column, amount
from poolwatch.core.listings.page import Cut, Tone
from poolwatch.core.pool.jobs import JobSet
from poolwatch.core.report import Line
from poolwatch.core.text import duration, short_name

R = TypeVar("R")


@lru_cache(maxsize=1 << 15)
def natural(name: str) -> str:
    """What to sort a name by, so that wn2 comes before wn10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(10), name)


def first_of(names: Sequence[str]) -> str:
    """The first, and how many follow: `ann +2`."""
    return f"{names[0]} +{len(names) - 1}" if len(names) > 1 else "".join(names) or "-"


def submitters_column(
    key: str, title: str, value: Callable[[R], tuple[str, ...]], drop: int = 0
) -> Column[R]:
    return Column(
        key,
        title,
        value,
        lambda names: first_of(list(map(short_name, names))),
        width=10,
        drop=drop,
        cut=Cut.GROUP,
    )


def sentence(text: str | None, label: str | None = None) -> tuple[Line, ...]:
    """A row's detail, if there is anything to say."""
    return (Line(text, (label or "").capitalize()),) if text else ()


def user_and_group(like: JobSet) -> tuple[str, str | None]:
    """The negotiator too takes what follows the last dot for the user."""
    group, _, user = like.ad.text("AccountingGroup").rpartition(".")
    return user or short_name(like.submitter), group or None


def submitter_columns(
    submitter: Callable[[R], str], user: Callable[[R], str], group: Callable[[R], str | None], shown: bool
) -> list[Column[R]]:
    """User and group are apart, since a narrow column would cut a submitter's name before the user."""
    return [
        Column("submitter", "", submitter),
        Column("user", "User" * shown, user, width=8, drop=1),
        Column("group", "Group" * shown, group, width=10, drop=5),
    ]


def schedd_column(value: Callable[[R], str], schedds: Collection[str], drop: int = 1) -> Column[R]:
    """Shown if there are several schedds, and without a domain that they all share."""
    domains = {"".join(name.partition(".")[1:]) for name in schedds}
    shared = domains.pop() if len(domains) == 1 < len(schedds) else ""
    return Column(
        "schedd",
        "Schedd" * (len(schedds) > 1),
        value,
        lambda name: name.removesuffix(shared),
        width=8,
        drop=drop,
    )


def age_column(
    key: str, title: str, timestamp: Callable[[R], float | None], now: float, drop: int = 0
) -> Column[R]:
    """Seconds since a time."""

    def age(row: R) -> int | None:
        since = timestamp(row)
        return max(0, int(now - since)) if since else None

    return amount(key, title, age, duration, drop=drop)


def count_columns(count: Callable[[R, str], float | None], drop: int = 0) -> list[Column[R]]:
    """Running, idle and held jobs."""

    def column(status: str, title: str, tone: Tone) -> Column[R]:
        return amount(status, title, lambda row: count(row, status), tone=tone, drop=drop)

    return [
        column("running", "Run", Tone.RUNNING),
        column("idle", "Idle", Tone.IDLE),
        column("held", "Held", Tone.BAD),
    ]
