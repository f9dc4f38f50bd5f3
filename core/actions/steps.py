"""Carry out one daemon's share of an action: look, write once, and check if the answer leaves doubt."""

from collections.abc import Sequence
from typing import Protocol

from poolwatch.core.actions.outcome import Outcome
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.child import call

TIMEOUT = 30.0


class Step(Protocol):
    """Each method runs in a child process of its own."""

    @property
    def targets(self) -> Sequence[str]: ...

    def obstacles(self) -> dict[str, str]:
        """The targets that cannot be acted on, and why. Raises if the daemon would refuse them all."""

    def write(self, targets: Sequence[str]) -> dict[str, str]:
        """Make the change, and return the targets that did not take it, and why."""

    def applied(self, targets: Sequence[str]) -> list[str]:
        """The targets that are now as the write would leave them."""


def run_step(step: Step, timeout: float = TIMEOUT) -> Outcome:
    """The caller must be inside `Gate.write`."""
    try:
        obstacles = call(step.obstacles, timeout)
    except PoolwatchError as error:
        return Outcome(failed=dict.fromkeys(step.targets, f"nothing was sent: {error}"))
    ready = [target for target in step.targets if target not in obstacles]
    try:
        refused = call(lambda: step.write(ready), timeout) if ready else {}
    except PoolwatchError as error:
        return Outcome(failed=obstacles) + _check(step, ready, str(error), timeout)
    return Outcome(tuple(target for target in ready if target not in refused), obstacles | refused)


def _check(step: Step, targets: Sequence[str], trouble: str, timeout: float) -> Outcome:
    """A request that got no answer may still be waiting at the daemon, so it never counts as failed."""
    try:
        applied = set(call(lambda: step.applied(targets), timeout))
        doubt = f"{trouble}; a check found no change yet, and it was not sent again"
    except PoolwatchError as error:
        applied = set()
        doubt = f"{trouble}; the check failed too ({error}), so look before you try again"
    return Outcome(
        succeeded=tuple(target for target in targets if target in applied),
        unknown={target: doubt for target in targets if target not in applied},
    )
