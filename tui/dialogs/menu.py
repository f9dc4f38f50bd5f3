"""Choose one thing from a list that narrows as you type: the palette, and every other menu."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.fuzzy import Matcher
from textual.widgets import Input

from poolwatch.tui.dialogs.dialog import Dialog
from poolwatch.tui.dialogs.prompt import Field
from poolwatch.widgets.choices import Choices
from poolwatch.widgets.keys import key

T = TypeVar("T")


@dataclass(frozen=True)
class Choice(Generic[T]):
    title: str
    value: T
    remark: str = ""


class Menu(Dialog[T]):
    """`invent` may turn what is typed into choices of its own, which come first."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("down,tab", "step(1)", "next"),
        key("up,shift+tab", "step(-1)", "previous"),
    ]
    FOOTNOTE = "↑↓ move · enter choose · esc cancel"

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice[T]],
        placeholder: str = "type to narrow",
        invent: Callable[[str], Sequence[Choice[T]]] = lambda text: (),
    ) -> None:
        super().__init__(title)
        self.choices = self._offered = choices
        self._placeholder, self._invent = placeholder, invent
        self._typed = ""
        self._list = Choices()

    def compose_body(self) -> ComposeResult:
        yield Field(placeholder=self._placeholder)
        yield self._list

    def on_mount(self) -> None:
        self._offer()

    def action_step(self, by: int) -> None:
        self._list.action_step(by)

    @on(Input.Changed)
    def _narrow(self, event: Input.Changed) -> None:
        if event.value.strip() != self._typed:
            self._typed = event.value.strip()
            self._offer()

    @on(Input.Submitted)
    @on(Choices.Chosen)
    def _choose(self) -> None:
        if self._offered:
            self.finish(self._offered[self._list.cursor].value)

    def _offer(self) -> None:
        self._offered = [*self._invent(self._typed), *_matching(self.choices, self._typed)]
        self._list.show([(choice.title, choice.remark) for choice in self._offered])


def _matching(choices: Sequence[Choice[T]], typed: str) -> Sequence[Choice[T]]:
    if not typed:
        return choices
    score = Matcher(typed).match
    return sorted(
        (choice for choice in choices if score(choice.title)),
        key=lambda choice: (not choice.title.lower().startswith(typed.lower()), -score(choice.title)),
    )
