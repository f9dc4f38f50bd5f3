"""A pane that is a report: a headline, and sections of lines under tabs."""

from collections.abc import Sequence
from typing import Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.content import Content

from poolwatch.core.listings.page import Target
from poolwatch.core.report import Line, Mark, Section
from poolwatch.core.text import plural, shortened
from poolwatch.themes import tones
from poolwatch.tui import places
from poolwatch.tui.dialogs.prompt import Search
from poolwatch.tui.panes.fixes import fix_at, spaced
from poolwatch.tui.panes.pane import Pane
from poolwatch.tui.session import Session
from poolwatch.widgets.bands import Tabs
from poolwatch.widgets.ink import ink
from poolwatch.widgets.keys import key
from poolwatch.widgets.notices import Headline
from poolwatch.widgets.report import Report

NEXT_SECTION = key("right,tab", "section(1)", "Next section", "section")
COPY = key("c", "copy", "Copy the line, or its fix's command", "copy")
_ROOM_FOR_TWO = 150


class ReportPane(Pane):
    """On a wide terminal, the first section has beside it the one that its cursor points to."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "open_line", "Open what the line counts", "open"),
        NEXT_SECTION,
        key("left,shift+tab", "section(-1)", "Previous section"),
        COPY,
        key("slash", "find", "Find text", "find"),
        key("n", "find_again(1)", "Next match"),
        key("N", "find_again(-1)", "Previous match"),
    ]

    def __init__(self, session: Session, target: Target) -> None:
        super().__init__(session, target)
        self.headline, self.report = Headline(), Report()
        self.sections: Sequence[Section] = ()
        self._tabs, self._beside = Tabs(classes="sections"), Report(classes="beside", focusable=False)
        self.headline.display = False
        self._title = ""
        self._cursors: dict[str, int] = {}
        self._sought, self._hits = "", 0

    def compose_body(self) -> ComposeResult:
        yield self.headline
        yield self._tabs
        with Horizontal():
            yield self.report
            yield self._beside

    def draw(self, value: Any) -> None:
        self.show_sections(value)

    def show_sections(self, sections: Sequence[Section]) -> None:
        self.sections = [Section(each.title, spaced(each.lines)) for each in sections if each.lines]
        self._tabs.display = len(self.sections) > 1
        if self.sections:
            self.uncover()
            self._select(self._index(self._title) or 0)
        else:
            self.stand_in("Nothing to show")

    def caption(self) -> Content:
        if not self._sought:
            return Content()
        return ink(f"/{shortened(self._sought, 24)}", tones.CODE) + ink(
            f"  {plural(self._hits, 'line')}", tones.MUTED
        )

    def can_back_out(self) -> bool:
        return bool(self._sought or self._index(self._title))

    def back_out(self) -> None:
        if self._sought:
            self._find("")
        else:
            self._select(0)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "section":
            return len(self.sections) > 1
        if action == "open_line":
            return any(line.link for line in self.report.lines)
        return super().check_action(action, parameters)

    @on(Report.Chosen)
    def action_open_line(self) -> None:
        if not (link := self.report.line and self.report.line.link):
            return
        if link.kind != "section":
            self.open(places.linked(link, self.target.scope.pool))
        elif (index := self._index(link.keys[0])) is not None:
            self._select(index)

    def action_section(self, by: int) -> None:
        self._select(((self._index(self._title) or 0) + by) % len(self.sections))

    def action_copy(self) -> None:
        fix = fix_at(self.report.lines, self.report.cursor)
        if fix and fix.command:
            self.copy(fix.command)
        elif line := self.report.line:
            self.copy(self.words_of(line))

    def words_of(self, line: Line) -> str:
        return ": ".join(filter(None, [line.label, line.text]))

    async def action_find(self) -> None:
        await self.app.push_screen(Search("/", self._sought, "text to find; then n and N", self._find))

    def action_find_again(self, step: int) -> None:
        self._find(self._sought, step)

    def on_resize(self) -> None:
        self._show_beside()
        self.post_message(self.Changed())

    @on(Tabs.Clicked)
    def _select_by_click(self, event: Tabs.Clicked) -> None:
        event.stop()
        self._select(event.index)

    @on(Report.Moved)
    def _show_beside(self) -> None:
        shown = len(self.sections) > 1 and not self._index(self._title) and self.size.width >= _ROOM_FOR_TWO
        self._beside.display = shown
        if shown:
            link = self.report.line and self.report.line.link
            section = self.sections[(link and link.kind == "section" and self._index(link.keys[0])) or 1]
            self._beside.show(section.lines)

    def _index(self, title: str) -> int | None:
        return next((index for index, section in enumerate(self.sections) if section.title == title), None)

    def _select(self, index: int) -> None:
        section = self.sections[index]
        self._cursors[self._title] = self.report.cursor
        cursor = (
            None
            if section.title == self._title
            else self._cursors.get(section.title, _first_failure(section))
        )
        self._title = section.title
        self._tabs.show([each.title for each in self.sections], index)
        self.report.show(section.lines, cursor)
        self._show_beside()
        self.post_message(self.Changed())

    def _find(self, text: str, step: int = 0) -> None:
        self._sought, self._hits = text, self.report.find(text, step)
        self.post_message(self.Changed())


def _first_failure(section: Section) -> int:
    """Where the cursor starts, if that is near enough to the top for nothing to scroll away."""
    return next((index for index, line in enumerate(section.lines[:8]) if line.mark is Mark.FAIL), 0)
