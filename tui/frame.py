"""The screen around the panes: header, tabs, breadcrumbs and hints, and the keys that work everywhere."""

import asyncio
import inspect
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.screen import Screen

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.page import Target
from poolwatch.core.text import printable
from poolwatch.themes.palettes import THEMES
from poolwatch.tui import commands, header, places
from poolwatch.tui.dialogs.confirm import Notice
from poolwatch.tui.dialogs.menu import Choice, Menu
from poolwatch.tui.engine.protocol import FindJob
from poolwatch.tui.errand import errand
from poolwatch.tui.panes.catalog import pane_for
from poolwatch.tui.panes.pane import Pane
from poolwatch.tui.session import Session
from poolwatch.tui.toast import toast
from poolwatch.tui.writing import Writer
from poolwatch.widgets.bands import Band, Crumbs, Hints, Tabs
from poolwatch.widgets.keys import key

_DEEPEST = 30
_ROOM_FOR_A_FULL_HEADER = 76
_LONGEST_COPY = 70_000
"""Bytes. Terminals drop a longer OSC 52 sequence without a word."""


class Frame(Screen[None], inherit_bindings=False):
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (130, "wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "low"), (18, "middling"), (30, "tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        key("escape", "back", "Go back, or clear the filter or the marks", "back"),
        key("colon,ctrl+p", "palette", "Go to a view or a job, or run a command", "go to"),
        key("p", "pause", "Pause or resume refreshing"),
        key("ctrl+r", "refresh", "Refresh now"),
        key("C", "capture", "Save a capture of the pool"),
        key("ctrl+t", "theme", "Change the theme"),
        key("q", "leave", "Quit", "quit"),
        key("question_mark,f1", "help", "List the keys", "help"),
        *(key(str(digit), f"tab({digit - 1})", "") for digit in range(1, len(places.TABS) + 1)),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.panes: list[Pane] = []
        """The way here. Only the last is shown."""
        self.ready = asyncio.Event()
        self._header, self._tabs = Band(classes="header"), Tabs(numbered=True)
        self._crumbs, self._stage, self._hints = Crumbs(), Container(classes="stage"), Hints()

    @property
    def pane(self) -> Pane:
        return self.panes[-1]

    def compose(self) -> ComposeResult:
        yield from (self._header, self._tabs, self._crumbs, self._stage, self._hints)

    async def on_mount(self) -> None:
        await self.go(places.OVERVIEW)
        self.ready.set()
        self.set_interval(1, self._draw_header)

    def on_resize(self) -> None:
        if self.panes:
            self._draw_header()

    async def go(self, target: Target) -> None:
        """Start a new trail of breadcrumbs."""
        await self._show(pane_for(self.session, target), [])

    async def descend(self, place: Target | Pane) -> None:
        pane = pane_for(self.session, place) if isinstance(place, Target) else place
        await self._show(pane, [self.panes[0], *self.panes[1:][-_DEEPEST:]])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("pause", "refresh", "capture"):
            return not self.session.options.recorded
        if action == "back":
            return len(self.panes) > 1 or (bool(self.panes) and self.pane.can_back_out())
        return not (action == "theme" and self.app.no_color)

    async def action_tab(self, index: int) -> None:
        await self.go(places.TABS[index])

    async def action_back(self) -> None:
        if self.pane.can_back_out():
            self.pane.back_out()
            self._draw_bands()
        else:
            await self._show(self.panes[-2], self.panes[:-2])

    def action_pause(self) -> None:
        self.session.engine.pause(not self.session.engine.paused)
        self._draw_header()

    def action_refresh(self) -> None:
        self.pane.reload()

    def action_leave(self) -> None:
        if Writer(self.app, self.session).busy:
            toast(self.app, "An action is still in progress. Ctrl+C quits and leaves its outcome unknown.")
        else:
            self.app.exit()

    async def action_help(self) -> None:
        await self.app.push_screen(Notice("Keys", commands.help_lines(self)))

    async def action_theme(self) -> None:
        def choose(name: str | None) -> None:
            self.app.theme = name or self.app.theme

        await self.app.push_screen(Menu("Theme", [Choice(each.name, each.name) for each in THEMES]), choose)

    async def action_palette(self) -> None:
        async def run(command: commands.Command | None) -> None:
            if command and inspect.isawaitable(result := command()):
                await result

        await self.app.push_screen(commands.palette(self), run)

    def action_capture(self) -> None:
        if not any(worker.group == "capture" for worker in self.workers):
            self._capture()

    @work(group="capture")
    async def _capture(self) -> None:
        toast(self.app, "Taking a capture…")
        try:
            paths = await errand("poolwatch.tui.engine.capture:save_captures", self.session.options)
            toast(self.app, "\n".join(map(str, paths)), title="Capture saved")
        except PoolwatchError as error:
            toast(self.app, str(error), title="No capture", failed=True)

    @work(exclusive=True, group="find")
    async def find_job(self, job: str) -> None:
        asked_on = self.pane
        try:
            target = await self.session.engine.ask(FindJob(job))
        except PoolwatchError as error:
            toast(self.app, str(error), failed=True)
        else:
            asked_on.open(target)

    @on(Pane.Open)
    def _open(self, event: Pane.Open) -> None:
        async def open_if_still_here() -> None:
            if event.origin is self.pane:
                await self.descend(event.place)

        # Keys run in the app's queue. Moving there too keeps two moves from overlapping.
        self.app.call_later(open_if_still_here)

    @on(Tabs.Clicked)
    def _open_tab(self, event: Tabs.Clicked) -> None:
        self.app.call_later(self.action_tab, event.index)

    @on(Pane.Copy)
    def _copy(self, event: Pane.Copy) -> None:
        text = "\n".join(map(printable, event.text.split("\n")))
        if len(text.encode()) > _LONGEST_COPY:
            toast(self.app, "That is more than a terminal's clipboard takes.", failed=True)
        else:
            self.app.copy_to_clipboard(text)
            toast(self.app, text, title="Copied")

    async def _show(self, pane: Pane, under: list[Pane]) -> None:
        before, self.panes = self.panes, [*under, pane]
        with self.app.batch_update():
            for each in before:
                each.display = each is pane
            if pane not in before:
                await self._stage.mount(pane)
            pane.take_focus()
            pane.resume()
            self._draw_bands()
            await self._stage.remove_children([each for each in before if each not in self.panes])

    @on(Pane.Changed)
    def _draw_bands(self) -> None:
        root = self.panes[0].target.view
        tabs = places.TABS if self.session.options.queueconfig or root == "queues" else places.TABS[:-1]
        current = next((index for index, tab in enumerate(tabs) if tab.view == root), None)
        self._tabs.show([tab.label for tab in tabs], current)
        self._crumbs.show_steps(
            [pane.target.label or pane.target.view for pane in self.panes], self.pane.caption()
        )
        self._hints.show(commands.hints(self))
        self._draw_header()

    def _draw_header(self) -> None:
        roomy = self.app.size.width >= _ROOM_FOR_A_FULL_HEADER
        self._header.show(
            header.identity(self.session, roomy), header.freshness(self.session, self.pane, roomy)
        )
