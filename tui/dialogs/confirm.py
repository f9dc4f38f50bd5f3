"""Ask before a write, and tell what came of it."""

from collections.abc import Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widgets import Button, Input, Static

from poolwatch.core.actions.actions import Description
from poolwatch.core.report import Line, Mark
from poolwatch.tui.dialogs.dialog import Dialog
from poolwatch.tui.dialogs.targets import target_lines
from poolwatch.widgets.ink import ink
from poolwatch.widgets.keys import key
from poolwatch.widgets.report import Command, Report


class Confirm(Dialog[bool]):
    """Names the targets and their count. Dismissed with True only by the button that goes ahead."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab,right", "app.focus_next", "next"),
        key("shift+tab,left", "app.focus_previous", "previous"),
    ]
    FIRST_FOCUS = "#cancel"
    FOOTNOTE = "tab move · enter choose · esc cancel"

    def __init__(self, description: Description, warnings: Sequence[str] = ()) -> None:
        super().__init__(f"{description.title}?", classes="danger")
        self.description = description
        self._warnings = warnings

    def compose_body(self) -> ComposeResult:
        count, values = self.description.typed_count, self.description.values
        yield Report(
            [
                Line(self.description.consequence),
                *(Line(warning, mark=Mark.UNCHECKED) for warning in self._warnings),
                Line(""),
                *target_lines(self.description.targets),
                Line(""),
                *((Command(values), Line("")) if values else ()),
            ]
        )
        with Horizontal(classes="buttons"):
            yield Button("Cancel", id="cancel", compact=True)
            if count is not None:
                yield Static(ink(f"type {count}:"), classes="label")
                yield Input(compact=True, max_length=12)
            verb = self.description.title.partition(" ")[0]
            yield Button(ink(verb), id="go", compact=True, disabled=count is not None)

    @on(Input.Changed)
    def _check_count(self, event: Input.Changed) -> None:
        typed = event.value.strip().replace(",", "")
        self.query_one("#go").disabled = typed != str(self.description.typed_count)

    @on(Input.Submitted)
    def _move_to_the_button(self) -> None:
        self.query_one("#go").focus()

    @on(Button.Pressed)
    def _decide(self, event: Button.Pressed) -> None:
        self.finish(event.button.id == "go")


class Notice(Dialog[None]):
    """Lines to read, and nothing to decide."""

    BINDINGS: ClassVar[list[BindingType]] = [key("enter,q,question_mark", "leave", "close")]

    def __init__(self, title: str, lines: Sequence[Line], *, classes: str = "") -> None:
        super().__init__(title, classes=classes)
        self.lines = lines

    def compose_body(self) -> ComposeResult:
        yield Report(self.lines)
