"""Every scenario, as recorded from each version's daemons. `make captures` records them again."""

import pytest

from lab.captures import capture_of
from lab.judging import mistakes, recorded_answer
from lab.programs import DEBIAN_SUITES
from lab.scenario import Scenario, every_scenario
from poolwatch.core.diagnosis.doctor import doctor
from poolwatch.core.diagnosis.results import Outlook
from poolwatch.core.diagnosis.why import why_all
from poolwatch.core.pool.pool import Pool


def recordings(scenarios: list[Scenario]) -> pytest.MarkDecorator:
    cases = [
        pytest.param(scenario, version, id=f"{scenario.name}-{version}")
        for scenario in scenarios
        for version in DEBIAN_SUITES
        if scenario.runs_on(version)
    ]
    return pytest.mark.parametrize(("scenario", "version"), cases)


@recordings(every_scenario())
def test_the_true_cause_comes_first(scenario: Scenario, version: str) -> None:
    answer = recorded_answer(scenario.name, version)

    assert not mistakes(scenario, answer), answer["summary"]


@recordings([scenario for scenario in every_scenario() if scenario.healthy])
def test_a_healthy_or_busy_pool_raises_no_alarm(scenario: Scenario, version: str) -> None:
    snapshot = Pool.recorded(capture_of(scenario.name, version)).snapshot

    alarms = [
        each.summary for each in why_all(snapshot) if each.outlook in (Outlook.BLOCKED, Outlook.UNKNOWN)
    ]

    assert not alarms
    assert not doctor(snapshot).faults
