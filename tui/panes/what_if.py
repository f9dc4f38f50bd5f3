"""Try changes on a copy of the pool's state, and see who starts and who pays. No daemon is touched."""

from collections.abc import Callable
from typing import ClassVar

from msgspec.structs import replace
from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.content import Content

from poolwatch.core.diagnosis.results import Comparison, Lever
from poolwatch.core.listings.page import Target, Tone
from poolwatch.core.pool.changes import (
    Change,
    EditJob,
    EditSlots,
    ReleaseJob,
    RemoveJob,
    SetAccount,
    SetKnob,
    Vacate,
)
from poolwatch.core.report import Line, Section
from poolwatch.core.text import listed, shortened
from poolwatch.themes import tones
from poolwatch.tui import places
from poolwatch.tui.dialogs.prompt import Prompt, a_number, an_assignment, some_text
from poolwatch.tui.engine.protocol import Trial, Update, WhatIf
from poolwatch.tui.panes.fixes import spaced
from poolwatch.tui.panes.pane import Pane
from poolwatch.tui.session import Session
from poolwatch.widgets.ink import ink
from poolwatch.widgets.keys import key
from poolwatch.widgets.notices import Headline
from poolwatch.widgets.report import Aside, Command, Report

_LONGEST_VALUE = 36


class WhatIfPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "choose", "Change the value, or open what the line counts", "change"),
        key("u", "undo", "Put the value back", "undo"),
        key("plus", "add_knob", "Try any setting of the negotiator", "other setting"),
        key("tab,shift+tab", "switch", "Move between the values and the result", "result"),
    ]

    def __init__(self, session: Session, target: Target, changes: tuple[Change, ...] = ()) -> None:
        super().__init__(session, target)
        self._tried = {_subject(change): change for change in changes}
        self._present: dict[Change, Lever] = {}
        self._headline, self._values, self._result = (
            Headline(),
            Report(classes="values"),
            Report(classes="result"),
        )

    def question(self) -> WhatIf:
        return WhatIf(self.target, tuple(self._tried.values()))

    def compose_body(self) -> ComposeResult:
        yield self._headline
        with Container(classes="halves"):
            yield self._values
            yield self._result

    def caption(self) -> Content:
        return ink("a replay: no daemon is touched", tones.MUTED)

    def draw(self, value: Trial) -> None:
        self.uncover()
        self._present = {_subject(lever.change): lever for lever in value.levers}
        self._show_values()
        if comparison := value.comparison:
            self._headline.show("what if", Tone.PLAIN, comparison.summary)
            self._result.show(spaced(line for part in comparison.sections for line in _titled(part)))
        else:
            self._headline.show("what if", Tone.PLAIN, "Choose a value and press enter to change it.")
            self._result.show([Aside("Who starts, who loses cores and who is evicted will show here.")])

    def receive(self, update: Update) -> None:
        """A change that cannot be replayed must not leave the last result looking like its own."""
        if update.failure and self._tried:
            update = replace(
                update, failure="", value=Trial(tuple(self._present.values()), Comparison(update.failure, ()))
            )
        super().receive(update)

    @on(Report.Chosen)
    async def action_choose(self) -> None:
        if self._result.has_focus:
            link = self._result.line and self._result.line.link
            if link and link.kind != "section":
                self.open(places.linked(link, self.target.scope.pool))
        elif subject := self._subject_at_cursor():
            change = self._tried.get(subject) or self._present[subject].change
            if read := _reader(change):
                prompt = Prompt(self._label(subject), read, _value(change), "Nothing is sent to the pool.")
                await self.app.push_screen(prompt, self._try)

    async def action_add_knob(self) -> None:
        prompt = Prompt[Change](
            "A setting of the negotiator",
            lambda text: SetKnob(*an_assignment(text)),
            advice="Such as GROUP_ACCEPT_SURPLUS = true",
        )
        await self.app.push_screen(prompt, self._try)

    def action_undo(self) -> None:
        if (subject := self._subject_at_cursor()) and self._tried.pop(subject, None):
            self._replay()

    def action_switch(self) -> None:
        self.screen.set_focus(self._values if self._result.has_focus else self._result)

    def _try(self, change: Change | None) -> None:
        if change:
            self._tried[_subject(change)] = change
            self._replay()

    def _replay(self) -> None:
        self._show_values()
        self._headline.show("what if", Tone.MUTED, "Replaying the negotiation cycle…")
        self.resume()

    def _subjects(self) -> list[Change]:
        return list({**self._present, **self._tried})

    def _subject_at_cursor(self) -> Change | None:
        return next(iter(self._subjects()[self._values.cursor :]), None)

    def _label(self, subject: Change) -> str:
        return self._present[subject].label if subject in self._present else _name(subject)

    def _show_values(self) -> None:
        lines: list[Line] = []
        for subject in self._subjects():
            lever, tried = self._present.get(subject), self._tried.get(subject)
            values = [
                shortened(_value(each) or "not set", _LONGEST_VALUE)
                for each in (lever and lever.change, tried)
                if each
            ]
            lines.append((Command if tried else Line)(" → ".join(values), self._label(subject)))
        first_tried = next((index for index, line in enumerate(lines) if isinstance(line, Command)), 0)
        self._values.show(lines, None if self._values.count else first_tried)


def _titled(section: Section) -> tuple[Line, ...]:
    own_heading = section.lines and section.lines[0].heading
    return section.lines if own_heading else (Line(section.title, heading=True), *section.lines)


def _subject(change: Change) -> Change:
    """The change without its value, so that two values for one thing share a key."""
    match change:
        case EditJob() | EditSlots():
            return replace(change, attribute=change.attribute.lower(), expression="")
        case SetKnob():
            return replace(change, name=change.name.upper(), value="")
        case SetAccount():
            return replace(change, value=0)
    return change


def _value(change: Change) -> str:
    match change:
        case EditJob() | EditSlots():
            return change.expression
        case SetKnob():
            return change.value
        case SetAccount():
            return f"{change.value:.10g}"
        case Vacate():
            return "emptied"
        case RemoveJob():
            return "held"
        case ReleaseJob():
            return "released"


def _name(change: Change) -> str:
    match change:
        case EditJob():
            return f"{change.attribute} of {change.job}"
        case EditSlots():
            return f"{change.attribute} of {listed(change.slots, 1)}"
        case SetKnob():
            return change.name
        case SetAccount():
            return f"{change.field} of {change.submitter}"
        case Vacate():
            return listed(change.slots, 1)
        case RemoveJob() | ReleaseJob():
            return change.job


def _reader(change: Change) -> Callable[[str], Change] | None:
    """What turns typed text into this change with another value, if it has a value."""
    match change:
        case EditJob() | EditSlots():
            return lambda text: replace(change, expression=some_text(text))
        case SetKnob():
            return lambda text: replace(change, value=text)
        case SetAccount():
            return lambda text: replace(change, value=a_number(text))
    return None
