"""The preflight of one schedd, or of a queue and its schedds."""

from typing import ClassVar

from textual.binding import BindingType

from poolwatch.core.actions.actions import Description
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.page import Tone
from poolwatch.core.report import Line, Mark, Section
from poolwatch.core.submission.worker import Host
from poolwatch.tui.dialogs.confirm import Confirm
from poolwatch.tui.engine.protocol import Update
from poolwatch.tui.errand import errand
from poolwatch.tui.panes.fixes import spaced
from poolwatch.tui.panes.report import ReportPane
from poolwatch.tui.workers.orders import ERRANDS
from poolwatch.tui.workers.places import queue_and_ce
from poolwatch.tui.writing import Writer
from poolwatch.widgets.keys import key


class PreflightPane(ReportPane):
    BINDINGS: ClassVar[list[BindingType]] = [key("t", "test_job", "Run a test job to its end", "test job")]
    WRITES = frozenset({"test_job"})

    def question(self) -> None:
        return None

    def on_mount(self) -> None:
        self.reload()

    def reload(self) -> None:
        if (
            not any(worker.node is self for worker in self.workers)
            and not Writer(self.app, self.session).busy
        ):
            self.run_worker(self._check(test_job=False))

    def action_test_job(self) -> None:
        if self.answered:
            Writer(self.app, self.session).start(self._confirm_and_test)

    async def _confirm_and_test(self) -> None:
        schedds = tuple(
            line.text for line in self.report.lines if line.heading and not line.text.startswith("Queue")
        )
        consequence = "It runs /bin/true, and is removed if it has not ended in two minutes."
        if await self.app.push_screen_wait(Confirm(Description("Submit a test job", consequence, schedds))):
            await self._check(test_job=True)

    async def _check(self, test_job: bool) -> None:
        scope, lines = self.target.scope, list[Line]()
        host = Host(scope.schedd, self.session.collector(scope.pool)) if scope.schedd else None

        def learn(line: Line) -> None:
            lines.append(line)
            self._show(lines, final=False)

        try:
            arguments = (self.session.options, host, queue_and_ce(scope)[0], test_job)
            await errand(f"{ERRANDS}:run_preflight", *arguments, progress=learn)
        except PoolwatchError as error:
            lines.append(Line(str(error), "Preflight", Mark.FAIL))
        self._show(lines, final=True)

    def _show(self, lines: list[Line], final: bool) -> None:
        if not self.is_attached:  # A test job outlives its pane.
            return
        if failure := next((line for line in lines if line.mark is Mark.FAIL), None):
            self.headline.show("failed", Tone.BAD, f"{failure.label}: {failure.text}")
        elif final:
            self.headline.show("passed", Tone.GOOD, "No step failed.")
        else:
            self.headline.show("checking", Tone.IDLE, "No step has failed so far.")
        self.receive(
            Update(value=[Section("Steps", spaced(lines))], read_at=self.session.clock(), final=final)
        )
