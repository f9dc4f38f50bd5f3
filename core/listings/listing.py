"""A table: typed rows, and the columns that read them.

A listing holds functions, so it stays in the process that built it and hands out pages.
Nothing is formatted until it is asked for, so that a long listing costs little.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Generic, TypeVar

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.page import BAR_WIDTH, Cell, Heading, Note, Page, Row, Target, Tone
from poolwatch.core.report import Bar, Line, Link
from poolwatch.core.text import listed, number, printable

R = TypeVar("R")

Value = str | int | float | bool | tuple[str, ...] | None
"""None is unknown or not applicable: null in JSON, a dash on screen, last in any order."""

_MEASURED_ROWS = 200


@dataclass(frozen=True)
class Column(Generic[R]):
    key: str
    """Its field in the JSON, and its name for sorting."""
    title: str
    """Empty for a column that is only in the JSON."""
    value: Callable[[R], Value]
    text: Callable[[Any], str] = str
    """Words for a value other than None."""
    tone: Tone | Callable[[R], Tone] = Tone.PLAIN
    bar: Callable[[R], Bar | None] | None = None
    indent: Callable[[R], int] | None = None
    """Depth in a tree."""
    order: Callable[[R], Any] | None = None
    """What to sort by, if not the value."""
    numeric: bool = False
    """Aligned to the right, and passed over by the text filter."""
    width: int | None = None
    """The least that it may be cut to. None: never cut."""
    drop: int = 0
    """Where room is short, the highest goes first. 0 is essential."""

    def words(self, row: R) -> str:
        value = self.value(row)
        words = "-" if value is None else printable(self.text(value))
        return "  " * self.indent(row) + words if self.indent else words

    def cell(self, row: R) -> Cell:
        tone = self.tone(row) if callable(self.tone) else self.tone
        return Cell(self.words(row), tone if self.value(row) else Tone.MUTED, self.bar and self.bar(row))


def amount(
    key: str,
    title: str,
    value: Callable[[R], float | None],
    text: Callable[[float], str] = number,
    *,
    tone: Tone | Callable[[R], Tone] = Tone.PLAIN,
    bar: Callable[[R], Bar | None] | None = None,
    drop: int = 0,
) -> Column[R]:
    """A column of numbers."""
    return Column(key, title, value, text, tone, bar, numeric=True, drop=drop)


@dataclass(frozen=True)
class Listing(Generic[R]):
    noun: str
    """What the rows are, in the plural."""
    columns: Sequence[Column[R]]
    rows: Sequence[R]
    id: Callable[[R], str]
    """Unique in the listing, and the same from one refresh to the next."""
    target: Callable[[R], Target | None] = lambda row: None
    """Where Enter leads."""
    ad: Callable[[R], Mapping[str, str] | None] = lambda row: None
    """The whole ad behind a row, as attribute to expression. May need more of the snapshot."""
    subject: Callable[[R], Link | None] = lambda row: None
    """The jobs, machine or submitter that an action on the row is for. May need more of the snapshot."""
    stale: Callable[[R], bool] = lambda row: False
    """True where the daemon has stopped answering and the row is the last that was known."""
    detail: Callable[[R], tuple[Line, ...]] = lambda row: ()
    """A line or two that the console shows for the row under its cursor."""
    notes: tuple[Note, ...] = ()
    read_at: float | None = None
    """When the oldest of its data was read."""

    def sorted(self, key: str, descending: bool = False) -> "Listing[R]":
        column = self._column(key)
        values: list[Any] = list(map(column.order or column.value, self.rows))
        known = [index for index, value in enumerate(values) if value is not None]
        known.sort(key=values.__getitem__, reverse=descending)
        known += [index for index, value in enumerate(values) if value is None]
        return replace(self, rows=[self.rows[index] for index in known])

    def filtered(self, text: str) -> "Listing[R]":
        """The rows that have every word, and no `!word`, in their text columns. Case-blind."""
        words = [word for word in text.casefold().split() if word != "!"]
        if not words:
            return self
        kept: Sequence[int] = range(len(self.rows))
        lines = self._lines
        for word in words:
            sought, wanted = word.removeprefix("!"), not word.startswith("!")
            kept = [index for index in kept if (sought in lines[index]) is wanted]
        return replace(self, rows=[self.rows[index] for index in kept])

    def index(self, row_id: str) -> int | None:
        """Where the row with this id is now, if it is still here."""
        return next(compress(range(len(self.rows)), map(row_id.__eq__, map(self.id, self.rows))), None)

    def page(self, start: int, count: int, measure: Callable[[str], int] = len) -> Page:
        """Format `count` rows. `measure` gives the cells that a text takes on a terminal."""
        shown = [column for column in self.columns if column.title]
        rows = self.rows[start : start + count]
        # Widths come from all over the listing, so that columns stay put as it scrolls.
        sample = self.rows[:: len(self.rows) // _MEASURED_ROWS + 1] if len(rows) < len(self.rows) else ()
        cells = [[column.cell(row) for row in rows] for column in shown]
        headings = tuple(
            _heading(column, {*(cell.text for cell in down), *map(column.words, sample)}, measure)
            for column, down in zip(shown, cells, strict=True)
        )
        drawn = tuple(
            Row(self.id(row), across, self.target(row), self.stale(row), self.detail(row))
            for row, across in zip(rows, zip(*cells, strict=True), strict=True)
        )
        return Page(headings, drawn, start, len(self.rows), self.noun, self.notes, self.read_at)

    def records(self) -> list[dict[str, Value]]:
        """Every row's exact values, by column key."""
        return [{column.key: column.value(row) for column in self.columns} for row in self.rows]

    def _column(self, key: str) -> Column[R]:
        for column in self.columns:
            if column.key == key.casefold():
                return column
        keys = [column.key for column in self.columns]
        raise PoolwatchError(f"{self.noun} have no column {key!r}; they have {listed(keys, len(keys))}")

    @cached_property
    def _lines(self) -> list[str]:
        """Each row's searchable text. Values repeat, so each distinct one is put in words once."""
        texts = []
        for column in self.columns:
            if column.title and not column.numeric:
                values = list(map(column.value, self.rows))
                words = {value: "" if value is None else column.text(value) for value in set(values)}
                texts.append(map(words.__getitem__, values))
        lines = list(map(str.casefold, map("\n".join, zip(*texts, strict=True))))
        return lines or [""] * len(self.rows)


def _heading(column: Column[R], texts: set[str], measure: Callable[[str], int]) -> Heading:
    content = max(map(measure, texts), default=0) + (BAR_WIDTH + 1 if column.bar else 0)
    wanted = max(content, len(column.title))
    least = min(wanted, column.width or wanted)
    return Heading(column.key, column.title, column.numeric, least, wanted, column.drop)
