"""Writes to the negotiator and to machines."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from poolwatch.core.actions.actions import SetSubmitter
from poolwatch.core.actions.daemons import identity, locate_negotiator, locate_startds
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.bindings import htcondor

_LEAST = {"factor": 1, "ceiling": -1, "floor": 0}
_MOST = 2**31 - 1
_SET_CEILING, _SET_FLOOR = 525, 530


def check_setting(action: SetSubmitter) -> None:
    if "@" not in action.submitter:
        raise PoolwatchError(f"give the submitter's full name, such as {action.submitter}@example.org")
    least = _LEAST[action.field]
    if not least <= action.value <= _MOST:
        raise PoolwatchError(f"a {action.field} must be between {least} and {_MOST:,}")
    if action.field != "factor" and action.value % 1:
        raise PoolwatchError(f"a {action.field} must be a whole number")


@dataclass(frozen=True)
class SubmitterStep:
    action: SetSubmitter

    @property
    def targets(self) -> Sequence[str]:
        return [self.action.submitter]

    def obstacles(self) -> dict[str, str]:
        identity(locate_negotiator(self.action.pool), "ADMINISTRATOR")
        return {}

    def write(self, targets: Sequence[str]) -> dict[str, str]:
        location = locate_negotiator(self.action.pool)
        submitter, value = self.action.submitter, self.action.value
        if self.action.field == "factor":
            htcondor.Negotiator(location).setFactor(submitter, value)
        else:
            # The public class can neither set a floor nor lift a ceiling.
            command = _SET_CEILING if self.action.field == "ceiling" else _SET_FLOOR
            htcondor.htcondor2_impl._negotiator_command_user_value(
                location["MyAddress"], command, submitter, int(value)
            )
        # The negotiator does not answer these commands, so read the value back.
        for _ in range(10):
            if self.applied(targets):
                return {}
            time.sleep(0.3)
        raise PoolwatchError("the negotiator does not show the new value")

    def applied(self, targets: Sequence[str]) -> list[str]:
        attribute = {"factor": "PriorityFactor", "ceiling": "Ceiling", "floor": "Floor"}[self.action.field]
        for record in htcondor.Negotiator(locate_negotiator(self.action.pool)).getPriorities():
            # From the tenth on, the bindings fold records together, as Name1, Ceiling1 and so on.
            for key in record:
                if key.startswith("Name") and record[key] == self.action.submitter:
                    value = record.get(attribute + key.removeprefix("Name"), math.nan)
                    return list(targets) if math.isclose(value, self.action.value, rel_tol=1e-6) else []
        return []


@dataclass(frozen=True)
class DrainStep:
    pool: str
    machine: str
    draining: bool
    """The state wanted."""
    reason: str

    @property
    def targets(self) -> Sequence[str]:
        return [self.machine]

    def obstacles(self) -> dict[str, str]:
        for startd in locate_startds(self.pool, self.machine):
            identity(startd, "ADMINISTRATOR")
        if self._to_change():
            return {}
        return {self.machine: "it is already draining" if self.draining else "it is not draining"}

    def write(self, targets: Sequence[str]) -> dict[str, str]:
        for startd in self._to_change():
            if self.draining:
                startd.drainJobs(reason=self.reason)
            else:
                startd.cancelDrainJobs()
        return {}

    def applied(self, targets: Sequence[str]) -> list[str]:
        return [] if self._to_change() else list(targets)

    def _to_change(self) -> list[htcondor.Startd]:
        """Asks each startd itself, since the collector's ads lag."""
        return [
            htcondor.Startd(startd)
            for startd in locate_startds(self.pool, self.machine)
            if self.draining
            != bool(htcondor.Collector(startd).query(htcondor.AdType.Startd, "Draining", ["Name"]))
        ]
