"""The installed command on live daemons: it names the true cause, and each fix of its own starts the job."""

import json
from collections.abc import Callable

import pytest

from lab.judging import Json, mistakes, verified_fixes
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
    request: pytest.FixtureRequest,
) -> None:
    if not scenario.runs_on(htcondor_version()):
        pytest.skip(f"only HTCondor {scenario.only_on} has this feature")
    staged = stage_scenario(scenario.name)

    answer = ask(staged)

    assert not mistakes(scenario, answer), answer["summary"]
    assert not staged.started()
    fixes = verified_fixes(answer)
    assert fixes or scenario.name not in IN_CI, "no verified fix is offered"
    mend(staged, fixes[0] if fixes else None)
    for place in range(1, len(fixes) if request.config.getoption("exhaustive") else 0):
        staged = stage_scenario(scenario.name)
        for fix in verified_fixes(ask(staged))[place : place + 1]:
            mend(staged, fix)


def ask(staged: Staged) -> Json:
    return json.loads(staged.pool.poolwatch("why", staged.key(), "--json"))


def mend(staged: Staged, fix: Json | None) -> None:
    """Returns once the job has started."""
    if fix is None:
        staged.fix()
    elif fix["daemon"]:
        staged.pool.reconfigure(fix["command"])
    else:
        staged.pool.shell(fix["command"])
    staged.await_started()
