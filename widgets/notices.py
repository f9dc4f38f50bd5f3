"""Words about the state of things: the headline of an answer, warnings, and what stands in for no data."""

from collections.abc import Sequence

from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget
from textual.widgets import Static

from poolwatch.core.listings.page import Note, Tone
from poolwatch.core.text import number
from poolwatch.themes import tones
from poolwatch.widgets.ink import badge, ink

_MOST_NOTES = 3


class Headline(Widget):
    """A word on a block of colour, and a sentence beside it."""

    _words = ("", Tone.PLAIN, "")

    def show(self, word: str, tone: Tone, sentence: str) -> None:
        self.display = bool(sentence)
        if (word, tone, sentence) != self._words:
            self._words = (word, tone, sentence)
            self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def render(self) -> Content:
        return Content("\n").join(self._lines(self.size.width))

    def _lines(self, width: int) -> list[Content]:
        word, tone, sentence = self._words
        head = badge(word.upper(), tones.BY_TONE[tone] or tones.ACCENT) + " " if word else Content()
        text = ink(sentence, tones.STRONG)
        if width < 60:
            return (head + text).wrap(max(width, 10))
        first, *rest = text.wrap(min(width, 130) - head.cell_length) or [text]
        return [head + first, *(line.pad_left(head.cell_length) for line in rest)]


class Notes(Static):
    """What the reader must know to trust the pane. Takes no room when there is nothing."""

    DEFAULT_CLASSES = "empty"
    _notes: Sequence[Note] = ()

    def show(self, notes: Sequence[Note]) -> None:
        if notes == self._notes:
            return
        self._notes = notes
        self.set_class(not notes, "empty")
        lines = [
            ink(
                f"{'!' if note.tone in (Tone.WARNING, Tone.BAD) else '·'} {note.text}",
                tones.BY_TONE[note.tone],
            )
            for note in notes
        ]
        if len(lines) > _MOST_NOTES:
            lines[_MOST_NOTES - 1 :] = [
                ink(f"! and {number(len(lines) - _MOST_NOTES + 1)} more", tones.WARNING)
            ]
        self.update(Content("\n").join(lines))


class Placeholder(Static):
    """Loading, empty or failed: what is the matter, and what to do about it."""

    def show(self, title: str, advice: str = "", style: str = "") -> None:
        lines = [ink(title, f"{tones.STRONG} {style}"), Content()]
        content = Content("\n").join([*lines, *(ink(line, tones.MUTED) for line in advice.splitlines())])
        if not (isinstance(self.content, Content) and content.is_same(self.content)):
            self.update(content)
