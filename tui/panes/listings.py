"""The tables of the pool. Their columns come from the core; here are the keys that each adds."""

from typing import ClassVar

from msgspec.structs import replace
from textual import work
from textual.binding import BindingType
from textual.content import Content

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.page import Target
from poolwatch.core.text import shortened
from poolwatch.themes import tones
from poolwatch.tui.dialogs.prompt import Prompt
from poolwatch.tui.engine.protocol import CheckConstraint, Subjects
from poolwatch.tui.panes.table import TablePane
from poolwatch.tui.panes.what_if import WhatIfPane
from poolwatch.tui.writing import Writer
from poolwatch.widgets.ink import ink
from poolwatch.widgets.keys import key

JOB_VIEWS: list[BindingType] = [
    key("t", "look('timeline')", "Show the job's timeline, and its use against its request", "timeline"),
    key("l", "look('output')", "Follow the job's output", "output"),
    key("r", "look('trail')", "Follow the job through routes, and into Slurm"),
]


class PoolPane(TablePane):
    """Rows with ads behind them, which a constraint can choose among."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("equals_sign", "constrain", "Filter by a ClassAd constraint"),
    ]

    _inherited: str | None = None
    """The constraint that the pane was opened with, while another is in its place."""

    def caption(self) -> Content:
        constraint = self.target.scope.constraint
        return (
            ink(f"{shortened(constraint, 30)}  ", tones.CODE) if constraint else Content()
        ) + super().caption()

    def draw_empty(self) -> None:
        if (constraint := self.target.scope.constraint) and not self.filter:
            self.stand_in(f"No {self.table.page.noun} meet the constraint", constraint)
        else:
            super().draw_empty()

    def can_back_out(self) -> bool:
        return super().can_back_out() or self._inherited is not None

    def back_out(self) -> None:
        if super().can_back_out():
            super().back_out()
        else:
            self._constrain(self._inherited or "")

    async def action_constrain(self) -> None:
        await self._ask(self.target.scope.constraint, "")

    def action_look(self, view: str) -> None:
        if scope := self.inside:
            self.open(Target(view, scope, f"{scope.keys[0].rpartition('#')[2]} {view}"))

    async def _ask(self, text: str, complaint: str) -> None:
        advice = 'Such as RequestMemory > 4096 && Owner == "ann". Empty for none.'
        await self.app.push_screen(Prompt("ClassAd constraint", str, text, advice, complaint), self._submit)

    def _submit(self, text: str | None) -> None:
        if text is not None:
            self._check(text)

    @work(exclusive=True, group="constraint")
    async def _check(self, text: str) -> None:
        try:
            await self.session.engine.ask(CheckConstraint(text or "true"))
        except PoolwatchError as error:
            await self._ask(text, str(error))
        else:
            self._constrain(text)

    def _constrain(self, text: str) -> None:
        first = self.target.scope.constraint if self._inherited is None else self._inherited
        self._inherited = None if text == first else first
        self.retarget(replace(self.target, scope=replace(self.target.scope, constraint=text)))


class ActingPane(PoolPane):
    """Rows that stand for jobs, submitters or machines."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("a", "act", "Act on the row, or on the marked rows", "act"),
        key("space", "mark", "Mark the row", "mark"),
    ]
    WRITES = frozenset({"act", "mark"})

    def action_act(self) -> None:
        if ids := self.chosen:
            Writer(self.app, self.session).offer(Subjects(self.target, ids, self.filter), self.unmark)


class BatchesPane(ActingPane):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("u", "unfold", "Unfold every batch", "unfold"),
        key("h", "beside('holds', 'held')", "Group the held jobs by reason", "holds"),
        key("f", "beside('finished', 'finished')", "List the jobs that finished lately", "finished"),
    ]

    def action_unfold(self) -> None:
        self.action_beside("jobs", "unfolded")

    def action_beside(self, view: str, label: str) -> None:
        self.open(Target(view, self.target.scope, label))


class JobsPane(ActingPane):
    BINDINGS: ClassVar[list[BindingType]] = JOB_VIEWS


class FinishedPane(PoolPane):
    BINDINGS: ClassVar[list[BindingType]] = JOB_VIEWS


class MachinesPane(ActingPane):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("w", "why_unused", "Say why the machine is unused, and who could run there", "why unused"),
    ]

    def action_why_unused(self) -> None:
        if scope := self.inside:
            self.open(Target("unused", scope, f"{scope.machine} unused"))


class GroupsPane(PoolPane):
    BINDINGS: ClassVar[list[BindingType]] = [key("w", "what_if", "What if: try another quota", "what if")]

    def action_what_if(self) -> None:
        if scope := self.inside:
            self.open(WhatIfPane(self.session, Target("groups", scope, f"{scope.group} what if")))


class ScheddsPane(PoolPane):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("t", "preflight", "Test access to the schedd", "test access")
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return (
            not self.session.options.recorded
            if action == "preflight"
            else super().check_action(action, parameters)
        )

    def action_preflight(self) -> None:
        if scope := self.inside:
            self.open(Target("ping", scope, f"{scope.schedd} preflight"))


class AuditPane(TablePane):
    def draw_empty(self) -> None:
        if self.filter:
            super().draw_empty()
        else:
            self.stand_in(
                "No writes yet", "Every write that this account makes through poolwatch is listed here."
            )

    def action_open_row(self) -> None:
        self.action_raw_ad("entry")
