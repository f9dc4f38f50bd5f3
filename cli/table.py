"""A listing as lines of text. Rich's tables take a millisecond a row, too long for a whole queue."""

import sys
from collections.abc import Iterator
from typing import Any

from rich.cells import cell_len, set_cell_size

from poolwatch.cli.paint import bar_text, colourful, paint
from poolwatch.core.listings.listing import Listing
from poolwatch.core.listings.page import BAR_WIDTH, GAP, Cell, Tone, fit


def table_lines(listing: Listing[Any], room: int | None) -> Iterator[str]:
    """The headings and the rows, fitted to `room` cells if that is given."""
    page = listing.page(0, len(listing.rows), _cells)
    widths = fit(page.headings, room or sys.maxsize)
    gap, painted = " " * GAP, colourful()

    def draw(cell: Cell, index: int, stale: bool) -> str:
        right, width = page.headings[index].right, widths[index]
        if cell.bar:
            text = f"{bar_text(cell.bar)} {_pad(cell.text, width - BAR_WIDTH - 1, right)}"
        else:
            text = _pad(cell.text, width, right)
        return paint(text, Tone.MUTED if stale else cell.tone) if painted else text

    titles = (_pad(page.headings[i].title.upper(), widths[i], page.headings[i].right) for i in widths)
    yield paint(gap.join(titles).rstrip(), bold=True)
    for row in page.rows:
        yield gap.join([draw(row.cells[index], index, row.stale) for index in widths]).rstrip()


def _cells(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _pad(text: str, width: int, right: bool) -> str:
    spare = width - _cells(text)
    if spare < 0:
        return set_cell_size(text, max(0, width - 1)) + "…"
    return " " * spare + text if right else text + " " * spare
