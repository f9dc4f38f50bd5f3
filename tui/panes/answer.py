"""Why a job is where it is: the sentence, the gates, the breakdowns and the fixes."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec.structs import replace
from textual.binding import BindingType
from textual.content import Content

from poolwatch.core.actions.actions import apply_fix
from poolwatch.core.diagnosis.results import Answer, Fix, Outlook
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.export.folder import save_text
from poolwatch.core.export.markdown import answer_markdown
from poolwatch.core.export.wording import answer_word, job_facts
from poolwatch.core.listings.page import Target
from poolwatch.core.listings.tones import OUTLOOK_TONES
from poolwatch.core.report import Line, Section
from poolwatch.themes import tones
from poolwatch.tui import places
from poolwatch.tui.engine.protocol import RawAd, Subjects
from poolwatch.tui.panes.details import AdPane
from poolwatch.tui.panes.fixes import fix_at, fix_lines, shaded, unchecked_lines
from poolwatch.tui.panes.listings import JOB_VIEWS
from poolwatch.tui.panes.report import COPY, NEXT_SECTION, ReportPane
from poolwatch.tui.panes.what_if import WhatIfPane
from poolwatch.tui.writing import Writer
from poolwatch.widgets.ink import ink
from poolwatch.widgets.keys import key

_ROOM_FOR_NAMES = 130


class AnswerPane(ReportPane):
    BINDINGS: ClassVar[list[BindingType]] = [
        NEXT_SECTION,
        key("w", "what_if", "What if: try a change", "what if"),
        key("f", "apply_fix", "Apply the fix to the job", "apply fix"),
        key("a", "act", "Act on the job", "act"),
        COPY,
        key("y", "raw_ad", "Show the raw ad", "ad"),
        *JOB_VIEWS,
        key("m", "copy_markdown", "Copy the diagnosis as Markdown"),
        key("M", "save_markdown", "Save the diagnosis as Markdown"),
    ]
    WRITES = frozenset({"apply_fix", "act"})

    answer: Answer | None = None

    def draw(self, value: Answer) -> None:
        self.answer = value
        self.headline.show(answer_word(value), OUTLOOK_TONES[value.outlook], value.summary)
        self.show_sections(
            [
                Section("Gates", tuple(_first_page(value))),
                *(Section(each.title, tuple(map(shaded, each.lines))) for each in value.breakdowns),
                Section("Fixes", tuple(_all_fixes(value))),
            ]
        )

    def caption(self) -> Content:
        if not self.answer:
            return Content()
        facts = (
            self.answer
            if self.size.width >= _ROOM_FOR_NAMES
            else replace(self.answer, submitter="", schedd="")
        )
        return super().caption() or ink(job_facts(facts), tones.MUTED)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "apply_fix" and not self._applicable_fix():
            return False
        if action == "what_if" and not self._waits:
            return False
        return self.answer is not None and super().check_action(action, parameters)

    def action_what_if(self) -> None:
        fix = fix_at(self.report.lines, self.report.cursor)
        self.open(WhatIfPane(self.session, self._about("why", "what if"), fix.changes if fix else ()))

    def action_raw_ad(self) -> None:
        self.open(AdPane(self.session, RawAd(self._about("jobs", "ad"))))

    def action_look(self, view: str) -> None:
        self.open(self._about(view, view))

    def action_copy_markdown(self) -> None:
        if self.answer:
            self.copy(answer_markdown(self.answer, self.read_at))

    def action_save_markdown(self) -> None:
        if self.answer:
            try:
                path = save_text(f"why-{self.answer.job}", ".md", answer_markdown(self.answer, self.read_at))
                self.tell(f"Saved as {path}")
            except PoolwatchError as error:
                self.tell(str(error), failed=True)

    def action_act(self) -> None:
        Writer(self.app, self.session).offer(Subjects(self._about("jobs", ""), None))

    def action_apply_fix(self) -> None:
        if fix := self._applicable_fix():
            Writer(self.app, self.session).apply(fix, self.target.scope.pool)

    @property
    def _waits(self) -> bool:
        return bool(self.answer and self.answer.findings and self.answer.outlook is not Outlook.NOT_IDLE)

    @property
    def _job(self) -> str:
        assert self.answer
        return f"{self.answer.schedd}#{self.answer.job}"

    def _about(self, view: str, label: str) -> Target:
        return places.about_job(view, self._job, self.target.scope.pool, label)

    def _applicable_fix(self) -> Fix | None:
        """The one under the cursor or else the first, if editing the job is all that it takes."""
        under = fix_at(self.report.lines, self.report.cursor)
        offered = [fix for finding in self.answer.findings for fix in finding.fixes] if self.answer else []
        return next((fix for fix in ([under] if under else offered) if apply_fix(fix)), None)


def _first_page(answer: Answer) -> Iterator[Line]:
    """The gates and the best fix come first, to be on the screen at 80x24."""
    yield from answer.gates
    for place, finding in enumerate(answer.findings):
        if place == 0:
            yield from fix_lines(finding.fixes[:1])
            yield Line(finding.cause, label="Cause", heading=True)
        else:
            yield Line(finding.cause, label="Behind it", heading=True)
            yield Line(finding.summary, depth=1)
        yield from (Line(text, depth=1) for text in finding.evidence)
    yield from unchecked_lines(answer.unchecked)


def _all_fixes(answer: Answer) -> Iterator[Line]:
    for finding in answer.findings:
        if finding.fixes:
            yield Line(finding.cause, heading=True)
            yield from fix_lines(finding.fixes, depth=1)
