"""The list in a menu. The focus stays in the menu's input, which moves this cursor."""

from collections.abc import Sequence

from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip

from poolwatch.themes import tones
from poolwatch.widgets.cursor_view import CursorView
from poolwatch.widgets.ink import ink, spread


class Choices(CursorView, can_focus=False):
    _items: Sequence[tuple[str, str]] = ()

    @property
    def count(self) -> int:
        return len(self._items)

    def show(self, items: Sequence[tuple[str, str]]) -> None:
        """Each item is a title and a remark."""
        self._items = items
        self.virtual_size = Size(0, max(1, len(items)))
        self.styles.height = max(1, min(len(items), self.app.size.height // 2))
        self.refresh()
        self.move_to(0)

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        if index >= self.count:
            return self.strip(Content() if index else ink("Nothing matches.", tones.MUTED))
        title, remark = self._items[index]
        line = spread(ink(title), ink(f"{remark} ", tones.MUTED), self.room)
        return self.strip(line, current=index == self.cursor)
