"""A job's timeline, use and output as lines, for the console and the commands alike."""

from collections.abc import Callable, Iterable

from poolwatch.core.investigation.output import Output, output
from poolwatch.core.investigation.timeline import Timeline, timeline
from poolwatch.core.investigation.use import JobUse, Use, use
from poolwatch.core.listings.page import Target
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Bar, Line, Mark, Section
from poolwatch.core.text import date, number, size

_OF_ROUTING = ("route", "trail", "script")

_RESOURCES: dict[str, tuple[str, Callable[[float], str]]] = {
    "cores": ("Cores", number),
    "memory_mb": ("Memory", size),
    "disk_mb": ("Disk", size),
    "gpus": ("GPUs", number),
}


def report(snapshot: Snapshot, target: Target, read_only: bool = True) -> tuple[Section, ...]:
    """The scope's route in full, or the trail, script, output or timeline of the job that is its key."""
    if target.view in _OF_ROUTING:
        from poolwatch.core.routing import reports  # Dear to import, and most pools have no routes.

        sections: tuple[Section, ...] = getattr(reports, target.view)(snapshot, target.scope)
        return sections
    job = target.scope.keys[0]
    if target.view == "output":
        streams = [output(snapshot, job, name, read_only) for name in ("stderr", "stdout")]
        return tuple(map(output_section, sorted(streams, key=lambda stream: not stream.text)))
    return timeline_section(timeline(snapshot, job)), use_section(use(snapshot, job))


def timeline_section(found: Timeline) -> Section:
    lines = [
        Line(": ".join(filter(None, [each.event, each.detail])), date(each.time)) for each in found.events
    ]
    return Section(f"Timeline, from the {found.source}", (*lines, *_unchecked(found.unchecked)))


def use_section(found: JobUse) -> Section:
    return Section("Use against request", (*map(_use_line, found.resources), *_unchecked(found.unchecked)))


def output_section(found: Output) -> Section:
    lines = [Line(text.expandtabs()) for text in found.text.splitlines()]
    lines += _unchecked(filter(None, [found.problem]))
    return Section(": ".join(filter(None, [found.stream, found.source])), tuple(lines) or (Line("(empty)"),))


def _use_line(each: Use) -> Line:
    label, words = _RESOURCES[each.resource]
    asked = "no request" if each.requested is None else f"{words(each.requested)} requested"
    if each.used is None:
        return Line(f"not measured; {asked}", label)
    if not each.requested:
        return Line(f"{words(each.used)}; {asked}", label)
    # Measurements jitter, so a job that uses exactly its request must not be flagged.
    mark = Mark.FAIL if each.used > 1.05 * each.requested else Mark.NONE
    text = f"{words(round(each.used, 2))} of {asked} ({each.used / each.requested:.0%})"
    return Line(text, label, mark, bar=Bar(each.used, each.requested))


def _unchecked(problems: Iterable[str]) -> list[Line]:
    return [Line(problem, mark=Mark.UNCHECKED) for problem in problems]
