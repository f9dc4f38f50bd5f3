"""What an expression comes to on every slot at once: its values, or its four-way truth."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from poolwatch.core.matching import bits
from poolwatch.core.matching.table import Partition
from poolwatch.core.pool.expression import Special, Value, is_true


class Truth(NamedTuple):
    """The rows with each outcome. A row in none of the three is an error."""

    true: int
    false: int
    undefined: int

    def __and__(self, right: "Truth") -> "Truth":
        """ClassAd `&&`: the left side decides alone if it is false or an error."""
        goes_on = self.true | self.undefined
        undefined = (goes_on & right.undefined) | (self.undefined & right.true)
        return Truth(self.true & right.true, self.false | (goes_on & right.false), undefined)

    def __invert__(self) -> "Truth":
        return Truth(self.false, self.true, self.undefined)

    def __or__(self, right: "Truth") -> "Truth":
        return ~(~self & ~right)

    def on(self, rows: int, elsewhere: "Truth") -> "Truth":
        """These outcomes on the given rows, added to those for other rows."""
        return Truth(
            elsewhere.true | (self.true & rows),
            elsewhere.false | (self.false & rows),
            elsewhere.undefined | (self.undefined & rows),
        )

    def errors(self, among: int) -> int:
        return among & ~(self.true | self.false | self.undefined)

    @classmethod
    def of(cls, value: Value, rows: int) -> "Truth":
        if isinstance(value, int | float):
            return cls(rows, 0, 0) if value else cls(0, rows, 0)
        return cls(0, 0, rows if value is Special.UNDEFINED else 0)


NOWHERE = Truth(0, 0, 0)


@dataclass(frozen=True, eq=False)
class Values:
    partition: Partition
    values: Sequence[Value]

    @classmethod
    def of(cls, by_row: Iterable[Value]) -> "Values":
        return cls(*Partition.of(by_row))

    def __getitem__(self, row: int) -> Value:
        return self.values[self.partition.codes[row]]

    def number(self, row: int) -> float:
        return _amount(self[row], 0)

    def where(self, test: Callable[[Value], object]) -> int:
        return self.partition.where(bool(test(value)) for value in self.values)

    def equal_to(self, value: Value) -> int:
        return self.where(lambda each: each == value)

    def truth(self) -> Truth:
        return Truth(
            self.where(is_true),
            self.where(lambda value: isinstance(value, int | float) and not value),
            self.where(lambda value: value is Special.UNDEFINED),
        )

    def numbers(self, default: float = 0) -> list[float]:
        """One per row, for arithmetic: a number too large to add up counts as missing."""
        return self._by_row([_amount(value, default) for value in self.values])

    def exact_numbers(self, default: float) -> list[float]:
        """One per row, for comparing."""
        return self._by_row(
            [each if isinstance(each, int | float) and each == each else default for each in self.values]
        )

    def _by_row(self, by_class: list[float]) -> list[float]:
        return list(map(by_class.__getitem__, self.partition.codes))

    def tally(self, among: int) -> list[tuple[Value, int]]:
        """Each value on these rows with how many have it, commonest first."""
        counts: Counter[tuple[type, Value]] = Counter()
        for code, count in Counter(map(self.partition.codes.__getitem__, bits.rows(among))).items():
            counts[type(self.values[code]), self.values[code]] += count
        return [(value, count) for (_, value), count in counts.most_common()]

    @cached_property
    def order(self) -> "Order":
        return Order(self)

    @cached_property
    def by_text(self) -> dict[str, list[int]]:
        """The rows that hold each string, by its lower case."""
        found: dict[str, list[int]] = {}
        for row, code in enumerate(self.partition.codes):
            if isinstance(value := self.values[code], str):
                found.setdefault(value.lower(), []).append(row)
        return found

    @cached_property
    def strings(self) -> int:
        return self.where(lambda value: isinstance(value, str))

    @cached_property
    def specials(self) -> dict[Special, int]:
        kinds = {value for value in self.values if isinstance(value, Special)}
        return {kind: self.partition.where(value is kind for value in self.values) for kind in kinds}


def _amount(value: Value, default: float) -> float:
    return value if isinstance(value, int | float) and abs(value) < 1e19 else default


def is_number(value: Value | None) -> bool:
    return isinstance(value, int | float) and value == value


class Order:
    """The numeric rows in ascending order, so that a threshold costs a search and not a scan."""

    def __init__(self, values: Values) -> None:
        numbers = values.exact_numbers(default=float("nan"))
        self._size = len(numbers)
        self._rows = sorted((row for row, n in enumerate(numbers) if n == n), key=numbers.__getitem__)
        self.numbers = [numbers[row] for row in self._rows]
        # Keeping every prefix would take memory in the square of the pool's size.
        self._step = max(16, len(self._rows) // 128)
        self._prefixes = [0]
        for start in range(0, len(self._rows), self._step):
            chunk = bits.from_rows(self._rows[start : start + self._step], self._size)
            self._prefixes.append(self._prefixes[-1] | chunk)
        self.numeric = self._prefixes[-1]
        self._lowest = lru_cache(maxsize=64)(self._first_rows)

    def below(self, bound: float, *, or_equal: bool) -> int:
        return self._lowest((bisect_right if or_equal else bisect_left)(self.numbers, bound))

    def _first_rows(self, count: int) -> int:
        whole, rest = divmod(count, self._step)
        return self._prefixes[whole] | bits.from_rows(self._rows[count - rest : count], self._size)

    def at_least(self, bound: float) -> int:
        return self.numeric ^ self.below(bound, or_equal=False)

    def largest(self, among: int) -> float | None:
        for whole in reversed(range(len(self._prefixes) - 1)):
            if among & (self._prefixes[whole + 1] ^ self._prefixes[whole]):
                positions = range(whole * self._step, min((whole + 1) * self._step, len(self._rows)))
                return next(self.numbers[at] for at in reversed(positions) if among >> self._rows[at] & 1)
        return None
