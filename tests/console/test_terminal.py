"""The installed console in a real terminal, on real daemons."""

import base64
import os
import re
import signal
import time

import pytest

from lab.pool import POOLWATCH, LabPool
from lab.waiting import wait_for
from tests.console.terminal import alive, in_terminal

pytestmark = pytest.mark.live


def test_from_the_overview_down_to_the_answer(lab_pool: LabPool) -> None:
    job = lab_pool.submit(request_memory=64000, batch_name="assembly")
    lab_pool.await_cycles()
    with in_terminal(POOLWATCH) as terminal:
        terminal.expect("BLOCKED", "stuck until someone acts")
        terminal.press("6")
        terminal.expect("schedds: 1")
        for counted in ("submitters: 1", "batches: 1", "jobs: 1", f"assembly › {job}"):
            terminal.press("Enter")
            terminal.expect(counted)
        terminal.expect("BLOCKED", "RequestMemory", "Fix (user)")
        terminal.press("Escape")
        terminal.expect("jobs: 1")
        terminal.press("c")
        terminal.expect("Copied")
        assert b"\x1b]52;c;" + base64.b64encode(job.encode()) + b"\a" in terminal.output
        processes = terminal.processes
        terminal.press("q")
        terminal.expect_clean_exit(0, processes)


def test_a_stopped_schedd_holds_up_neither_keys_nor_other_panes_nor_quitting(lab_pool: LabPool) -> None:
    lab_pool.submit(hold="true", batch_name="parked")
    with in_terminal(POOLWATCH, "--interval", "1") as terminal:
        terminal.press("2")
        terminal.expect("parked")
        with lab_pool.frozen("schedd"):
            terminal.expect("STALE", "parked")
            terminal.press("3")
            terminal.expect("machines: 1")
            slot = {"MyType": '"Machine"', "Name": '"new.lab.test"', "Machine": '"new.lab.test"'}
            lab_pool.advertise([slot | {"MyAddress": '"<127.0.0.1:9>"', "State": '"Owner"'}])
            terminal.expect("new.lab.test")
            processes, asked = terminal.processes, time.monotonic()
            assert len(processes) >= 3, "the console, its engine and a call that is stuck"
            terminal.press("q")
            terminal.expect_clean_exit(0, processes)
            assert time.monotonic() - asked < 8, "a stuck call lasts 20 s"


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_leaves_the_terminal_sane(lab_pool: LabPool, number: signal.Signals) -> None:
    with in_terminal(POOLWATCH) as terminal:
        terminal.expect("updated")
        processes = terminal.processes
        os.kill(processes[0], number)
        terminal.expect_clean_exit(128 + number, processes)


@pytest.mark.parametrize("end", ["terminal closed", "console killed"])
def test_a_sudden_end_leaves_no_process(lab_pool: LabPool, end: str) -> None:
    with lab_pool.frozen("schedd"), in_terminal(POOLWATCH) as terminal:
        terminal.expect("still waiting for")
        processes = terminal.processes
        if end == "console killed":
            os.kill(processes[0], signal.SIGKILL)
        else:
            terminal.tmux("kill-server")
        wait_for(lambda: not any(map(alive, processes)), "every process to end", 15)


def test_no_escape_from_an_ad_reaches_the_terminal(lab_pool: LabPool) -> None:
    odd = "odd\x1b]0;TITLE\x07\x1b[5m\x9b\u202e\udcff[/b][red]漢字"
    job = lab_pool.submit(requirements="false")
    lab_pool.run("condor_qedit", job, "JobBatchName", f'"{odd}"')
    lab_pool.run("condor_hold", job, "-reason", odd)
    shown = r"odd\x1b]0;TITLE\x07\x1b[5m\x9b\u202e\xff[/b][red]漢字"
    with in_terminal("env", "COLUMNS=80", POOLWATCH, size=(200, 30)) as terminal:
        terminal.press("2")
        terminal.expect(shown)
        terminal.press("h")
        terminal.expect("› held", "TITLE")
        terminal.press(":", job, "Enter")
        terminal.expect(f"› {job}", "TITLE")
        terminal.press("m")
        terminal.expect("Copied")
        terminal.press("y")
        terminal.expect("› ad", "ClusterId")
        terminal.press("/", "JobBatchName", "Enter")
        terminal.expect("1 line", "[/b][red]漢字")
        copied = base64.b64decode(re.findall(rb"\x1b]52;c;(.*?)\a", terminal.output)[0])
        for sent in (terminal.output, copied):
            assert not re.search(b"\x1b]0;TITLE|\x1b\\[5m|\xc2\x9b|\xe2\x80\xae|\xff", sent)


@pytest.mark.parametrize(
    ("environment", "forbidden"),
    [(["TERM=xterm"], r"[34]8"), (["TERM=xterm-256color", "NO_COLOR=1"], r"[349][0-8]|10[0-7]")],
    ids=["16 colours", "NO_COLOR"],
)
def test_only_the_colours_on_offer_are_used(
    lab_pool: LabPool, environment: list[str], forbidden: str
) -> None:
    lab_pool.submit(hold="true", batch_name="plain")
    with in_terminal("env", "-u", "COLORTERM", *environment, POOLWATCH) as terminal:
        terminal.press("2")
        terminal.expect("plain")
        terminal.press(":")
        terminal.expect("Go to")
        codes = {
            code for each in re.findall(rb"\x1b\[([\d;]*)m", terminal.output) for code in each.split(b";")
        }
        assert b"7" in codes, "the cursor is in reverse video"
        assert not [code for code in codes if re.fullmatch(forbidden, code.decode())]
