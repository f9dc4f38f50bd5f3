"""Finding one's way about the demo."""

import asyncio
import gzip
import os
import re
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from poolwatch.core.actions.actions import EditJobs
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.export.folder import saved_folder
from poolwatch.core.pool.pool import DEMO as DEMO_FILE
from poolwatch.core.report import Line
from poolwatch.core.settings import Options
from poolwatch.tui.dialogs.confirm import Confirm
from poolwatch.tui.launch import open_console
from poolwatch.widgets.report import Report
from tests.console.driver import WIDE, Driver, driving, synchronous


def column(console: Driver, key: str) -> list[str]:
    page = console.pane.table.page
    index = [heading.key for heading in page.headings].index(key)
    return [row.cells[index].text for row in page.rows]


@synchronous
async def test_enter_goes_down_and_escape_comes_back_to_the_same_row() -> None:
    async with driving(size=WIDE) as console:
        await console.press("6", "j")
        trail = []
        for view in ("submitters", "batches", "jobs", "why"):
            trail.append(console.pane.table.row_id)
            await console.press("enter")
            assert console.pane.target.view == view
        assert console.words.count(" › ") >= 4
        assert f"{console.pane.answer.schedd}#{console.pane.answer.job}" == trail[-1]
        for row in reversed(trail):
            await console.press("escape")
            assert console.pane.table.row_id == row


@synchronous
async def test_filters_narrow_and_escape_undoes_them_one_by_one() -> None:
    async with driving() as console:
        await console.run("All jobs")
        everything = console.pane.table.count
        await console.press("=")
        await console.choose("JobStatus ==")
        assert "not a valid ClassAd expression" in console.words
        await console.choose("JobStatus == 2")
        assert set(column(console, "status")) == {"running"}
        running, batch = console.pane.table.count, column(console, "batch")[0]
        await console.filter(f"!{batch.upper()}")
        assert batch not in column(console, "batch") and 0 < console.pane.table.count < running
        await console.press("escape")
        assert console.pane.table.count == running
        await console.press("escape")
        assert console.pane.table.count == everything


@synchronous
async def test_sorting_and_paging_reach_every_row() -> None:
    async with driving() as console:
        await console.press("2", "s")
        await console.choose("Idle")
        idle = [int(text.replace(",", "")) for text in column(console, "idle")]
        assert idle == sorted(idle, reverse=True) and idle[0] > idle[-1]
        await console.press("S")
        assert column(console, "idle")[0] == str(idle[-1])

        await console.press("u", "G")
        table = console.pane.table
        assert len(table.page.rows) < table.count, "only the rows nearby are in this process"
        assert table.cursor == table.count - 1 and table.row.cells[0].text in console.words
        seen = {table.row_id}
        while table.cursor:
            await console.press("pageup")
            seen |= {row.id for row in table.page.rows}
        assert len(seen) == table.count


@synchronous
async def test_keys_that_arrive_together_act_in_order() -> None:
    async with driving() as console:
        await console.type("3/q1p")
        assert console.app.is_running and console.pane.target.view == "machines"
        assert console.pane.filter == "q1p"


@synchronous
async def test_the_raw_ad_is_searched_and_copied() -> None:
    async with driving() as console:
        await console.press("2", "y")
        await console.filter("request")
        first = console.pane.report.line
        await console.press("n")
        assert console.pane.report.line != first
        await console.press("N", "c")
        assert console.app.clipboard == f"{first.label} = {first.text}"


@synchronous
async def test_a_diagnosis_is_copied_and_saved_as_markdown() -> None:
    async with driving() as console:
        await console.press("enter", "enter", "enter", "m", "M")
        [saved] = saved_folder().iterdir()
        assert console.pane.answer.findings[0].cause in console.app.clipboard
        assert saved.read_text() == console.app.clipboard


@synchronous
async def test_a_report_that_is_filled_before_it_is_laid_out_opens_at_its_top() -> None:
    async with driving() as console:
        report = Report()
        await console.pane.mount(report)
        report.display = False
        await console.settle()
        report.show([Line(f"line {number}") for number in range(50)], cursor=2)
        report.display = True
        await console.settle()
        assert (report.cursor, report.scroll_offset.y) == (2, 0)


@synchronous
async def test_a_job_that_is_nowhere_is_said_to_be_so() -> None:
    async with driving() as console:
        await console.run("987654.0")
        assert "987654.0" in console.words and "fault" not in console.words


@synchronous
async def test_keys_answer_while_the_engine_does_not() -> None:
    async with driving() as console:
        await console.press("2")
        os.kill(console.app.session.engine.pid, signal.SIGSTOP)
        console.send("j")
        await console.until(lambda: console.pane.table.cursor == 1)
        console.send("?")
        await console.until("Everywhere")


@synchronous
async def test_every_tab_fits_the_smallest_terminal_and_grows_back() -> None:
    async with driving() as console:
        await console.press("2")
        before = console.text
        await console.resize(40, 10)
        for tab in "134567892":
            await console.press(tab)
            assert "DEMO" in console.lines[0] and "? help" in console.lines[-1]
        assert console.pane.table.row.cells[0].text in console.words
        await console.resize(80, 24)
        assert console.text == before


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (DEMO_FILE.read_bytes()[:2000], "cut short"),
        (gzip.compress(b"something else"), "not a poolwatch capture"),
    ],
    ids=["truncated", "foreign"],
)
def test_a_bad_capture_is_refused_before_the_screen_is_touched(
    tmp_path: Path, capfd: pytest.CaptureFixture[str], content: bytes, complaint: str
) -> None:
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(PoolwatchError, match=complaint):
        open_console(Options(capture=str(tmp_path / "bad")))
    assert capfd.readouterr() == ("", "")


def test_with_no_pool_configured_it_names_the_ways_to_give_one() -> None:
    with pytest.raises(PoolwatchError, match=r"--pool.*--demo"):
        open_console(Options())


@synchronous
async def test_the_narrowest_terminal_keeps_the_cause_of_each_batch_and_job() -> None:
    async with driving(size=(40, 10)) as console:
        await console.press("2")
        assert "BATCH WHY" in console.words
        await console.press("u")
        assert re.search(r"JOB (\w+ )*WHY", console.words)


@synchronous
async def test_a_page_that_arrives_as_its_pane_is_removed_starts_no_widget(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    async with driving() as console:
        engine, arrived = console.app.session.engine, asyncio.Event()
        turn = engine.turn

        async def late(*request: Any) -> Any:
            leaf = await turn(*request)
            arrived.set()
            with suppress(asyncio.CancelledError):  # In life the page beats the cancellation.
                await asyncio.Event().wait()
            return leaf

        with monkeypatch.context() as patched:
            patched.setattr(engine, "turn", late)
            console.send("3")
            await arrived.wait()
        await console.press("2")
        assert [widget for widget in console.app._registry if not widget.is_attached] == []


@synchronous
async def test_a_long_edit_is_confirmed_with_its_count_and_all_of_its_value() -> None:
    value = " && ".join(f"Has{number}" for number in range(40))
    edit = EditJobs(("ap#1.0", "ap#1.1"), (("Requirements", value),)).describe()
    async with driving() as console:
        await console.app.push_screen(Confirm(edit))
        await console.settle()
        assert "Set Requirements on 2 jobs?" in console.words
        assert set(value.split()) <= set(console.words.split())
    assert edit.in_full.endswith(value), "as the audit log has it"
