"""Workers from template to sweep, on the schedds of two separate pools."""

import json
import pkgutil
import re
import shutil
import subprocess
import time
from pathlib import Path
from random import Random

import htcondor2
import pytest
from msgspec.structs import replace

from lab.pool import Status as JobStatus
from lab.pool import start_pool
from lab.programs import htcondor_version
from lab.waiting import wait_for
from poolwatch.core.actions.audit import read_audit
from poolwatch.core.actions.gate import Gate, ReadOnly
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.submission import observing, sightings
from poolwatch.core.submission.events import Events
from poolwatch.core.submission.following import follow
from poolwatch.core.submission.monitor import Monitor
from poolwatch.core.submission.submitter import submit
from poolwatch.core.submission.sweeper import due, kill, sweep
from poolwatch.core.submission.worker import Worker
from tests.submission.site import NEVER_STARTS

pytestmark = pytest.mark.live

DOCS = Path(__file__).parents[2] / "docs"
WITH_CONFIG = ("--queueconfig", "queueconfig.json")


@pytest.fixture(scope="module")
def far_pool():
    """Its schedd's name starts like the other's, and its job ids are the same."""
    with start_pool(name="localhost.lab.test") as pool:
        yield pool


def listed(site, *arguments, **options):
    return json.loads(site.run(*arguments, *WITH_CONFIG, "--json", **options).stdout)


def test_every_ending_on_two_pools(lab_pool, far_pool, site):
    pools = {"localhost": lab_pool, "localhost.lab.test": far_pool}
    site.write("hosts.json", {name: {"pool": pool.address, "weight": 1} for name, pool in pools.items()})
    shared = {"condorHostConfig": "hosts.json", "minBulkToRandomizedSchedd": 1}
    code = "{accessPoint}/code"
    script = f"while [ ! -s {code} ]; do /bin/sleep 0.2; done; read code < {code}; exit $code"
    site.queue(script=script, submitter=shared, monitor={"heldTimeout": 0})
    plan = next(
        plan for seed in range(100) if min((plan := site.plan(10, random=Random(seed))).hosts.values()) == 5
    )
    submit(Gate(), site.ledger, plan)
    for worker in site.ledger.workers():
        site.await_status(worker, "running")

    expected = {}
    for name, pool in pools.items():
        good, bad, held, removed, *rest = [
            worker for worker in site.ledger.workers() if worker.schedd == name
        ]
        site.write(f"{good.access_point}/code", "0")
        site.write(f"{bad.access_point}/code", "7")
        pool.run("condor_hold", "-reason", "disk trouble", held.batch_id)
        pool.run("condor_rm", "-reason", "not wanted", removed.batch_id)
        expected |= {good: ("finished", ""), bad: ("failed", "exit code 7")}
        expected |= {
            held: ("failed", "held for over 0 s: disk trouble"),
            removed: ("cancelled", "removed: not wanted"),
        }
        expected |= dict.fromkeys(rest, ("cancelled", "killed by the operator"))
        site.run("sweep", "--kill", "--yes", *(worker.id for worker in rest))
    site.run("monitor", *WITH_CONFIG, "--until-done", "--interval", "1")
    for worker, (status, reason) in expected.items():
        assert (site.now(worker).status, site.now(worker).reason[: len(reason)]) == (status, reason)
    wait_for(lambda: not any(map(site.jobs, pools.values())), "the queues to empty")

    assert "no worker is due" in site.run("sweep", *WITH_CONFIG).stderr
    site.cfg(sweeper={"keepFinished": 0})
    assert len(listed(site, "sweep", "--yes")["succeeded"]) == 2
    assert "add --yes" in site.run("sweep", *WITH_CONFIG, "--all", expect=2).stderr
    listed(site, "sweep", "--all", "--yes")
    assert (listed(site, "workers"), list((site.folder / "work").iterdir())) == ([], [])
    assert all(Path(row["log"]).exists() for row in listed(site, "workers", "--swept"))
    assert {entry.action.split()[0] for entry in read_audit()} == {"Submit", "Remove", "Sweep"}


def test_a_worker_stays_with_its_schedd_under_another_configuration(lab_pool, far_pool, connect, site):
    site.queue(NEVER_STARTS, monitor={"cancelUnknown": True})
    site.submit()
    connect(far_pool)
    assert (site.check().troubles, site.statuses()) == ((), ["submitted"])


def test_bulk_jobs_are_those_that_condor_submit_makes_of_the_kept_files(lab_pool, site):
    lines = [
        'environment = "W={workerID} G={gtag}"',
        '+Price = "${workerID}"',
        "+Sizes = {{1, {workerID}}}",
        "hold = true",
    ]
    site.queue(
        *lines,
        "notes = a \\\n  b",
        '+Notes = "$(notes) é"',
        submitter={"logBaseURL": "https://[ScheddHostname]/logs"},
    )
    workers = site.submit(3)
    if f" {htcondor_version()}." in htcondor2.version():
        alone = lab_pool.run("condor_submit", "-terse", workers[2].submit_file).split()[0]
    else:  # Another version's condor_submit adds other defaults, so the bindings submit the file alone.
        description = htcondor2.Submit(Path(workers[2].submit_file).read_text())
        alone = f"{htcondor2.Schedd().submit(description).cluster()}.0"
    bulk_job, lone_job = (
        lab_pool.jobs("ClusterId == {} && ProcId == {}".format(*job.split(".")))[0]
        for job in (workers[2].batch_id, alone)
    )
    differing = {name for name in bulk_job | lone_job if bulk_job.get(name) != lone_job.get(name)}
    by_nature = r"(Cluster|Proc|GlobalJob)Id|QDate|Entered.*|ServerTime|Condor.*|.*Submit.*|UserLog|Out|Env.*"
    by_nature += r"|AutoCluster(Id|Attrs)"  # The schedd adds these in its own time.
    assert {name for name in differing if not re.fullmatch(by_nature, name)} == set()
    assert (bulk_job["Price"], bulk_job["Notes"]) == ("$3", "a b é")
    assert f"G={workers[2].url_of(workers[2].output)}" in bulk_job["Environment"]


def test_a_plain_submit_file_gives_a_worker_for_each_job(lab_pool, site):
    text = "executable = /bin/echo\narguments = $(word) $(Step) $(more)\noutput = $(word).$(Process).out\n"
    site.write("plain.sub", f"{text}+Sizes = {{1, 2}}\nhold = true\nqueue 2 word in (a b)\n")
    rows = json.loads(site.run("submit", "plain.sub", "--set", "more=x y", "--yes", "--json").stdout)
    jobs = site.jobs(lab_pool)
    assert [job["Args"] for job in jobs] == ["a 0 x y", "a 1 x y", "b 0 x y", "b 1 x y"]
    assert [(row["id"], row["output"]) for row in rows] == [
        (int(job["harvesterWorkerID"]), f"{job['Iwd']}/{job['Out']}") for job in jobs
    ]


def test_a_template_needs_no_queueconfig_and_goes_to_the_named_pool(lab_pool, far_pool, site):
    site.write("t.sdf", "executable = /bin/echo\narguments = {greeting} {workerID}\nhold = true\nqueue\n")
    done = site.run(
        "--pool", far_pool.address, "submit", "t.sdf", "--set", "greeting=hello", "-n", 2, "--yes"
    )
    assert "workers 1 to 2 are jobs localhost.lab.test#" in done.stdout
    assert [job["Args"] for job in site.jobs(far_pool)] == ["hello 1", "hello 2"]


def test_parallel_workers_get_a_cluster_each(lab_pool, site):
    site.queue("universe = parallel", "machine_count = {nNode}", "hold = true", submitter={"nCorePerNode": 4})
    assert [worker.batch_id.partition(".")[2] for worker in site.submit(2, cores=8)] == ["0", "0"]
    assert [job["MinHosts"] for job in site.jobs(lab_pool)] == [2, 2]


def test_a_push_worker_carries_its_job_file(lab_pool, site):
    job = site.write("job.cgi", "PandaID=41&coreCount=1&prodSourceLabel=user")
    prepared = site.write("inputs/41/data", "")
    lines = ("transfer_input_files = {jobSpecFileName}", "should_transfer_files = YES")
    site.queue(
        *lines,
        script="/bin/cat pandaJobData.out",
        mapType="OneToOne",
        sweeper={"preparatorBasePath": "inputs"},
    )
    with pytest.raises(PoolwatchError, match="--job-file"):
        site.submit()
    worker = site.await_status(site.submit(job_files=(str(job),))[0], "finished")
    assert Path(worker.path_of(worker.output)).read_text() == job.read_text()
    assert sweep(Gate(), site.ledger, site.config, [worker.id]).complete
    assert list(prepared.parent.parent.iterdir()) == []


def test_a_refusal_by_the_schedd_is_a_miss_with_its_reason(lab_pool, site):
    site.queue("+Broken = 1 +")
    done = site.run("submit", *WITH_CONFIG, "--queue", "Q", "-n", 2, "--yes", expect=1)
    assert "0 succeeded" not in done.stdout
    assert "Parse error in expression: Broken = 1 +" in done.stderr
    site.queue(submitter={"condorSchedd": "gone.lab.test", "condorPool": lab_pool.address})
    assert "knows no schedd gone.lab.test" in site.submit()[0].reason
    assert site.statuses() == ["missed"] * 3


def test_read_only_and_observers_remove_nothing(lab_pool, site):
    site.queue("hold = true", monitor={"heldTimeout": 0})
    plan = site.plan()
    (worker,) = submit(Gate(), site.ledger, plan)
    site.cfg(monitor={"workerQueueTimeLimit": 0}, sweeper={"keepCancelled": 0})
    closed = Gate(read_only=True)
    site.check(closed)
    site.check(None)
    assert listed(site, "workers")[0]["reason"] == "held: submitted on hold at user's request"
    assert "only observing" in site.run("monitor", *WITH_CONFIG, "--sweep", POOLWATCH_READ_ONLY="1").stderr
    for command in (
        ["submit", "--queue", "Q"],
        ["sweep", "--all"],
        ["sweep", "--kill", "1"],
        ["ping", "--test-job"],
    ):
        assert "read-only" in site.run("--read-only", *command, *WITH_CONFIG, "--yes", expect=1).stderr
    for write in (kill, sweep):
        with pytest.raises(ReadOnly):
            write(closed, site.ledger, site.config, [worker.id])
    with pytest.raises(ReadOnly):
        submit(closed, site.ledger, plan)
    assert (lab_pool.status(worker.batch_id), len(read_audit())) == (JobStatus.HELD, 1)


def test_a_removal_that_is_refused_leaves_the_worker_live(lab_pool, connect, site):
    site.cfg(monitor={"workerQueueTimeLimit": 0})
    site.queue(NEVER_STARTS)
    (worker,) = site.submit()
    connect(lab_pool, read_only=True)
    assert "denies WRITE access to reader@" in site.check().troubles[0]
    assert "reader@" in kill(Gate(), site.ledger, site.config, [worker.id]).failed["1"]
    assert site.statuses() == ["submitted"]
    connect(lab_pool)
    assert site.check().changed[0].reason == "it did not start within 0 s"
    assert (site.statuses(), lab_pool.status(worker.batch_id)) == (["cancelled"], JobStatus.REMOVED)


def test_a_crash_after_a_held_timeout_still_gives_failed(lab_pool, site, monkeypatch):
    site.queue("hold = true", monitor={"heldTimeout": 0})
    (worker,) = site.submit()
    with monkeypatch.context() as patch:
        patch.setattr(site.ledger, "advance", lambda workers: None)
        wait_for(
            lambda: site.check() and lab_pool.status(worker.batch_id) == JobStatus.REMOVED, "the removal"
        )
    assert site.await_status(worker, "failed").reason.startswith("held for over 0 s")


def test_workers_of_another_queueconfig_are_only_observed(lab_pool, site):
    site.cfg(monitor={"workerQueueTimeLimit": 0}, sweeper={"keepCancelled": 0})
    site.queue(NEVER_STARTS)
    first, second = site.submit(2)
    kill(Gate(), site.ledger, site.config, [second.id])
    site.write("queueconfig.json", {"Other": {}})
    site.check()
    assert (site.now(first).status, due(site.ledger, site.config)) == ("submitted", [])
    assert "only observing 1 worker of Q" in site.run("monitor", *WITH_CONFIG).stderr
    for kind in ([], ["--kill"]):
        assert "passing over 1 worker of Q" in site.run("sweep", "--all", "--yes", *kind).stderr
    assert site.statuses() == ["submitted", "cancelled"]


def lost_worker(site, pool):
    worker = Worker(
        1,
        site.ledger.harvester_id,
        "Q",
        "localhost",
        pool.address,
        time.time(),
        status="running",
        batch_id="9999.0",
    )
    site.ledger.add([worker])
    return worker


@pytest.mark.parametrize(
    ("monitor", "cfg", "status"),
    [({}, {}, "running"), ({"cancelUnknown": True}, {}, "cancelled"), ({}, {"checkTimeout": 0}, "cancelled")],
)
def test_a_job_that_cannot_be_found(lab_pool, site, monitor, cfg, status):
    site.cfg(monitor=cfg)
    site.queue(monitor=monitor)
    worker = lost_worker(site, lab_pool)
    site.check(None)
    assert (site.now(worker).status, site.now(worker).reason) == ("running", observing.LOST)
    site.check()
    assert site.now(worker).status == status


def test_searches_for_a_lost_job_grow_rarer(lab_pool, site, monkeypatch):
    site.queue()
    worker = lost_worker(site, lab_pool)
    site.ledger.advance([replace(worker, lost=time.time() - 1000)])
    monitor = Monitor(site.ledger, site.config)
    monitor.check()
    monkeypatch.setattr(sightings, "in_history", lambda *_: 1 / 0)
    assert monitor.check().troubles == ()
    assert "cannot read its history" in site.check().troubles[0]


def test_history_is_left_alone_when_the_queue_says_so(lab_pool, site):
    site.queue(NEVER_STARTS, monitor={"useCondorHistory": False})
    (worker,) = site.submit()
    lab_pool.run("condor_rm", worker.batch_id)
    wait_for(lambda: not site.jobs(lab_pool), "the job to leave")
    assert site.check().changed[0].reason == observing.GONE


def test_the_cache_serves_known_jobs_and_the_queues_value_wins(lab_pool, site):
    site.cfg(monitor={"pluginCacheEnable": True, "pluginCacheRefreshInterval": 3600})
    site.queue(NEVER_STARTS)
    site.queue(NEVER_STARTS, name="uncached", monitor={"cacheEnable": False})
    cached, uncached = *site.submit(), *site.submit(name="uncached")
    monitor = Monitor(site.ledger, site.config)
    monitor.check()
    (newcomer,) = site.submit()
    lab_pool.run("condor_hold", cached.batch_id, uncached.batch_id, newcomer.batch_id)
    assert [worker.id for worker in monitor.check().changed] == [uncached.id, newcomer.id]
    assert [worker.id for worker in monitor.check([cached.id]).changed] == [cached.id]


def test_event_checks_see_changed_and_vanished_jobs_between_full_checks(lab_pool, site):
    events = {"eventBasedEnable": True, "eventBasedCheckInterval": 1, "eventBasedCheckMaxEvents": 2}
    site.cfg(monitor=events | {"checkInterval": 3600, "pluginCacheEnable": True})
    site.queue(NEVER_STARTS, monitor={"submissionHost_list": [f"gone.lab.test,{lab_pool.address}"]})
    held, removed, _ = site.submit(3)
    rounds = follow(site.ledger, site.config)
    assert next(rounds).changed == ()
    lab_pool.run("condor_hold", held.batch_id)
    lab_pool.run("condor_rm", removed.batch_id)
    wait_for(lambda: len(site.jobs(lab_pool)) == 2, "the job to leave")
    found = next(rounds)
    assert {worker.id: worker.status for worker in found.changed} == {
        held.id: "submitted",
        removed.id: "cancelled",
    }
    assert "knows no schedd gone.lab.test" in found.troubles[0]


def test_events_are_limited_in_number_and_age(lab_pool, site, monkeypatch):
    site.cfg(monitor={"eventBasedCheckMaxEvents": 2})
    site.queue(NEVER_STARTS)
    site.submit(5)
    events = Events(site.ledger, site.config)
    events.collect()
    assert [len(events.take()), len(events.take())] == [2, 2]
    later = time.time() + 1801
    monkeypatch.setattr(time, "time", lambda: later)
    assert events.take() == []


def test_another_harvesters_jobs_can_be_watched_and_not_killed(lab_pool, site):
    job = lab_pool.submit('+harvesterID = "CERN_central"', '+harvesterWorkerID = "77"', hold=True)
    (row,) = json.loads(site.run("workers", "--harvester-id", "CERN_central", "--json").stdout)
    assert (row["id"], row["batch_id"], row["status"]) == (77, job, "submitted")
    assert "no such worker" in site.run("sweep", "--kill", 77, "--yes", expect=1).stderr
    assert lab_pool.status(job) == JobStatus.HELD


def test_ping_follows_a_test_job_and_leaves_nothing(lab_pool, site):
    site.queue()
    schedd, queue = listed(site, "ping", "--test-job", "--yes")
    steps = {step["step"]: step["text"] for step in schedd["steps"]}
    assert re.fullmatch(r"granted to \w+@lab.test by CLAIMTOBE, .*", steps["WRITE"])
    assert re.search(r"HTCondor \d+\.\d+", steps["Locate"])
    assert steps["Totals"].startswith(f"{len(lab_pool.jobs()):,} job")
    assert steps["Test job"].endswith("ran and finished")
    assert (queue["passed"], site.ledger.workers()) == (True, [])


def test_ping_parts_its_sections_with_a_blank_line(lab_pool, site):
    site.queue()
    printed = site.run("ping", "--queueconfig", site.queueconfig).stdout
    assert [part.split()[0] for part in printed.split("\n\n")] == ["The", "Queue"]


def test_ping_says_which_step_failed_and_what_to_try(lab_pool, connect, site):
    def failures(*arguments):
        sections = json.loads(site.run("ping", *arguments, "--json", expect=1).stdout)
        return [step for section in sections for step in section["steps"] if step["passed"] is False]

    for place in (["--name", "gone.lab.test"], ["--pool", "127.0.0.1:1"]):
        (step,) = failures(*place)
        assert (step["step"], "condor_status" in step["try"]) == ("Locate", True)
    connect(lab_pool, read_only=True)
    (step,) = failures()
    assert (step["step"], "reader@" in step["text"], "ALLOW_WRITE" in step["try"]) == ("WRITE", True, True)


def test_the_documented_example(lab_pool, site):
    shutil.copytree(DOCS / "examples/pilots", site.folder, dirs_exist_ok=True)
    site.folder.chmod(0o777)
    (script,) = re.findall(
        r"```sh\ncp -r docs/examples/pilots .*?\n(.*?)```", (DOCS / "submitting.md").read_text(), re.DOTALL
    )
    done = subprocess.run(
        ["bash", "-e", "-c", script], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stderr
    assert "worker 3 of queue LOCAL_POOL found no work" in done.stdout
    assert [worker.status for worker in site.ledger.workers(swept=True)] == ["finished"] * 3
    assert site.ledger.workers() == []


def test_the_documented_api(lab_pool, site, capsys):
    shutil.copytree(DOCS / "examples/pilots", site.folder, dirs_exist_ok=True)
    site.folder.chmod(0o777)
    script, table = (DOCS / "submitting.md").read_text().partition("```python\n")[2].split("```")
    exec(script, {})
    printed = capsys.readouterr().out
    assert (printed.count(" finished "), printed.splitlines()[-1]) == (2, "2 of 2 succeeded")
    for name in re.findall(r"`(\w+\.\w+)\(", table):
        assert callable(pkgutil.resolve_name(f"poolwatch.core.submission.{name}"))
