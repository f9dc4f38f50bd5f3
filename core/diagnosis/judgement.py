"""Weigh what the gates and the routes say of one job, into a verdict or a whole answer."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from poolwatch.core.diagnosis import periodic, routes
from poolwatch.core.diagnosis.case import UNSUBMITTED, Case
from poolwatch.core.diagnosis.cause import Obstacle
from poolwatch.core.diagnosis.cycles import hint
from poolwatch.core.diagnosis.examination import obstacles, unchecked
from poolwatch.core.diagnosis.examined import Examined
from poolwatch.core.diagnosis.finding_jobs import Found, find
from poolwatch.core.diagnosis.gates import flocking, machines
from poolwatch.core.diagnosis.results import Answer, Finding, Outlook, Verdict
from poolwatch.core.diagnosis.verification import first_verified
from poolwatch.core.negotiation.forecast import Forecast
from poolwatch.core.negotiation.loading import forecasts
from poolwatch.core.negotiation.requests import needs_a_slot
from poolwatch.core.pool.abroad import Abroad
from poolwatch.core.pool.jobs import JobSet, Status, Universe
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.text import date, duration

_URGENCY = list(Outlook)
_SIZES = ("request-too-large", "request-grew")


class _Head(NamedTuple):
    verdict: Verdict
    source: Obstacle | Finding


class Judgement:
    def __init__(self, snapshot: Snapshot, replays: list[Forecast], found: Found) -> None:
        self.found = found
        self._negotiators = len(replays)
        self.routed: Examined | None = routes.examine(snapshot, found.own)
        # Idle jobs are in the replay as sets. For the rest, it is their own hold reason or host that tells.
        job = found.like if found.like.status is Status.IDLE else found.own
        cases = [Case(snapshot, forecast, job, place=found.place, job_id=found.id) for forecast in replays]
        self.local = not (self.routed and self.routed.final)
        """Whether the pool's own gates have a say."""
        examined = [(case, obstacles(case) if self.local and not case.problem else []) for case in cases]
        self.case, self.obstacles = min(examined, key=lambda each: _how_stuck(*each))
        self._at_home: list[Obstacle] = []
        """What stops it in its own pool, if it is judged in another."""
        if self.local and found.id != UNSUBMITTED and (partners := _partners(self.case)):
            self._at_home = self.obstacles
            there = [_judged_in(Abroad(snapshot, each.collector), found) for each in partners]
            best = min(there, key=lambda each: _how_stuck(each.case, each.obstacles))
            self.case, self.obstacles, self._negotiators = best.case, best.obstacles, best._negotiators

    @property
    def abroad(self) -> bool:
        """The case is that in another pool, whose machines and accounts are not this pool's to open."""
        return isinstance(self.case.snapshot, Abroad)

    @cached_property
    def _heads(self) -> list[_Head]:
        where = f"It flocks to the pool {self.case.snapshot.collector}. There: " if self.abroad else ""
        own = [
            _Head(Verdict(each.cause, each.reason.outlook, where + each.reason.summary), each)
            for each in self.obstacles
        ]
        if not self.routed or not self.routed.findings:
            return own
        routed = [
            _Head(Verdict(each.cause, each.outlook, each.summary), each) for each in self.routed.findings
        ]
        hopeless = bool(own) and own[0].verdict.outlook is Outlook.BLOCKED and own[0].verdict.cause != "held"
        if not own or (
            hopeless
            and (routed[0].verdict.outlook is not Outlook.BLOCKED or own[0].verdict.cause not in _SIZES)
        ):
            return routed + own
        return own + routed

    @cached_property
    def verdict(self) -> Verdict:
        if not self._heads:
            if self.found.like.status is Status.IDLE:
                problem = next(iter(self.unchecked), "the gates of its universe")
                return Verdict("", Outlook.UNKNOWN, f"No cause can be named. Not checked: {problem}.")
            return Verdict("", Outlook.NOT_IDLE, _where_it_is(self.found.own, self.case.snapshot.now))
        first = self._heads[0]
        # The pool's slots and a route are two ways to run: a block on one is no block on the other.
        same_way = [head.verdict for head in self._heads if type(head.source) is type(first.source)]
        worst = min(same_way, key=lambda verdict: _URGENCY.index(verdict.outlook))
        if worst.outlook is first.verdict.outlook or worst.outlook is not Outlook.BLOCKED:
            return first.verdict
        return Verdict(
            first.verdict.cause, worst.outlook, f"{first.verdict.summary} Behind that: {worst.summary}"
        )

    @property
    def room(self) -> int:
        """The slots that it could use as they are."""
        waiting = self.local and self.case.job.status is Status.IDLE and needs_a_slot(self.case.job)
        return self.case.free if waiting and not self.abroad else 0

    @cached_property
    def unchecked(self) -> tuple[str, ...]:
        own = [self.case.problem] if self.case.problem else unchecked(self.case) if self.local else ()
        return tuple(dict.fromkeys([*own, *(self.routed.unchecked if self.routed else ())]))

    def _findings(self) -> Iterator[Finding]:
        offered: set[str | None] = set()
        for head in self._heads:
            if isinstance(head.source, Finding):
                yield head.source
                continue
            reason, first = head.source.reason, head is self._heads[0]
            fixes = [
                first_verified(self.case, fix, all_checked=not self.unchecked)
                for fix in reason.fixes()
                if fix
            ]
            fixes = [fix for fix in fixes if not fix.command or fix.command not in offered]
            offered.update(fix.command for fix in fixes)
            fixes.sort(key=lambda fix: not fix.verified)
            evidence = (*reason.evidence(), *(self._context() if first else ()))
            summary = head.verdict.summary if first else reason.summary
            yield Finding(head.verdict.cause, reason.outlook, summary, evidence, tuple(fixes))

    def _context(self) -> Iterator[str]:
        ad = self.case.ad
        if "dagmanjobid" in ad:
            yield (
                f"It is node {ad.text('DAGNodeName')} of the DAG that job {ad.integer('DAGManJobId')}.0 runs"
            )
        if self._negotiators > 1 and self.case.job.status is Status.IDLE:
            speaker = self.case.model.negotiator
            yield (
                f"Of {self._negotiators} negotiators, this concerns {speaker.name} on "
                f"{speaker.ad.text('Machine')}, which comes nearest to starting it"
            )
        yield from (f"In its own pool: {each.reason.summary.rstrip('.')}" for each in self._at_home[:1])
        if _may_flock(self.case) and self.verdict.cause != "flocking-not-reached":
            yield from flocking.prospects(self.case)
        if self.case.job.status is Status.IDLE:
            yield from periodic.deadline(self.case)
            yield from (
                machines.out_of_the_pool(self.case)
                if needs_a_slot(self.case.job) and not self.case.problem
                else ()
            )
            yield from hint(self.case) if self.case.job.universe != Universe.PARALLEL else ()

    def answer(self) -> Answer:
        job, now = self.found.own, self.case.snapshot.now
        return Answer(
            job=self.found.id,
            schedd=job.schedd,
            submitter=job.submitter,
            status=job.status.name.lower() if "procid" in job.ad else "not made yet",
            waited=max(0, int(now - job.ad.number("EnteredCurrentStatus", now))),
            count=job.count,
            outlook=self.verdict.outlook,
            summary=self.verdict.summary,
            findings=tuple(self._findings()),
            unchecked=self.unchecked,
        )


def _partners(case: Case) -> list[flocking.Partner]:
    """If only pools that its schedd flocks to would take a job, the cause lies in those."""
    return flocking.reached(case) if _may_flock(case) else []


def _may_flock(case: Case) -> bool:
    idle = case.job.status is Status.IDLE and needs_a_slot(case.job) and "procid" in case.ad
    return idle and case.job.universe != Universe.PARALLEL and not case.problem


def _judged_in(pool: Abroad, found: Found) -> Judgement:
    return Judgement(pool, forecasts(pool), find(pool, found.key))


def _how_stuck(case: Case, found: list[Obstacle]) -> tuple[bool, bool, int]:
    """Of several negotiators, the one that comes nearest to starting a job speaks for it."""
    ignored = any(each.cause in ("negotiator-constraint", "negotiator-down") for each in found)
    return (
        ignored,
        ignored and not case.usable,
        -min((_URGENCY.index(each.reason.outlook) for each in found), default=0),
    )


def _where_it_is(job: JobSet, now: float) -> str:
    ad = job.ad
    when = date(ad.number("CompletionDate") or ad.number("EnteredCurrentStatus"))
    match job.status:
        case Status.COMPLETED:
            signalled = ad.flag("ExitBySignal")
            how = f"signal {ad.integer('ExitSignal')}" if signalled else f"exit code {ad.integer('ExitCode')}"
            return f"It finished at {when}, with {how}."
        case Status.REMOVED:
            return f"It was removed at {when}: {ad.text('RemoveReason', 'no reason was given')}"
        case Status.UNKNOWN:
            return f"Its JobStatus, {ad.expression('JobStatus') or 'undefined'}, is none that HTCondor uses."
    if ad.integer("JobCurrentReconnectAttempt"):
        return (
            f"It shows as running, but lost contact with {ad.text('RemoteHost', 'its machine')} at "
            f"{date(ad.number('JobDisconnectedDate'))}. It goes back to idle if that lasts for its "
            f"JobLeaseDuration of {duration(ad.number('JobLeaseDuration'))}."
        )
    doing = {Status.SUSPENDED: "been suspended", Status.TRANSFERRING: "been sending its output"}.get(
        job.status, "run"
    )
    host = f" on {ad.text('RemoteHost')}" if "remotehost" in ad else ""
    why = " After condor_suspend, condor_continue resumes it; else see SUSPEND and CONTINUE on that machine."
    lasted = duration(now - ad.number("EnteredCurrentStatus", now))
    return f"It is not idle: it has {doing}{host} for {lasted}.{why * (job.status is Status.SUSPENDED)}"
