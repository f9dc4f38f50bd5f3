"""The queues, their workers, and what opens from them."""

from functools import partial
from typing import Any, ClassVar

from textual import work
from textual.binding import BindingType

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.page import Scope, Target
from poolwatch.core.submission.worker import FILE_QUEUE
from poolwatch.tui.dialogs.confirm import Notice
from poolwatch.tui.dialogs.prompt import Prompt, some_text
from poolwatch.tui.errand import errand
from poolwatch.tui.panes.table import TablePane
from poolwatch.tui.workers import flows, places
from poolwatch.tui.workers.orders import ERRANDS
from poolwatch.tui.workers.outside import FarAnswerPane, WatchPane
from poolwatch.tui.writing import Writer
from poolwatch.widgets.keys import key


class LedgerPane(TablePane):
    """A table of the ledger, which the background monitor keeps up to date."""

    WRITES = frozenset({"submit", "submit_file", "end", "mark"})

    @property
    def scope(self) -> Scope | None:
        """The queue, and perhaps the CE, that the keys are about."""
        raise NotImplementedError

    @property
    def queue(self) -> str:
        """That queue, if it is one of the queueconfig's."""
        name = places.queue_and_ce(self.scope)[0] if self.scope else ""
        return "" if name.startswith(FILE_QUEUE) else name

    def on_mount(self) -> None:
        if not self.session.options.queueconfig and not self.session.options.recorded:
            self.keep_reloading()

    def reload(self) -> None:
        if not any(worker.group == "check" for worker in self.workers):
            self._check()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "raw_ad" or (action in ("submit", "preflight") and not self.queue):
            return False
        return super().check_action(action, parameters)

    def action_submit(self) -> None:
        self._write(flows.submit, self.queue)

    def action_submit_file(self) -> None:
        self._write(flows.submit, "")

    def action_preflight(self) -> None:
        self.open(places.preflight_of(self.queue))

    def _write(self, flow: Any, *arguments: object) -> None:
        Writer(self.app, self.session).start(partial(flow, self.app, self.session, *arguments))

    @work(group="check")
    async def _check(self) -> None:
        try:
            await errand(f"{ERRANDS}:check", self.session.options)
        except PoolwatchError as error:
            self.tell(str(error), failed=True)
        self.session.engine.refresh()


class QueuesPane(LedgerPane):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("n", "submit", "Submit workers to the queue", "submit"),
        key("t", "preflight", "Test the queue's schedds and files", "test"),
        key("u", "all_workers", "List the workers of all queues", "all"),
        key("X", "end(True)", "Kill the row's live workers", "kill"),
        key("D", "end(False)", "Sweep the row's final workers", "sweep"),
        key("N", "submit_file", "Submit a file, with no queue"),
        key("o", "watch", "Watch another Harvester's workers"),
    ]

    @property
    def scope(self) -> Scope | None:
        return self.inside

    def draw_empty(self) -> None:
        if self.filter or not self.answered:
            super().draw_empty()
        else:
            self.stand_in("No queues", "Start poolwatch with --queueconfig FILE to see Harvester's queues.")

    def action_all_workers(self) -> None:
        self.open(places.workers_of())

    def action_end(self, killing: bool) -> None:
        if self.scope:
            self._write(flows.end, self.scope, None, "", killing, self.unmark)

    async def action_watch(self) -> None:
        def watch(name: str | None) -> None:
            if name:
                self.open(WatchPane(self.session, Target("watch", label=name)))

        advice = "Its harvesterID. Its jobs are shown, and cannot be acted on here."
        await self.app.push_screen(Prompt("Watch another Harvester", some_text, advice=advice), watch)


class WorkersPane(LedgerPane):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("d", "details", "Show the worker's logs and all else", "details"),
        key("X", "end(True)", "Kill the worker, or the marked ones", "kill"),
        key("D", "end(False)", "Sweep the worker, or the marked ones", "sweep"),
        key("space", "mark", "Mark the row", "mark"),
        key("n", "submit", "Submit workers to the queue"),
    ]

    @property
    def scope(self) -> Scope:
        return self.target.scope

    def action_open_row(self) -> None:
        target = self.table.row.target if self.table.row else None
        if not target:
            self.action_details()
        else:
            self.open(FarAnswerPane(self.session, target) if target.view == places.FAR_ANSWER else target)

    def action_details(self) -> None:
        if row := self.table.row:
            self.app.push_screen(Notice(f"Worker {row.id}", row.detail))

    def action_end(self, killing: bool) -> None:
        if rows := self.chosen:
            self._write(flows.end, self.scope, rows, self.filter, killing, self.unmark)
