"""The pieces that need no running console."""

import asyncio
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from textual.color import Color

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.report import Bar
from poolwatch.themes.palettes import THEMES
from poolwatch.tui.dialogs.targets import target_lines
from poolwatch.tui.engine.protocol import Sample
from poolwatch.tui.errand import errand
from poolwatch.tui.panes.catalog import PANES
from poolwatch.tui.trend import Trend
from poolwatch.widgets.ink import bar, fitted, ink


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.sampled_from("a 漢🙂\x1b\x9b\n\t[/]$\u202e\udcff")), st.integers(0, 30), st.booleans())
def test_any_text_takes_exactly_its_cells_and_holds_no_control(text: str, width: int, right: bool) -> None:
    drawn = fitted(ink(text), width, right=right)
    assert drawn.cell_length == width
    assert drawn.plain.isprintable()


@pytest.mark.parametrize(
    ("value", "drawn"), [(0, "────"), (0.01, "━───"), (99, "━━━─"), (100, "━━━━"), (101, "━━━▶")]
)
def test_a_bar_is_empty_only_at_nothing_and_full_only_at_the_limit(value: float, drawn: str) -> None:
    assert bar(Bar(value, 100), 4, "").plain == drawn


def test_a_trend_reaches_from_the_opening_to_now_in_bounded_memory() -> None:
    trend = Trend()
    for idle in range(5000):
        trend.add(Sample(idle=idle))
    assert len(trend.samples) < 250
    assert (trend.samples[0].idle, trend.samples[-1].idle) == (0, 4999)


def test_an_errand_that_crashes_has_an_unknown_outcome() -> None:
    with pytest.raises(PoolwatchError, match="outcome is unknown"):
        asyncio.run(errand("os:_exit", 1))


def test_an_errand_that_is_cancelled_twice_as_it_starts_leaves_nothing_behind() -> None:
    """That is what closing the console does to a worker."""
    program = """if True:
        import asyncio
        from poolwatch.tui.errand import errand

        async def cancel_after(steps):
            task = asyncio.create_task(errand("time:sleep", 60))
            for step in range(steps + 2):
                await asyncio.sleep(0)
                if step >= steps:
                    task.cancel()

        for steps in range(12):
            asyncio.run(cancel_after(steps))"""
    done = subprocess.run([sys.executable, "-W", "error", "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def luminance(colour: str) -> float:
    linear = [
        part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4
        for part in Color.parse(colour).normalized
    ]
    return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("theme", [theme for theme in THEMES if not theme.ansi], ids=lambda theme: theme.name)
def test_every_word_meets_the_wcag_contrast_on_every_ground(theme) -> None:
    least = 7 if theme.name == "high-contrast" else 4.5
    inks = [
        theme.foreground,
        theme.primary,
        theme.secondary,
        theme.accent,
        theme.success,
        theme.warning,
        theme.error,
    ]
    for ground in (theme.background, theme.surface, theme.panel, theme.variables["block-cursor-background"]):
        for colour in (*inks, theme.variables["tone-muted"]):
            darker, lighter = sorted(map(luminance, (colour, ground)))
            assert (lighter + 0.05) / (darker + 0.05) >= least, (colour, ground)


def test_targets_fold_into_runs_that_leave_out_no_gap() -> None:
    jobs = ["a#1.2", "a#1.0", "a#1.1", "a#1.4", "a#2.5", "b#1.3"]
    assert [(line.label, line.text) for line in target_lines(jobs)] == [
        ("a", "1.0–1.2, 1.4 and 2.5"),
        ("b", "1.3"),
    ]


def test_the_process_that_draws_does_not_load_the_bindings() -> None:
    panes = sorted(
        {f"poolwatch.tui.{place.partition(':')[0]}" for place in PANES.values() if "workers" not in place}
    )
    program = f"import sys, poolwatch.tui.app, {', '.join(panes)}; sys.exit('htcondor2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
