"""Carry out an action."""

from poolwatch.core.actions import audit
from poolwatch.core.actions.actions import Action, ActOnJobs, CancelDrain, Drain, EditJobs, SetSubmitter
from poolwatch.core.actions.gate import Gate
from poolwatch.core.actions.job_steps import ActStep, EditStep, by_schedd, check_edit
from poolwatch.core.actions.outcome import Outcome
from poolwatch.core.actions.pool_steps import DrainStep, SubmitterStep, check_setting
from poolwatch.core.actions.steps import TIMEOUT, Step, run_step


def perform(gate: Gate, action: Action, timeout: float = TIMEOUT) -> Outcome:
    """Block until each daemon has answered or timed out. Nothing is ever sent twice.

    Raises ReadOnly, or PoolwatchError for a malformed action, before anything is sent.
    """
    gate.require_open()
    steps = _plan(action)
    description = action.describe()
    with gate.write(description.in_full, description.targets, action.pool) as receipt:
        outcome = sum((run_step(step, timeout) for step in steps), Outcome())
        receipt.result = str(outcome)
    return outcome


def _plan(action: Action) -> list[Step]:
    signature = f"via poolwatch, by {audit.account()}"
    match action:
        case ActOnJobs():
            reason = f"{action.reason} ({signature})" if action.reason else signature
            return [
                ActStep(action.pool, schedd, jobs, action.verb, reason)
                for schedd, jobs in by_schedd(action.jobs).items()
            ]
        case EditJobs():
            for attribute, expression in action.edits:
                check_edit(attribute, expression)
            return [
                EditStep(action.pool, schedd, jobs, action.edits)
                for schedd, jobs in by_schedd(action.jobs).items()
            ]
        case SetSubmitter():
            check_setting(action)
            return [SubmitterStep(action)]
        case Drain() | CancelDrain():
            return [
                DrainStep(action.pool, machine, isinstance(action, Drain), signature)
                for machine in dict.fromkeys(action.machines)
            ]
