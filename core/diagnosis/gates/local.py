"""Local and scheduler universe jobs, which run on the access point and never meet the negotiator."""

from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.clock import by_waiting, holds_after
from poolwatch.core.diagnosis.demands import Demand
from poolwatch.core.diagnosis.phrases import quoted, traced
from poolwatch.core.diagnosis.remedies import edit_job, set_schedd
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching.reach import Side, Subject
from poolwatch.core.matching.structure import clauses
from poolwatch.core.matching.table import Table
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import daemons
from poolwatch.core.pool.expression import names_in, quote, reachable
from poolwatch.core.pool.jobs import ACTIVE, JobSet, Status, Universe
from poolwatch.core.pool.query import names
from poolwatch.core.text import listed, number, plural, short_name

GATE = Gate("Schedd")
START = Gate("Start")

_USUAL_MOST = 200

# The schedd adds these to its ad for this test alone, so a clause on them cannot be checked from outside.
_UNPUBLISHED = names("arch opsys opsysver opsysandver opsysmajorver memory disk cpus hascontainer hassif")


def _active(case: Case, universe: int, user: str | None) -> list[JobSet]:
    jobs = (job for job in case.point.active if job.universe == universe)
    return [job for job in jobs if user in (None, job.ad.text("User"))]


def _running(case: Case, universe: int, user: str | None = None) -> int:
    return sum(job.count for job in _active(case, universe, user))


def _ahead(case: Case, user: str | None = None) -> int:
    """The idle jobs that the schedd comes to first."""
    idle = (job for job in case.point.queue.sets if job.status is Status.IDLE and job.id != case.job.id)
    rivals = (
        job for job in idle if job.universe == case.job.universe and user in (None, job.ad.text("User"))
    )
    return sum(job.count for job in rivals if case.model.request(job).order < case.request.order)


def _counted(case: Case, universe: int, user: str | None = None) -> int:
    """Room that a change makes goes first to the jobs ahead."""
    takers = _ahead(case, user) + case.place if case.origin and universe == case.job.universe else 0
    return _running(case, universe, user) + takers


def _in_the_way(case: Case, user: str | None = None) -> Iterator[str]:
    if jobs := _active(case, case.job.universe, user):
        sets = (
            f"{plural(job.count, 'job')} from {job.id} ({short_name(job.submitter)}, {job.batch})"
            for job in jobs
        )
        yield f"Running: {listed(sets, 5)}"
    if ahead := _ahead(case, user) + case.place:
        yield f"Waiting ahead of it: {plural(ahead, 'job')}"


def describe(case: Case) -> str:
    kind = Universe(case.job.universe).name.lower()
    return f"{case.point.name} runs {plural(_running(case, case.job.universe), f'{kind} universe job')}"


def _deadlock(case: Case, user: str | None = None) -> str:
    """If all that count against a limit are DAGs whose nodes are held or wait for it, none can end."""
    jobs = [
        job
        for job in case.point.queue.sets
        if job.universe == case.job.universe and user in (None, job.ad.text("User"))
    ]
    parents = {job.ad.integer("DAGManJobId") for job in jobs if job.status is Status.IDLE}
    running = [job for job in jobs if job.status in ACTIVE]
    nodes: dict[int, set[Status]] = {}
    for job in case.point.queue.sets if running else ():
        nodes.setdefault(job.ad.integer("DAGManJobId"), set()).add(job.status)
    stalled = [job for job in running if nodes.get(job.cluster) == {Status.HELD}]
    if not running or any(job.cluster not in parents and job not in stalled for job in running):
        return ""
    if stalled:
        return f" None can end: every queued node of DAG {listed(job.id for job in stalled)} is held."
    return (
        f" That is a deadlock: all that runs is DAGMan ({listed(job.id for job in running)}), "
        "waiting for such jobs."
    )


def _against_schedd(case: Case, text: str, side: Side) -> Clause:
    wanted = frozenset(reachable(names_in(text), case.ad))
    ad = daemons(case.snapshot, wanted).schedds.get(case.job.schedd, case.point.ad)
    counts = Ad.of(
        TotalLocalJobsRunning=_counted(case, Universe.LOCAL),
        TotalSchedulerJobsRunning=_counted(case, Universe.SCHEDULER),
    )
    return Clause.of(Table.of([ad.overlaid(counts)], case.snapshot.now), text, side, Subject(case.ad), 1)


@GATE.cause("local-universe-limit")
def universe_limit(case: Case) -> Reason | None:
    kind = Universe(case.job.universe).name
    knob = f"START_{kind}_UNIVERSE"
    policy = case.point.knobs.text(knob) or case.point.ad.expression(f"Start{kind}Universe")
    if not policy or (clause := _against_schedd(case, policy, Side.SLOT)).passing:
        return None
    running, counter = _running(case, case.job.universe), f"Total{kind.title()}JobsRunning"
    more, terms = (
        f"{counter} < {running + _ahead(case) + case.job.count}",
        [clause.part(node) for node in clauses(policy)],
    )
    failing = [term for term in terms if term.failing]
    full = all(term.attributes == {counter.lower()} for term in failing)
    verdict = "allows no more" if full else f"needs {Demand.of(clause).against_facts()}"
    kept = [f"({term.text})" for term in terms if term not in failing]
    if full:
        advice, mended = "Allow more at a time", " && ".join([*kept, more])
    elif any(term.attributes or "(" in term.text for term in failing):
        owner = case.ad.text("Owner")
        advice = f"Exempt the user {owner} from the policy, while {more}"
        mended = f"({policy}) || TARGET.Owner =?= {quote(owner)} && {more}"
    else:
        verdict = f"holds {quoted(failing[0])}, which is never true"
        advice, mended = f"Drop {quoted(failing[0])}", " && ".join(kept) or f"{counter} < {_USUAL_MOST}"
    wait = holds_after(clause)
    eases = running and all(counter.lower() in term.attributes for term in failing) and not _deadlock(case)
    return Reason(
        blocked_if(not eases and not wait),
        f"{describe(case)}, and {knob} {verdict}.{by_waiting(wait)}{_deadlock(case)}",
        lambda: [
            f"{knob} = {quoted(policy, 200)}",
            *(traced(leaf) for leaf in clause.culprits() if leaf.attributes),
            *_in_the_way(case),
        ],
        lambda: [set_schedd(case, advice, {knob: mended})],
    )


@GATE.cause("local-universe-limit")
def owner_limit(case: Case) -> Reason | None:
    knob = "MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER"
    most, running = (
        case.point.knobs.number(knob, 200),
        _counted(case, Universe.SCHEDULER, case.ad.text("User")),
    )
    if case.job.universe != Universe.SCHEDULER or running < most:
        return None
    stuck = _deadlock(case, case.ad.text("User"))
    enough = running + _ahead(case, case.ad.text("User")) + case.job.count
    return Reason(
        blocked_if(most <= 0 or stuck),
        f"{case.ad.text('Owner')} runs {plural(running, 'scheduler universe job')}, "
        f"all that {knob} allows.{stuck}",
        lambda: [f"{knob} = {number(most)}", *_in_the_way(case, case.ad.text("User"))],
        lambda: [set_schedd(case, "Allow each owner more", {knob: str(enough)})],
    )


@GATE.cause("local-requirements-unmet")
def requirements_unmet(case: Case) -> Reason | None:
    text = case.ad.expression("Requirements")
    if not text or "machine" not in case.point.ad:
        return None
    whole = _against_schedd(case, text, Side.JOB)
    failing = [
        part
        for part in map(whole.part, clauses(text))
        if part.failing and _UNPUBLISHED.isdisjoint(part.slot_attributes)
    ]
    if not failing:
        return None

    def fixes() -> Iterator[Fix]:
        kept = " && ".join(
            f"({node.text})" for node in clauses(text) if node not in {part.node for part in failing}
        )
        yield edit_job(case, f"Drop {quoted(failing[0])}", {"Requirements": kept or "true"})

    return Reason(
        Outlook.BLOCKED,
        "It runs on the access point, and is matched against the schedd's own ad, "
        f"where {quoted(failing[0])} fails.",
        lambda: [traced(leaf) for part in failing for leaf in part.culprits()],
        fixes,
    )


@START.cause("not-yet-negotiated")
def about_to_start(case: Case) -> Reason:
    if case.origin or case.snapshot.now - case.since < 2 * case.point.knobs.number("SCHEDD_INTERVAL", 300):
        return Reason(Outlook.STARTING, "The schedd starts it when it next looks at its queue.")
    summary = (
        "It should have started. The schedd's own platform, cores, memory and disk are not published: "
        "compare its Requirements with those."
    )
    return Reason(
        Outlook.UNKNOWN,
        summary,
        lambda: [f"Requirements = {quoted(case.ad.expression('Requirements'), 400)}"],
    )
