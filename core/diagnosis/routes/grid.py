"""A grid job, routed or not, that the other scheduler has not accepted."""

import re

from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.diagnosis.routes.copies import act_on_copy
from poolwatch.core.diagnosis.routes.fixes import amended, router_fix
from poolwatch.core.diagnosis.routes.slurm import pending, refused, subject
from poolwatch.core.diagnosis.routes.stop import Stop, waited
from poolwatch.core.pool.expression import quote
from poolwatch.core.pool.jobs import Status
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing.grid import (
    BATCH_SYSTEMS,
    GAHP_FAILED,
    GridJob,
    Outage,
    Resource,
    grid_ad,
    grid_queue,
)
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.settings import settings
from poolwatch.core.routing.trail import Step, Trail
from poolwatch.core.text import date, duration, number, plural, shortened

LIMIT = "GRIDMANAGER_MAX_SUBMITTED_JOBS_PER_RESOURCE"

_UNREACHABLE = re.compile(
    r"unable to contact slurm controller|socket timed out|zero bytes were transmitted|munge|"
    r"failed to (start|initialize) gahp|sbatch: (command not found|no such file)|configuration source",
    re.IGNORECASE,
)
_SUBMIT_FAILED = re.compile(
    r"submission command failed|attempts to submit failed|no job id in submission", re.IGNORECASE
)
_GRIDMANAGER_START = 60
"""Seconds in which a schedd starts a gridmanager, and that takes up a new job."""


def grid_stop(snapshot: Snapshot, trail: Trail, job: Leg) -> Stop | None:
    """None for a job that is held for a reason that any job might have."""
    grid = GridJob.of(job.ad)
    if job.status is Status.HELD:
        return _held(snapshot, trail, job, grid)
    if "gridresourceunavailabletime" in job.ad and (
        outage := grid_queue(snapshot, job.place).outages.get(grid.resource.text)
    ):
        return _down(snapshot, job, grid, outage)
    return pending(snapshot, trail, job) if grid.remote_id else _unsubmitted(snapshot, job, grid.resource)


def _held(snapshot: Snapshot, trail: Trail, job: Leg, grid: GridJob) -> Stop | None:
    reason, resource = job.ad.text("HoldReason"), grid.resource
    if job.ad.integer("HoldReasonCode"):
        return None
    release = job.command("condor_release")
    if _UNREACHABLE.search(reason):
        return Stop(
            "grid-resource-down",
            Outlook.BLOCKED,
            f"{subject(job)} was held because {resource.text} could not be reached when it was submitted.",
            at=(Step.GRIDMANAGER, f"could not reach {resource.text}"),
            evidence=[f"HoldReason: {reason}", act_on_copy(job)],
            fixes=[Fix(f"Once {resource.system} answers again, release job {job.name}.", "admin", release)],
        )
    if _SUBMIT_FAILED.search(reason):
        return refused(snapshot, trail, job)
    if "removed from batch queue" in reason:
        return Stop(
            "held",
            Outlook.BLOCKED,
            f"{subject(job)} is held because it was cancelled in {resource.system}.",
            at=(Step.BATCH, "the job was cancelled there"),
            evidence=[f"HoldReason: {reason}", act_on_copy(job)],
            fixes=[Fix(f"Release job {job.name} to submit it again.", "user", release)],
        )
    return None if resource.is_known else _unknown_resource(trail, job, resource)


def _unknown_resource(trail: Trail, job: Leg, resource: Resource) -> Stop:
    fixes: list[Fix | None] = [
        Fix("Correct GridResource. For Slurm it is `batch slurm`.", "admin" if trail.route else "user")
    ]
    if resource.kind in BATCH_SYSTEMS:
        meant = quote(f"batch {resource.text}")
        command = f"{job.command('condor_qedit', 'GridResource', meant)} && {job.command('condor_release')}"
        fixes = [Fix(f"Set GridResource of job {job.name} to {meant}, and release it.", "user", command)]
        if trail.router and trail.route:
            edit = amended(trail.router, trail.route, f"GridResource = {meant}")
            fixes.append(router_fix(edit, f"Correct route {trail.route.name} for later jobs."))
    lacks = f'has no handler for GridResource "{resource.text}"' if resource.text else "got no GridResource"
    return Stop(
        "batch-submit-refused",
        Outlook.BLOCKED,
        f"{subject(job)} is held because the gridmanager {lacks}.",
        at=(Step.GRIDMANAGER, lacks),
        evidence=[f"HoldReason: {job.ad.text('HoldReason')}", act_on_copy(job)],
        fixes=fixes,
    )


def _down(snapshot: Snapshot, job: Leg, grid: GridJob, outage: Outage) -> Stop:
    evidence, fix = outage_advice(snapshot, outage)
    stale = f"{grid.resource.system} had it as job {grid.remote_id}, and may have started it since."
    return Stop(
        "grid-resource-down",
        Outlook.BLOCKED,
        f"{subject(job)} waits because {outage_words(outage)}.",
        at=(Step.GRIDMANAGER, f"{grid.resource.text} is down" + f": {outage.reason}" * bool(outage.reason)),
        evidence=[*evidence, stale if grid.remote_id else "Nothing has been submitted for this job."],
        fixes=[fix],
    )


def outage_words(outage: Outage) -> str:
    said = shortened(outage.reason, 160)
    why = "the gridmanager cannot start its GAHP" if outage.code == GAHP_FAILED else said
    return f"{outage.resource.text} is down" + f": {why}" * bool(why)


def outage_advice(snapshot: Snapshot, outage: Outage) -> tuple[list[str], Fix]:
    resource, host = outage.resource, outage.place.name
    evidence = [
        f"It has been down since {date(outage.since)}, for {plural(outage.jobs, 'job')} of schedd {host}.",
        f"The gridmanager says: {outage.reason}"
        if outage.reason
        else "The gridmanager's ad gives no reason yet; GridmanagerLog does.",
    ]
    if outage.code == GAHP_FAILED and resource.kind == "batch" and not resource.login:
        path = settings(snapshot, outage.place.schedd).text("BATCH_GAHP", "a path that could not be read")
        return evidence, Fix(f"On {host}, make the blahp run: BATCH_GAHP names {path}.", "admin")
    if resource.login:
        return evidence, Fix(f"Mend the ssh login to {resource.login}, or the batch system there.", "admin")
    if resource.is_slurm:
        return evidence, Fix(f"Check from {host} that Slurm's controller answers.", "admin", "scontrol ping")
    if resource.kind == "batch":
        return evidence, Fix(f"On {host}, make the commands of {resource.system} work.", "admin")
    return evidence, Fix(f"Mend {resource.system}, or the credential that the jobs show it.", "admin")


def _unsubmitted(snapshot: Snapshot, job: Leg, resource: Resource) -> Stop:
    if "$$(" in resource.text:
        summary = f"{subject(job)} has not been submitted; a match must first fill in {resource.text}."
        unchecked = ["the match of a grid job with a site's ad, which poolwatch does not model"]
        return Stop(
            "in-transit",
            Outlook.UNKNOWN,
            summary,
            at=(Step.GRIDMANAGER, "awaits a match"),
            unchecked=unchecked,
        )
    if limited := _limited(snapshot, job, resource):
        return limited
    if waited(job) < _GRIDMANAGER_START:
        summary = f"{subject(job)} is being handed to {resource.text} by the gridmanager."
        return Stop(
            "in-transit",
            Outlook.STARTING,
            summary,
            at=(Step.GRIDMANAGER, f"is submitting it to {resource.text}"),
        )
    idle, owner = duration(waited(job)), job.ad.text("Owner")
    if job.ad.text("Managed") != "External":
        program = settings(snapshot, job.place.schedd).text("GRIDMANAGER", "a path that could not be read")
        advice = f"See SchedLog and GridmanagerLog.{owner} on {job.place.name} for why it does not run."
        return Stop(
            "grid-resource-down",
            Outlook.BLOCKED,
            f"{subject(job)} has been idle for {idle}, and no gridmanager has taken it up.",
            at=(Step.GRIDMANAGER, "none has taken the job up"),
            evidence=[f"The schedd starts one for {owner}; GRIDMANAGER names {program}."],
            fixes=[Fix(advice, "admin")],
        )
    return Stop(
        "in-transit",
        Outlook.UNKNOWN,
        f"{subject(job)} has been with the gridmanager for {idle}, "
        f"and {resource.text} has neither accepted nor refused it.",
        at=(Step.GRIDMANAGER, f"has no answer from {resource.text}"),
        unchecked=[f"what the gridmanager waits for, which only GridmanagerLog.{owner} shows"],
    )


def _limited(snapshot: Snapshot, job: Leg, resource: Resource) -> Stop | None:
    owner, knobs = job.ad.text("Owner"), settings(snapshot, job.place.schedd)
    knob = own if knobs.text(own := f"{LIMIT}_{resource.kind.upper()}") else LIMIT
    advertised = grid_ad(snapshot, job).integer("JobLimit")
    limit = int(knobs.number(knob, 0)) or advertised
    queue = grid_queue(snapshot, job.place)
    submitted = queue.submitted[owner, resource.text]
    # A gridmanager reads the limit only once. Its ad is minutes old, so it counts only if the queue agrees.
    is_outdated = 0 < advertised == submitted < limit
    if not (is_outdated or 0 < limit <= submitted):
        return None
    renew = f"end the condor_gridmanager of {owner} on {job.place.name}; the schedd starts another"
    if is_outdated:
        rule, limit = f"it keeps the limit it began with, though {knob} is now {number(limit)}", advertised
        fix = Fix(f"To have the setting read, {renew}.", "admin")
    else:
        rule, enough = f"{knob} is {number(limit)}", submitted + queue.unsubmitted[owner, resource.text]
        advice = f"Raise the limit to {number(enough)}. Then {renew}."
        fix = Fix(advice, "admin", f"{knob} = {enough}", daemon="schedd")
    return Stop(
        "route-throttled",
        Outlook.WAITING,
        f"{subject(job)} is kept back by the gridmanager: {owner} has {plural(submitted, 'job')} "
        f"at {resource.text}, and {rule}.",
        at=(Step.GRIDMANAGER, f"{number(submitted)} of {number(limit)} jobs are submitted"),
        fixes=[fix],
    )
