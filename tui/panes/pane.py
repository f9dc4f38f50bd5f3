"""What all panes share: a question, its latest answer, and the states around having one."""

from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from poolwatch.core.listings.page import Note, Target, Tone
from poolwatch.themes import tones
from poolwatch.tui.engine.protocol import Look, Question, Update
from poolwatch.tui.session import Session
from poolwatch.tui.toast import toast
from poolwatch.widgets.cursor_view import CursorView
from poolwatch.widgets.notices import Notes, Placeholder


class Pane(Widget):
    """Subclasses compose a body and `draw` each answer in it. A failure leaves the last answer up."""

    WRITES: ClassVar[frozenset[str]] = frozenset()
    """The actions whose keys vanish in read-only mode."""

    class Open(Message):
        """Go one level down, to a target or to a pane that is ready made."""

        def __init__(self, origin: "Pane", place: "Target | Pane") -> None:
            super().__init__()
            self.origin, self.place = origin, place

    class Changed(Message):
        """The header, the breadcrumbs or the hints may need redrawing."""

    class Copy(Message):
        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    def __init__(self, session: Session, target: Target) -> None:
        super().__init__()
        self.session, self.target = session, target
        self.read_at: float | None = None
        self.stale = False
        self.partial = False
        """Whether the answer came with a warning that something is missing from it."""
        self.answered = False
        """Whether the present question has had its whole answer, or has failed."""
        self._drawn = False
        self._warnings, self._remarks = Notes(), Notes(classes="remarks empty")
        self._placeholder = Placeholder()

    def question(self) -> Question | None:
        """What the engine should keep answering. None for a pane that finds its own data."""
        return Look(self.target)

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def draw(self, value: Any) -> None:
        raise NotImplementedError

    def caption(self) -> Content:
        """Shown beside the breadcrumbs."""
        return Content()

    def can_back_out(self) -> bool:
        """Whether there is a filter or the like for Esc to undo, before it leaves the pane."""
        return False

    def back_out(self) -> None:
        raise NotImplementedError

    def reload(self) -> None:
        self.session.engine.refresh()

    def keep_reloading(self) -> None:
        """For a pane that finds its own data: now, and at each interval while it is on show."""

        def renew() -> None:
            if self.display and not self.session.engine.paused:
                self.reload()

        self.reload()
        self.set_interval(self.session.options.interval, renew)

    def resume(self) -> None:
        """Called when the pane comes to the top, and when its question has changed."""
        if question := self.question():
            self.answered = False
        self.session.engine.watch(question, self.receive)

    def start_over(self) -> None:
        """Forget the last answer, which was to another question."""
        self._drawn, self.read_at = False, None
        self._show_reading()
        if self.display:
            self.resume()
        self.post_message(self.Changed())

    @property
    def settled(self) -> bool:
        """Whether all that was asked for is on screen."""
        return self.answered

    def compose(self) -> ComposeResult:
        yield self._warnings
        yield self._remarks
        with Container(classes="covered"):
            with Vertical(classes="body"):
                yield from self.compose_body()
            yield self._placeholder

    def on_mount(self) -> None:
        if not self._drawn:
            self._show_reading()

    def _show_reading(self) -> None:
        self.stand_in(f"Reading {self.target.label or self.target.view}…")

    def take_focus(self) -> None:
        self.screen.set_focus(
            next(view for view in self.query(CursorView) if view.can_focus), scroll_visible=False
        )

    def receive(self, update: Update) -> None:
        self.answered = update.final
        self.stale = update.stale or bool(update.failure)
        notes = update.notes
        self.partial = any(note.tone in (Tone.WARNING, Tone.BAD) for note in notes)
        if update.value is not None:
            self.read_at, self._drawn = update.read_at, True
            self.draw(update.value)
        elif update.failure and self._drawn:
            notes = (Note(f"Not current: {update.failure}", Tone.BAD), *notes)
        elif update.failure:
            retry = "\n\nIt is tried again at each refresh, and by ctrl+r." * (
                not self.session.options.recorded
            )
            self.stand_in(
                f"Cannot show {self.target.label or self.target.view}", update.failure + retry, tones.BAD
            )
        self._warnings.show([note for note in notes if note.tone is not Tone.MUTED])
        self._remarks.show([note for note in notes if note.tone is Tone.MUTED])
        self.post_message(self.Changed())

    def stand_in(self, title: str, advice: str = "", style: str = "") -> None:
        """Cover the body with a few words."""
        self._placeholder.show(title, advice, style)
        self._placeholder.display = True

    def uncover(self) -> None:
        self._placeholder.display = False

    def open(self, place: "Target | Pane") -> None:
        self.post_message(self.Open(self, place))

    def copy(self, text: str) -> None:
        self.post_message(self.Copy(text))

    def tell(self, message: str, *, failed: bool = False) -> None:
        toast(self.app, message, failed=failed)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.session.writable or action not in self.WRITES
