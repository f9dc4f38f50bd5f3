"""A picture of every pane and flow on the demo, at 80x24 and wide."""

import os
import signal
from pathlib import Path

import pytest
from msgspec.structs import replace

from poolwatch.core.actions import audit
from poolwatch.core.actions.outcome import Outcome
from poolwatch.core.pool import capture
from poolwatch.core.pool.pool import DEMO as DEMO_FILE
from poolwatch.core.pool.query import Reading
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.settings import Options
from poolwatch.tui.dialogs.confirm import Notice
from poolwatch.tui.session import Session
from poolwatch.tui.writing import outcome_lines
from tests.console.driver import DEMO, SMALL, WIDE, Driver, driving, synchronous
from tests.console.pictures import ROOT, Album

both_sizes = pytest.mark.parametrize("size", [SMALL, WIDE], ids=["80x24", "wide"])


def take(album: Album, console: Driver, name: str) -> None:
    assert "fault in poolwatch" not in console.words
    album.compare(console.app, name)


async def open_answer(console: Driver, cause: str) -> None:
    await console.press("1")
    await console.filter(cause)
    await console.press("enter", "enter", "enter")
    assert cause in console.pane.answer.findings[0].cause


async def open_section(console: Driver, title: str) -> None:
    titles = [section.title for section in console.pane.sections]
    await console.press(*["escape"] * console.pane.can_back_out(), *["right"] * titles.index(title))


@both_sizes
@synchronous
async def test_panes(album: Album, size: tuple[int, int]) -> None:
    async with driving(size=size) as console:
        for digit, name in enumerate(
            ["overview", "jobs", "machines", "submitters", "groups", "schedds", "routes", "doctor"], 1
        ):
            await console.press(str(digit))
            take(album, console, f"panes/{name}")
        for name, keys in {
            "unfolded": "2 u",
            "holds": "2 h",
            "finished": "2 f",
            "slots": "3 enter",
            "why-unused": "3 G w",
        }.items():
            await console.press(*keys.split())
            take(album, console, f"panes/{name}")


@both_sizes
@synchronous
async def test_finding_things(album: Album, size: tuple[int, int]) -> None:
    async with driving(size=size) as console:
        await console.press("6")
        for name in ("submitters", "batches", "jobs"):
            await console.press("enter")
            take(album, console, f"drill-down/{name}")
        await console.press("enter")
        assert "Use against request" in console.words
        take(album, console, "drill-down/running-job")
        await console.press("escape", "y")
        await console.filter("request")
        take(album, console, "drill-down/raw-ad")
        await console.press("2", "u", "=")
        await console.choose("RequestMemory > 4000")
        await console.press("s")
        await console.choose("Memory")
        await console.filter("idle")
        assert "MEMORY▼" in console.words
        take(album, console, "finding/filtered-and-sorted")
        await console.press("?")
        take(album, console, "finding/help")
        await console.press("escape", ":")
        take(album, console, "finding/palette")
        await console.choose("1.0")
        take(album, console, "finding/shared-id")


@both_sizes
@synchronous
async def test_the_answer(album: Album, size: tuple[int, int]) -> None:
    async with driving(size=size) as console:
        await open_answer(console, "group-at-quota")
        take(album, console, "answer/at-quota")
        for title in ("Matching", "Quota", "Fair share", "Preemption", "Fixes"):
            await open_section(console, title)
            take(album, console, f"answer/{title.lower().replace(' ', '-')}")
        await console.press("j", "w")
        take(album, console, "answer/what-if")
        await console.press("escape", "t")
        take(album, console, "answer/timeline")
        await open_answer(console, "request-too-large")
        take(album, console, "answer/too-large")
        await console.press("5")
        await console.filter("cms")
        await console.press("w", "enter")
        await console.choose("160")
        take(album, console, "answer/what-if-group")


@both_sizes
@synchronous
async def test_routes(album: Album, size: tuple[int, int]) -> None:
    async with driving(size=size) as console:
        await console.press("7", "enter")
        take(album, console, "routes/route")
        await console.press("2", "u", "=")
        await console.choose("RoutedToJobId isnt undefined")
        await console.press("r")
        take(album, console, "routes/trail")


@both_sizes
@synchronous
async def test_acting(album: Album, size: tuple[int, int], monkeypatch: pytest.MonkeyPatch) -> None:
    """The keys of a live console are offered over the demo, whose gate refuses all the same."""
    monkeypatch.setattr(Session, "writable", True)
    async with driving(size=size) as console:
        await console.press("2", "space", "space", "a")
        take(album, console, "acting/menu")
        await console.choose("Hold")
        await console.choose("disk swap")
        take(album, console, "acting/confirm")
        await console.press("tab", "enter")
        await console.until("Not done")
        take(album, console, "acting/refused")
        await console.press("escape", "a")
        await console.choose("Remove")
        take(album, console, "acting/large-removal")
        await console.press("escape")

        jobs = [f"ap1.example.org#12.{proc}" for proc in range(4)]
        outcome = Outcome(
            tuple(jobs[:2]), {jobs[2]: "it has left the queue"}, {jobs[3]: "no answer within 30 s"}
        )
        await console.app.push_screen(Notice("Hold 4 jobs", outcome_lines(outcome)))
        await console.settle()
        take(album, console, "acting/result")
        audit.append(
            audit.Entry(audit.VERSION, "1", 1.8e9, "root", "", "Hold 4 jobs", tuple(jobs), str(outcome))
        )
        await console.press("escape")
        await console.run("Audit log")
        take(album, console, "acting/audit-log")


def spoiled(path: Path, part: str, *, keep: bool) -> Options:
    """The demo as it would be if a daemon had stopped answering, or had never answered."""
    demo = capture.load(DEMO_FILE)
    key = min(key for key in demo.readings if key.startswith(part))
    reading = replace(demo.readings[key], read_at=demo.now - 300) if keep else Reading()
    readings = {**demo.readings, key: replace(reading, error="no answer within 20 s")}
    capture.save(Snapshot("cm.example.org", readings, demo.now), path)
    return Options(capture=str(path), read_only=True)


@both_sizes
@synchronous
async def test_states(album: Album, size: tuple[int, int], tmp_path: Path) -> None:
    async with driving(spoiled(tmp_path / "stale", "job sets", keep=True), size) as console:
        await console.press("2")
        assert "STALE" in console.lines[0]
        take(album, console, "states/stale")
        await console.filter("nothing like it")
        assert "no answer within 20 s" in console.words, "an empty table does not hide why it may be so"
        take(album, console, "states/empty")
        os.kill(console.app.session.engine.pid, signal.SIGSTOP)
        console.send("3")
        await console.until("Reading Machines")
        await console.drain()
        take(album, console, "states/loading")
    async with driving(spoiled(tmp_path / "failed", "daemons", keep=False), size) as console:
        assert "Cannot show" in console.words
        take(album, console, "states/failed")


@synchronous
async def test_themes_and_the_smallest_terminal(album: Album) -> None:
    async with driving(replace(DEMO, theme="light")) as console:
        take(album, console, "themes/light")
        for theme in ("high-contrast", "terminal"):
            await console.press("ctrl+t")
            await console.choose(theme)
            take(album, console, f"themes/{theme}")
    async with driving(NO_COLOR="1") as console:
        take(album, console, "themes/no-color")
    async with driving(size=(40, 10)) as console:
        take(album, console, "panes/overview")
        await open_answer(console, "group-at-quota")
        take(album, console, "answer/at-quota")


@synchronous
async def test_the_pictures_in_the_manual(album: Album) -> None:
    async with driving(size=(100, 30)) as console:
        album.compare_file(console.app, ROOT / "docs/overview.svg")
        await open_answer(console, "group-at-quota")
        album.compare_file(console.app, ROOT / "docs/console.svg")
