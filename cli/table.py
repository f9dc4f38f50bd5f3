"""A listing as lines of text. Rich's tables take a millisecond a row, too long for a whole queue."""

import sys
from collections.abc import Iterator
from typing import Any

from poolwatch.cli.paint import bar_text, colourful, paint
from poolwatch.core.listings.listing import Column, Listing
from poolwatch.core.listings.page import BAR_WIDTH, GAP, Cut, Tone, fit


def table_lines(listing: Listing[Any], room: int | None) -> Iterator[str]:
    """The headings and the rows, fitted to `room` cells if that is given."""
    columns = [column for column in listing.columns if column.title]
    words = [column.words(listing.rows) for column in columns]
    headings = [column.heading(texts, _cells) for column, texts in zip(columns, words, strict=True)]
    widths = fit(headings, room or sys.maxsize)
    gap = " " * GAP
    titles = (_pad(headings[index].title.upper(), widths[index], headings[index].right) for index in widths)
    yield paint(gap.join(titles).rstrip(), bold=True)
    drawn = [_drawn(listing, columns[index], words[index], widths[index]) for index in widths]
    yield from map(str.rstrip, map(gap.join, zip(*drawn, strict=True)))


def _drawn(listing: Listing[Any], column: Column[Any], words: list[str], width: int) -> list[str]:
    width -= BAR_WIDTH + 1 if column.bar else 0
    padded = {text: _pad(text, width, column.numeric, column.cut) for text in set(words)}
    texts = list(map(padded.__getitem__, words))
    if column.bar:
        texts = [f"{bar_text(column.bar(row))} {text}" for row, text in zip(listing.rows, texts, strict=True)]
    if colourful():
        tones = (Tone.MUTED if listing.stale(row) else column.tone_of(row) for row in listing.rows)
        texts = list(map(paint, texts, tones))
    return texts


def _cells(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # Most tables can do without the time that it takes to load.

    return cell_len(text)


def _pad(text: str, width: int, right: bool, cut: Cut = Cut.END) -> str:
    if (spare := width - _cells(text)) < 0:
        text = cut.to(text, width, _cells)
        spare = width - _cells(text)
    spaces = " " * spare
    return spaces + text if right else text + spaces
