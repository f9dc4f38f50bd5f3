"""A table: typed rows, and the columns that read them.

A listing holds functions, so it stays in the process that built it and hands out pages.
Nothing is formatted until it is asked for, so that a long listing costs little.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, repeat
from operator import contains, not_
from typing import Any, Generic, TypeVar

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.page import BAR_WIDTH, Cell, Cut, Heading, Note, Page, Row, Target, Tone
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
    """Where room is short, the highest goes first. 0 is essential, and VITAL outlasts even that."""
    cut: Cut = Cut.END

    def words(self, rows: Sequence[R]) -> list[str]:
        """Each row's printable text. Values repeat, so each distinct one is put in words once."""
        values: list[Any] = list(map(self.value, rows))
        distinct = set(values) - {None}
        if self.text is str and set(map(type, distinct)) == {str} and all(map(str.isprintable, distinct)):
            words = ["-" if value is None else value for value in values]
        else:
            spelt = {value: printable(self.text(value)) for value in distinct}
            words = list(map(spelt.get, values, repeat("-")))
        if self.indent:
            return ["  " * self.indent(row) + text for row, text in zip(rows, words, strict=True)]
        return words

    def cells(self, rows: Sequence[R]) -> list[Cell]:
        return [
            Cell(text, self.tone_of(row), self.bar and self.bar(row))
            for row, text in zip(rows, self.words(rows), strict=True)
        ]

    def tone_of(self, row: R) -> Tone:
        if not self.value(row):
            return Tone.MUTED
        return self.tone(row) if callable(self.tone) else self.tone

    def heading(self, texts: Iterable[str], measure: Callable[[str], int]) -> Heading:
        content = max(map(measure, set(texts)), default=0) + (BAR_WIDTH + 1 if self.bar else 0)
        wanted = max(content, len(self.title))
        least = min(wanted, self.width or wanted)
        return Heading(self.key, self.title, self.numeric, least, wanted, self.drop, self.cut)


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

    @property
    def complete(self) -> bool:
        """False if the rows of some daemon or pool are missing."""
        return all(note.tone is not Tone.BAD for note in self.notes)

    def sorted(self, key: str, descending: bool = False) -> "Listing[R]":
        column = self._column(key)
        values: list[Any] = list(map(column.order or column.value, self.rows))
        known = [index for index, value in enumerate(values) if value is not None]
        known.sort(key=values.__getitem__, reverse=descending)
        known += [index for index, value in enumerate(values) if value is None]
        return replace(self, rows=[self.rows[index] for index in known])

    def filtered(self, text: str) -> "Listing[R]":
        """The rows that have every word, and no `!word`, in their text columns. Case-blind."""
        masks = []
        for word in set(text.casefold().split()) - {"!"}:
            having = map(contains, self._lines, repeat(word.removeprefix("!")))
            masks.append(map(not_, having) if word.startswith("!") else having)
        kept = map(all, zip(*masks, strict=True))
        return replace(self, rows=list(compress(self.rows, kept))) if masks else self

    def index(self, row_id: str) -> int | None:
        """Where the row with this id is now, if it is still here."""
        return next(compress(range(len(self.rows)), map(row_id.__eq__, map(self.id, self.rows))), None)

    def page(self, start: int, count: int, measure: Callable[[str], int] = len) -> Page:
        """Format `count` rows. `measure` gives the cells that a text takes on a terminal."""
        shown = [column for column in self.columns if column.title]
        rows = self.rows[start : start + count]
        # Widths come from all over the listing, so that columns stay put as it scrolls.
        sample = self.rows[:: len(self.rows) // _MEASURED_ROWS + 1] if len(rows) < len(self.rows) else ()
        cells = [column.cells(rows) for column in shown]
        headings = tuple(
            column.heading([*(cell.text for cell in down), *column.words(sample)], measure)
            for column, down in zip(shown, cells, strict=True)
        )
        drawn = tuple(
            Row(self.id(row), across, self.target(row), self.stale(row), self.detail(row))
            for row, across in zip(rows, zip(*cells, strict=True), strict=True)
        )
        return Page(headings, drawn, start, len(self.rows), self.noun)

    def records(self) -> list[dict[str, Value]]:
        """Every row's exact values, by column key."""
        keys = [column.key for column in self.columns]
        values = zip(*(map(column.value, self.rows) for column in self.columns), strict=True)
        return [dict(zip(keys, across, strict=True)) for across in values]

    def _column(self, key: str) -> Column[R]:
        for column in self.columns:
            if column.key == key.casefold():
                return column
        keys = [column.key for column in self.columns]
        raise PoolwatchError(f"{self.noun} have no column {key!r}; they have {listed(keys, len(keys))}")

    @cached_property
    def _lines(self) -> list[str]:
        """Each row's searchable text."""
        texts = [column.words(self.rows) for column in self.columns if column.title and not column.numeric]
        return list(map(str.casefold, map("\n".join, zip(*texts, strict=True)))) or [""] * len(self.rows)
