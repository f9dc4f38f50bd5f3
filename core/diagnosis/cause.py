"""A cause is a function from a case to a reason. A gate is the causes of one step on a job's way."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.pool.jobs import JobSet


class Reason(Struct, frozen=True):
    """The Jobs pane needs only the sentence, so evidence and fixes are worked out on demand."""

    outlook: Outlook
    summary: str
    evidence: Callable[[], Iterable[str]] = tuple
    fixes: Callable[[], Iterable[Fix | list[Fix]]] = tuple
    """Of a list, from the smallest change up, only the first that works is offered."""
    waits_for: Sequence[JobSet] = ()
    """Jobs of which one has to make way. If all of them are blocked, so is this."""


Cause = Callable[[Case], Reason | None]


@dataclass(frozen=True, eq=False)
class Gate:
    title: str
    applies: Callable[[Case], object] = lambda _: True
    causes: list[tuple[str, Cause]] = field(default_factory=list)

    def cause(self, slug: str) -> Callable[[Cause], Cause]:
        """Causes are reported in the order in which they are defined."""

        def register(cause: Cause) -> Cause:
            self.causes.append((slug, cause))
            return cause

        return register


class Obstacle(Struct, frozen=True):
    gate: str
    cause: str
    reason: Reason


def blocked_if(condition: object) -> Outlook:
    return Outlook.BLOCKED if condition else Outlook.WAITING
