"""Faults in the pools' policy, a section for each pool."""

from collections.abc import Iterator

from poolwatch.core.diagnosis.results import Checkup
from poolwatch.core.listings.page import Tone
from poolwatch.core.report import Line, Mark, Section
from poolwatch.core.text import plural
from poolwatch.tui.panes.fixes import fix_lines, unchecked_lines
from poolwatch.tui.panes.report import ReportPane
from poolwatch.widgets.report import Aside


class DoctorPane(ReportPane):
    def draw(self, value: dict[str, Checkup]) -> None:
        faults = [fault for checkup in value.values() for fault in checkup.faults]
        critical = sum(fault.severity == "critical" for fault in faults)
        if critical:
            self.headline.show(
                "critical", Tone.BAD, f"{plural(len(faults), 'fault')} found, {critical} critical."
            )
        elif faults:
            self.headline.show("warning", Tone.WARNING, f"{plural(len(faults), 'fault')} found.")
        elif self.stale or any(checkup.unchecked for checkup in value.values()):
            self.headline.show(
                "unknown", Tone.WARNING, "No fault found, but not everything could be checked."
            )
        else:
            self.headline.show("healthy", Tone.GOOD, "No fault found.")
        self.show_sections([Section(pool, tuple(_lines(checkup))) for pool, checkup in value.items()])


def _lines(checkup: Checkup) -> Iterator[Line]:
    for fault in checkup.faults:
        yield Line(fault.check, label=fault.severity.capitalize(), mark=Mark.FAIL, heading=True)
        yield Line(fault.summary, depth=1)
        yield from (Aside(text, depth=1) for text in fault.evidence)
        yield from fix_lines(fault.fixes, depth=1)
    if not checkup.faults:
        yield Line("Nothing that could be read of the policy and the daemons is at fault.", mark=Mark.PASS)
    yield from unchecked_lines(checkup.unchecked)
