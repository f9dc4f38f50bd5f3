"""The one-line bands around a pane. Each gives up its least important words as room runs out."""

from collections.abc import Sequence

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from poolwatch.themes import tones
from poolwatch.widgets.ink import ink, spread

# The gap between tabs, what follows a digit, and the letters kept of a title, from roomy to cramped.
_SQUEEZES = [*((gap, " ", 99) for gap in (3, 2, 1)), *((1, "", letters) for letters in (99, 6, 4, 2, 0))]


class Band(Widget):
    """Text at the left and at the right. It repaints only when they change."""

    _left = _right = Content()

    def show(self, left: Content, right: Content) -> None:
        if not (left.is_same(self._left) and right.is_same(self._right)):
            self._left, self._right = left, right
            self.refresh()

    def render(self) -> Content:
        return spread(self._left, self._right, self.size.width)


class Crumbs(Band):
    """The way here. The oldest steps give way first, and the caption before the last step does."""

    _steps: Sequence[str] = ()

    def show_steps(self, steps: Sequence[str], caption: Content) -> None:
        self._steps = steps
        self.show(ink(" ".join(steps)), caption)

    def render(self) -> Content:
        *earlier, last = self._steps or [""]
        here = ink(last, tones.STRONG)
        width = self.size.width
        caption = self._right.truncate(max(width // 2, width - here.cell_length - 6), ellipsis=True)
        trails = [earlier, *(["…", *earlier[cut + 1 :]] for cut in range(len(earlier)))]
        for trail in trails:
            left = ink("".join(f"{step} › " for step in trail), tones.MUTED) + here
            if left.cell_length + caption.cell_length < width:
                break
        return spread(left, caption, width)


class Hints(Widget):
    """The keys that matter here, as many as fit. The last, which leads to all the others, always stays."""

    _hints: Sequence[tuple[str, str]] = ()

    def show(self, hints: Sequence[tuple[str, str]]) -> None:
        if hints != self._hints:
            self._hints = hints
            self.refresh()

    def render(self) -> Content:
        hints = [ink(key, tones.KEY) + ink(f" {words}", tones.MUTED) for key, words in self._hints]
        gap = Content("   " if self.size.width >= 100 else "  ")
        while len(hints) > 1 and gap.join(hints).cell_length > self.size.width:
            del hints[-2]
        return gap.join(hints)


class Tabs(Widget):
    """A row of titles with one of them current, numbered if digits select them."""

    class Clicked(Message):
        def __init__(self, index: int) -> None:
            super().__init__()
            self.index = index

    def __init__(self, *, numbered: bool = False, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._numbered = numbered
        self._titles: Sequence[str] = ()
        self._current: int | None = None

    def show(self, titles: Sequence[str], current: int | None) -> None:
        if (titles, current) != (self._titles, self._current):
            self._titles, self._current = titles, current
            self.refresh()

    def render(self) -> Content:
        return Content().join(self._tabs()).rstrip()

    def on_click(self, event: events.Click) -> None:
        edge = self.gutter.left
        for index, tab in enumerate(self._tabs()):
            if edge <= event.x < edge + tab.cell_length:
                self.post_message(self.Clicked(index))
            edge += tab.cell_length

    def _tabs(self) -> list[Content]:
        for gap, space, letters in _SQUEEZES:
            tabs = [self._tab(index, space, letters) + " " * gap for index in range(len(self._titles))]
            if sum(tab.cell_length for tab in tabs) - gap <= self.size.width:
                break
        return tabs

    def _tab(self, index: int, space: str, letters: int) -> Content:
        title, current = self._titles[index], index == self._current
        if not current and len(title) > letters:
            title = title[:letters] if self._numbered else f"{title[: max(1, letters - 1)]}…"
        digit = f"{index + 1}{space}" if self._numbered else ""
        style = f"underline {tones.KEY}" if current else tones.MUTED
        return ink(digit, tones.ACCENT) + ink(title, style)
