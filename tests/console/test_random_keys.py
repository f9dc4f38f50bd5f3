"""A seeded monkey presses keys, clicks and resizes. Nothing may raise, here or in the engine."""

import random
import string
from collections.abc import Callable

import pytest
from textual import events

from lab.pool import LabPool
from poolwatch.core.settings import Options
from tests.console.driver import DEMO, Driver, driving, synchronous

_COMMON = ["enter"] * 8 + ["escape"] * 4 + ["down"] * 4 + ["tab"] * 3 + ["right", "space", "a", "w", "f"] * 2
_OTHER = [
    *("up", "left", "home", "end", "pageup", "pagedown", "shift+tab", "backspace", "delete", "f1"),
    *(f"ctrl+{letter}" for letter in "rptdz"),
    *"123456789:/=?+cnNsSuhtlrymMgGp",
]
_TEXTS = [
    "1.0",
    "99999999999.0",
    "a#b#3",
    "[/b]",
    "Cpus > 1",
    '"(',
    "-1",
    "1e999",
    "X = 2",
    "漢字",
    "!",
    "\x1b[2J",
]
_SIZES = [(40, 10), (80, 24), (80, 24), (160, 40), (59, 17), (200, 12), (41, 50)]


async def step(console: Driver, chance: random.Random) -> None:
    roll = chance.random()
    if roll < 0.01:
        await console.pilot.resize_terminal(*chance.choice(_SIZES))
    elif roll < 0.04:
        x, y = (chance.randrange(side) for side in console.app.size)
        for kind in (events.MouseDown, events.MouseUp) * chance.choice([1, 2]):
            console.app.post_message(kind(None, x, y, 0, 0, 1, False, False, False))
    elif roll < 0.08:
        console.paste(chance.choice(_TEXTS))
    elif roll < 0.12:
        console.send(chance.choice(string.ascii_letters + string.punctuation))
    else:
        console.send(chance.choice(_COMMON if roll < 0.6 else _OTHER))


async def rampage(options: Options, seed: int, steps: int) -> set[str]:
    """Returns the views that were reached."""
    chance, views = random.Random(seed), set()
    async with driving(options) as console:
        console.app.exit = lambda *_, **__: None
        for count in range(steps):
            await step(console, chance)
            # Mostly the next key comes before the last has had its answer.
            await (console.settle() if chance.random() < 0.3 else console.drain())
            assert console.app.is_running, f"step {count}"
            assert "fault in poolwatch" not in console.words, f"step {count}:\n{console.text}"
            assert "\x1b" not in console.text
            views.add(console.pane.target.view)
        del console.app.exit
    return views


@pytest.mark.parametrize(("seed", "steps"), [(1, 200), pytest.param(2, 10_000, marks=pytest.mark.exhaustive)])
@synchronous
async def test_on_the_demo(seed: int, steps: int) -> None:
    assert len(await rampage(DEMO, seed, steps)) >= 5


@pytest.mark.live
@pytest.mark.parametrize(("seed", "steps"), [(3, 150), pytest.param(4, 10_000, marks=pytest.mark.exhaustive)])
@synchronous
async def test_on_a_live_pool_that_it_may_change(
    new_pool: Callable[..., LabPool], seed: int, steps: int
) -> None:
    pool = new_pool("GROUP_NAMES = physics\nGROUP_QUOTA_physics = 2")
    for index in range(6):
        pool.submit(count=3, accounting_group="physics", accounting_group_user=f"user{index}")
        pool.submit(count=30, request_memory=64000 + index, hold=index % 2)
    assert len(await rampage(Options(interval=2), seed, steps)) >= 4
