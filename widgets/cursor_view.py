"""What the table and the report share: a cursor, its keys, and drawing only the lines in view."""

from typing import ClassVar

from textual import events
from textual.binding import BindingType
from textual.content import Content
from textual.geometry import Region
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from poolwatch.themes import tones
from poolwatch.widgets.ink import fitted, ink
from poolwatch.widgets.keys import key

GUTTER = 2
"""Cells at the left for the cursor and the mark."""


class CursorView(ScrollView, can_focus=True, inherit_bindings=False):
    """A list of items, each one or more lines high."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("down,j", "step(1)", "next row"),
        key("up,k", "step(-1)", "previous row"),
        key("pagedown,ctrl+f", "turn_page(1)", "next page"),
        key("pageup,ctrl+b", "turn_page(-1)", "previous page"),
        key("home,g", "first", "first row"),
        key("end,G", "last", "last row"),
    ]
    FIXED_LINES: ClassVar[int] = 0
    """Lines at the top that do not scroll."""

    class Moved(Message):
        """The cursor moved, or other lines came into view."""

    class Chosen(Message):
        """The item under the cursor was double-clicked."""

    cursor = 0

    @property
    def count(self) -> int:
        raise NotImplementedError

    def extent(self, index: int) -> range:
        """The lines that an item takes."""
        return range(index, index + 1)

    def item_at(self, line: int) -> int:
        return line

    @property
    def room(self) -> int:
        return self.scrollable_content_region.width - GUTTER

    @property
    def page_height(self) -> int:
        return max(1, self.size.height - self.FIXED_LINES)

    def move_to(self, index: int) -> None:
        if not self.count:
            self.cursor = 0
            return
        before, self.cursor = self.cursor, max(0, min(index, self.count - 1))
        lines = self.extent(self.cursor)
        top = min(lines.start, max(self.scroll_offset.y, lines.stop - self.page_height))
        if self.size:  # Until it is laid out, every line would seem to be out of view.
            self.scroll_to(y=top, animate=False, force=True)
        for item in (min(before, self.count - 1), self.cursor):
            lines = self.extent(item)
            y = lines.start + self.FIXED_LINES - self.scroll_offset.y
            self.refresh(Region(0, y, self.size.width, len(lines)))
        self.post_message(self.Moved())

    def action_step(self, by: int) -> None:
        self.move_to(self.cursor + by)

    def action_turn_page(self, by: int) -> None:
        if self.count:
            self.move_to(self.item_at(self.extent(self.cursor).start + by * self.page_height))

    def action_first(self) -> None:
        self.move_to(0)

    def action_last(self) -> None:
        self.move_to(self.count - 1)

    def on_click(self, event: events.Click) -> None:
        if event.y >= self.FIXED_LINES:
            self.move_to(self.item_at(self.scroll_offset.y + event.y - self.FIXED_LINES))
            if event.chain == 2:
                self.post_message(self.Chosen())

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.post_message(self.Moved())

    def strip(self, content: Content, *, current: bool = False, marked: bool = False) -> Strip:
        """One whole line, with its gutter."""
        gutter = ink("▌" if current else " ", tones.ACCENT) + ink("●" if marked else " ", tones.CODE)
        line = gutter + fitted(content, self.room)
        if current:
            line = line.stylize(tones.CURSOR, 1)
        return Strip(line.render_segments(self.visual_style))
