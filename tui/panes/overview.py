"""The opening pane: what is wrong, how full the pool is, and why jobs wait, with no key pressed."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from poolwatch.core.diagnosis.results import Outlook
from poolwatch.core.listings.page import Row, Target, Tone
from poolwatch.core.text import number, plural, size
from poolwatch.themes import tones
from poolwatch.tui import places
from poolwatch.tui.engine.protocol import Dashboard, Sample
from poolwatch.tui.panes.listings import ActingPane
from poolwatch.tui.session import Session
from poolwatch.widgets.gauges import Count, Gauge, Gauges
from poolwatch.widgets.keys import key
from poolwatch.widgets.notices import Headline
from poolwatch.widgets.report import Report


class OverviewPane(ActingPane):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab,shift+tab", "switch", "Move between the causes and the free cores", "free cores"),
    ]

    def __init__(self, session: Session, target: Target) -> None:
        super().__init__(session, target)
        self._headline, self._gauges, self._unused = (
            Headline(),
            Gauges(),
            Report(classes="unused"),
        )
        self._dashboard = Dashboard(Sample())
        self._unused.border_title = "Why cores are free"

    def compose_body(self) -> ComposeResult:
        yield self._headline
        yield self._gauges
        yield from super().compose_body()
        yield self._unused

    def draw(self, value: Dashboard) -> None:
        self._dashboard = value
        self.uncover()
        self._headline.show(*self._verdict())
        history = self.session.engine.trend.samples
        history = history if value.totals in history[-1:] else [*history, value.totals]
        self._gauges.show(_gauges(value.totals), _counts(history))
        self._unused.set_class(not value.unused, "empty")
        if self._unused.has_focus and not value.unused:
            self.take_focus()
        self._unused.show(value.unused)
        super().draw(value)

    def draw_empty(self) -> None:
        """The headline says that nothing waits, and the gauges stay in view."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "switch":
            return bool(self._dashboard.unused)
        if action in ("raw_ad", "constrain") or (self._unused.has_focus and action in self.WRITES):
            return False
        return super().check_action(action, parameters)

    def name_of(self, row: Row) -> str:
        return row.target.label if row.target else row.id

    def action_switch(self) -> None:
        self.screen.set_focus(self.table if self._unused.has_focus else self._unused)

    def action_open_row(self) -> None:
        if not self._unused.has_focus:
            super().action_open_row()
        elif self._unused.line and self._unused.line.link:
            self.open(places.linked(self._unused.line.link, ""))

    def _verdict(self) -> tuple[str, Tone, str]:
        waiting = self._dashboard.waiting
        if waiting is None or not self.answered:
            return "reading", Tone.MUTED, "Working out why jobs wait…"
        blocked, unknown = waiting.get(Outlook.BLOCKED, 0), waiting.get(Outlook.UNKNOWN, 0)
        unaided = sum(waiting.values()) - blocked - unknown
        counts = [(blocked, "stuck until someone acts"), (unknown, "unknown"), (unaided, "queueing")]
        parts = [(count, words) for count, words in counts if count]
        sentence = ", ".join(
            f"{number(count) if place else plural(count, 'job')} {words}"
            for place, (count, words) in enumerate(parts)
        )
        if blocked:
            return "blocked", Tone.BAD, f"{sentence}."
        if unknown or self.stale or self.partial:
            return (
                "unknown",
                Tone.WARNING,
                f"{sentence or 'No job is seen to wait'}, but not all could be read.",
            )
        return (
            ("busy", Tone.RUNNING, f"{sentence}.")
            if unaided
            else ("all well", Tone.GOOD, "No job is waiting.")
        )


def _gauges(totals: Sample) -> list[Gauge]:
    gauges = [
        Gauge("Cores", totals.cores_used, totals.cores, number),
        Gauge("Memory", totals.memory_used, totals.memory, size),
        Gauge("GPUs", totals.gpus_used, totals.gpus, number),
    ]
    return [gauge for gauge in gauges if gauge.total]


def _counts(history: list[Sample]) -> list[Count]:
    return [
        Count("Running", tuple(sample.running for sample in history), tones.RUNNING),
        Count("Idle", tuple(sample.idle for sample in history), tones.WARNING),
        Count("Held", tuple(sample.held for sample in history), tones.BAD),
    ]
