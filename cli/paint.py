"""Colours and bars for text output, in the terminal's own sixteen colours."""

import math
import os
import sys
from functools import cache, lru_cache

import click

from poolwatch.core.listings.page import BAR_WIDTH, Tone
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
    """Full only at the limit, empty only at nothing, and ending in a plus past the limit."""
    if bar is None:
        return " " * BAR_WIDTH
    if bar.value > bar.limit:
        return "█" * (BAR_WIDTH - 1) + "+"
    filled = max(1, int(BAR_WIDTH * (bar.value / bar.limit))) if 0 < bar.value < math.inf else 0
    return ("█" * filled).ljust(BAR_WIDTH, "░")
