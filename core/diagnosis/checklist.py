"""The line for each gate on the answer screen, and the breakdowns that those lines open."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from poolwatch.core.diagnosis.breakdowns import dedicated, fair_share, matching, preemption, quota
from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Obstacle
from poolwatch.core.diagnosis.examination import runs_locally
from poolwatch.core.diagnosis.gates import limits, local, machines, negotiator, schedd
from poolwatch.core.diagnosis.results import Outlook
from poolwatch.core.negotiation.requests import needs_a_slot
from poolwatch.core.pool.jobs import Universe
from poolwatch.core.report import Bar, Line, Link, Mark, Section
from poolwatch.core.text import shortened


class _Item(NamedTuple):
    title: str
    describe: Callable[[Case], str]
    """Empty if the gate does not concern the job."""
    unchecked: Callable[[Case], Iterable[str]] = lambda _: ()
    breakdown: Callable[[Case], Iterable[Line]] | None = None
    bar: Callable[[Case], Bar | None] = lambda _: None
    cleared: Mark = Mark.PASS


def _policy_unknown(case: Case) -> list[str]:
    return [] if case.policy.known else ["settings"]


_SUMMED_UP, _DESCRIBED = ("Schedd", "Negotiator"), ("max-jobs-running", "negotiator-down")
"""The usual line of these gates explains only these causes. For another, its sentence stands there."""
_SCHEDD = _Item("Schedd", schedd.describe, schedd.unchecked)
_TO_THE_SLOTS = (
    _SCHEDD,
    _Item("Negotiator", negotiator.describe, negotiator.unchecked),
    _Item("Matching", matching.funnel, machines.unchecked, matching.lines),
    _Item("Limits", limits.describe, _policy_unknown),
)
_SERIAL = (
    *_TO_THE_SLOTS,
    _Item("Quota", quota.headline, _policy_unknown, quota.lines, quota.bar),
    _Item("Fair share", fair_share.headline, _policy_unknown, fair_share.lines),
    _Item("Preemption", preemption.headline, _policy_unknown, preemption.lines, cleared=Mark.NONE),
)
_PARALLEL = (*_TO_THE_SLOTS, _Item("Dedicated", dedicated.headline, breakdown=dedicated.lines))


def of(case: Case, obstacles: list[Obstacle]) -> tuple[list[Line], list[Section]]:
    failed = {each.gate: each for each in reversed(obstacles) if each.reason.outlook is not Outlook.STARTING}
    items: tuple[_Item, ...] = ()
    if needs_a_slot(case.job) and not case.problem:
        items = _PARALLEL if case.job.universe == Universe.PARALLEL else _SERIAL
    elif runs_locally(case) and obstacles:
        items = (_SCHEDD._replace(describe=local.describe),)
    lines, sections = [], []
    for item in items:
        if text := item.describe(case):
            otherwise = Mark.UNCHECKED if any(item.unchecked(case)) else item.cleared
            if item.title == "Matching" and not case.able and otherwise is Mark.PASS:
                otherwise = Mark.NONE
            mark = Mark.FAIL if item.title in failed else otherwise
            if mark is Mark.FAIL and item.title in _SUMMED_UP and failed[item.title].cause not in _DESCRIBED:
                text = shortened(failed[item.title].reason.summary, 60)
            link = Link("section", (item.title,)) if item.breakdown else None
            lines.append(Line(text, item.title, mark, bar=item.bar(case), link=link))
            sections += [Section(item.title, tuple(item.breakdown(case)))] if item.breakdown else []

    def plain(title: str) -> list[Line]:
        return (
            [Line(shortened(failed[title].reason.summary, 60), title, Mark.FAIL)] if title in failed else []
        )

    return [*plain("Job"), *lines, *plain("Start")], sections
