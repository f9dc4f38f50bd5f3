"""Try a fix: make its changes, replay, and see whether anything is left in the job's way."""

from collections.abc import Sequence

from msgspec.structs import replace

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.examination import obstacles, unchecked
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.negotiation.changing import changed, edited
from poolwatch.core.negotiation.forecast import Forecast
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.changes import Change, EditJob, ReleaseJob, SetAccount
from poolwatch.core.pool.jobs import JobSet
from poolwatch.core.text import listed, plural, short_name

_JUST_WORSE = 1 + 1e-9


def replayed(forecast: Forecast, changes: Sequence[Change]) -> Forecast:
    """Many jobs share a fix, so its replay is kept."""
    return (
        forecast.remember(tuple(changes), lambda: Forecast(changed(forecast.model, changes)))
        if changes
        else forecast
    )


def tried(case: Case, changes: Sequence[Change]) -> Case:
    """Changes to the job itself alter nothing before its turn, so the replay resumes from there."""
    own = [each for each in changes if isinstance(each, EditJob | ReleaseJob) and each.job == case.key]
    forecast = replayed(case.forecast, [each for each in changes if each not in own])
    job = case.job
    if own and case.id != job.id and "procid" in job.ad:
        job = JobSet(job.schedd, job.ad.overlaid(Ad.of_expressions({"ProcId": case.id.partition(".")[2]})))
    return Case(
        case.snapshot, forecast, edited(job, own), place=0 if own else case.place, job_id=case.id, origin=case
    )


def _tied(case: Case) -> list[str]:
    """Those of equal priority who are left waiting for the slot that it gets. Chance settles a tie."""
    if not case.start:
        return []
    model, name, row = case.model, case.job.submitter, case.start.match.row
    return [
        bidder.name
        for bidder in model.bidders
        if bidder.name != name and model.accounts[bidder.name].priority == model.accounts[name].priority
        if model.policy.tree.group_of(bidder.name) is case.group
        if any(
            model.fit(each).empty >> row & 1 and case.forecast.started(each) < each.job.count
            for each in bidder.requests
        )
    ]


def first_verified(case: Case, options: Fix | list[Fix], *, all_checked: bool) -> Fix:
    """If none is, the last."""
    for option in options if isinstance(options, list) else [options]:
        fix = _verified(case, option, all_checked=all_checked)
        if fix.verified:
            break
    return fix


def _verified(case: Case, fix: Fix, *, all_checked: bool) -> Fix:
    if not fix.changes:
        return fix
    try:
        after = tried(case, fix.changes)
        left = obstacles(after)
    except PoolwatchError as error:
        return replace(fix, effect=f"not replayed: {error}")
    if not left or left[0].reason.outlook is not Outlook.STARTING:
        return replace(fix, effect=f"{left[0].cause} would bind next" if left else "")
    if not all_checked or any(unchecked(after)):
        return replace(fix, effect="starts, as far as could be checked")
    if rivals := _tied(after) if after.forecast is not case.forecast else []:
        name = case.job.submitter
        last = SetAccount(name, "factor", after.model.accounts[name].factor * _JUST_WORSE)
        if not tried(case, [*fix.changes, last]).start:
            return replace(fix, effect=f"{listed(map(short_name, rivals))} may take the room first")
    count = after.forecast.started(after.request) if after.job is case.job and after.start else 0
    return replace(
        fix, verified=True, effect=f"{plural(count, 'job')} start" if count > 1 else "the job starts"
    )
