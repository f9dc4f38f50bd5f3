"""Text on its way to the screen. Every string from a pool or a user passes through `ink`."""

from collections.abc import Sequence

from textual.content import Content

from poolwatch.core.listings.page import filled
from poolwatch.core.report import Bar
from poolwatch.core.text import printable
from poolwatch.themes import tones

_LEVELS = "▁▂▃▄▅▆"
"""Short of a full block, so that trends on neighbouring lines do not run together."""


def ink(text: str, style: str = "") -> Content:
    """One line that is never read as markup and holds nothing that a terminal would obey."""
    return Content.styled(printable(text), style)


def badge(text: str, style: str) -> Content:
    """A word on a block of colour, which stays a block where there is no colour."""
    return ink(f" {text} ", f"bold reverse {style}")


def fitted(content: Content, width: int, *, right: bool = False) -> Content:
    """Exactly `width` cells: padded, or cut with an ellipsis."""
    spare = width - content.cell_length
    if spare < 0:
        return content.truncate(max(0, width), ellipsis=width > 0)
    return content.pad_left(spare) if right else content.pad_right(spare)


def spread(left: Content, right: Content, width: int) -> Content:
    """Two texts at the two ends of a line. The left one gives way."""
    return fitted(left, width - right.cell_length - 1) + " " + right


def bar(amount: Bar, width: int, style: str) -> Content:
    """It is tipped with an arrow past the limit."""
    if amount.value > amount.limit:
        return ink("━" * (width - 1) + "▶", style)
    cells = filled(amount, width)
    return ink("━" * cells, style) + ink("─" * (width - cells), tones.FAINT)


def sparkline(values: Sequence[float], width: int, style: str) -> Content:
    """The values from zero to their peak, thinned evenly to fit. The newest is always the last."""
    count = min(len(values), width)
    shown = [values[(len(values) - 1) * step // max(1, count - 1)] for step in range(count)]
    peak = max(values, default=0) or 1
    return ink("".join(_LEVELS[round(max(0, value) / peak * (len(_LEVELS) - 1))] for value in shown), style)
