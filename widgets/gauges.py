"""How full the pool is, beside its job counts and their trends."""

from collections.abc import Callable, Sequence
from itertools import zip_longest

from msgspec import Struct
from textual.content import Content
from textual.widget import Widget

from poolwatch.core.report import Bar
from poolwatch.core.text import number
from poolwatch.themes import tones
from poolwatch.widgets.ink import bar, fitted, ink, sparkline

_LABEL_WIDTH = 8
_ROOM_FOR_BOTH = 60


class Gauge(Struct, frozen=True):
    label: str
    used: float
    total: float
    words: Callable[[float], str]

    @property
    def figures(self) -> str:
        return f"{self.used / self.total:4.0%} of {self.words(self.total)}"


class Count(Struct, frozen=True):
    label: str
    values: tuple[int, ...]
    """Since the console opened. The last is the present one."""
    style: str


class Gauges(Widget):
    _shown: tuple[Sequence[Gauge], Sequence[Count]] = ((), ())

    def show(self, gauges: Sequence[Gauge], counts: Sequence[Count]) -> None:
        if (gauges, counts) != self._shown:
            self._shown = (gauges, counts)
            self.refresh()

    def render(self) -> Content:
        gauges, counts = self._shown
        left = self.size.width * 11 // 20 if gauges and self.size.width >= _ROOM_FOR_BOTH else 0
        figures = max((len(gauge.figures) for gauge in gauges), default=0)
        digits = max((len(number(count.values[-1])) for count in counts), default=0)
        lines = zip_longest(
            (_gauge(gauge, left - _LABEL_WIDTH - figures - 5) for gauge in gauges),
            (_count(count, digits, self.size.width - left) for count in counts),
            fillvalue=Content(),
        )
        return Content("\n").join(fitted(gauge, left) + count for gauge, count in lines)


def _gauge(gauge: Gauge, width: int) -> Content:
    drawn = bar(Bar(gauge.used, gauge.total), max(1, width), tones.ACCENT)
    return ink(gauge.label.ljust(_LABEL_WIDTH), tones.MUTED) + drawn + ink(f" {gauge.figures}")


def _count(count: Count, digits: int, width: int) -> Content:
    first, now = count.values[0], count.values[-1]
    style = f"bold {count.style}" if now else tones.MUTED
    line = ink(count.label.ljust(_LABEL_WIDTH), tones.MUTED) + ink(number(now).rjust(digits), style)
    if len(count.values) > 1:
        change = ink(f" {now - first:+,}" if now != first else " steady", tones.MUTED)
        room = width - line.cell_length - 2 - max(change.cell_length, 8)
        line += Content("  ") + sparkline(count.values, max(2, room), count.style) + change
    return fitted(line, width)
