"""Ask for one line of text."""

import contextlib
import math
import re
from collections.abc import Callable
from typing import TypeVar

from textual import events, on
from textual.app import ComposeResult
from textual.widgets import Input, Static

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.text import printable
from poolwatch.themes import tones
from poolwatch.tui.dialogs.dialog import Dialog
from poolwatch.widgets.ink import ink

T = TypeVar("T")


class Field(Input):
    """An input that neither a pool's text nor a paste can put an escape into."""

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(printable(value), placeholder, compact=True)
        self.cursor_blink = False

    def on_paste(self, event: events.Paste) -> None:
        event.text = printable(" ".join(event.text.splitlines()))


class Prompt(Dialog[T]):
    """Stays open until `read` accepts the text. `read` refuses by raising PoolwatchError."""

    FOOTNOTE = "enter accept · esc cancel"

    def __init__(
        self, title: str, read: Callable[[str], T], value: str = "", advice: str = "", complaint: str = ""
    ) -> None:
        super().__init__(title)
        self._read, self._value, self._advice = (
            read,
            value,
            ink(complaint, tones.BAD) or ink(advice, tones.MUTED),
        )

    def compose_body(self) -> ComposeResult:
        yield Field(self._value)
        yield Static(self._advice, classes="advice")

    @on(Input.Submitted)
    def _accept(self, event: Input.Submitted) -> None:
        try:
            self.finish(self._read(event.value.strip()))
        except PoolwatchError as error:
            self.query_one(".advice", Static).update(ink(str(error), tones.BAD))


class Search(Dialog[None]):
    """A line at the foot of the screen. The pane follows each letter, and Esc undoes them."""

    def __init__(self, title: str, value: str, placeholder: str, follow: Callable[[str], None]) -> None:
        super().__init__(title)
        self._value, self._placeholder, self._follow = value, placeholder, follow

    def compose_body(self) -> ComposeResult:
        yield Field(self._value, self._placeholder)

    @on(Input.Changed)
    def _changed(self, event: Input.Changed) -> None:
        if self.is_active:
            self._follow(event.value)

    @on(Input.Submitted)
    def _accept(self, event: Input.Submitted) -> None:
        self._follow(event.value)
        self.finish(None)

    def action_leave(self) -> None:
        self._follow(self._value)
        self.finish(None)


def some_text(text: str) -> str:
    if not text:
        raise PoolwatchError("Type something, or press esc.")
    return text


def a_number(text: str) -> float:
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    raise PoolwatchError(f"{text!r} is not a number.")


def a_whole_number(text: str) -> int:
    if not (value := a_number(text)).is_integer():
        raise PoolwatchError(f"{text!r} is not a whole number.")
    return int(value)


def an_assignment(text: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r"([A-Za-z_][\w.]*)\s*=\s*([^=\s].*)", text)):
        raise PoolwatchError("Write it as Name = value.")
    return match[1], match[2]
