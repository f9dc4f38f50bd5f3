"""Colours and bars for text output, in the terminal's own sixteen colours."""

import os
import sys
from functools import cache, lru_cache

import click

from poolwatch.core.listings.page import BAR_WIDTH, Tone, filled
from poolwatch.core.report import Bar

_COLOURS = {
    Tone.IDLE: "yellow",
    Tone.RUNNING: "cyan",
    Tone.GOOD: "green",
    Tone.WARNING: "yellow",
    Tone.BAD: "red",
}


@cache
def colourful() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def paint(text: str, tone: Tone = Tone.PLAIN, bold: bool = False) -> str:
    return _styled(text, tone, bold) if (tone is not Tone.PLAIN or bold) and colourful() else text


@lru_cache(maxsize=4096)
def _styled(text: str, tone: Tone, bold: bool) -> str:
    return click.style(text, fg=_COLOURS.get(tone), dim=tone is Tone.MUTED or None, bold=bold or None)


def bar_text(bar: Bar | None) -> str:
    """It ends in a plus past the limit."""
    if bar is None:
        return " " * BAR_WIDTH
    if bar.value > bar.limit:
        return "█" * (BAR_WIDTH - 1) + "+"
    return ("█" * filled(bar, BAR_WIDTH)).ljust(BAR_WIDTH, "░")
