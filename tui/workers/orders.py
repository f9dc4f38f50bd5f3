"""What passes between the submit dialogs and the process that plans."""

from typing import Any

from msgspec import Struct

from poolwatch.core.report import Line, Section

ERRANDS = "poolwatch.tui.workers.errands"


class Order(Struct, frozen=True):
    """What the operator asked for: workers for a queue, or the jobs of a file."""

    queue: str = ""
    file: str = ""
    count: int | None = None
    choices: dict[str, Any] = {}
    """The fields of `Choices`."""


class Draft(Struct, frozen=True):
    """A plan, ready to be shown."""

    title: str
    count: int
    summary: tuple[Line, ...]
    file: Section
    values: Section
    checks: tuple[Line, ...]
    sound: bool
    sealed: bytes
    """The plan itself, so that what is submitted is what was shown. Only an errand opens it."""
