"""A job that its factory has not made yet."""

import math
from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.remedies import schedd_command
from poolwatch.core.diagnosis.results import Fix
from poolwatch.core.pool.jobs import JobSet, Status
from poolwatch.core.text import number, plural

GATE = Gate("Job", applies=lambda case: "procid" not in case.ad and "jobmaterializenextprocid" in case.ad)

_ALLOW = "SCHEDD_ALLOW_LATE_MATERIALIZE"
_LEAVING = 2
"""Seconds in which a job that has ended is gone, unless it asks to stay."""


def _limit_reached(case: Case, made: list[JobSet]) -> tuple[str, Fix] | None:
    ad, knobs = case.ad, case.point.knobs
    queued = sum(job.count for job in made)
    waiting = sum(job.count for job in made if job.status in (Status.IDLE, Status.HELD))
    for name, command, count, state in (
        ("JobMaterializeLimit", "max_materialize", queued, "queued"),
        ("JobMaterializeMaxIdle", "max_idle", waiting, "idle or held"),
    ):
        if count >= (most := ad.number(name, math.inf)):
            edit = schedd_command(case, "condor_qedit", str(case.job.cluster), name, str(2 * count or 1))
            why = f"it has {plural(count, 'job')} {state} and {name} is {number(most)}"
            return why, Fix(f"Raise its {command}", "user", edit)
    sets = case.point.queue.sets
    owned = sum(job.count for job in sets if job.ad.get("user") == ad.get("user"))
    for knob, count, whose in (
        ("MAX_MATERIALIZED_JOBS_PER_CLUSTER", queued, "it has"),
        ("MAX_JOBS_PER_SUBMISSION", queued, "it has"),
        # The schedd counts the factory's own jobs twice against this one.
        ("MAX_JOBS_PER_OWNER", owned + queued, f"counting its own twice, {ad.text('Owner')} has"),
        ("MAX_JOBS_SUBMITTED", sum(job.count for job in sets), f"{case.point.name} has"),
    ):
        if count >= (most := knobs.number(knob, math.inf)):
            fix = Fix("Raise the limit", "admin", f"{knobs.set_as(knob)} = {int(2 * count)}", daemon="schedd")
            return f"{whose} {plural(count, 'job')} queued and {knob} is {number(most)}", fix
    return None


@GATE.cause("not-materialized")
def not_materialized(case: Case) -> Reason:
    ad, made = case.ad, case.point.queue.by_cluster.get(case.job.cluster, [])
    paused, held = ad.integer("JobMaterializePaused"), [job for job in made if job.status is Status.HELD]
    ended = [
        job
        for job in made
        if job.status is Status.COMPLETED
        and case.snapshot.now - job.ad.number("EnteredCurrentStatus") > _LEAVING
    ]
    release = schedd_command(case, "condor_release", str(case.job.cluster))
    limit = _limit_reached(case, made)
    why, fix = limit or ("it makes jobs in order", Fix("Wait for its earlier jobs", "user"))
    if paused:
        reason = " ".join(ad.text("JobMaterializePauseReason", f"JobMaterializePaused = {paused}").split())
        why, fix = f"it is paused ({reason})", Fix("Resume the factory", "user", release)
        if reason.lower().startswith("failed"):
            fix = Fix("Correct the submit file, and submit the remaining jobs anew", "user")
    elif not case.point.knobs.flag(_ALLOW, True):
        paused, why = 1, f"{_ALLOW} is false"
        fix = Fix("Allow factories again", "admin", f"{_ALLOW} = true", daemon="schedd")
    elif held and limit:
        why += f". Held, and counting against that: {plural(sum(job.count for job in held), 'job')}"
        fix = Fix("Mend what holds its jobs, then release them", "user", release)
    fixes = [fix]
    if ended and limit and not paused:
        why += f". Ended, but kept by leave_in_queue: {plural(sum(job.count for job in ended), 'job')}"
        edit = schedd_command(case, "condor_qedit", str(case.job.cluster), "LeaveJobInQueue", "false")
        fixes.append(Fix("Fetch any spooled output, then let ended jobs leave the queue", "user", edit))

    def evidence() -> Iterator[str]:
        yield f"The next job to be made is {case.job.cluster}.{ad.integer('JobMaterializeNextProcId')}"
        yield from (f"Job {job.id} is held: {job.ad.text('HoldReason')}" for job in held[:2])

    summary = f"The factory of cluster {case.job.cluster} has not made this job yet: {why}."
    moving = [job for job in made if job not in ended]
    stuck = paused or (limit and made and not moving)
    return Reason(blocked_if(stuck), summary, evidence, lambda: fixes, moving if limit else ())
