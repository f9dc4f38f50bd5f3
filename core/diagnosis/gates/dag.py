"""A DAGMan job that has nodes yet to submit."""

import math
import shlex
from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.clock import matches_after
from poolwatch.core.diagnosis.mismatch import Terms
from poolwatch.core.diagnosis.phrases import traced
from poolwatch.core.diagnosis.remedies import schedd_command
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.negotiation.requests import needs_a_slot
from poolwatch.core.pool.jobs import JobSet, Status
from poolwatch.core.text import duration, listed, number, plural, shortened

GATE = Gate("Job")

_HALTED = 6
_STALE = 10
_NODE_STATES = {
    "Done": "done",
    "Postrun": "in a POST script",
    "Queued": "queued",
    "Prerun": "in a PRE script",
    "Ready": "ready",
    "Unready": "unready",
    "Failed": "failed",
}


@GATE.cause("dag-waiting")
def halted(case: Case) -> Reason | None:
    if case.job.status is not Status.RUNNING or case.ad.integer("DAG_Status") != _HALTED:
        return None
    resume = f"htcondor dag resume {case.job.cluster}"
    return Reason(
        Outlook.BLOCKED,
        "The DAG is halted, so DAGMan submits no more nodes, and gives up once the queued ones end.",
        lambda: [f"DAG_Status = {_HALTED}"],
        lambda: [
            Fix("Remove any .halt file beside the DAG file, then resume it on its host", "user", resume)
        ],
    )


@GATE.cause("dag-waiting")
def dag_waiting(case: Case) -> Reason | None:
    if "dag_nodestotal" not in case.ad or case.job.status is not Status.RUNNING:
        return None
    count = {kind: case.ad.integer(f"DAG_Nodes{kind}") for kind in _NODE_STATES}
    if not any(count[kind] for kind in ("Ready", "Unready", "Prerun", "Postrun")):
        return None
    scripts = [
        f"{plural(count[kind], 'node')} {_NODE_STATES[kind]}" for kind in ("Prerun", "Postrun") if count[kind]
    ]
    nodes = [job for job in case.point.queue.sets if job.ad.integer("DAGManJobId") == case.job.cluster]
    trouble = {job: why for job in nodes if (why := _trouble(case, job))}
    stuck = list(trouble)
    throttle = _throttle(case, count["Queued"]) if count["Ready"] else ""
    if count["Ready"]:
        # An older DAGMan does not publish that it is halted.
        halt = ", a halt file" if case.point.queue.schedd.release < (24, 0) else ""
        unseen = f"the MAXJOBS of a category{halt}, a submission that fails (see .dagman.out) or its own pace"
        why = f"{plural(count['Ready'], 'node')} ready to submit, held back by {throttle or unseen}"
    elif scripts and not stuck:
        why = listed(scripts)
    else:
        why = (
            f"{plural(count['Unready'], 'node')} waiting for parents. Of those in the queue, "
            f"{listed(map(_node, stuck or nodes)) or 'there is none'}"
        )

    def evidence() -> Iterator[str]:
        yield "Nodes: " + ", ".join(f"{number(n)} {_NODE_STATES[kind]}" for kind, n in count.items() if n)
        if (age := case.snapshot.now - case.ad.number("DAG_AdUpdateTime", case.snapshot.now)) > _STALE:
            yield f"DAGMan published those counts {duration(age)} ago"
        for job in (stuck or nodes)[:5]:
            yield _node(job) + (f": {trouble[job]}" if job in trouble else "")

    def fixes() -> Iterator[Fix]:
        for job in stuck[:1]:
            node = job.ad.text("DAGNodeName")
            if job.status is Status.HELD:
                command = schedd_command(case, "condor_release", job.id)
                yield Fix(f"Mend what holds node {node}, then release it", "user", command)
            else:
                yield Fix(f"Mend the job of node {node}", "user", shlex.join(["poolwatch", "why", job.key]))
        if count["Failed"]:
            yield Fix(
                "Mend what the .dagman.out file says failed; once it ends, submit the DAG again", "user"
            )
        if throttle and not stuck:
            yield Fix(f"Wait for a node to end, or raise {throttle.partition(' ')[0]}", "user")

    summary = f"DAGMan runs, with {why}."
    if count["Failed"]:
        summary += f" {plural(count['Failed'], 'node')} failed, so the DAG will end unfinished."
    for job in [job for job in stuck if count["Ready"] or job.status is not Status.HELD][:1]:
        summary += (
            f" Node {job.ad.text('DAGNodeName')} will not start unaided: {shortened(trouble[job], 160)}."
        )
    return Reason(blocked_if(stuck or count["Failed"]), summary, evidence, fixes, () if scripts else nodes)


def _trouble(case: Case, job: JobSet) -> str:
    """Why a node's job will never run as things stand, if it is held or fits no machine."""
    if job.status is Status.HELD:
        return job.ad.text("HoldReason", "it is held")
    if (
        job.status is not Status.IDLE
        or not needs_a_slot(job)
        or case.point.flocks_to
        or not case.offers.slots
    ):
        return ""
    node = Case(case.snapshot, case.forecast, job)
    if node.problem or node.able or matches_after(node):
        return ""
    terms = Terms.of(node)
    clauses = (traced(term.clause) for term in terms.hopeless or terms.conflict)
    return f"no machine meets {listed(clauses)}" if not terms.passing else ""


def _node(job: JobSet) -> str:
    return f"{job.ad.text('DAGNodeName', 'a node')} (job {job.id}) is {job.status.name.lower()}"


def _throttle(case: Case, queued: int) -> str:
    for knob, used in (("DAGMan_MaxJobs", queued), ("DAGMan_MaxIdle", case.ad.integer("DAG_JobsIdle"))):
        if 0 < (most := case.ad.integer(knob)) <= used:
            return f"{knob} = {number(most)}"
    sets = case.point.queue.sets
    own = [job for job in sets if job.ad.get("user") == case.ad.get("user")]
    for knob, jobs in (("MAX_JOBS_PER_OWNER", own), ("MAX_JOBS_SUBMITTED", sets)):
        if (cap := case.point.knobs.number(knob, math.inf)) <= sum(job.count for job in jobs):
            return f"{knob} = {number(cap)}, at which the schedd refuses its submissions"
    return ""
