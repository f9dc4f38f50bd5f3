"""The installed command on live daemons: it names the true cause, and its own fix starts the job."""

import json
from collections.abc import Callable

import pytest

from lab.judging import first_verified_fix, mistakes
from lab.programs import htcondor_version
from lab.scenario import Scenario, Staged, every_scenario

IN_CI = {
    "fair-share-outranked",
    "group-at-quota",
    "group-at-quota-masked",
    "memory-request-too-large",
    "preemption-needs-pslot",
    "quota-preemption-never-fires",
    "quota-small-queue-starves",
    "quota-smaller-than-slot",
}


def case(scenario: Scenario) -> object:
    marks = [pytest.mark.slurm if scenario.needs_slurm else pytest.mark.live]
    if scenario.name not in IN_CI:
        marks.append(pytest.mark.exhaustive)
    return pytest.param(scenario, id=scenario.name, marks=marks)


@pytest.mark.parametrize("scenario", [case(scenario) for scenario in every_scenario() if scenario.cause])
def test_the_cause_is_true_and_the_fix_works(
    scenario: Scenario,
    stage_scenario: Callable[[str], Staged],
    record_property: Callable[[str, object], None],
) -> None:
    if not scenario.runs_on(htcondor_version()):
        pytest.skip(f"only HTCondor {scenario.only_on} has this feature")
    staged = stage_scenario(scenario.name)

    answer = json.loads(staged.pool.poolwatch("why", staged.key(), "--json"))

    assert not mistakes(scenario, answer), answer["summary"]
    assert not staged.started()
    fix = first_verified_fix(answer)
    record_property("verified fix", fix and fix["command"])
    if fix is None:
        assert scenario.name not in IN_CI, "no verified fix is offered"
        staged.fix()
    elif fix["daemon"]:
        staged.pool.reconfigure(fix["command"])
    else:
        staged.pool.shell(fix["command"])
    staged.await_started()
