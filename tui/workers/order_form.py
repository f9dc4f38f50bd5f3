"""Ask how many workers, and what the operator wants to decide for them."""

import shlex
from collections.abc import Mapping
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widgets import Input, Static

from poolwatch.core.errors import PoolwatchError
from poolwatch.themes import tones
from poolwatch.tui.dialogs.dialog import Dialog
from poolwatch.tui.dialogs.prompt import Field, a_whole_number, an_assignment
from poolwatch.tui.workers.orders import Order
from poolwatch.widgets.ink import ink
from poolwatch.widgets.keys import key

_FROM_CRIC = "from CRIC, if the queue uses it"
_FIELDS = {
    "file": ("File", "a submit file or a template"),
    "count": ("Workers", "1"),
    "cores": ("Cores", _FROM_CRIC),
    "memory": ("Memory, MB", _FROM_CRIC),
    "disk": ("Disk, MB", _FROM_CRIC),
    "walltime": ("Walltime, s", _FROM_CRIC),
    "resource_type": ("Resource type", "such as SCORE, on a unified queue"),
    "job_type": ("Job type", "such as managed or user"),
    "job_files": ("Job files", "one for each PUSH worker"),
    "values": ("Values", "NAME=VALUE, to fill or override a placeholder"),
}
_FOR_A_FILE = ("file", "count", "values")


class OrderForm(Dialog[dict[str, str]]):
    """Dismissed with what was typed, by field. With no queue, it asks for a file."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab,down", "app.focus_next", "next"),
        key("shift+tab,up", "app.focus_previous", "previous"),
    ]
    FOOTNOTE = "tab move · enter preview · esc cancel"

    def __init__(self, queue: str, typed: Mapping[str, str], complaint: str = "") -> None:
        super().__init__(f"Submit to {queue}" if queue else "Submit a file")
        self._names = [name for name in _FIELDS if name != "file"] if queue else _FOR_A_FILE
        self._fields = {name: Field(typed.get(name, ""), _FIELDS[name][1]) for name in self._names}
        self._advice = ink(complaint, tones.BAD) or ink(
            "Nothing is queued before you have seen it.", tones.MUTED
        )

    def compose_body(self) -> ComposeResult:
        for name, field in self._fields.items():
            with Horizontal():
                yield Static(_FIELDS[name][0])
                yield field
        yield Static(self._advice, classes="advice")

    @on(Input.Submitted)
    def _accept(self) -> None:
        self.finish({name: field.value.strip() for name, field in self._fields.items()})


def order_of(queue: str, typed: Mapping[str, str]) -> Order:
    """Raises PoolwatchError for what was mistyped."""
    given = {name: text for name, text in typed.items() if text}
    if not queue and "file" not in given:
        raise PoolwatchError("Name a file.")
    choices: dict[str, object] = {
        name: given[name] for name in ("resource_type", "job_type") if name in given
    }
    choices |= {
        name: a_whole_number(given[name]) for name in ("cores", "memory", "disk", "walltime") if name in given
    }
    try:
        choices["job_files"] = tuple(shlex.split(given.get("job_files", "")))
        choices["values"] = dict(map(an_assignment, shlex.split(given.get("values", ""))))
    except ValueError:
        raise PoolwatchError("A quote is not closed.") from None
    return Order(
        queue, given.get("file", ""), a_whole_number(given["count"]) if "count" in given else None, choices
    )
