"""A pane that is a table: paging, filtering, sorting, marking and drilling down."""

from typing import Any, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.page import Heading, Row, Scope, Target
from poolwatch.core.text import number, shortened
from poolwatch.themes import tones
from poolwatch.tui.dialogs.menu import Choice, Menu
from poolwatch.tui.dialogs.prompt import Search
from poolwatch.tui.engine.protocol import Look, Question, RawAd, Update, Window
from poolwatch.tui.panes.details import AdPane
from poolwatch.tui.panes.pane import Pane
from poolwatch.tui.session import Session
from poolwatch.widgets.ink import ink
from poolwatch.widgets.keys import key
from poolwatch.widgets.report import Report, height_of
from poolwatch.widgets.table import Order, Table


class TablePane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "open_row", "Open the row", "open"),
        key("slash", "filter", "Filter by text", "filter"),
        key("s", "sort", "Sort by a column", "sort"),
        key("S", "reverse", "Reverse the order"),
        key("y", "raw_ad", "Show the raw ad", "ad"),
        key("c", "copy", "Copy the row's name"),
    ]

    def __init__(self, session: Session, target: Target) -> None:
        super().__init__(session, target)
        self.table, self._detail = Table(), Report(classes="detail empty", focusable=False)
        self._detail_lines = 0
        self.filter = ""
        self.order: Order | None = None
        self._unfiltered: int | None = None
        self._shelved = self._wanted = self._turning = self._rewind = False

    def question(self) -> Question:
        return Look(self.target, hasty=self._unfiltered is None)

    @property
    def inside(self) -> Scope | None:
        """The scope that Enter would open."""
        return self.table.row.target.scope if self.table.row and self.table.row.target else None

    @property
    def chosen(self) -> frozenset[str]:
        """The ids of the marked rows, or else that of the row under the cursor."""
        return frozenset(self.table.marks or ([self.table.row.id] if self.table.row else []))

    def retarget(self, target: Target) -> None:
        """Show other rows in this pane. The old ones go at once, lest they be taken for the new."""
        self.target, self._unfiltered, self._rewind = target, None, True
        self.table.clear()
        self.start_over()

    def compose_body(self) -> ComposeResult:
        yield self.table
        yield self._detail

    def draw(self, value: Any) -> None:
        self._shelved = True
        self._want_page()

    def draw_empty(self) -> None:
        noun = self.table.page.noun
        if not self.answered:
            self.stand_in(f"Reading {noun}…")
        elif self.filter:
            self.stand_in(f"No {noun} match “{self.filter}”", "esc clears the filter")
        elif self.stale or self.partial:
            self.stand_in(f"No {noun} could be read", "It is tried again at each refresh.", tones.WARNING)
        else:
            self.stand_in(f"No {noun}", "They will show here when there are some.")

    def resume(self) -> None:
        self._shelved = False  # the engine may have let the listing go
        super().resume()

    @property
    def settled(self) -> bool:
        return self.answered and not self._turning

    def caption(self) -> Content:
        if self._unfiltered is None:
            return Content()
        page = self.table.page
        share = f"{number(page.total)} of " if self.filter else ""
        parts = [
            ink(f"/{shortened(self.filter, 24)}", tones.CODE) if self.filter else None,
            ink(f"{number(len(self.table.marks))} marked", tones.CODE) if self.table.marks else None,
            ink(f"{page.noun}: {share}{number(self._unfiltered)}", tones.MUTED),
        ]
        return Content("  ").join(filter(None, parts))

    def can_back_out(self) -> bool:
        return bool(self.filter or self.table.marks)

    def back_out(self) -> None:
        if self.filter:
            self._set_filter("")
        else:
            self.table.clear_marks()

    def name_of(self, row: Row) -> str:
        """Its first cell that is not a number."""
        cells = zip(self.table.page.headings, row.cells, strict=True)
        return next((cell.text.strip() for heading, cell in cells if not heading.right), row.id)

    def unmark(self) -> None:
        self.table.clear_marks()
        self.post_message(self.Changed())

    def action_mark(self) -> None:
        """Only the panes that can act on rows bind a key to it."""
        self.table.toggle_mark()
        self.post_message(self.Changed())

    def action_raw_ad(self, label: str = "") -> None:
        if row := self.table.row:
            label = label or f"{self.name_of(row)} ad"
            self.open(AdPane(self.session, RawAd(self.target, row.id), label))

    def action_open_row(self) -> None:
        if (row := self.table.row) and row.target:
            self.open(row.target)

    def action_copy(self) -> None:
        if row := self.table.row:
            self.copy(self.name_of(row))

    async def action_filter(self) -> None:
        await self.app.push_screen(
            Search("/", self.filter, "words to find; !word to leave out", self._set_filter)
        )

    async def action_sort(self) -> None:
        choices = [Choice(heading.title, heading) for heading in self.table.page.headings]
        await self.app.push_screen(Menu("Sort by", choices), self._sort_by)

    def action_reverse(self) -> None:
        if self.order:
            self._arrange(Order(self.order.column, not self.order.descending))
        elif headings := self.table.page.headings:
            self._arrange(Order(headings[0].key, descending=True))

    def on_resize(self) -> None:
        self._detail_lines = 0
        self.call_after_refresh(self._show_detail)

    @on(Table.Chosen)
    async def _open_by_click(self) -> None:
        await self.run_action("open_row")

    @on(Table.HeadingClicked)
    def _sort_by_click(self, event: Table.HeadingClicked) -> None:
        self._sort_by(event.heading)

    @on(Table.Moved)
    def _keep_up(self) -> None:
        self._show_detail()
        if self.table.needs_rows():
            self._want_page()

    def _show_detail(self) -> None:
        """It grows to hold a row's words and never shrinks, so that the table keeps still."""
        if not self.display:  # Restyled as the pane is removed, it would start a scrollbar that never ends.
            return
        detail = self.table.row.detail if self.table.row else ()
        if lines := max((len(row.detail) for row in self.table.page.rows), default=0):
            needed = height_of(detail, self.table.room) if self.table.size else 0
            self._detail_lines = max(self._detail_lines, lines + 1, needed)
            self._detail.styles.height = self._detail_lines + 1  # and the rule above it
            self._detail.remove_class("empty")
        self._detail.show(detail)

    def _sort_by(self, heading: Heading | None) -> None:
        if heading and self.order and self.order.column == heading.key:
            self.action_reverse()
        elif heading:
            self._arrange(Order(heading.key, descending=heading.right))

    def _arrange(self, order: Order) -> None:
        self.order, self._rewind = order, True
        self._want_page()

    def _set_filter(self, text: str) -> None:
        if text.strip() != self.filter:
            self.filter = text.strip()
            self._rewind = bool(self.filter)
            self._want_page()

    def _want_page(self) -> None:
        """One request is in flight at a time, so a burst of keys costs two and not one each."""
        self._wanted = True
        if self._shelved and not self._turning:
            self._turning = True
            self._fetch_pages()

    @work
    async def _fetch_pages(self) -> None:
        try:
            while self._wanted and self._shelved:
                self._wanted = False
                await self._fetch_page()
        except PoolwatchError as error:
            self.receive(Update(failure=str(error)))
        finally:
            self._turning = False

    async def _fetch_page(self) -> None:
        table, order = self.table, self.order or Order("")
        rewind, self._rewind = self._rewind, False
        top, cursor, cursor_id = (
            (0, 0, None) if rewind else (table.scroll_offset.y, table.cursor, table.row_id)
        )
        height = max(self.app.size.height, 1)
        window, target = (
            Window(top, height, cursor, cursor_id, self.filter, order.column, order.descending),
            self.target,
        )
        leaf = await self.session.engine.turn(target, window)
        if leaf is None or target != self.target:
            self._rewind |= rewind
            return
        if rewind:
            table.show(leaf.page, 0, self.order)
        else:
            # The cursor may have moved on while the page was on its way.
            places = {row.id: place for place, row in enumerate(leaf.page.rows, leaf.page.start)}
            shifted = table.cursor + leaf.cursor - cursor
            table.show(leaf.page, places.get(table.row_id or "", shifted), self.order)
        self._unfiltered = leaf.unfiltered
        self._wanted |= table.needs_rows()
        self._show_detail()
        if leaf.page.total:
            self.uncover()
        else:
            self.draw_empty()
        self.post_message(self.Changed())
