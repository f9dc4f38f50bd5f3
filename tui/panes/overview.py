"""The opening pane: what is wrong, how full the pool is, and why jobs wait, with no key pressed."""

from textual.app import ComposeResult

from poolwatch.core.diagnosis.results import Outlook
from poolwatch.core.listings.page import Target, Tone
from poolwatch.core.text import listed, number, plural, size
from poolwatch.themes import tones
from poolwatch.tui.engine.protocol import Dashboard, Sample
from poolwatch.tui.panes.listings import ActingPane
from poolwatch.tui.session import Session
from poolwatch.widgets.gauges import Count, Gauge, Gauges
from poolwatch.widgets.notices import Headline
from poolwatch.widgets.report import Report


class OverviewPane(ActingPane):
    def __init__(self, session: Session, target: Target) -> None:
        super().__init__(session, target)
        self._headline, self._gauges, self._unused = (
            Headline(),
            Gauges(),
            Report(classes="unused", focusable=False),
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
        self._unused.display = bool(value.unused)
        self._unused.show(value.unused)
        super().draw(value)

    def draw_empty(self) -> None:
        """The headline says that nothing waits, and the gauges stay in view."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "raw_ad" and super().check_action(action, parameters)

    def _verdict(self) -> tuple[str, Tone, str]:
        waiting = self._dashboard.waiting
        if waiting is None or not self.answered:
            return "reading", Tone.MUTED, "Working out why jobs wait…"
        blocked, unknown = waiting.get(Outlook.BLOCKED, 0), waiting.get(Outlook.UNKNOWN, 0)
        unaided = sum(waiting.values()) - blocked - unknown
        parts = [
            f"{plural(blocked, 'job')} will not start until someone acts" * bool(blocked),
            f"{plural(unknown, 'job')} cannot be judged" * bool(unknown),
            f"{number(unaided) if blocked else plural(unaided, 'job')} will start unaided" * bool(unaided),
        ]
        sentence = listed(filter(None, parts))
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
    ]
    return [*gauges, Gauge("GPUs", totals.gpus_used, totals.gpus, number)] if totals.gpus else gauges


def _counts(history: list[Sample]) -> list[Count]:
    return [
        Count("Running", tuple(sample.running for sample in history), tones.RUNNING),
        Count("Idle", tuple(sample.idle for sample in history), tones.WARNING),
        Count("Held", tuple(sample.held for sample in history), tones.BAD),
    ]
