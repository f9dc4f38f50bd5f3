"""Daemons and processes that die, hang or refuse. The console says so, and recovers unaided."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import pytest

from lab.pool import LabPool, Status
from lab.waiting import wait_for
from poolwatch.core.diagnosis.overview import overview
from poolwatch.core.pool.pool import Pool
from poolwatch.core.settings import Options, choose
from poolwatch.tui.engine.totals import summed, totals
from tests.console.driver import WIDE, Driver, driving, synchronous
from tests.console.terminal import descendants

pytestmark = pytest.mark.live

POOL_CONFIG = "MASTER_BACKOFF_CONSTANT = 1\nMASTER_BACKOFF_FACTOR = 1\nMASTER_BACKOFF_CEILING = 1"
SECOND = "ap2.lab.test"
EAGER = Options(interval=1)


@pytest.fixture(scope="module", autouse=True)
def _two_schedds(module_pool: LabPool) -> None:
    module_pool.add_schedd(SECOND, POOL_CONFIG)
    module_pool.submit(batch_name="first", requirements="false")
    module_pool.submit(batch_name="second", hold="true", host=SECOND)


@contextmanager
def killed(pool: LabPool, daemon: str, host: str | None = None) -> Iterator[None]:
    """Its master restarts it when the block ends."""
    with pool.frozen("master", host):
        pool.signal(daemon, signal.SIGKILL, host)
        yield


def stale_rows(console: Driver) -> list[str]:
    return [row.cells[0].text for row in console.pane.table.page.rows if row.stale]


def recovered(console: Driver) -> bool:
    return console.pane.answered and not (
        console.pane.stale or console.pane.partial or "STALE" in console.text
    )


@pytest.mark.parametrize("fault", [killed, pytest.param(LabPool.frozen, marks=pytest.mark.exhaustive)])
@synchronous
async def test_one_schedd_of_two(lab_pool: LabPool, fault: Callable[..., object]) -> None:
    async with driving(EAGER, WIDE) as console:
        await console.press("2")
        with fault(lab_pool, "schedd", SECOND):
            await console.until(lambda: stale_rows(console) == ["second"])
            assert "STALE" in console.lines[0] and f"schedd {SECOND}" in console.words
            lab_pool.submit(batch_name=f"after-{fault.__name__}", hold="true")
            await console.until(f"after-{fault.__name__}")
        await console.until(lambda: recovered(console) and not stale_rows(console))


@pytest.mark.parametrize("fault", [killed, pytest.param(LabPool.frozen, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize(
    ("daemon", "tab", "row"), [("collector", "3", "localhost"), ("negotiator", "4", "nobody")]
)
@synchronous
async def test_the_central_manager(
    lab_pool: LabPool, fault: Callable[..., object], daemon: str, tab: str, row: str
) -> None:
    async with driving(EAGER, WIDE) as console:
        await console.press(tab)
        await console.until(lambda: recovered(console) and console.pane.table.count)
        with fault(lab_pool, daemon):
            await console.until(lambda: console.pane.partial and daemon in console.words)
            assert console.pane.table.count, "the last good rows stay"
        await console.until(lambda: recovered(console) and console.pane.table.count)
    lab_pool.await_advertised("localhost")
    lab_pool.await_advertised(SECOND)


@synchronous
async def test_opening_while_a_schedd_hangs_shows_the_other(lab_pool: LabPool) -> None:
    with lab_pool.frozen("schedd", SECOND):
        async with driving(EAGER, WIDE, settle=False) as console:
            await console.until("still waiting for")
            assert "ALL WELL" not in console.text
            console.send("2")
            await console.until(
                lambda: "first" in console.words and f"waiting for schedd {SECOND}" in console.words
            )
            lab_pool.signal("schedd", signal.SIGCONT, SECOND)
            await console.until(lambda: "second" in console.words and recovered(console))


@synchronous
async def test_a_crash_of_the_engine_or_of_a_call(lab_pool: LabPool) -> None:
    async with driving(EAGER, WIDE) as console:
        await console.press("2", "j")
        engine, row = console.app.session.engine, console.pane.table.row_id
        with lab_pool.frozen("schedd", SECOND):
            await console.until(lambda: _kill_calls(engine.pid) and "crashed" in console.words)
        await console.until(lambda: recovered(console))
        os.kill(engine.pid, signal.SIGSEGV)
        await console.until("is being restarted")
        assert "STALE" in console.lines[0] and "first" in console.words
        await console.until(lambda: recovered(console))
        assert console.pane.table.row_id == row


def _kill_calls(engine: int) -> bool:
    for call in descendants(engine):
        with suppress(ProcessLookupError):
            os.kill(call, signal.SIGKILL)
    return True


@synchronous
async def test_the_cursor_keeps_to_its_job_until_that_vanishes(lab_pool: LabPool) -> None:
    cluster = lab_pool.submit(count=5, batch_name="fleeting", hold="true").split(".")[0]
    async with driving(EAGER) as console:
        await console.press("2")
        await console.filter("fleeting")
        await console.press("enter", "j", "j")
        lab_pool.run("condor_rm", f"{cluster}.0")
        await console.until("jobs: 4")
        assert console.pane.table.row_id == f"localhost#{cluster}.2"

        await console.press("p")
        lab_pool.run("condor_rm", f"{cluster}.2")
        await console.until("updated 3 s ago")
        assert "PAUSED" in console.lines[0] and f"{cluster}.2" in console.words
        await console.press("p")
        await console.until("jobs: 3")
        assert console.pane.table.row_id == f"localhost#{cluster}.3"

        await console.press("y")
        lab_pool.run("condor_rm", cluster)
        await console.until("Not current")
        await console.press("escape")
        await console.until("No jobs")


@synchronous
async def test_an_id_that_two_schedds_have_lists_both(lab_pool: LabPool) -> None:
    async with driving(EAGER) as console:
        await console.run("1.0")
        assert {row.id for row in console.pane.table.page.rows} == {"localhost#1.0", f"{SECOND}#1.0"}
        await console.run(f"{SECOND}#1.0")
        assert console.pane.answer.status == "held"


@synchronous
async def test_ads_that_lack_attributes_or_have_the_wrong_types(lab_pool: LabPool) -> None:
    name = '"odd.lab.test"'
    bare = {"MyType": '"Machine"', "Name": name, "MyAddress": '"<127.0.0.1:9>"'}
    wrong = {
        "Machine": name,
        "Cpus": '"many"',
        "Memory": "{1, 2}",
        "State": "7",
        "PartitionableSlot": '"yes"',
    }
    lab_pool.advertise([bare | wrong | {"Start": "[a = 1]"}, bare | {"Name": '"bare.lab.test"'}])
    lab_pool.submit("+JobBatchName = 12", '+RequestGPUs = "two"', "+AcctGroup = {}")
    async with driving(EAGER) as console:
        for tab in "12345678":
            for key in (tab, "G", "enter", "G", "enter"):
                await console.press(key)
                assert "fault in poolwatch" not in console.words
        await console.press("3")
        assert "odd.lab.test" in console.words


@synchronous
async def test_several_pools_one_of_which_refuses(
    lab_pool: LabPool, new_pool: Callable[..., LabPool]
) -> None:
    other = new_pool("DAEMON_LIST = MASTER COLLECTOR SCHEDD")
    job = other.submit(batch_name="elsewhere", hold="true")
    async with driving(choose(pools=[lab_pool.address, other.address], interval=1), WIDE) as console:
        await console.press("2")
        assert all(each in console.words for each in ("POOL", "first", "elsewhere", other.address))
        await console.filter("elsewhere")
        await console.press("enter", "enter")
        assert console.pane.answer.status == "held", "not the other pool's job of the same name"
        await console.press("escape", "escape", "a")
        await console.choose("Release")
        assert f"In the pool {other.address}" in console.words
        await console.press("tab", "enter")
        await console.until("1 of 1 succeeded")
        assert other.status(job) == 1

        await console.press("escape", "3")
        other.reconfigure("DENY_READ = *")
        await console.until(lambda: console.pane.partial and f"! {other.address}" in console.words)
        assert "localhost" in console.words


def test_the_first_totals_are_those_that_the_analysis_finds(lab_pool: LabPool) -> None:
    lab_pool.await_status(lab_pool.submit(request_cpus=2), Status.RUNNING)

    def agree() -> bool:
        with Pool.live() as pool:
            first = pool.ask(totals)
            assert "rolled-up slots" in pool.used
            return first.cores_used >= 2 and first == summed([pool.ask(overview)])

    wait_for(agree, "the collector to hear of the job")
