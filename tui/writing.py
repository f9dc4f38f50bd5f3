"""The way from a key to a write: choose an action, give its value, confirm, and read the result."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec.structs import replace
from textual.app import App

from poolwatch.core.actions import actions
from poolwatch.core.actions.actions import Action
from poolwatch.core.actions.outcome import Outcome
from poolwatch.core.diagnosis.results import Fix
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.report import Line, Mark
from poolwatch.tui.dialogs.confirm import Confirm, Notice
from poolwatch.tui.dialogs.menu import Choice, Menu
from poolwatch.tui.dialogs.prompt import Prompt, a_number, a_whole_number, an_assignment
from poolwatch.tui.engine.protocol import LikeJobs, Selection, Subjects
from poolwatch.tui.errand import errand
from poolwatch.tui.session import Session
from poolwatch.tui.toast import toast

_PERFORM = "poolwatch.core.actions.perform:perform"

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Verb:
    title: str
    actions: Callable[[Keys, Any], Sequence[Action]]
    """From the targets and what `read` made of the typed value."""
    read: Callable[[str], object] | None = None
    advice: str = ""


def _on_jobs(verb: actions.JobVerb) -> Callable[[Keys, Any], Sequence[Action]]:
    return lambda jobs, reason: [actions.ActOnJobs(verb, jobs, reason or "")]


def _on_submitters(field: Any) -> Callable[[Keys, Any], Sequence[Action]]:
    return lambda names, value: [actions.SetSubmitter(name, field, value) for name in names]


VERBS = {
    "jobs": (
        Verb("Hold", _on_jobs("hold"), str, "The reason that the owner will see. It may be left empty."),
        Verb("Release", _on_jobs("release")),
        Verb("Vacate", _on_jobs("vacate")),
        Verb(
            "Edit an attribute",
            lambda jobs, edit: [actions.EditJobs(jobs, (edit,))],
            an_assignment,
            'Such as RequestMemory = 4096, or Site = "north"',
        ),
        Verb(
            "Set the priority",
            lambda jobs, priority: [actions.reprioritise(jobs, priority)],
            a_whole_number,
            "Among one owner's jobs, the highest goes first.",
        ),
        Verb("Remove", _on_jobs("remove")),
    ),
    "submitters": (
        Verb(
            "Set the priority factor", _on_submitters("factor"), a_number, "Twice the factor, half the share."
        ),
        Verb("Set the ceiling", _on_submitters("ceiling"), a_whole_number, "In cores; -1 for none."),
        Verb("Set the floor", _on_submitters("floor"), a_whole_number, "In cores; 0 for none."),
    ),
    "machines": (
        Verb("Drain", lambda machines, _: [actions.Drain(machines)]),
        Verb("Cancel the drain", lambda machines, _: [actions.CancelDrain(machines)]),
    ),
}


@dataclass(frozen=True)
class Writer:
    """Each flow belongs to the app, so that leaving the pane cannot cut a write short."""

    app: App[Any]
    session: Session

    @property
    def busy(self) -> bool:
        return any(worker.group == "write" for worker in self.app.workers)

    def offer(self, subjects: Subjects, done: Callable[[], None] = lambda: None) -> None:
        """Fix the targets, and offer what can be done to them. `done` is called if something was."""
        self.start(partial(self._offer, subjects, done))

    def apply(self, fix: Fix, pool: str) -> None:
        self.start(partial(self._apply, fix, pool))

    async def confirm_and_perform(self, action: Action, warnings: Sequence[str] = ()) -> bool:
        """Returns whether the operator went ahead."""
        description = action.describe()
        if not await self.app.push_screen_wait(Confirm(description, warnings)):
            return False
        toast(self.app, f"{description.title}: waiting for the daemons…")
        outcome: Outcome = await errand(_PERFORM, self.session.gate, action)
        self.session.engine.refresh()
        self.app.clear_notifications()
        await self.app.push_screen_wait(Notice(description.title, outcome_lines(outcome)))
        return True

    def start(self, flow: Callable[[], Awaitable[None]]) -> None:
        async def reported() -> None:
            try:
                await flow()
            except PoolwatchError as error:
                self.app.clear_notifications()
                self.app.push_screen(Notice("Not done", [Line(str(error), mark=Mark.FAIL)], classes="danger"))

        if self.busy:
            toast(self.app, "The last action has not finished yet.")
        else:
            self.app.run_worker(reported(), group="write")

    async def _offer(self, subjects: Subjects, done: Callable[[], None]) -> None:
        found: list[Selection] = await self.session.engine.ask(subjects)
        selections = [selection for selection in found if selection.keys]
        if not selections:
            raise PoolwatchError("There is nothing to act on: it has gone, or the filter hides it.")
        kind = selections[0].kind
        keys = [key for selection in selections for key in selection.keys]
        title = f"Act on {keys[0] if len(keys) == 1 else f'{len(keys):,} {kind}'}"
        verb = await self.app.push_screen_wait(
            Menu(title, [Choice(verb.title, verb) for verb in VERBS[kind]])
        )
        if verb is None:
            return
        value = None
        if (
            verb.read
            and (value := await self.app.push_screen_wait(Prompt(verb.title, verb.read, "", verb.advice)))
            is None
        ):
            return
        missing = len(subjects.row_ids or ()) - sum(selection.rows for selection in selections)
        warnings = [f"Left out, being gone or hidden by the filter: {missing:,} of the marked rows."] * (
            missing > 0
        )
        for selection in selections:
            where = [f"In the pool {selection.pool}."] * (len(self.session.engine.pools) > 1)
            for action in verb.actions(selection.keys, value):
                addressed = replace(action, pool=self.session.collector(selection.pool))
                if not await self.confirm_and_perform(addressed, where + warnings):
                    return
                done()

    async def _apply(self, fix: Fix, pool: str) -> None:
        if alone := actions.apply_fix(fix):
            like_jobs = await self.session.engine.ask(LikeJobs(pool, alone.jobs[0]))
            action = actions.apply_fix(fix, like_jobs, self.session.collector(pool))
            unproven = ["The replay did not verify that this starts the job."] * (not fix.verified)
            await self.confirm_and_perform(action or alone, unproven)


def outcome_lines(outcome: Outcome) -> list[Line]:
    mark = Mark.PASS if outcome.complete else Mark.FAIL if outcome.failed else Mark.UNCHECKED
    return [Line(outcome.summary, mark=mark), *(Line(detail) for detail in outcome.details)]
