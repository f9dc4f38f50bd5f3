"""What an answer may claim when evidence is missing or odd, and the answers for a whole queue."""

import shlex
from pathlib import Path

import pytest
from msgspec.structs import replace

from lab.captures import job_of
from lab.scenario import every_scenario
from poolwatch.core.diagnosis.overview import overview
from poolwatch.core.diagnosis.results import Outlook
from poolwatch.core.diagnosis.unused import why_unused
from poolwatch.core.diagnosis.why import why, why_all
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import canonical, quote
from poolwatch.core.pool.pool import Pool
from tests.diagnosis.pools import recorded, refusing, with_ads, with_knobs, with_readings

TOO_LARGE = "memory-request-too-large"


def fixes(answer):
    return [fix for finding in answer.findings for fix in finding.fixes]


@pytest.mark.parametrize("part", ["knobs|negotiator", "knobs|schedd", "negotiator|", "slots|dynamic"])
def test_no_fix_is_verified_while_a_gate_is_unchecked(part):
    snapshot = recorded(TOO_LARGE)

    answer = why(refusing(snapshot, part), job_of(TOO_LARGE))

    assert fixes(why(snapshot, job_of(TOO_LARGE)))[0].verified
    assert answer.findings[0].cause == "request-too-large"
    assert "access was refused" in answer.unchecked[0]
    assert not any(fix.verified for fix in fixes(answer))


def test_slots_that_cannot_be_read_are_not_an_empty_pool():
    answer = why(refusing(recorded(TOO_LARGE), "slots|"), job_of(TOO_LARGE))

    assert (answer.outlook, answer.findings) == (Outlook.UNKNOWN, ())


@pytest.mark.parametrize("scenario", ["group-at-quota", "licences-in-use", "schedd-policy-vetoes"])
def test_a_job_is_not_said_to_start_if_the_settings_that_stop_it_cannot_be_read(scenario):
    answer = why(refusing(recorded(scenario), "knobs|"), job_of(scenario))

    assert answer.unchecked
    assert answer.outlook is not Outlook.STARTING, answer.summary


def test_an_expression_past_the_limit_gets_no_verdict():
    huge = " && ".join(["Memory > 0"] * 20_000)

    answer = why(with_ads(recorded(TOO_LARGE), "job sets|", Requirements=huge), job_of(TOO_LARGE))

    assert answer.outlook is Outlook.UNKNOWN
    assert "50,000 tokens" in answer.unchecked[0]


def test_circular_attributes_get_an_answer():
    snapshot = with_ads(
        recorded("before-the-next-cycle"), "job sets|", Requirements="Hen", Hen="Egg", Egg="Hen"
    )

    assert why(snapshot, job_of("before-the-next-cycle")).outlook is Outlook.BLOCKED


def test_text_in_a_job_stays_one_argument_of_the_suggested_command():
    kept = "TARGET.Name != " + quote("it's $(id) `id` \"; id")
    snapshot = with_ads(recorded("before-the-next-cycle"), "job sets|", Requirements=f"{kept} && Cpus > 999")

    [fix] = fixes(why(snapshot, job_of("before-the-next-cycle")))

    *_, attribute, value = shlex.split(fix.command)
    assert (attribute, canonical(value)) == ("Requirements", canonical(f"({kept})"))


def test_a_running_job_is_said_to_run():
    answer = why(recorded("busy-pool"), "1.0")

    assert (answer.outlook, answer.findings) == (Outlook.NOT_IDLE, ())


def test_the_overview_accounts_for_every_waiting_job_and_free_core():
    snapshot = Pool.demo().snapshot

    summed = overview(snapshot)

    outlooks = [total.outlook for total in summed.causes]
    assert outlooks == sorted(outlooks, key=list(Outlook).index)
    assert sum(total.jobs for total in summed.causes) == summed.idle + summed.held
    assert sum(answer.count for answer in why_all(snapshot)) == summed.idle + summed.held
    assert sum(int(line.label.split()[0]) for line in summed.unused) == summed.cores - summed.cores_used


def test_the_whole_queue_gets_the_answers_that_each_job_gets():
    for answer in why_all(Pool.demo().snapshot):
        alone = why(Pool.demo().snapshot, f"{answer.schedd}#{answer.job}")

        assert (alone.outlook, alone.findings) == (answer.outlook, answer.findings)


def test_a_machine_says_why_it_is_unused():
    snapshot = recorded("group-at-quota")

    unused, takers = why_unused(snapshot, "head.lab.test")

    assert "kept off by group-at-quota" in unused.lines[1].text
    assert takers.lines[1].label == "group_a.ann"
    with pytest.raises(PoolwatchError, match="no machine elsewhere"):
        why_unused(snapshot, "elsewhere")


def test_the_manual_has_every_cause_that_a_scenario_has():
    docs = Path(__file__).parents[2] / "docs"
    manual = (docs / "causes.md").read_text() + (docs / "routes.md").read_text()

    assert {
        each.cause for each in every_scenario() if each.cause and f"| `{each.cause}` |" not in manual
    } == set()


def answer_in(scenario):
    return why(recorded(scenario), job_of(scenario))


def test_a_duration_in_a_sum_is_mended_with_a_shorter_duration():
    edits = [
        change for fix in fixes(answer_in("default-walltime-crosses-maintenance")) for change in fix.changes
    ]

    [seconds] = [int(edit.expression) for edit in edits if edit.attribute == "MaxWallSeconds"]

    assert 30 * 3600 < seconds < 36 * 3600


def test_a_clause_that_the_job_cannot_run_without_is_never_dropped():
    offered = fixes(answer_in("url-plugin-missing-on-large-node"))

    assert not any("Requirements" in (fix.command or "") for fix in offered)
    assert any("FILETRANSFER_PLUGINS on big.lab.test" in fix.text for fix in offered)


def test_an_edit_that_the_schedd_forbids_is_neither_given_nor_verified():
    assert {(fix.command, fix.verified) for fix in fixes(answer_in("request-cannot-be-edited"))} == {
        (None, False)
    }


def test_a_job_that_has_won_a_slot_is_not_given_another():
    lines = [line.text for part in answer_in("victim-slow-to-vacate").breakdowns for line in part.lines]

    assert lines
    assert not any("is evicted from" in text for text in lines)


def test_in_a_pool_that_is_flocked_to_only_our_own_schedds_are_asked():
    scenario = "flocked-user-at-partners-ceiling"
    snapshot = recorded(scenario)
    [there] = (key for key in snapshot.readings if key.startswith("daemons|"))
    stranger = Ad.of(MyType="Scheduler", Name="ap.partner.test")
    snapshot = with_readings(snapshot, there, lambda each: replace(each, ads=(*each.ads, stranger)))

    answer = why(snapshot, job_of(scenario))

    assert answer.findings[0].cause == "submitter-ceiling"
    assert "ap.partner.test" in answer.unchecked[0]
    assert not any("ap.partner.test" in query.key for query, _ in snapshot.used)


def test_a_fix_is_not_verified_if_a_tie_between_submitters_decides_it():
    scenario = "storage-limit-closed-since-outage"

    [fix] = fixes(why(recorded(scenario), job_of(scenario)))

    # Three tokens are held, and four jobs of an equal in priority wait beside this one.
    assert (fix.command, fix.verified) == ("DCACHE_LIMIT = 8", True)


@pytest.mark.parametrize(("other", "suggested"), [("ANSYSHPCX_LIMIT", True), ("ANSYSHPC2_LIMIT", False)])
def test_a_limit_with_other_digits_is_no_misspelling(other, suggested):
    scenario = "misspelt-licence-gets-default-limit"
    snapshot = with_knobs(recorded(scenario), {other: "9"})

    texts = " ".join(fix.text for fix in fixes(why(snapshot, job_of(scenario))))

    assert (other.removesuffix("_LIMIT").lower() in texts) is suggested


def test_the_clock_is_not_blamed_when_something_else_keeps_a_machine_closed():
    scenario = "night-window-never-opens"
    snapshot = with_ads(
        recorded(scenario), "slots|whole", Start="ClockMin == 1439 && TARGET.RequestCpus <= 2"
    )

    answer = why(snapshot, job_of(scenario))

    assert answer.outlook is Outlook.BLOCKED
    assert not any("no hour" in line for line in answer.findings[0].evidence)
