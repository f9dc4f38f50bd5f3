"""Every key and every palette command on every screen, by a user whom the daemons would obey."""

import re
import string
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from textual.keys import Keys

from lab.pool import LabPool, Status
from poolwatch.core.actions.audit import read_audit
from poolwatch.core.diagnosis.why import why
from poolwatch.core.export.folder import saved_folder
from poolwatch.core.listings.page import Scope, Target
from poolwatch.core.pool.pool import Pool
from poolwatch.core.settings import READ_ONLY_VARIABLE, Options
from poolwatch.tui import commands, places
from poolwatch.tui.panes.catalog import PANES
from tests.console.driver import Driver, driving, synchronous

pytestmark = pytest.mark.live

DAEMONS = ("Collector", "Negotiator", "Sched", "Start", "Master")
POOL_CONFIG = """
ALL_DEBUG = D_COMMAND D_SECURITY:2
MAX_DEFAULT_LOG = 0
QUEUE_ALL_USERS_TRUSTED = true
GROUP_NAMES = physics
GROUP_QUOTA_physics = 2
"""
USER = "operator"
WRITING = {"overview", "jobs", "machines", "submitters", "why", "ping"}
EVERY_KEY = sorted({*string.ascii_letters, *string.digits, *string.punctuation, *(key.value for key in Keys)})


def screens(running: str, idle: str) -> Iterator[tuple[Target, str]]:
    """A place, and a key that leads from it to one more screen."""
    yield from ((place, "") for place in (*places.TABS, *places.ELSEWHERE))
    yield from ((places.about_job(view, running), "") for view in ("why", "timeline", "output", "trail"))
    yield from ((places.about_job("why", idle), key) for key in ("", "w", "y"))
    yield Target("unused", Scope(machine="localhost")), ""
    yield Target("route", Scope(route="none")), ""
    yield Target("ping", Scope(schedd="localhost")), ""


def state(pool: LabPool) -> list[str]:
    jobs = ["ClusterId", "ProcId", "JobStatus", "JobPrio", "RequestMemory", "HoldReason", "NumShadowStarts"]
    return [
        pool.run("condor_q", "-allusers", "-af", *jobs),
        pool.run("condor_history", "-af", "ClusterId"),
        pool.run("condor_status", "-af", "Name", "State", "Draining"),
        pool.run("condor_userprio", "-allusers", "-af", "Name", "PriorityFactor", "Ceiling", "Floor"),
    ]


def levels_used(pool: LabPool) -> set[str]:
    """The access levels of the commands that the daemons logged from our user."""
    logs = "".join(pool.host().log(f"{daemon}Log") for daemon in DAEMONS)
    return set(re.findall(rf"PERMISSION \w+ to {USER}@.*access level (\w+)", logs))


class Visitor:
    """Tries one thing after another, each time from the same screen."""

    def __init__(self, console: Driver, place: Target, onward: str) -> None:
        self.console, self._place, self._onward = console, place, onward
        self._home: object = None

    async def go_home(self) -> None:
        console = self.console
        for key in ("enter", "tab", "enter", "escape", "escape"):  # Accept whatever a dialog offers.
            if console.in_dialog:
                assert type(console.app.screen).__name__ != "Confirm", console.text
                await console.press(key)
        if console.pane is not self._home:
            console.app.call_later(console.app.frame.go, self._place)
            await console.settle()
            await console.press(*self._onward)
            self._home = console.pane
        assert "READ-ONLY" in console.lines[0]

    async def press_every_key(self, keys: list[str]) -> None:
        for key in keys:
            self.console.send(key)
            if self.console.name_of(key) in self.console.app.active_bindings:
                await self.console.settle()
                await self.go_home()
        await self.console.settle()

    async def run_every_command(self, done: set[str]) -> None:
        for title in [choice.title for choice in commands.palette(self.console.app.frame).choices]:
            if title not in done:
                await self.console.press(":")
                self.console.paste(title)
                await self.console.settle()
                await self.console.press("enter")
                await self.go_home()


@pytest.mark.parametrize("thorough", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
@synchronous
async def test_nothing_changes_and_no_write_reaches_a_daemon(
    new_pool: Callable[..., LabPool], tmp_path: Path, monkeypatch: pytest.MonkeyPatch, thorough: bool
) -> None:
    """Unless thorough: only the screens that can write, and what all of them share on the first alone."""
    pool = new_pool(POOL_CONFIG)
    running = pool.submit(accounting_group="physics", accounting_group_user="ann", output="out")
    idle = pool.submit(request_memory=64000)
    pool.submit(hold="true")
    pool.await_status(running, Status.RUNNING)
    pool.await_cycles(2)
    before = state(pool)
    as_user = {"_CONDOR_SEC_CLAIMTOBE_USER": USER}
    async with driving(Options(read_only=True), **as_user) as console:
        console.app.exit = lambda *_, **__: None
        keys, done, seen = EVERY_KEY, set(), set()
        for place, onward in screens(f"localhost#{running}", f"localhost#{idle}"):
            if not thorough and (onward or place.view not in WRITING):
                continue
            visitor = Visitor(console, place, onward)
            await visitor.go_home()
            seen.add(console.pane.target.view)
            assert not re.search(r"\b(act|mark|apply fix)\b", console.lines[-1])
            await visitor.press_every_key(keys)
            await visitor.run_every_command(done)
            if not thorough:
                keys = [key for key in EVERY_KEY if key not in {*"123456789:?C", "ctrl+p", "ctrl+t", "f1"}]
                done |= {choice.title for choice in commands.palette(console.app.frame).choices}
        del console.app.exit
    assert seen >= (PANES.keys() - {"workers"} if thorough else WRITING)
    assert state(pool) == before
    assert not read_audit()
    assert levels_used(pool) <= {"READ", "ALLOW"}

    pool.run("condor_hold", idle, env=as_user)
    assert "WRITE" in levels_used(pool), "the logs do show a write when there is one"


@synchronous
async def test_the_core_refuses_even_if_the_console_offers(lab_pool: LabPool) -> None:
    job = lab_pool.submit(hold="true")
    async with driving(Options(), **{READ_ONLY_VARIABLE: "1"}) as console:
        await console.press("2", "a")
        await console.choose("Release")
        await console.press("tab", "enter")
        await console.until(f"poolwatch is read-only: {READ_ONLY_VARIABLE} is set")
    assert lab_pool.status(job) == Status.HELD


@synchronous
async def test_a_client_with_only_read_sees_every_screen_and_can_capture(
    lab_pool: LabPool, connect: Callable[..., None]
) -> None:
    running = lab_pool.submit(accounting_group="physics", accounting_group_user="ann")
    idle = lab_pool.submit(request_memory=64000)
    lab_pool.await_status(running, Status.RUNNING)
    lab_pool.await_cycles(2)
    connect(lab_pool, read_only=True)
    async with driving(Options(read_only=True)) as console:
        for place, onward in screens(f"localhost#{running}", f"localhost#{idle}"):
            if place.view not in ("queues", "route", "trail", "ping"):  # This pool has nothing for those.
                await Visitor(console, place, onward).go_home()
                assert not re.search("Cannot show|denied|STALE", console.words), console.text
        await console.press("C")
    [saved] = saved_folder().iterdir()
    with Pool.recorded(saved) as recorded:
        assert recorded.ask(lambda snapshot: why(snapshot, idle)).findings[0].cause == "request-too-large"
