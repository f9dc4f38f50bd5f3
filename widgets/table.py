"""The one table. It holds a page of rows around those in view, however long the listing is."""

from msgspec import Struct
from msgspec.structs import replace
from rich.cells import cell_len
from textual import events
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from poolwatch.core.listings.page import BAR_WIDTH, GAP, VITAL, Cell, Heading, Page, Row, fit
from poolwatch.themes import tones
from poolwatch.widgets.cursor_view import GUTTER, CursorView
from poolwatch.widgets.ink import bar, fitted, ink

_NO_PAGE = Page(headings=(), rows=(), start=0, total=0, noun="rows")


class Order(Struct, frozen=True):
    column: str
    descending: bool = False


class Table(CursorView):
    FIXED_LINES = 1

    class HeadingClicked(Message):
        def __init__(self, heading: Heading) -> None:
            super().__init__()
            self.heading = heading

    def __init__(self) -> None:
        super().__init__()
        self.page = _NO_PAGE
        self.marks: set[str] = set()
        self.row_id: str | None = None
        """The cursor belongs to this id, even when its row is scrolled out of the page."""
        self._order: Order | None = None
        self._headings: tuple[Heading, ...] = ()
        self._widths: dict[int, int] = {}
        self._strips: LRUCache[tuple[Row, bool, bool], Strip] = LRUCache(256)

    @property
    def count(self) -> int:
        return self.page.total

    @property
    def row(self) -> Row | None:
        """The row under the cursor, unless its page is still on its way."""
        return self._row_at(self.cursor)

    def needs_rows(self) -> bool:
        """Whether scrolling by one more screen would leave the page."""
        top, height = self.scroll_offset.y, self.page_height
        first, last = max(0, top - height), min(self.count, top + 2 * height)
        return first < self.page.start or last > self.page.start + len(self.page.rows)

    def show(self, page: Page, cursor: int, order: Order | None = None) -> None:
        """Draw another page. The cursor's row keeps its place on the screen, unless all fit above it."""
        cursor = max(0, min(cursor, page.total - 1))
        shift, top = cursor - self.cursor, self.scroll_offset.y
        old = self.page
        if shift or (page.rows, page.start, order) != (old.rows, old.start, self._order):
            self.refresh()
        self.page, self.cursor, self._order = page, cursor, order
        if row := self.row:
            self.row_id = row.id
        self.virtual_size = Size(0, page.total + self.FIXED_LINES)
        self._fit(_never_narrower(page.headings, self._headings))
        if shift:
            top = 0 if top == 0 and cursor < self.page_height else top + shift
            self.scroll_to(y=max(0, top), animate=False, force=True)

    def move_to(self, index: int) -> None:
        before = self.cursor
        super().move_to(index)
        if self.cursor != before:
            self.row_id = self.row.id if self.row else None

    def toggle_mark(self) -> None:
        if row := self.row:
            self.marks ^= {row.id}
            self.action_step(1)

    def clear_marks(self) -> None:
        self.marks = set()
        self.refresh()

    def clear(self) -> None:
        self.row_id = None
        self.show(_NO_PAGE, 0, self._order)

    def render_line(self, y: int) -> Strip:
        if y == 0:
            return self.strip(self._heading_line())
        index = self.scroll_offset.y + y - 1
        row = self._row_at(index)
        if row is None:
            return self.strip(Content())
        key = (row, index == self.cursor, row.id in self.marks)
        if key not in self._strips:
            self._strips[key] = self.strip(self._row_line(row), current=key[1], marked=key[2])
        return self._strips[key]

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def on_resize(self) -> None:
        self._strips.clear()
        self._fit(self._headings)
        self.move_to(self.cursor)

    def on_click(self, event: events.Click) -> None:
        edge = GUTTER
        for index, width in self._widths.items():
            if event.y == 0 and edge <= event.x < edge + width:
                self.post_message(self.HeadingClicked(self._headings[index]))
            edge += width + GAP

    def _fit(self, headings: tuple[Heading, ...]) -> None:
        """The column that the rows are sorted by stays in view, with a cell for its arrow."""
        key = self._order and self._order.column
        ranked = [replace(each, drop=VITAL) if each.key == key else each for each in headings]
        widths = fit(ranked, self.room - bool(key))
        if (headings, widths) != (self._headings, self._widths):
            self._headings, self._widths = headings, widths
            self._strips.clear()
            self.refresh()

    def _row_at(self, index: int) -> Row | None:
        place = index - self.page.start
        return self.page.rows[place] if 0 <= place < len(self.page.rows) else None

    def _heading_line(self) -> Content:
        parts = []
        for index, width in self._widths.items():
            heading = self._headings[index]
            style, gap = f"bold {tones.MUTED}", " " * GAP
            if self._order and self._order.column == heading.key:
                style, gap = tones.KEY, ("▼" if self._order.descending else "▲").ljust(GAP)
            parts += [fitted(ink(heading.title.upper(), style), width, right=heading.right), ink(gap, style)]
        return Content().join(parts).rstrip()

    def _row_line(self, row: Row) -> Content:
        return Content(" " * GAP).join(
            _cell(row.cells[index], width, self._headings[index], row.stale)
            for index, width in self._widths.items()
        )


def _cell(cell: Cell, width: int, heading: Heading, stale: bool) -> Content:
    style, right = tones.MUTED if stale else tones.BY_TONE[cell.tone], heading.right
    if cell.bar and width > BAR_WIDTH:
        text = fitted(ink(cell.text, style), width - BAR_WIDTH - 1, right=right)
        return bar(cell.bar, BAR_WIDTH, style or tones.ACCENT) + " " + text
    return fitted(ink(heading.cut.to(cell.text, width, cell_len), style), width, right=right)


def _never_narrower(new: tuple[Heading, ...], old: tuple[Heading, ...]) -> tuple[Heading, ...]:
    """Columns that shrank with each page and each letter of a filter would make the table shiver."""
    before = {heading.key: heading for heading in old}
    return tuple(
        replace(heading, least=max(heading.least, was.least), wanted=max(heading.wanted, was.wanted))
        if (was := before.get(heading.key))
        else heading
        for heading in new
    )
