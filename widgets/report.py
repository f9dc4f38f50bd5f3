"""Lines of explanation: gates, breakdowns, trails, timelines, raw ads and output all look alike."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from rich.cells import cell_len
from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip

from poolwatch.core.report import Line, Mark
from poolwatch.core.text import printable
from poolwatch.themes import tones
from poolwatch.widgets.cursor_view import CursorView
from poolwatch.widgets.ink import bar, fitted, ink

_MARKS = {
    Mark.PASS: ("✓ ", tones.GOOD),
    Mark.FAIL: ("✗ ", tones.BAD),
    Mark.UNCHECKED: ("? ", tones.WARNING),
    Mark.NONE: ("  ", ""),
}
_LINK = " ›"
_ROOM_FOR_LABELS = 44
"""In less, a label leads its text and has no column of its own."""
_LONGEST_TEXT = 20_000


class Command(Line, frozen=True):
    """A line that is meant to be copied and run."""


class Aside(Line, frozen=True):
    """A line that matters less than its neighbours."""


class Report(CursorView):
    """Draws `Line`s, wrapped under their labels, with a cursor on one of them."""

    def __init__(self, lines: Sequence[Line] = (), *, classes: str = "", focusable: bool = True) -> None:
        super().__init__(classes=classes)
        self.can_focus = focusable
        self.lines = lines
        self._sought = ""
        self._wrapped: list[Content] = []
        self._starts = [0]

    @property
    def count(self) -> int:
        return len(self._starts) - 1

    @property
    def line(self) -> Line | None:
        return self.lines[self.cursor] if self.cursor < len(self.lines) else None

    def show(self, lines: Sequence[Line], cursor: int | None = None) -> None:
        if lines != self.lines:
            self.lines = lines
            self._lay_out()
        if cursor is not None or self.cursor >= self.count:
            self.move_to(self.cursor if cursor is None else cursor)

    def find(self, text: str, step: int = 0) -> int:
        """Highlight the text, move to the next line that has it, and count those lines.

        `step` is 1 for the next, -1 for the one before, and 0 to stay put if this line has it.
        """
        self._sought = sought = printable(text).lower()
        hits = [
            index
            for index, line in enumerate(self.lines)
            if sought and sought in printable(f"{line.label} {line.text}").lower()
        ]
        if hits:
            hit = min(hits, key=lambda hit: (hit - self.cursor - step) * (step or 1) % len(self.lines))
            if self._starts[hit] - self.scroll_offset.y not in range(self.page_height):
                self.scroll_to(y=self._starts[hit] - self.page_height // 3, animate=False, immediate=True)
            self.move_to(hit)
        self.refresh()
        return len(hits)

    def extent(self, index: int) -> range:
        return range(self._starts[index], self._starts[index + 1])

    def item_at(self, line: int) -> int:
        return bisect_right(self._starts, line) - 1

    def action_step(self, by: int) -> None:
        """Scroll through a line that is taller than the view before leaving it, and skip blank ones."""
        if not self.count:
            return
        edge = self.scroll_offset.y + (self.page_height if by > 0 else -1)
        if edge in self.extent(self.cursor):
            self.scroll_to(y=self.scroll_offset.y + by, animate=False)
            return
        onward = range(self.cursor + by, self.count if by > 0 else -1, by)
        self.move_to(next((i for i in onward if self.lines[i].text or self.lines[i].label), self.cursor))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        """Leaves room for a dialog's frame, whose own height takes no notice of max-height."""
        return min(len(self._wrapped), max(1, viewport.height - 5))

    def on_resize(self) -> None:
        self._lay_out()
        self.move_to(self.cursor)

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.refresh()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        if y >= len(self._wrapped):
            return self.strip(Content())
        content = self._wrapped[y]
        if self._sought and (at := content.plain.lower().find(self._sought)) >= 0:
            content = content.stylize(tones.FOUND, at, at + len(self._sought))
        return self.strip(content, current=self.has_focus and self.item_at(y) == self.cursor)

    def _lay_out(self) -> None:
        blocks = _blocks(self.lines, self.room)
        self._wrapped = [content for block in blocks for content in block]
        self._starts = list(accumulate(map(len, blocks), initial=0))
        self.virtual_size = Size(0, len(self._wrapped))
        self.refresh(layout=True)


def height_of(lines: Sequence[Line], room: int) -> int:
    """How many lines of the screen a report with this much room would take."""
    return sum(map(len, _blocks(lines, room)))


def _blocks(lines: Sequence[Line], room: int) -> list[list[Content]]:
    return [block for run in _runs(lines) for block in _draw(run, max(room - 1, 20))]


def _runs(lines: Sequence[Line]) -> list[list[Line]]:
    """Split before each heading, since labels line up only as far as the next one."""
    runs: list[list[Line]] = [[]]
    for line in lines:
        if line.heading:
            runs.append([])
        runs[-1].append(line)
    return runs


def _draw(run: list[Line], width: int) -> list[list[Content]]:
    marked = any(line.mark is not Mark.NONE for line in run)
    labels = [2 * line.depth + cell_len(line.label) for line in run if line.label and not line.heading]
    label_width = min(max(labels, default=0), width // 2)
    return [_wrap(line, marked, label_width, width) for line in run]


def _wrap(line: Line, marked: bool, label_width: int, width: int) -> list[Content]:
    indent = min(2 * line.depth, width // 4)
    head = Content(" " * indent)
    if line.mark is not Mark.NONE or (marked and not line.heading):
        head += ink(*_MARKS[line.mark])
    body = ink(line.text[:_LONGEST_TEXT], _style(line))
    if len(line.text) > _LONGEST_TEXT:
        body += ink(" … cut here; c copies all of it", tones.MUTED)
    if line.bar:
        style = tones.BAD if line.mark is Mark.FAIL else tones.ACCENT
        body = bar(line.bar, max(8, min(20, width // 6)), style) + " " + body
    if line.label:
        label = ink(line.label, tones.KEY if line.heading else tones.STRONG)
        if line.heading or width < _ROOM_FOR_LABELS or indent + label.cell_length > label_width:
            body = label + "  " + body
        else:
            head += fitted(label, label_width - indent) + "  "
    link = ink(_LINK if line.link else "", tones.KEY)
    room = width - head.cell_length - link.cell_length
    parts = [body] if body.cell_length <= room else body.wrap(room)
    first, *rest = [*parts[:-1], *(last + link for last in parts[-1:])]
    return [head + first, *(part.pad_left(head.cell_length) for part in rest)]


def _style(line: Line) -> str:
    if isinstance(line, Command):
        return tones.CODE
    if isinstance(line, Aside):
        return tones.MUTED
    if line.heading:
        return tones.STRONG if line.label or line.mark is not Mark.NONE else tones.KEY
    return ""
