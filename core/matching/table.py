"""Slot ads by column. A column knows its distinct values, so nothing is computed once per slot."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from poolwatch.core.matching import bits
from poolwatch.core.memory import Memory
from poolwatch.core.pool.expression import literal

T = TypeVar("T", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Partition:
    """Rows sorted into classes, which are numbered from 0 in order of first appearance."""

    codes: Sequence[int]
    count: int

    @classmethod
    def of(cls, values: Iterable[T]) -> tuple["Partition", list[T]]:
        """The partition by value, and each class's value."""
        values = list(values)
        numbers = {value: code for code, value in enumerate(dict.fromkeys(values))}
        codes = map(numbers.__getitem__, values)
        return cls(bytes(codes) if len(numbers) <= 256 else list(codes), len(numbers)), list(numbers)

    @cached_property
    def examples(self) -> list[int]:
        """One row of each class."""
        last = dict(zip(self.codes, range(len(self.codes)), strict=True))
        return list(last.values())

    @cached_property
    def members(self) -> list[int]:
        """The rows of each class."""
        rows: list[list[int]] = [[] for _ in range(self.count)]
        for row, code in enumerate(self.codes):
            rows[code].append(row)
        return [bits.from_rows(each, len(self.codes)) for each in rows]

    def where(self, flags: Iterable[int]) -> int:
        """The rows of the classes whose flag is set."""
        chosen = bytes(flags)
        if 1 not in chosen:
            return 0
        if 0 not in chosen:
            return (1 << len(self.codes)) - 1
        if isinstance(self.codes, bytes):
            return bits.from_flags(self.codes.translate(chosen.ljust(256, b"\0")))
        return bits.from_flags(bytes(map(chosen.__getitem__, self.codes)))


@dataclass(frozen=True, eq=False)
class Column:
    """One attribute: its text in each class of rows, or None where it is missing."""

    partition: Partition
    texts: Sequence[str | None]

    @classmethod
    def of(cls, texts: Iterable[str | None]) -> "Column":
        return cls(*Partition.of(texts))

    @classmethod
    def constant(cls, text: str | None, size: int) -> "Column":
        return cls(Partition(bytes(size), 1), [text]) if size else cls.of([])

    def __getitem__(self, row: int) -> str | None:
        return self.texts[self.partition.codes[row]]

    def by_row(self) -> list[str | None]:
        return list(map(self.texts.__getitem__, self.partition.codes))

    def where(self, test: Callable[[str | None], object]) -> int:
        return self.partition.where(bool(test(text)) for text in self.texts)

    def equal_to(self, text: str) -> int:
        return self.where(lambda each: each == text)

    def changed(self, texts: Mapping[int, str | None]) -> "Column":
        """A copy with new texts in some rows."""
        if all(self[row] == text for row, text in texts.items()):
            return self
        rows = self.by_row()
        for row, text in texts.items():
            rows[row] = text
        return Column.of(rows)

    @cached_property
    def expressions(self) -> list[str]:
        return [text for text in self.texts if text is not None and literal(text) is None]

    @cached_property
    def complete(self) -> bool:
        return None not in self.texts

    @cached_property
    def missing(self) -> bool:
        return not any(self.texts)


@dataclass(frozen=True, eq=False)
class Table(Memory):
    """Tables made from one another share their unchanged columns, and all that was worked out from those."""

    size: int
    now: float
    load: Callable[[str], Column]
    shared: dict[Hashable, Any] = field(default_factory=dict)
    own: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, ads: Sequence[Mapping[str, str]], now: float) -> "Table":
        return cls(len(ads), now, lambda name: Column.of([ad.get(name) for ad in ads]))

    @cached_property
    def everything(self) -> int:
        return (1 << self.size) - 1

    def column(self, name: str) -> Column:
        """By lower-case name."""
        if name not in self.own:
            self.own[name] = self.load(name)
        column: Column = self.own[name]
        return column

    def with_columns(self, columns: Mapping[str, Column]) -> "Table":
        if not columns:
            return self
        return Table(self.size, self.now, lambda name: columns.get(name) or self.column(name), self.shared)

    def joint(self, columns: Iterable[Column]) -> Partition:
        """The classes of rows that agree in all these columns."""
        parts = frozenset(column.partition for column in columns if column.partition.count > 1)
        if len(parts) == 1:
            return next(iter(parts))
        if parts not in self.shared:
            combined = zip(*(part.codes for part in parts), strict=True) if parts else [()] * self.size
            self.shared[parts] = Partition.of(combined)[0]
        partition: Partition = self.shared[parts]
        return partition
