"""What if: replay the pool with some changes, and compare. No daemon is touched."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.examination import obstacles
from poolwatch.core.diagnosis.finding_jobs import find
from poolwatch.core.diagnosis.judgement import Judgement
from poolwatch.core.diagnosis.results import Comparison, Lever, Outlook
from poolwatch.core.diagnosis.why import prepare
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.negotiation import limits
from poolwatch.core.negotiation.changing import JobChange, changed, edited
from poolwatch.core.negotiation.choice import draws_of
from poolwatch.core.negotiation.forecast import MOST_CYCLES, Forecast
from poolwatch.core.negotiation.groups import Group
from poolwatch.core.negotiation.policy import EXPRESSION_KNOBS, Policy
from poolwatch.core.pool.changes import Change, EditJob, EditSlots, SetAccount, SetKnob
from poolwatch.core.pool.expression import canonical, evaluate, names_in, pretty
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Line, Link, Mark, Section
from poolwatch.core.text import number, plural, short_name

_MOST_LINES = 30
_TAKE_EXPRESSIONS = (*EXPRESSION_KNOBS, "_CONSTRAINT", "_EXPR", "_UNIVERSE", "_MATCHMAKING", "SLOT_WEIGHT")


def levers(snapshot: Snapshot, *, job: str = "", group: str = "") -> list[Lever]:
    """What is worth changing for a job or for a group, each with its present value."""
    forecasts = prepare(snapshot)
    if job:
        case = Judgement(snapshot, forecasts, find(snapshot, job)).case
        return [*_job_levers(case), *_group_levers(case.group), *_policy_levers(case.policy)]
    policy = forecasts[0].model.policy
    if group and group.lower() not in policy.tree.by_name:
        raise PoolwatchError(f"the pool has no group {group}")
    chosen = policy.tree.by_name[group.lower()] if group else policy.tree.root
    groups = [chosen] if chosen.parent else chosen.children
    return [*(lever for each in groups for lever in _group_levers(each)), *_policy_levers(policy)]


def _knob(name: str, value: object) -> Lever:
    return Lever(name, SetKnob(name, str(value).lower() if isinstance(value, bool) else str(value)))


def _job_levers(case: Case) -> Iterator[Lever]:
    requests = [f"Request{name}" for name in case.request.profile.needs]
    for name in (*requests, "Requirements", "JobPrio"):
        yield Lever(name, EditJob(case.job.key, name, pretty(case.ad.expression(name) or "0")))
    submitter = case.job.submitter
    account = case.model.accounts[submitter]
    yield Lever(
        f"Priority factor of {short_name(submitter)}", SetAccount(submitter, "factor", account.factor)
    )
    ceiling = account.ceiling if account.ceiling < math.inf else -1
    yield Lever(f"Ceiling of {short_name(submitter)}", SetAccount(submitter, "ceiling", ceiling))
    for name, _ in draws_of(case.ad.value("ConcurrencyLimits")):
        yield _knob(f"{name.upper()}_LIMIT", f"{limits.cap(name, case.policy.knobs):.10g}")
    if (most := case.point.cap.most) < math.inf:
        yield Lever("MAX_JOBS_RUNNING", SetKnob("MAX_JOBS_RUNNING", str(int(most)), case.job.schedd))


def _group_levers(group: Group) -> Iterator[Lever]:
    for each in group.path[:-1]:
        yield _knob(each.quota_knob, f"{each.configured or 0:.10g}")
        yield _knob(each.surplus_knob, each.accepts_surplus)


def _policy_levers(policy: Policy) -> Iterator[Lever]:
    yield _knob("PREEMPTION_REQUIREMENTS", policy.preemption_requirements)
    yield _knob("NEGOTIATOR_CONSIDER_PREEMPTION", policy.preempts)
    yield _knob("ALLOW_PSLOT_PREEMPTION", policy.joins_victims)
    if policy.tree:
        yield _knob("NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION", policy.oversubscribes)


def _expression(change: Change) -> str:
    """What it brings in. Raises PoolwatchError for a value that the daemon would not take."""
    if isinstance(change, EditJob | EditSlots):
        return canonical(change.expression)
    if not isinstance(change, SetKnob) or not change.value.strip() or change.name.upper() == "GROUP_NAMES":
        return ""
    name, text = change.name.upper(), canonical(change.value)
    if name.endswith(_TAKE_EXPRESSIONS):
        return text
    value = evaluate(text, {})
    if not isinstance(value, int | float):
        raise PoolwatchError(f"{change.name} takes a number, true or false, not {change.value}")
    if "_DYNAMIC_" in name and not 0 <= value <= 1:
        raise PoolwatchError(f"{change.name} is a fraction from 0 to 1, not {change.value}")
    return ""


def what_if(snapshot: Snapshot, changes: Sequence[Change], job: str = "") -> Comparison:
    """With `job`, also what becomes of that job."""
    forecasts = prepare(snapshot, *filter(names_in, map(_expression, changes)))
    changes = [_resolved(snapshot, change) for change in changes]
    judged = Judgement(snapshot, forecasts, find(snapshot, job)) if job else None
    before = judged.case.forecast if judged else forecasts[0]
    after = Forecast(changed(before.model, changes))
    starts, evictions = (_starts(before), _starts(after)), (_evictions(before), _evictions(after))
    lines = [
        *(_the_job(judged, after, changes) if judged else ()),
        *_compared("Who starts: jobs", *starts, good=True),
        *_compared("Who gains and loses: slot weight in use", _usage(before), _usage(after), good=True),
        *_compared("Who is evicted: jobs", *evictions, good=False),
    ]
    if not before.model.policy.known:
        lines.append(
            Line(
                "The negotiator's settings could not be read, so most are taken for the defaults",
                mark=Mark.UNCHECKED,
            )
        )
    where = f" of the pool {judged.case.snapshot.collector}" if judged and judged.abroad else ""
    summary = (
        f"In the next {MOST_CYCLES} cycles{where}, "
        f"{plural(starts[1].total(), 'job')} would start (now {number(starts[0].total())}) "
        f"and {number(evictions[1].total())} would be evicted (now {number(evictions[0].total())})."
    )
    return Comparison(summary, (Section("Before and after", tuple(lines)),))


def _resolved(snapshot: Snapshot, change: Change) -> Change:
    """The replay knows a set of like jobs by its first, with the schedd's name."""
    return (
        replace(change, job=find(snapshot, change.job).like.key) if isinstance(change, JobChange) else change
    )


def _the_job(judged: Judgement, after: Forecast, changes: Sequence[Change]) -> Iterator[Line]:
    case = judged.case
    job = next((each for each in after.model.requests if each.key == case.job.key), None) or edited(
        case.job, changes
    )
    left = obstacles(Case(case.snapshot, after, job, place=case.place, job_id=case.id, origin=case))
    yield Line(f"Job {case.id}", heading=True)
    yield Line(judged.verdict.summary, "Now", Mark.of(judged.verdict.outlook is Outlook.STARTING))
    for first in left[:1]:
        yield Line(first.reason.summary, "Then", Mark.of(first.reason.outlook is Outlook.STARTING))


def _starts(forecast: Forecast) -> Counter[str]:
    found: Counter[str] = Counter()
    for step in forecast.steps():
        for request, count in step.started.items():
            found[request.job.submitter] += count
    return found


def _evictions(forecast: Forecast) -> Counter[str]:
    matches = (match for step in forecast.steps() for match in step.cycle.auction.matches)
    return Counter(
        str(forecast.model.offers.charged[victim]) for match in matches for victim in match.victims
    )


def _usage(forecast: Forecast) -> Counter[str]:
    return Counter({name: round(weight) for name, weight in forecast.last.closing.usage.items()})


def _compared(title: str, before: Counter[str], after: Counter[str], *, good: bool) -> Iterator[Line]:
    yield Line(title, heading=True)
    names = sorted(
        (name for name in {*before, *after} if before[name] != after[name]),
        key=lambda name: (-abs(after[name] - before[name]), name),
    )
    for name in names[:_MOST_LINES]:
        change = after[name] - before[name]
        text = f"{number(before[name])} → {number(after[name])} ({change:+,})"
        yield Line(text, short_name(name), Mark.of((change > 0) == good), link=Link("submitters", (name,)))
    if len(names) > _MOST_LINES:
        yield Line(
            f"and {number(len(names) - _MOST_LINES)} more",
            link=Link("submitters", tuple(names[_MOST_LINES:])),
        )
    if not names:
        yield Line("No change.")
