"""The last look before a submission, and its progress afterwards."""

from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widgets import Button

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.report import Bar, Line, Mark, Section
from poolwatch.core.text import number
from poolwatch.tui.dialogs.dialog import Dialog
from poolwatch.tui.errand import errand
from poolwatch.tui.workers.orders import ERRANDS, Draft
from poolwatch.widgets.bands import Tabs
from poolwatch.widgets.keys import key
from poolwatch.widgets.report import Aside, Report

_ASKING = Aside("asking the schedds…", "Preflight")


class Review(Dialog[bool]):
    """Dismissed with True only by the Submit button, which waits for the preflight."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab", "app.focus_next", "next"),
        key("shift+tab", "app.focus_previous", "previous"),
        key("right", "section(1)", "Next section"),
        key("left", "section(-1)", "Previous section"),
        key("down,j", "scroll(1)", "Scroll down"),
        key("up,k", "scroll(-1)", "Scroll up"),
        key("pagedown", "scroll(10)", "Page down"),
        key("pageup", "scroll(-10)", "Page up"),
    ]
    FIRST_FOCUS = "#cancel"
    FOOTNOTE = "←→ section · ↑↓ scroll · tab move · enter choose · esc back"

    def __init__(self, draft: Draft) -> None:
        super().__init__(f"{draft.title}?")
        self._draft, self._current = draft, 0
        self._tabs, self._report = Tabs(classes="sections"), Report(focusable=False)
        self._go = Button("Submit", id="go", compact=True, disabled=True)
        self._schedds: list[Section] = []
        self._verdicts: list[Line] = []
        self.vetted = False

    def compose_body(self) -> ComposeResult:
        yield self._tabs
        yield self._report
        with Horizontal(classes="buttons"):
            yield Button("Cancel", id="cancel", compact=True)
            yield self._go

    def on_mount(self) -> None:
        self._draw()
        self._vet()

    def action_section(self, by: int) -> None:
        self._current = (self._current + by) % len(self._sections())
        self._draw()
        self._report.move_to(0)
        self._report.scroll_home(animate=False)

    def action_scroll(self, by: int) -> None:
        self._report.scroll_relative(y=by, animate=False)

    @on(Tabs.Clicked)
    def _select_by_click(self, event: Tabs.Clicked) -> None:
        event.stop()
        self.action_section(event.index - self._current)

    @on(Button.Pressed)
    def _decide(self, event: Button.Pressed) -> None:
        self.finish(event.button.id == "go")

    @work
    async def _vet(self) -> None:
        try:
            await errand(f"{ERRANDS}:vet", self._draft.sealed, progress=self._learn)
        except PoolwatchError as error:
            self._verdicts.append(Line(str(error), "Preflight", Mark.UNCHECKED))
        self.vetted, self._go.disabled = True, not self._draft.sound
        self._draw()

    def _learn(self, news: Section | Line) -> None:
        if isinstance(news, Section):
            self._schedds.append(news)
            failure = next((line for line in news.lines if line.mark is Mark.FAIL), None)
            words = f"{failure.label} failed: {failure.text}" if failure else "it can be read and written"
            news = Line(f"{news.title}: {words}", "Preflight", Mark.of(not failure))
        self._verdicts.append(news)
        self._draw()

    def _sections(self) -> list[Section]:
        draft = self._draft
        schedds = [line for each in self._schedds for line in (Line(each.title, heading=True), *each.lines)]
        sections = [
            Section("Summary", (*draft.summary, *self._verdicts, *[_ASKING] * (not self.vetted))),
            draft.file,
            draft.values,
            Section("Preflight", (*schedds, *draft.checks)),
        ]
        return [section for section in sections if section.lines]

    def _draw(self) -> None:
        sections = self._sections()
        self._tabs.show([section.title for section in sections], self._current)
        self._report.show(sections[self._current].lines)


class Progress(Dialog[None]):
    """Leaving it does not stop the submission."""

    FOOTNOTE = "esc hide"

    def __init__(self, draft: Draft) -> None:
        super().__init__(draft.title)
        self._total = draft.count
        self._report = Report(self._lines(0), focusable=False)

    def compose_body(self) -> ComposeResult:
        yield self._report

    def advance(self, done: int) -> None:
        if self.is_active:
            self._report.show(self._lines(done))

    def _lines(self, done: int) -> list[Line]:
        return [Line(f"{number(done)} of {number(self._total)} sent", bar=Bar(done, self._total))]
