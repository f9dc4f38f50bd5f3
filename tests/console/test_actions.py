"""Every write, from its key to the daemon and the audit log."""

import re
from collections.abc import Callable

import pytest

from lab.pool import LabPool, Status
from poolwatch.core.actions.audit import audit_path, read_audit
from poolwatch.core.settings import Options
from tests.console.driver import Driver, driving, synchronous

pytestmark = pytest.mark.live

LIVE = Options()


async def open_batch(console: Driver, name: str) -> None:
    await console.press("2")
    await console.filter(name)
    await console.press("enter")


async def propose(console: Driver, verb: str, value: str | None = None) -> None:
    await console.press("a")
    await console.choose(verb)
    if value is not None:
        await console.choose(value)


async def go_ahead(console: Driver, result: str) -> None:
    await console.press("tab", "enter")
    await console.until(result)
    await console.press("escape")


def statuses(pool: LabPool, batch: str) -> list[int]:
    return [job["JobStatus"] for job in pool.jobs(f'JobBatchName == "{batch}"')]


@synchronous
async def test_each_verb_on_one_job(lab_pool: LabPool) -> None:
    job = lab_pool.submit(batch_name="single")
    lab_pool.await_status(job, Status.RUNNING)

    def ad() -> dict[str, object]:
        return lab_pool.jobs('JobBatchName == "single"')[0]

    async with driving(LIVE) as console:
        await open_batch(console, "single")
        await propose(console, "Hold", "")
        assert "Hold 1 job?" in console.words and f"localhost {job}" in console.words
        await console.press("enter")
        assert not console.in_dialog and not read_audit(), "Cancel has the focus"

        await propose(console, "Vacate")
        await go_ahead(console, "1 of 1 succeeded")
        await console.until(lambda: ad().get("LastVacateTime"))
        await propose(console, "Hold", "disk swap")
        await go_ahead(console, "1 of 1 succeeded")
        assert "disk swap" in str(ad()["HoldReason"])
        await console.until("held")
        await propose(console, "Edit", 'Site = "north"')
        await go_ahead(console, "1 of 1 succeeded")
        await propose(console, "Set the priority", "7")
        await go_ahead(console, "1 of 1 succeeded")
        assert (ad()["Site"], ad()["JobPrio"]) == ("north", 7)
        await propose(console, "Release")
        await go_ahead(console, "1 of 1 succeeded")
        await propose(console, "Remove")
        await go_ahead(console, "1 of 1 succeeded")
        assert lab_pool.status(job) in (Status.REMOVED, None)

        await console.run("Audit log")
        assert "writes: 6" in console.words
        await console.press("enter")
        assert "Remove 1 job" in console.words and f"localhost#{job}" in console.words


@synchronous
async def test_marks_that_a_filter_hides_are_left_out_and_said_so(lab_pool: LabPool) -> None:
    cluster = lab_pool.submit(count=4, batch_name="marked", requirements="false").split(".")[0]
    async with driving(LIVE) as console:
        await open_batch(console, "marked")
        await console.press("space", "space", "space")
        await console.filter(f"!{cluster}.1")
        await propose(console, "Hold", "")
        assert "Hold 2 jobs?" in console.words and "1 of the marked rows" in console.words
        await go_ahead(console, "2 of 2 succeeded")
        assert statuses(lab_pool, "marked") == [5, 1, 5, 1]
        assert not console.pane.table.marks


@synchronous
async def test_a_large_removal_wants_its_count_and_keeps_to_its_targets(lab_pool: LabPool) -> None:
    first = lab_pool.submit(count=25, batch_name="many", hold="true")
    async with driving(LIVE) as console:
        await console.press("2")
        await console.filter("many")
        await propose(console, "Remove")
        lab_pool.submit(count=2, batch_name="many", hold="true")
        lab_pool.run("condor_rm", first)
        await console.until(lambda: len(statuses(lab_pool, "many")) == 26)
        await console.press("tab")
        await console.choose("24")
        assert "Remove 25 jobs?" in console.words and not read_audit()
        await console.press("backspace")
        await console.choose("5")
        await console.press("enter")
        await console.until("24 of 25 succeeded, 1 failed")
        assert f"localhost#{first}:" in console.words
        await console.until(lambda: statuses(lab_pool, "many") == [5, 5])


@synchronous
async def test_all_jobs_with_one_cause_and_then_their_fix(lab_pool: LabPool) -> None:
    job = lab_pool.submit(count=2, batch_name="huge", request_memory=64000)
    lab_pool.submit(batch_name="huger", request_memory=99000)
    lab_pool.await_cycles()
    async with driving(LIVE) as console:
        await console.filter("request-too-large")
        await propose(console, "Set the priority", "3")
        await go_ahead(console, "3 of 3 succeeded")
        await console.run(job)
        await console.press("f")
        assert "RequestMemory" in console.words and "on 2 jobs?" in console.words
        await go_ahead(console, "2 of 2 succeeded")
        lab_pool.await_jobs('JobBatchName == "huge" && JobStatus == 2')
    lab_pool.run("condor_rm", "-all")


@synchronous
async def test_a_submitter_and_a_machine(lab_pool: LabPool) -> None:
    lab_pool.await_status(lab_pool.submit(accounting_group_user="ann"), Status.RUNNING)
    async with driving(LIVE) as console:
        await console.press("4")
        await console.filter("ann")
        for verb, value in (("factor", "2500"), ("ceiling", "12"), ("floor", "3")):
            await propose(console, f"Set the {'priority factor' if verb == 'factor' else verb}", value)
            await go_ahead(console, "1 of 1 succeeded")
        records = lab_pool.run("condor_userprio", "-long", "-negotiator").split("\n\n")
        [record] = [each for each in records if 'Name = "ann@' in each]
        told = dict(re.findall(r"(\w+) = (.*)", record))
        # The negotiator itself keeps a factor of 2500 as 2499.999999.
        assert [float(told[name]) for name in ("PriorityFactor", "Ceiling", "Floor")] == pytest.approx(
            [2500, 12, 3]
        )

        await console.press("3")
        await propose(console, "Drain")
        await go_ahead(console, "1 of 1 succeeded")
        await console.until(lambda: lab_pool.slots("Draining"))
        await propose(console, "Cancel the drain")
        await go_ahead(console, "1 of 1 succeeded")
        await console.until(lambda: not lab_pool.slots("Draining"))


@synchronous
async def test_a_client_with_only_read_is_told_why(lab_pool: LabPool, connect: Callable[..., None]) -> None:
    lab_pool.submit(batch_name="theirs", hold="true")
    connect(lab_pool, read_only=True)
    async with driving(LIVE) as console:
        await open_batch(console, "theirs")
        await propose(console, "Release")
        await console.press("tab", "enter")
        await console.until("0 of 1 succeeded, 1 failed")
        assert "reader" in console.words
    assert statuses(lab_pool, "theirs") == [5]


@synchronous
async def test_with_a_full_disk_nothing_is_written_unlogged(lab_pool: LabPool) -> None:
    job = lab_pool.submit(batch_name="unlogged", hold="true")
    audit_path().parent.mkdir(parents=True)
    audit_path().symlink_to("/dev/full")
    async with driving(LIVE) as console:
        await open_batch(console, "unlogged")
        await propose(console, "Release")
        await go_ahead(console, "No space left on device")
    assert lab_pool.status(job) == Status.HELD


@pytest.mark.exhaustive
@synchronous
async def test_a_write_to_a_stopped_schedd_ends_in_a_plain_report(lab_pool: LabPool) -> None:
    lab_pool.submit(batch_name="late", hold="true")
    async with driving(LIVE) as console:
        await open_batch(console, "late")
        await propose(console, "Release")
        with lab_pool.frozen("schedd"):
            for key in ("tab", "enter"):
                console.send(key)
                await console.drain()
            await console.until("waiting for the daemons")
            console.send("q")
            await console.until("still in progress")
            await console.until("0 of 1 succeeded")
            assert "no answer" in console.words
