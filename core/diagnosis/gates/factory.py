"""A job that its factory has not made yet."""

import math
from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.remedies import schedd_command
from poolwatch.core.diagnosis.results import Fix
from poolwatch.core.pool.jobs import ACTIVE, JobSet, Status
from poolwatch.core.text import number, plural

GATE = Gate("Job", applies=lambda case: "procid" not in case.ad and "jobmaterializenextprocid" in case.ad)


def _limit_reached(case: Case, made: list[JobSet]) -> tuple[str, Fix] | None:
    ad, knobs = case.ad, case.point.knobs
    queued = sum(job.count for job in made)
    waiting = sum(job.count for job in made if job.status not in ACTIVE)
    resubmit = Fix("Wait for its earlier jobs, or submit with a higher max_materialize or max_idle", "user")
    for name, count, state in (("Limit", queued, "queued"), ("MaxIdle", waiting, "idle or held")):
        if count >= (most := ad.number(f"JobMaterialize{name}", math.inf)):
            return (
                f"it has {plural(count, 'job')} {state} and JobMaterialize{name} is {number(most)}",
                resubmit,
            )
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
    release = schedd_command(case, "condor_release", str(case.job.cluster))
    why, fix = _limit_reached(case, made) or (
        "it makes jobs in order",
        Fix("Wait for its earlier jobs", "user"),
    )
    if paused:
        reason = " ".join(ad.text("JobMaterializePauseReason", f"JobMaterializePaused = {paused}").split())
        why, fix = f"it is paused ({reason})", Fix("Resume the factory", "user", release)
        if reason.lower().startswith("failed"):
            fix = Fix("Correct the submit file, and submit the remaining jobs anew", "user")
    elif held:
        why += f". Held, and counting against that: {plural(sum(job.count for job in held), 'job')}"
        fix = Fix("Mend what holds its jobs, then release them", "user", release)

    def evidence() -> Iterator[str]:
        yield f"The next job to be made is {case.job.cluster}.{ad.integer('JobMaterializeNextProcId')}"
        yield from (f"Job {job.id} is held: {job.ad.text('HoldReason')}" for job in held[:2])

    summary = f"The factory of cluster {case.job.cluster} has not made this job yet: {why}."
    return Reason(blocked_if(paused or (made and len(held) == len(made))), summary, evidence, lambda: [fix])
