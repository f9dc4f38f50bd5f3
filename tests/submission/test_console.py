"""The Workers pane, the submit dialog and the preflight screen, driven by keys and pictured."""

import asyncio
import re
import time

import pytest
from msgspec.structs import replace

from lab.pool import Status as JobStatus
from lab.pool import start_pool
from poolwatch.core.actions.audit import read_audit
from poolwatch.core.settings import Options, PoolAddress
from poolwatch.core.submission.worker import CLUSTER, Host, Status, Worker
from poolwatch.tui.workers import background
from poolwatch.tui.workers.orders import Draft
from poolwatch.tui.workers.review import Progress
from poolwatch.widgets import report
from poolwatch.widgets.notices import Headline
from tests.console.driver import SMALL, WIDE, driving, synchronous
from tests.console.pictures import Album
from tests.submission.site import NEVER_STARTS

VARYING = {
    r"poolwatch-[0-9a-f]{8}": "poolwatch-5e0c71aa",
    r"127\.0\.0\.1:\d+": "127.0.0.1:9618",
    r"\d\d-\d\d-\d\d_\d\d": "27-01-03_02",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "2027-01-03 02:00:00",
    r"\b2\d\.\d+\.\d+\b": "25.14.1",
    r"\S+@lab\.test": "ann@lab.test",
    r"^\d+ jobs?(: .*)?$": "3 jobs: 2 idle, 1 running",
    r"(?<=#)\d+\.|(?<= to )\d+\.(?=\d$)": "1.",
    r"^\d+\.0 (?=ran|is)": "1.0 ",
    r"^(starting|blocked): .*": r"\1: the diagnosis, whose words are pictured elsewhere",
}


@pytest.fixture
def album(request, tmp_path, monkeypatch, site):
    """Paths, ports and times differ from run to run, so fixed ones are drawn in their place."""
    draw, announce = report._draw, Headline.show

    def steady(text):
        text = text.replace(str(site.folder), "/srv/pilots")
        for pattern, fixed in VARYING.items():
            text = re.sub(pattern, fixed, text)
        return text

    def draw_steady(run, width):
        return draw([replace(line, text=steady(line.text)) for line in run], width)

    monkeypatch.setattr(report, "_draw", draw_steady)
    monkeypatch.setattr(
        Headline, "show", lambda self, word, tone, text: announce(self, word, tone, steady(text))
    )
    monkeypatch.setattr("poolwatch.tui.header.duration", lambda seconds: "0 s")
    pictures = Album(request.config, tmp_path)
    yield pictures
    pictures.check()


def options(site, pool=None, interval=1, **more):
    address = PoolAddress("lab", (pool.address if pool else "127.0.0.1:1",))
    return Options((address,), queueconfig=str(site.queueconfig), interval=interval, **more)


async def open_queues(console):
    await console.run("Workers")
    await console.until(lambda: console.pane.target.view == "queues" and console.pane.table.row)


async def vetted(console):
    await console.until(lambda: getattr(console.app.screen, "vetted", False))
    await console.settle()


def fill_ledger(site):
    site.queue(name="NORTH_PULL", maxWorkers=500)
    site.queue(name="SOUTH_PUSH", mapType="OneToOne")
    site.queue(name="OLD_SITE", queueStatus="offline")
    site.queue(name="CLOUD", submitter={"name": "K8sSubmitter"})
    fates = [
        (Status.FINISHED, ""),
        (Status.FAILED, "exit code 64: trouble with CVMFS"),
        (Status.CANCELLED, "killed by the operator"),
        (Status.RUNNING, ""),
        (Status.RUNNING, ""),
        (Status.SUBMITTED, "held: [/tmp/x] Error from the CE"),
        (Status.SUBMITTED, ""),
    ]
    model = Worker(
        0, "h", "NORTH_PULL", "", "cm.lab.test", time.time() - 3 * 86400 - 60, output=f"/logs/{CLUSTER}.out"
    )
    site.ledger.add(
        [
            replace(
                model,
                id=n,
                schedd=f"ap{n % 2 + 1}.lab.test",
                ce=f"ce{n % 3 % 2 + 1}.lab.test:9619",
                batch_id=f"{n}.0",
                status=status,
                reason=reason,
            )
            for n, (status, reason) in enumerate(fates * 2, 1)
        ]
    )


@pytest.mark.parametrize("size", [SMALL, WIDE], ids=["80x24", "wide"])
@synchronous
async def test_browsing(site, album, size, monkeypatch):
    monkeypatch.setattr(background, "run", lambda app, session: asyncio.sleep(0))
    fill_ledger(site)
    async with driving(options(site), size) as console:
        await open_queues(console)
        album.compare(console.app, "workers/queues")
        await console.press("enter", "j")
        album.compare(console.app, "workers/workers")
        await console.press("d")
        album.compare(console.app, "workers/details")
        await console.press("escape", "space", "space", "j", "space", "X")
        assert "Kill 2 workers?" in console.words
        album.compare(console.app, "workers/kill")
        await console.press("enter", "escape", "escape", "j", "D")
        album.compare(console.app, "workers/sweep")
        await console.press("enter")
    assert (len(site.ledger.workers()), read_audit()) == (14, [])


@synchronous
async def test_read_only_and_stale(site, album, monkeypatch):
    monkeypatch.setattr(background, "run", lambda app, session: asyncio.sleep(0))
    fill_ledger(site)
    with monkeypatch.context() as patch:
        earlier = time.time() - 86400 - 60
        patch.setattr(time, "time", lambda: earlier)
        site.ledger.note_contact(
            Host("ap1.lab.test", "cm.lab.test"), "cannot read its queue: no answer within 20 s"
        )
    async with driving(options(site, read_only=True)) as console:
        await open_queues(console)
        for keys in (["n", "N", "X", "D", "enter"], ["n", "X", "D", "space"]):
            for key in keys:
                await console.press(key)
                assert not console.in_dialog
        album.compare(console.app, "workers/read-only-and-stale")
        await console.app.push_screen(
            progress := Progress(Draft("Submit 5,000 workers to NORTH_PULL", 5000, *[()] * 4, True, b""))
        )
        progress.advance(1500)
        await console.settle()
        album.compare(console.app, "workers/progress")


@pytest.mark.live
@synchronous
async def test_from_the_submit_dialog_to_the_sweep(lab_pool, site, album):
    site.queue("request_memory = {requestRam}")
    async with driving(options(site, lab_pool)) as console:
        await open_queues(console)
        await console.press("n")
        await console.choose("two")
        assert "'two' is not a number" in console.words
        album.compare(console.app, "workers/form")
        await console.press("ctrl+u", "2", "tab", "tab")
        await console.choose("64000")
        await vetted(console)
        assert re.search(r"✗ Would start +blocked", console.text)
        album.compare(console.app, "workers/review-blocked")
        await console.press("escape", "tab", "tab", "end", "ctrl+u")
        await console.choose("64")
        await vetted(console)
        assert re.search(r"✓ Would start +starting", console.text)
        album.compare(console.app, "workers/review-summary")
        for name in ("file", "values", "preflight"):
            await console.press("right")
            album.compare(console.app, f"workers/review-{name}")
        assert site.ledger.workers() == []

        await console.press("tab", "enter")
        await console.until("2 of 2 succeeded")
        await console.press("enter", "enter")
        await console.until(lambda: len(re.findall(r"\d +running", console.text)) == 2)
        await console.press("X", "tab", "enter")
        await console.until("1 of 1 succeeded")
        await console.press("enter")
        await console.until("killed by the operator")
        await console.press("D", "tab", "enter")
        await console.until("1 of 1 succeeded")
    assert (site.statuses(), [path.name for path in (site.folder / "work").iterdir()]) == (["running"], ["1"])


@pytest.mark.live
@synchronous
async def test_a_missing_file_bars_the_submit_button(lab_pool, site, album):
    path = site.write("job.sub", "executable = gone.sh\nhold = true\nqueue 3\n")
    site.queue()
    async with driving(options(site, lab_pool)) as console:
        await open_queues(console)
        await console.press("N")
        await console.choose(path.name)
        await vetted(console)
        album.compare(console.app, "workers/review-refused")
        await console.press("tab", "enter")
        assert not console.in_dialog
    assert site.ledger.workers() == []


@pytest.mark.live
@synchronous
async def test_enter_on_a_waiting_worker_says_why_in_any_pool(lab_pool, site):
    with start_pool(name="far.lab.test") as far:
        site.queue("request_memory = 64000")
        site.queue(
            "request_cpus = 64",
            name="R",
            submitter={"condorSchedd": "far.lab.test", "condorPool": far.address},
        )
        site.submit()
        site.submit(name="R")
        async with driving(options(site, lab_pool)) as console:
            await open_queues(console)
            await console.press("u", "enter")
            await console.until(lambda: console.pane.answer)
            assert (console.pane.answer.schedd, console.pane.answer.outlook) == ("far.lab.test", "blocked")
            await console.press("escape", "j", "enter")
            await console.until(lambda: console.pane.answer)
            assert (console.pane.answer.schedd, console.pane.answer.outlook) == ("localhost", "blocked")
            await console.press("escape", "escape", "o")
            await console.choose(site.ledger.harvester_id)
            await console.until("far.lab.test#1.0")


@pytest.mark.live
@pytest.mark.parametrize(("manage", "read_only"), [(False, False), (True, True), (True, False)])
@synchronous
async def test_only_manage_enforces_timeouts_and_sweeps(lab_pool, site, manage, read_only):
    site.cfg(monitor={"workerQueueTimeLimit": 0}, sweeper={"keepCancelled": 0})
    site.queue(NEVER_STARTS)
    (worker,) = site.submit()
    async with driving(options(site, lab_pool, manage=manage, read_only=read_only), settle=False) as console:
        if manage and not read_only:
            await console.until(lambda: site.now(worker).swept)
            return
        for tool, reason in (("condor_hold", "held"), ("condor_release", "")):
            lab_pool.run(tool, worker.batch_id)
            await console.until(lambda reason=reason: site.now(worker).reason[:4] == reason)
    assert lab_pool.status(worker.batch_id) == JobStatus.IDLE


@pytest.mark.live
@synchronous
async def test_manage_takes_up_a_changed_queueconfig(lab_pool, site):
    site.queue("hold = true")
    (worker,) = site.submit()
    async with driving(options(site, lab_pool, manage=True), settle=False) as console:
        await console.until(lambda: site.now(worker).reason)
        site.queue("hold = true", monitor={"heldTimeout": 0})
        await console.until(lambda: site.now(worker).status is Status.FAILED)


@pytest.mark.live
@synchronous
async def test_preflight(lab_pool, site, album):
    site.queue("transfer_input_files = {pandaTokenKeyPath}", submitter={"pandaTokenKeyPath": "key"})
    # With a short interval, a slow machine would have the header call the result stale.
    async with driving(options(site, lab_pool, interval=60)) as console:
        await open_queues(console)
        await console.press("t")
        album.compare(console.app, "workers/preflight-failed")
        await console.press("6", "t")
        album.compare(console.app, "workers/preflight")
        await console.press("t", "tab")
        console.send("enter")
        await console.until("ran and finished")
        await console.until(lambda: console.pane.answered)
    assert site.ledger.workers() == []
