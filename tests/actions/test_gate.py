"""Read-only mode, the audit log, and what is refused before any daemon is called."""

import pytest

from poolwatch.core import settings
from poolwatch.core.actions.actions import (
    ActOnJobs,
    CancelDrain,
    Drain,
    EditJobs,
    SetSubmitter,
    apply_fix,
    reprioritise,
)
from poolwatch.core.actions.audit import UNFINISHED, account, audit_path, read_audit
from poolwatch.core.actions.gate import Gate, ReadOnly
from poolwatch.core.actions.outcome import Outcome
from poolwatch.core.actions.perform import perform
from poolwatch.core.diagnosis.results import Fix
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.changes import EditJob, SetKnob

ACTIONS = [
    ActOnJobs("remove", ("ap#1.0",)),
    reprioritise(["ap#1.0"], 5),
    SetSubmitter("ann@lab.test", "factor", 10),
    Drain(("node",)),
    CancelDrain(("node",)),
]


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("source", ["flag", "capture", "variable", "user", "site"])
def test_each_source_of_read_only_stops_each_action(action, source, tmp_path, monkeypatch):
    gate = Gate(read_only=source == "flag", recorded=source == "capture")
    monkeypatch.setattr(settings, "SITE_FILE", tmp_path / "site.toml")
    monkeypatch.setenv("POOLWATCH_READ_ONLY", "1" if source == "variable" else "0")
    settings.user_file().parent.mkdir(parents=True)
    settings.user_file().write_text(f"read-only = {str(source == 'user').lower()}")
    settings.SITE_FILE.write_text(f"read-only = {str(source == 'site').lower()}")
    with pytest.raises(ReadOnly, match="read-only"):
        perform(gate, action)
    assert not settings.data_folder().exists()


def test_unreadable_settings_close_the_gate(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "SITE_FILE", tmp_path / "site.toml")
    settings.SITE_FILE.write_text("read-only = ture")
    with pytest.raises(PoolwatchError, match=r"site\.toml"), Gate().write("Remove", []):
        pytest.fail("the write ran")


def test_a_write_is_logged_before_it_starts_and_with_its_result():
    with Gate().write("Hold 1 job", ["ap#1.0"], "cm") as receipt:
        assert [entry.result for entry in read_audit()] == [UNFINISHED]
        receipt.result = "1 of 1 succeeded"
    with pytest.raises(KeyboardInterrupt), Gate().write("Remove 1 job", ["ap#2.0"]):
        raise KeyboardInterrupt
    removal, hold = read_audit()
    assert (hold.action, hold.targets, hold.result) == ("Hold 1 job", ("ap#1.0",), "1 of 1 succeeded")
    assert hold.user.startswith(account())
    assert removal.result == "stopped: KeyboardInterrupt"


def test_a_write_that_cannot_be_logged_does_not_happen():
    audit_path().parent.mkdir(parents=True)
    audit_path().symlink_to("/dev/full")
    with pytest.raises(PoolwatchError, match="No space left"), Gate().write("Remove", []):
        pytest.fail("the write ran")


def test_a_torn_line_spoils_no_other():
    audit_path().parent.mkdir(parents=True)
    audit_path().write_text('{"version":1,"id":"a","ti')
    with Gate().write("Hold \x1b[2J\udcff", []):
        pass
    assert [entry.action for entry in read_audit()] == [r"Hold \x1b[2J\xff"]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (ActOnJobs("remove", ("ap#true",)), "is not a job"),
        (ActOnJobs("remove", ("ap#12",)), "is not a job"),
        (EditJobs(("ap#1.0",), (("a b", "1"),)), "not an attribute name"),
        (EditJobs(("ap#1.0",), (("Name", "two words"),)), "double quotes"),
        (SetSubmitter("ann", "factor", 2), "full name"),
        (SetSubmitter("ann@x", "factor", 0.5), "between 1"),
        (SetSubmitter("ann@x", "factor", float("nan")), "between 1"),
        (SetSubmitter("ann@x", "ceiling", 1.5), "whole number"),
    ],
)
def test_a_malformed_action_is_refused_unsent(action, message):
    with pytest.raises(PoolwatchError, match=message):
        perform(Gate(), action)
    assert read_audit() == []


def test_only_a_large_removal_wants_its_count_typed():
    jobs = tuple(f"ap#1.{proc}" for proc in range(20))
    assert ActOnJobs("remove", jobs).describe().typed_count == 20
    assert ActOnJobs("remove", jobs[1:]).describe().typed_count is None
    assert ActOnJobs("hold", jobs).describe().typed_count is None


def test_a_fix_applies_to_the_like_jobs_of_its_own_cluster():
    edit = EditJob("ap#7.0", "RequestMemory", "512")
    action = apply_fix(Fix("", "user", changes=(edit,)), ["ap#7.0", "ap#7.1", "ap#70.0", "other#7.2"])
    assert action == EditJobs(("ap#7.0", "ap#7.1"), (("RequestMemory", "512"),))
    assert apply_fix(Fix("", "admin", changes=(edit, SetKnob("A", "1")))) is None
    assert apply_fix(Fix("", "admin")) is None


def test_an_outcome_gives_each_reason_once():
    outcome = Outcome(("a",), {"b": "it is held", "c": "it is held"}, {"d": "no answer"})
    assert str(outcome) == (
        "1 of 4 succeeded, 2 failed, the outcome of 1 is unknown; b and c: it is held; d: no answer"
    )
