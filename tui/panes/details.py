"""The plainer reports: a raw ad, and a job's output."""

from msgspec.structs import replace

from poolwatch.core.report import Line, Section
from poolwatch.tui.engine.protocol import RawAd
from poolwatch.tui.panes.report import ReportPane
from poolwatch.tui.session import Session


class AdPane(ReportPane):
    def __init__(self, session: Session, question: RawAd, label: str = "ad") -> None:
        super().__init__(session, replace(question.target, label=label))
        self._question = question

    def question(self) -> RawAd:
        return self._question

    def words_of(self, line: Line) -> str:
        return f"{line.label} = {line.text}"


class OutputPane(ReportPane):
    """Follows the end of the output for as long as the cursor is there."""

    def draw(self, value: tuple[Section, ...]) -> None:
        following = self.report.cursor >= self.report.count - 1
        super().draw(value)
        if following:
            self.report.action_last()
