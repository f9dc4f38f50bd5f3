"""The frame that all dialogs share."""

from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Static

from poolwatch.widgets.ink import ink
from poolwatch.widgets.keys import key

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    """A titled box. Dismissed with None if the user leaves it."""

    BINDINGS: ClassVar[list[BindingType]] = [key("escape", "leave", "close")]
    FIRST_FOCUS: ClassVar[str] = "*"
    FOOTNOTE: ClassVar[str] = "esc close"

    def __init__(self, title: str, *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._title = title

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_subtitle = self.FOOTNOTE
            yield Static(ink(self._title), classes="title")
            yield from self.compose_body()

    def on_mount(self) -> None:
        # AUTO_FOCUS comes too late for keys that were typed ahead.
        self.set_focus(next((each for each in self.query(self.FIRST_FOCUS) if each.can_focus), None))

    def finish(self, result: T | None) -> None:
        """Dismiss, unless a key pressed twice has done so already."""
        if self.is_active:
            self.dismiss(result)

    def action_leave(self) -> None:
        self.finish(None)
