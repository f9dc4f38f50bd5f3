"""The commands on one real pool, whose users have been careless and odd. The client may only read."""

import gzip
import json
import os
import re
import subprocess
import time
from functools import partial
from types import SimpleNamespace

import pytest

from lab.pool import POOLWATCH, ToolFailed
from lab.waiting import wait_for
from poolwatch.core.diagnosis.doctor import doctor
from poolwatch.core.diagnosis.overview import overview
from poolwatch.core.diagnosis.unused import why_unused
from poolwatch.core.diagnosis.what_if import what_if
from poolwatch.core.diagnosis.why import why, why_all
from poolwatch.core.export.survey import survey
from poolwatch.core.listings.catalog import LISTINGS, build
from poolwatch.core.listings.page import Target
from poolwatch.core.pool import capture
from poolwatch.core.pool import pool as pool_module
from poolwatch.core.pool.changes import SetKnob
from poolwatch.core.pool.pool import Pool

pytestmark = pytest.mark.live

POOL_CONFIG = """
GROUP_NAMES = zoology, zoology.newts, botany
GROUP_QUOTA_zoology = 4
GROUP_QUOTA_zoology.newts = 2
GROUP_QUOTA_botany = 4
GROUP_ACCEPT_SURPLUS = false
CLAIM_PARTITIONABLE_LEFTOVERS = false
STARTER_INITIAL_UPDATE_INTERVAL = 1
STARTER_UPDATE_INTERVAL = 2
SHADOW_QUEUE_UPDATE_INTERVAL = 2
Campus = "Quillfield"
STARTD_ATTRS = Campus
"""
SECOND = "perch.lab.test"
ODD = "[red]界\x1b]0;title\x07\udcff"
ODD_SHOWN = r"[red]界\x1b]0;title\x07\xff"
SECRET = "hunter2"


@pytest.fixture(scope="module")
def lab(module_pool):
    pool = module_pool
    talk = pool.work / "talk"
    talk.write_text("#!/bin/sh\nprintf 'first\\033[2J\\n'; echo complaint >&2\nexec sleep 3600\n")
    talk.chmod(0o755)
    newts = {"accounting_group": "zoology.newts", "accounting_group_user": "gwendolyn"}
    secrets = {"environment": f"TOKEN={SECRET}", "MY.ApiToken": f'"{SECRET}"', "MY.Notes": f'"{SECRET}"'}
    jobs = SimpleNamespace(
        at_quota=pool.submit(count=5, batch_name="tadpoles", **newts, **secrets),
        too_large=pool.submit(
            request_memory=64000,
            arguments=SECRET,
            requirements='Campus == "Quillfield" && MY.Environment =!= "x" && MY.Args =!= "y"',
            accounting_group="botany",
            accounting_group_user="percival",
        ),
        held=pool.submit(
            count=2, transfer_input_files="/vault/in$(Process)", should_transfer_files="yes", log="held.log"
        ),
        failed=pool.submit(executable="/bin/false"),
        talking=pool.submit(executable=talk, output="near.out", error="near.err"),
        far=pool.submit(executable=talk, output="far.out", error="far.err", should_transfer_files="yes"),
    )
    pool.add_schedd(SECOND)
    pool.submit(hold="true", host=SECOND)
    pool.run("condor_qedit", "1.0", "JobBatchName", f'"{ODD}"', "HoldReason", f'"{ODD}"', host=SECOND)
    pool.await_jobs("JobStatus == 2 && ClusterId != 3 && ClusterId != 4", 4)
    pool.await_jobs("JobStatus == 5", 2)
    wait_for(lambda: pool.run("condor_history", jobs.failed, "-af", "ExitCode").strip(), "the history")
    pool.await_cycles(2)
    pool.ids = jobs
    return pool


@pytest.fixture(autouse=True)
def reader(lab, connect):
    connect(lab, read_only=True)


def fields(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def test_this_client_may_not_write(lab):
    with pytest.raises(ToolFailed):
        lab.run("condor_hold", lab.ids.too_large, env=lab.env(read_only=True))


def test_schedds_and_batches_count_as_condor_q_does(run):
    assert fields(run("schedds", "--json").json, "name", "state", "running", "idle", "held") == [
        ("localhost", "up", 4, 4, 2),
        (SECOND, "up", 0, 0, 1),
    ]
    batches = run("jobs", "--json", "--why", "--group", "ZOOLOGY").json
    assert fields(batches, "batch", "running", "idle", "causes") == [("tadpoles", 2, 3, ["group-at-quota"])]


@pytest.mark.parametrize(
    ("narrowing", "expected"),
    [
        ("-name perch", ["1.0"]),
        ("--submitter percival", ["2.0"]),
        ("--status held -name localhost", ["3.0", "3.1"]),
        ("--cause request-too-large", ["2.0"]),
        ("--batch tadpoles -constraint ProcId>2 --constraint ProcId<4", ["1.3"]),
        ("--filter tadpoles --sort -job -constraint ProcId<2", ["1.1", "1.0"]),
        ("localhost#1.4 3", ["1.4", "3.0", "3.1"]),
    ],
)
def test_jobs_are_narrowed_alike_live_and_in_a_capture(run, captured, narrowing, expected):
    for source in ([], ["--from", captured]):
        rows = run("jobs", "--unfold", "--json", *narrowing.split(), *source).json
        assert [row["job"] for row in rows] == expected


def test_groups_submitters_and_machines(run):
    groups = run("groups", "--json").json
    assert ("zoology.newts", "zoology", 2, 2, 5) in fields(
        groups, "name", "parent", "quota", "usage", "demand"
    )
    submitters = run("submitters", "--json", "--group", "zoology").json
    assert fields(submitters, "name", "running", "idle", "usage", "group") == [
        ("zoology.newts.gwendolyn@lab.test", 2, 3, 2, "zoology.newts")
    ]
    [machine] = run("machines", "--json", "-constraint", 'Campus == "Quillfield"').json
    assert (machine["cores"], machine["free_cores"], machine["state"]) == (16, 12, "partly used")
    assert run("machines", "--json", "-constraint", 'Campus == "other"').json == []


def test_an_id_that_two_schedds_have_lists_both(run):
    for command in ("why", "timeline"):
        error = run(command, "1.0", code=1).err
        assert "localhost#1.0" in error
        assert f"{SECOND}#1.0" in error


def test_holds_are_grouped_by_their_folded_reason(run):
    missing, odd = run("holds", "--json").json
    assert (missing["jobs"], missing["code"], odd["jobs"], odd["reason"]) == (2, 13, 1, ODD)
    assert "<path>" in missing["reason"]
    assert "/vault/in" in missing["example_reason"]
    assert missing["mend"] in run("holds").out


def test_a_timeline_comes_from_the_event_log_or_else_the_history(run, lab):
    logged = run("timeline", lab.ids.held, "--json").json
    events = [event["event"] for event in logged["events"]]
    assert (logged["source"], events[0], events[-1]) == ("event log", "submitted", "held")
    ended = run("timeline", lab.ids.failed, "--json").json
    assert ended["source"] == "job ad"
    assert fields(ended["events"], "event", "detail")[::2] == [
        ("submitted", ""),
        ("completed", "exit code 1"),
    ]
    assert fields(run("finished", "--json").json, "job", "exit_code") == [(lab.ids.failed, 1)]
    assert run("finished", "--json", "--submitter", "percival").json == []


def test_use_is_set_against_the_request(run, lab):
    def memory(job):
        return run("use", job, "--json").json["resources"][1]

    assert memory(lab.ids.too_large) == {"resource": "memory_mb", "requested": 64000, "used": None}
    assert 0 < wait_for(lambda: memory(lab.ids.talking)["used"], "a measurement") < 100


def test_output_is_read_from_its_file_and_made_harmless(run, lab):
    assert wait_for(lambda: run("output", lab.ids.talking, code=None).out, "output") == "first\\x1b[2J\n"
    assert run("output", lab.ids.talking, "--stderr", "--read-only").out == "complaint\n"


def test_output_still_on_the_machine_takes_the_owners_rights(run, lab, connect):
    assert "asking slot" in run("output", lab.ids.far, code=1).err
    connect(lab)
    assert "read-only mode may not ask" in run("output", lab.ids.far, "--read-only", code=1).err
    assert wait_for(lambda: run("output", lab.ids.far, "--stderr", code=None).out, "output") == "complaint\n"


@pytest.mark.parametrize(
    "command",
    ["jobs", "jobs --unfold --why", "holds", "why perch#1.0", "why perch#1.0 --markdown", "why --all"],
)
def test_odd_text_stays_text(run, command):
    ran = run(*command.split())
    assert all(line.isprintable() for line in (ran.out + ran.err).split("\n"))
    assert "markdown" in command or command == "why --all" or ODD_SHOWN in ran.out
    assert "markdown" in command or run(*command.split(), "--json").out.isascii()


@pytest.mark.parametrize("command", ["doctor", "routes", "slots", "why --machine localhost"])
def test_read_access_is_enough(run, command):
    ran = run(*command.split(), code=None)
    assert "denied" not in (ran.out + ran.err).lower()
    assert ran.code == 0 or ran.out.startswith("WARNING")


def test_what_if_replays_a_change(run):
    comparison = run("what-if", "localhost#1.4", "--knob", "GROUP_QUOTA_zoology.newts=4", "--json").json
    assert "2 jobs would start (now 0)" in comparison["summary"]


def test_several_pools_are_listed_together_and_one_that_fails_is_named(run, lab, user_file, closed_port):
    user_file.write_text(
        f'default-pools = ["east", "west"]\n[pools.east]\ncollectors = ["{closed_port}", "{lab.address}"]\n'
        f'schedds = ["perch"]\n[pools.west]\ncollectors = ["{lab.address}"]\nschedds = ["localhost"]\n'
    )
    assert fields(run("schedds", "--json").json, "pool", "name") == [("east", SECOND), ("west", "localhost")]
    partly = run("schedds", "--json", "--pool", "west", "--pool", closed_port, code=1)
    assert fields(partly.json, "pool", "name") == [("west", "localhost")]
    assert f"nothing is shown from pool {closed_port}" in partly.err


def test_with_no_local_configuration_the_collector_is_enough(lab):
    done = subprocess.run(
        [POOLWATCH, "-pool", lab.address, "why", lab.ids.too_large],
        env={"CONDOR_CONFIG": os.devnull},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "Cause: request-too-large" in done.stdout


def test_ping_grants_reading_to_a_client_that_cannot_authenticate(lab):
    command = [POOLWATCH, "-pool", lab.address, "ping", "--json"]
    done = subprocess.run(command, env={"CONDOR_CONFIG": os.devnull}, capture_output=True)
    steps = {step["step"]: step["passed"] for step in json.loads(done.stdout)[0]["steps"]}
    assert steps == {"Locate": True, "READ": True, "WRITE": False, "Totals": True}


@pytest.fixture(scope="module")
def captured(lab, tmp_path_factory):
    path = tmp_path_factory.mktemp("captured") / "pool.capture"
    lab.poolwatch("capture", path)
    return path


def test_a_capture_holds_no_environment_arguments_claim_ids_or_tokens(captured):
    text = gzip.decompress(captured.read_bytes()).decode()
    assert "gwendolyn" in text
    assert SECRET not in text
    kept = {name for reading in capture.load(captured).readings.values() for ad in reading.ads for name in ad}
    assert not list(filter(re.compile("claimid|token|capability|^env|^arg").search, kept))


def test_a_capture_gives_the_answers_that_the_pool_gave(lab, tmp_path, monkeypatch):
    now = time.time()
    monkeypatch.setattr(pool_module, "time", SimpleNamespace(time=lambda: now, monotonic=time.monotonic))
    questions = [
        *(lambda snapshot, view=view: build(snapshot, Target(view)).records() for view in LISTINGS),
        *(partial(why, job=f"localhost#{job}") for job in ("1.0", "1.4", "2.0", "3.1")),
        lambda snapshot: why_unused(snapshot, "localhost"),
        lambda snapshot: what_if(snapshot, (SetKnob("GROUP_ACCEPT_SURPLUS", "true"),), "localhost#1.4"),
        *(why_all, overview, doctor),
    ]
    with Pool.live() as live:
        survey(live)
        live.save(tmp_path / "capture")
        recorded = Pool.recorded(tmp_path / "capture")
        for question in questions:
            assert recorded.ask(question) == live.ask(question)


def test_an_anonymous_capture_has_the_same_diagnoses_and_none_of_the_names(run, lab, tmp_path):
    path = tmp_path / "anonymous"
    assert "no diagnosis has changed" in run("capture", "--anonymize", path).err
    text = gzip.decompress(path.read_bytes()).decode().lower()
    names = "gwendolyn percival zoology newts botany perch localhost lab.test quillfield tadpoles vault title"
    assert [word for word in [*names.split(), "127.0.0.1", lab.folder.name.lower()] if word in text] == []
    causes = {answer["findings"][0]["cause"] for answer in run("why", "--all", "--json", "--from", path).json}
    assert causes == {"group-at-quota", "request-too-large", "held"}
