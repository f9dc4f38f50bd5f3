"""The pane's writes, from the first question to the result. Each is run by `Writer.start`."""

from collections.abc import Callable, Collection
from typing import Any

from textual.app import App

from poolwatch.core.actions.actions import Description
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.page import Scope
from poolwatch.core.report import Line
from poolwatch.core.text import plural
from poolwatch.tui.dialogs.confirm import Confirm, Notice
from poolwatch.tui.errand import errand
from poolwatch.tui.session import Session
from poolwatch.tui.toast import toast
from poolwatch.tui.workers.order_form import OrderForm, order_of
from poolwatch.tui.workers.orders import ERRANDS, Draft
from poolwatch.tui.workers.review import Progress, Review
from poolwatch.tui.writing import outcome_lines


async def submit(app: App[Any], session: Session, queue: str) -> None:
    """With no queue, submit a file."""
    if not (draft := await _agree(app, session, queue)):
        return
    await app.push_screen(progress := Progress(draft))
    try:
        outcome, queued = await errand(
            f"{ERRANDS}:submit", session.gate, draft.sealed, progress=progress.advance
        )
    finally:
        progress.finish(None)
    session.engine.refresh()
    await app.push_screen_wait(Notice(draft.title, [*outcome_lines(outcome), *map(Line, queued)]))


async def end(
    app: App[Any],
    session: Session,
    scope: Scope,
    rows: Collection[str] | None,
    text: str,
    killing: bool,
    done: Callable[[], object],
) -> None:
    """Kill the live workers, or sweep the final ones, among those rows or all of the scope's."""
    asked: Description = await errand(f"{ERRANDS}:choose", session.options, scope, rows, text, killing)
    kind = "live" if killing else "final"
    if not asked.targets:
        raise PoolwatchError(f"There is no {kind} worker here to {'kill' if killing else 'sweep'}.")
    left_out = len(rows) - len(asked.targets) if rows else 0
    warnings = [f"Left out, being hidden by the filter or not {kind}: {plural(left_out, 'worker')}."] * (
        left_out > 0
    )
    if await app.push_screen_wait(Confirm(asked, warnings)):
        toast(app, f"{asked.title}: under way…")
        outcome = await errand(f"{ERRANDS}:end", session.options, asked, killing)
        done()
        session.engine.refresh()
        app.clear_notifications()
        await app.push_screen_wait(Notice(asked.title, outcome_lines(outcome)))


async def _agree(app: App[Any], session: Session, queue: str) -> Draft | None:
    """Go between the form and the review, keeping what was typed, until one is left or Submit is chosen."""
    typed: dict[str, str] | None = {}
    complaint = ""
    while (typed := await app.push_screen_wait(OrderForm(queue, typed or {}, complaint))) is not None:
        try:
            draft: Draft = await errand(f"{ERRANDS}:draft", session.options, order_of(queue, typed))
        except PoolwatchError as error:
            complaint = str(error)
            continue
        complaint = ""
        if (agreed := await app.push_screen_wait(Review(draft))) is not None:
            return draft if agreed else None
    return None
