"""Reports on what lies outside the pools that the engine reads. Each asks for itself, by an errand."""

from typing import Any

from textual import work

from poolwatch.core.errors import PoolwatchError
from poolwatch.tui.engine.protocol import Update
from poolwatch.tui.errand import errand
from poolwatch.tui.panes.answer import AnswerPane
from poolwatch.tui.panes.report import ReportPane
from poolwatch.tui.workers.orders import ERRANDS

_NEED_THE_ENGINE = frozenset({"what_if", "apply_fix", "act", "raw_ad", "look"})


class SelfServing(ReportPane):
    async def fetch(self) -> Any:
        raise NotImplementedError

    def question(self) -> None:
        return None

    def on_mount(self) -> None:
        self.keep_reloading()

    def reload(self) -> None:
        if not any(worker.node is self for worker in self.workers):
            self._fetch()

    @work
    async def _fetch(self) -> None:
        try:
            self.receive(Update(value=await self.fetch(), read_at=self.session.clock()))
        except PoolwatchError as error:
            self.receive(Update(failure=str(error)))


class FarAnswerPane(SelfServing, AnswerPane):
    """The answer screen, less the keys that would lead into the wrong pool."""

    async def fetch(self) -> Any:
        return await errand(f"{ERRANDS}:far_answer", self.target.scope.pool, self.target.scope.keys[0])

    def open(self, place: object) -> None:
        self.tell(f"To look further, start poolwatch with --pool {self.target.scope.pool}")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in _NEED_THE_ENGINE and super().check_action(action, parameters)


class WatchPane(SelfServing):
    async def fetch(self) -> Any:
        return await errand(f"{ERRANDS}:watch", self.session.options, self.target.label)
