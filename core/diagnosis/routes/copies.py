"""A job that a router has claimed, whose copy is missing, unseen, or waiting in an HTCondor pool."""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache

from poolwatch.core.diagnosis.finding_jobs import Found
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.diagnosis.routes.fixes import amended, reroute, router_fix
from poolwatch.core.diagnosis.routes.stop import Stop, waited
from poolwatch.core.pool.jobs import Status
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing.history import history, was_lost
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.routers import Router
from poolwatch.core.routing.trail import Step
from poolwatch.core.text import date, duration, plural

BLIND_FIX = Fix(
    "Set JOB_ROUTER_SCHEDD2_JOB_QUEUE_LOG to the JOB_QUEUE_LOG of that schedd, and restart the router.",
    "admin",
)

_POLICY = re.compile(r"The (?:system macro|job attribute) (\w+) expression '(.*)' evaluated to", re.DOTALL)


def missing(snapshot: Snapshot, router: Router, source: Leg) -> Stop:
    """The source job is claimed, and no copy of it is in the queue."""
    place, past = router.destination, history(snapshot, router)
    queue = place.queue(snapshot).reading
    if queue.error:
        return Stop(
            "route-failed",
            Outlook.UNKNOWN,
            f"The job was routed to schedd {place.name}, whose queue could not be read: {queue.error}.",
            at=(Step.COPY, f"schedd {place.name} is out of reach"),
            unchecked=[f"the routed job, which is in schedd {place.name}"],
        )
    attempts = past.of(source)
    if attempts and was_lost(attempts[-1]):
        return removed(router, source, attempts)
    if attempts or (waited(source) < router.lag and not past.reading.error):
        summary = "The router has claimed the job, and is making or finishing its copy."
        return Stop(
            "in-transit", Outlook.STARTING, summary, at=(Step.COPY, "not in the queue at this moment")
        )
    searched = "queue" if past.reading.error else "queue or history"
    named = f" RoutedToJobId names {last}." if (last := source.ad.text("RoutedToJobId")) else ""
    return Stop(
        "routed-job-removed",
        Outlook.UNKNOWN,
        f"The router has claimed the job, but schedd {place.name} has no copy in its {searched}.",
        at=(Step.COPY, f"not in the {searched}"),
        evidence=[
            f"The copy may have been made a moment ago, or have gone without a record.{named}",
            _patience(router),
        ],
        fixes=[Fix("If this lasts, have the job routed afresh.", "user", reroute(source))],
        unchecked=[f"the history of schedd {place.name}: {past.reading.error}"] if past.reading.error else [],
    )


def keeps_losing(attempts: Sequence[Leg]) -> bool:
    """A policy has removed the last two copies, so it will take the next too."""
    return len(attempts) > 1 and all(_POLICY.match(copy.ad.text("RemoveReason")) for copy in attempts[-2:])


def removed(router: Router, source: Leg | None, attempts: Sequence[Leg]) -> Stop:
    """The last of the attempts was removed."""
    copy = attempts[-1]
    name, reason = copy.ad.text("RouteName"), copy.ad.text("RemoveReason", "no reason is recorded")
    policy, route = _POLICY.match(reason), router.table.route(name)
    fixes: list[Fix | None] = []
    if policy and policy[1] == "PeriodicRemove" and route:
        text = f"The copy inherits the job's PeriodicRemove. Drop that in route {name}."
        fixes.append(router_fix(amended(router, route, "DELETE PeriodicRemove"), text))
    elif policy:
        text = f"Change {policy[1]}, the job or route {name}, so that {policy[2]} is false of the copy."
        fixes.append(Fix(text, "admin"))
    # Only a copy that the router never saw leaves the job claimed for long.
    unseen = source is not None and source.status is Status.IDLE and source.ad.text("Managed") == "External"
    if source and unseen:
        text = f"{'Then have' if policy else 'Have'} the job routed afresh at once."
        fixes.append(Fix(text, "user", reroute(source)))
    how = f"by {policy[1]}" if policy else reason.rstrip(".")
    return Stop(
        "routed-job-removed",
        Outlook.BLOCKED if policy else Outlook.WAITING,
        f"Route {name} made job {copy.name} of it, which was removed {how}; "
        + ("a new copy would go the same way." if policy else "the router will make another."),
        at=(Step.COPY, f"{copy.name} was removed {how}"),
        evidence=[
            f"Removed at {date(copy.since)}: {reason}",
            f"This job has lost {plural(sum(map(was_lost, attempts)), 'copy', 'copies')}."
            * (len(attempts) > 1),
            _patience(router) * unseen,
        ],
        fixes=fixes,
    )


def _patience(router: Router) -> str:
    patience = duration(router.knobs.number("MAX_JOB_MIRROR_UPDATE_LAG", 600))
    return f"The router gives up on a copy that it never saw after {patience} (MAX_JOB_MIRROR_UPDATE_LAG)."


def is_unseen(router: Router, source: Leg, copy: Leg) -> bool:
    """The router has had time to pass the copy's id or status on to the source job, and has not."""
    now = source.ad.number("ServerTime")
    if _is_unnamed(router, source, copy) and now - copy.ad.number("QDate", now) > router.lag:
        return True
    return source.status is not copy.status and now - copy.since > router.lag


def _is_unnamed(router: Router, source: Leg, copy: Leg) -> bool:
    """A router that is merely slow has at least written the copy's id into the source job."""
    return router.spans_schedds and source.ad.text("RoutedToJobId") != copy.id


def unseen(router: Router, source: Leg, copy: Leg) -> Stop:
    is_blind = router.is_blind or _is_unnamed(router, source, copy)
    return Stop(
        "route-failed",
        Outlook.BLOCKED if is_blind else Outlook.UNKNOWN,
        f"The job's copy {copy.name} has been {copy.status.name.lower()} since {date(copy.since)}, "
        "but the router has not seen that.",
        at=(Step.COPY, f"{copy.name} exists, unseen by the router"),
        evidence=[
            f"The router learns of copies by reading the queue file of schedd {copy.place.name}.",
            _patience(router),
        ],
        fixes=[BLIND_FIX if is_blind else None],
    )


def lagging(copy: Leg) -> Stop:
    summary = (
        f"Its copy {copy.name} is {copy.status.name.lower()}; the router passes that on at its next poll."
    )
    return Stop(
        "in-transit", Outlook.STARTING, summary, at=(Step.COPY, f"{copy.name} is {copy.status.name.lower()}")
    )


def in_condor_pool(snapshot: Snapshot, copy: Leg) -> Stop:
    """An idle copy that is no grid job waits for a slot like any other, so its own answer is the job's."""
    # These weigh every job, routed ones too, and so import this module.
    from poolwatch.core.diagnosis.judgement import Judgement
    from poolwatch.core.diagnosis.why import prepare

    lead = f"Route {copy.ad.text('RouteName')} made job {copy.name} of it, which waits for a slot"
    cause, at = "pending-in-batch-system", (Step.COPY, f"{copy.name} waits for a slot")
    if copy.place.is_foreign:
        pool = copy.place.collector
        command = shlex.join(["poolwatch", "why", "--pool", pool, f"{copy.place.name}#{copy.id}"])
        fixes = [Fix("Ask that pool why.", "user", command)]
        unchecked = [f"what keeps the copy idle in the pool {pool}"]
        return Stop(cause, Outlook.UNKNOWN, f"{lead} there.", at, fixes=fixes, unchecked=unchecked)
    like = copy.place.queue(snapshot).by_cluster[copy.ad.integer("ClusterId")][0]
    judged = Judgement(snapshot, prepare(snapshot), Found.first_of(like))
    findings = cache(lambda: judged.answer().findings)

    def evidence() -> Iterator[str]:
        for finding in findings():
            yield f"The copy's cause is {finding.cause}."
            yield from finding.evidence
        yield act_on_copy(copy)

    def its_fixes() -> Iterator[Fix]:
        for finding in findings():
            yield from finding.fixes

    verdict = judged.verdict
    return Stop(
        cause, verdict.outlook, f"{lead}. {verdict.summary}", at, evidence(), its_fixes(), judged.unchecked
    )


def held(copy: Leg) -> Stop:
    """A copy that is held for a reason that has nothing to do with the other scheduler."""
    reason = copy.ad.text("HoldReason", "no reason is recorded")
    advice = f"Mend what the reason names, then release job {copy.name}."
    return Stop(
        "held",
        Outlook.BLOCKED,
        f"Route {copy.ad.text('RouteName')} made job {copy.name} of it, which is held: {reason}",
        at=(Step.COPY, f"{copy.name} is held: {reason}"),
        evidence=[f"HoldReasonCode is {copy.ad.integer('HoldReasonCode')}.", act_on_copy(copy)],
        fixes=[Fix(advice, "user", copy.command("condor_release"))],
    )


def act_on_copy(job: Leg) -> str:
    if "routedfromjobid" not in job.ad:
        return ""
    return f"Act on the routed job {job.name}: an edit or release of the source job is not passed on."
