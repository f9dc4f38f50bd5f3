"""What the route scenarios' captures show beyond their first cause, which tests/scenarios checks."""

import gzip
import subprocess
import sys
from collections.abc import Callable

import pytest
from msgspec.structs import replace

from lab.captures import capture_of, job_of
from lab.programs import DEBIAN_SUITES
from poolwatch.core.diagnosis.overview import totals
from poolwatch.core.diagnosis.results import Answer, Outlook
from poolwatch.core.diagnosis.routes import examine
from poolwatch.core.diagnosis.routes.doctor import faults
from poolwatch.core.diagnosis.why import why
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.page import Scope
from poolwatch.core.pool.jobs import queues
from poolwatch.core.pool.pool import Pool
from poolwatch.core.pool.query import Reading
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Mark
from poolwatch.core.routing import reports
from poolwatch.core.routing.listing import routes
from tests.routing.words import words

Recorded = Callable[[str], Snapshot]


@pytest.fixture(params=DEBIAN_SUITES)
def recorded(request: pytest.FixtureRequest) -> Recorded:
    return lambda scenario: Pool.recorded(capture_of(scenario, request.param)).snapshot


def answer(recorded: Recorded, scenario: str) -> Answer:
    return why(recorded(scenario), job_of(scenario))


def trail(snapshot: Snapshot, job: str) -> str:
    return words(reports.trail(snapshot, Scope(keys=(job,))))


def altered(snapshot: Snapshot, prefix: str, change: Callable[[Reading], Reading]) -> Snapshot:
    readings = {
        key: change(each) if key.startswith(prefix) else each for key, each in snapshot.readings.items()
    }
    return Snapshot(snapshot.collector, readings, snapshot.now, recorded=True)


def refused(_: Reading) -> Reading:
    return Reading(error="access was refused")


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("route-throttled", {"state": "full", "jobs": 2, "idle": 2, "max_idle": 2, "held": 1, "waiting": 1}),
        ("route-job-disappears", {"jobs": 1, "idle": 1, "failures": 1}),
        ("route-blahp-missing", {"state": "open", "resource": "down"}),
        ("route-healthy", {"state": "open", "partition": "long", "jobs": 1, "idle": 0, "resource": "up"}),
        ("route-router-off", {"state": "stopped", "waiting": 1}),
        ("route-old-syntax-ignored", {"name": "atlas", "state": "ignored", "syntax": "old", "max_idle": 20}),
    ],
)
def test_the_listing(recorded: Recorded, scenario: str, expected: dict[str, object]) -> None:
    first = routes(recorded(scenario), Scope()).records()[0]

    assert {key: first[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("scenario", "checks"),
    [
        ("route-healthy", []),
        ("route-throttled", []),
        ("route-two-schedds", []),
        ("route-target-prefix", ["route-scope-prefix"]),
        ("route-undefined", ["route-undefined"]),
        ("route-old-syntax-ignored", ["router-without-routes", "route-old-syntax"]),
        ("route-macro-in-requirements", ["router-without-routes", "route-invalid"]),
        ("route-resource-without-batch", ["route-bad-resource"]),
        ("route-router-off", ["router-down"]),
        ("route-blahp-missing", ["grid-resource-down"]),
        ("grid-slurm-down", ["grid-resource-down"]),
    ],
)
def test_the_doctor(recorded: Recorded, scenario: str, checks: list[str]) -> None:
    checkup = faults(recorded(scenario))

    assert [fault.check for fault in checkup.faults] == checks
    assert not checkup.unchecked


def test_colliding_ids_are_told_apart_from_either_end(recorded: Recorded) -> None:
    snapshot = recorded("route-two-schedds")

    for end in ("head.lab.test#1.0", "site.lab.test#2.0"):
        said = trail(snapshot, end)
        assert "✓ Source job head.lab.test#1.0, held" in said
        assert "✓ Routed job site.lab.test#2.0, held" in said
        assert "✗ Slurm sbatch refused it" in said
    assert "✓ Source job head.lab.test#2.0, idle" in trail(snapshot, "site.lab.test#1.0")
    assert (
        "-name site.lab.test 2.0 BatchQueue"
        in answer(recorded, "route-two-schedds").findings[0].fixes[0].command
    )


def test_totals_count_routed_work_once(recorded: Recorded) -> None:
    found = totals(recorded("route-two-schedds"))

    assert (found.idle, found.held) == (1, 1)


def test_the_near_miss_is_shown_by_clause_and_both_of_its_fixes_are_verified(recorded: Recorded) -> None:
    found = answer(recorded, "route-none-matches")

    said = words(found.breakdowns)
    assert "✗ Route astro fails 1 of 2 clauses (the near miss)" in said
    assert "✗ RequestMemory <= 4000   (RequestMemory = 6,000)" in said
    assert [(fix.who, fix.verified) for fix in found.findings[0].fixes] == [("user", True), ("admin", True)]


def test_a_fix_is_not_verified_if_slurm_would_refuse_the_copy(recorded: Recorded) -> None:
    snapshot = altered(
        recorded("route-none-matches"), "slurm partitions", lambda each: replace(each, ads=each.ads[1:])
    )

    assert not any(fix.verified for fix in why(snapshot, "1.0").findings[0].fixes)


def test_a_route_is_blocked_only_if_none_of_its_jobs_will_move(recorded: Recorded) -> None:
    assert answer(recorded, "route-throttled").outlook is Outlook.BLOCKED
    assert answer(recorded, "route-all-full").outlook is Outlook.WAITING


def test_each_option_says_where_it_came_from(recorded: Recorded) -> None:
    said = trail(recorded("route-pending-in-slurm"), "1.0")

    assert "sbatch options, derived from job 2.0" in said
    assert "-t 120 BatchRuntime = 7,200, set by route astro" in said
    assert "--mem=100 RequestMemory = 100, from the source job" in said
    assert "At the site scontrol write batch_script 4100 -" in said


def test_without_slurm_the_answer_is_unknown_and_gives_the_command(recorded: Recorded) -> None:
    found = why(altered(recorded("route-pending-in-slurm"), "slurm", refused), "1.0")

    assert (found.outlook, found.findings[0].cause) == (Outlook.UNKNOWN, "pending-in-batch-system")
    assert "job 4100, having asked for partition short" in found.summary
    assert found.findings[0].fixes[0].command.startswith("squeue -j 4100")
    assert found.unchecked == ("Slurm's own reason: access was refused",)


def test_a_job_of_another_slurm_with_the_same_id_is_not_believed(recorded: Recorded) -> None:
    def anothers(reading: Reading) -> Reading:
        return replace(reading, ads=tuple(ad.overlaid(ad.of(User="bob")) for ad in reading.ads))

    found = why(altered(recorded("route-pending-in-slurm"), "slurm queue", anothers), "1.0")

    assert found.outlook is Outlook.UNKNOWN


def test_a_failure_in_slurm_heads_the_answer_and_breaks_the_trail(recorded: Recorded) -> None:
    def timed_out(reading: Reading) -> Reading:
        return replace(reading, ads=tuple(ad.overlaid(ad.of(State="TIMEOUT")) for ad in reading.ads))

    found = why(altered(recorded("route-healthy"), "slurm queue", timed_out), "1.0")

    assert (found.outlook, found.findings[0].cause) == (Outlook.NOT_IDLE, "failed-in-batch-system")
    assert "ended as TIMEOUT in Slurm" in found.summary
    assert [line.label for line in found.gates if line.mark is Mark.FAIL] == ["Slurm"]
    assert not answer(recorded, "route-healthy").findings


def test_routes_that_cannot_be_read_give_no_verdict(recorded: Recorded) -> None:
    snapshot = altered(recorded("route-none-matches"), "routing knobs", refused)

    found = why(snapshot, "1.0")

    assert found.outlook is Outlook.UNKNOWN
    assert "could not be read: access was refused" in found.unchecked[0]
    assert routes(snapshot, Scope()).records()[0]["state"] == "unknown"


def test_a_lost_copy_is_not_asserted_without_the_history(recorded: Recorded) -> None:
    found = why(altered(recorded("route-job-disappears"), "ended copies", refused), "1.0")

    assert found.outlook is Outlook.UNKNOWN
    assert "access was refused" in found.unchecked[0]


def test_the_line_that_every_job_gets_is_no_fault_and_no_cause_needs_a_log(recorded: Recorded) -> None:
    said = trail(recorded("route-healthy"), "1.0")
    without_logs = why(altered(recorded("route-job-disappears"), "log|", refused), "1.0")

    assert "router: waits to see its copy, as it does for every job" in said
    assert "✗" not in said
    assert without_logs.findings == answer(recorded, "route-job-disappears").findings
    assert "condor_fetchlog head.lab.test JOB_ROUTER" in words(without_logs.breakdowns)


def test_a_route_shows_its_text_and_leads_to_its_jobs(recorded: Recorded) -> None:
    snapshot = recorded("route-throttled")

    sections = reports.route(snapshot, Scope(route="ASTRO"))

    links = {line.label: line.link.keys for line in sections[0].lines if line.link}
    assert (len(links["Jobs"]), len(links["Held"]), len(links["Waiting"])) == (2, 1, 1)
    assert "MaxIdleJobs = 2" in words(sections)
    with pytest.raises(PoolwatchError, match="no route named bio; the pool has astro"):
        reports.route(snapshot, Scope(route="bio"))


@pytest.mark.parametrize("version", DEBIAN_SUITES)
def test_a_capture_holds_no_secret_of_a_route_or_a_routed_job(version: str) -> None:
    stored = gzip.decompress(capture_of("route-healthy", version).read_bytes())

    assert b"--export=(withheld)" in stored
    assert b"do-not-capture" not in stored


def test_a_pool_without_routers_is_asked_nothing_more(recorded: Recorded) -> None:
    snapshot = recorded("memory-request-too-large")
    [queue] = queues(snapshot)

    assert [examine(snapshot, job) for job in queue.sets] == [None] * len(queue.sets)

    asked = {query.key.partition("|")[0] for query, _ in snapshot.used}
    assert asked == {"daemons", "job sets", "knobs"}


def test_a_pool_without_routers_does_not_load_their_code() -> None:
    capture = capture_of("memory-request-too-large")
    program = f"""if True:
        import sys
        from pathlib import Path
        from poolwatch.core.diagnosis.why import why
        from poolwatch.core.pool.pool import Pool
        why(Pool.recorded(Path({str(capture)!r})).snapshot, {job_of("memory-request-too-large")!r})
        print(*(name for name in sys.modules if ".routing." in name or ".routes." in name))"""

    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)

    assert loaded.stdout.split() == ["poolwatch.core.routing.presence"]
