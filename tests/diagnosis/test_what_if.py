import pytest

from lab.captures import job_of
from poolwatch.core.diagnosis.what_if import levers, what_if
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.changes import EditJob, SetAccount, SetKnob
from poolwatch.core.report import Mark
from tests.diagnosis.pools import recorded


def lines_under(comparison, heading):
    found, inside = [], False
    for line in comparison.sections[0].lines:
        if line.heading:
            inside = line.text.startswith(heading)
        elif inside:
            found.append(line)
    return found


@pytest.mark.parametrize(
    ("scenario", "change"),
    [
        ("memory-request-too-large", EditJob(job_of("memory-request-too-large"), "RequestMemory", "100")),
        ("group-at-quota", SetKnob("GROUP_QUOTA_group_a", "100")),
        ("group-at-quota", SetKnob("group_accept_surplus_GROUP_A", "True")),
        ("preemption-needs-pslot", SetKnob("ALLOW_PSLOT_PREEMPTION", "true")),
        ("submitter-at-ceiling", SetAccount("ann@lab.test", "ceiling", -1)),
    ],
)
def test_a_change_starts_the_job(scenario, change):
    now, then = lines_under(what_if(recorded(scenario), [change], job_of(scenario)), "Job")

    assert (now.mark, then.mark) == (Mark.FAIL, Mark.PASS)


def test_it_shows_who_pays():
    change = SetKnob("NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION", "false")

    comparison = what_if(recorded("quota-preemption-never-fires"), [change])

    def figures(heading):
        return {line.label: line.text for line in lines_under(comparison, heading)}

    assert figures("Who starts") == {"group_a.ann": "0 → 1 (+1)"}
    assert figures("Who is evicted") == {"group_b.bob": "0 → 1 (+1)"}
    assert figures("Who gains") == {"group_b.bob": "72 → 60 (-12)", "group_a.ann": "0 → 1 (+1)"}


@pytest.mark.parametrize("scenario", ["nested-group-at-quota", "licences-in-use", "fair-share-outranked"])
def test_levers_left_as_they_are_change_nothing(scenario):
    snapshot = recorded(scenario)
    present = [lever.change for lever in levers(snapshot, job=job_of(scenario))]

    comparison = what_if(snapshot, present)

    assert len(present) > 5
    assert {line.text for line in comparison.sections[0].lines if not line.heading} == {"No change."}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (SetKnob("GROUP_QUOTA_group_a", "lots"), "takes a number"),
        (SetKnob("GROUP_QUOTA_DYNAMIC_group_a", "50"), "from 0 to 1"),
        (SetKnob("PREEMPTION_REQUIREMENTS", "RemoteUserPrio >"), "not a valid ClassAd expression"),
        (SetKnob("MAX_JOBS_RUNNING", "5", "elsewhere"), "no schedd named elsewhere"),
    ],
)
def test_a_value_that_the_daemon_would_not_take_is_refused(change, message):
    with pytest.raises(PoolwatchError, match=message):
        what_if(recorded("group-at-quota"), [change])
