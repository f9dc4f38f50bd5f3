"""The top line: which pools these are, whether they can be changed, and how old the data is."""

from textual.content import Content

from poolwatch.core.text import date, duration
from poolwatch.themes import tones
from poolwatch.tui.panes.pane import Pane
from poolwatch.tui.session import Session
from poolwatch.widgets.ink import badge, ink

_OVERDUE_INTERVALS = 5


def identity(session: Session, roomy: bool) -> Content:
    """The pools' names come last, so that a long one cannot push out the mode."""
    options = session.options
    parts = [
        ink("poolwatch", tones.KEY) if roomy else None,
        badge("DEMO" if options.demo else "CAPTURE", tones.CODE) if options.recorded else None,
        None if session.writable else badge("READ-ONLY", tones.RUNNING),
        None if options.demo else ink(" + ".join(session.engine.pools)),
    ]
    return Content(" ").join(filter(None, parts))


def freshness(session: Session, pane: Pane, roomy: bool) -> Content:
    paused, age = session.engine.paused, session.clock() - (pane.read_at or session.clock())
    if pane.read_at is None:
        words = "" if pane.answered else "reading…"
    elif session.options.recorded:
        words = f"recorded {date(pane.read_at)}" * roomy
    else:
        words = f"updated {duration(age)} ago" if roomy else duration(age)
    overdue = not (paused or session.options.recorded) and age > _OVERDUE_INTERVALS * session.options.interval
    parts = [
        badge("PAUSED", tones.WARNING) if paused else None,
        badge("STALE", tones.BAD) if pane.read_at and (pane.stale or overdue) else None,
        ink(words, tones.MUTED),
    ]
    return Content(" ").join(filter(None, parts))
