"""Each fault of policy. That healthy pools have none is tested with the scenarios."""

import pytest

from poolwatch.core.diagnosis.doctor import doctor
from tests.diagnosis.pools import recorded, refusing, with_knobs


def checks(snapshot):
    return [fault.check for fault in doctor(snapshot).faults]


@pytest.mark.parametrize(
    ("scenario", "check"),
    [
        ("negotiation-out-of-time", "no-time-to-negotiate"),
        ("negotiator-hung", "negotiator-stale"),
        ("negotiator-ignores-slots", "all-slots-ignored"),
        ("negotiator-off", "negotiator-absent"),
        ("parallel-dedicated-name-mismatch", "dedicated-scheduler-unknown"),
        ("parallel-dedicated-rank", "rank-is-constant"),
        ("quota-preemption-never-fires", "quotas-exceed-pool"),
        ("quota-smaller-than-slot", "quota-rounds-to-zero"),
        ("schedd-curbs-matchmaking", "schedd-curbed"),
        ("schedd-denies-negotiator", "negotiation-fails"),
    ],
)
def test_a_recorded_fault_is_the_only_one(scenario, check):
    assert checks(recorded(scenario)) == [check]


@pytest.mark.parametrize(
    ("policy", "why"),
    [
        ("RemoteUserPrio > SubmiterUserPrio", "was SubmitterUserPrio meant"),
        ("TARGET.RemoteUserPrio > SubmitterUserPrio", "TARGET.RemoteUserPrio is undefined"),
        ("RemoteGroupResourcesInUse > RemoteGroupQuota", "without GROUP_NAMES"),
        ("false && RemoteUserPrio > SubmitterUserPrio", "false is false"),
    ],
)
def test_a_policy_that_can_never_fire(policy, why):
    [fault] = doctor(with_knobs(recorded("busy-pool"), {"PREEMPTION_REQUIREMENTS": policy})).faults

    assert fault.check == "preemption-never-fires"
    assert why in fault.summary


@pytest.mark.parametrize(
    "policy",
    [
        "RemoteUserPrio > 1.2 * SubmitterUserPrio",
        "RemoteGroup =?= SubmitterGroup",
        "false || TotalJobRunTime > 60",
    ],
)
def test_a_policy_that_may_fire_one_day_is_no_fault(policy):
    assert not checks(with_knobs(recorded("busy-pool"), {"PREEMPTION_REQUIREMENTS": policy}))


def test_a_group_without_its_parent_and_a_misspelt_one():
    knobs = {
        "GROUP_NAMES": "physics biology.fly",
        "GROUP_QUOTA_physics": "1",
        "GROUP_ACCEPT_SURPLUS_physcis": "true",
    }

    orphan, stray = doctor(with_knobs(recorded("busy-pool"), knobs)).faults

    assert orphan.fixes[0].command == "GROUP_NAMES = $(GROUP_NAMES) biology"
    assert "Was physics meant?" in stray.summary


def test_settings_that_cannot_be_read_are_not_called_healthy():
    checkup = doctor(refusing(recorded("busy-groups"), "knobs|negotiator"))

    assert checkup.unchecked == ("the negotiator's settings: access was refused",)
