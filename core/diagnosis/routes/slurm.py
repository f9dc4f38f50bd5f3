"""A grid job that the other scheduler has refused, keeps waiting, or has seen fail."""

import math
import re
import shlex
from collections.abc import Iterator

from poolwatch.core.diagnosis.results import Fix, Outlook, Who
from poolwatch.core.diagnosis.routes.copies import act_on_copy
from poolwatch.core.diagnosis.routes.fixes import amended, router_fix
from poolwatch.core.diagnosis.routes.stop import Stop
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import quote
from poolwatch.core.pool.jobs import Status
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing.grid import GridJob, submitted_ad
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.presence import is_copy
from poolwatch.core.routing.sbatch import EXTRA, Option, megabytes, minutes, options, partition_option
from poolwatch.core.routing.slurm import (
    Partition,
    SlurmJob,
    partitions,
    reason_command,
    site_command,
    slurm_job,
)
from poolwatch.core.routing.trail import Step, Trail
from poolwatch.core.routing.trail_lines import asked_partition, batch_words
from poolwatch.core.text import date, duration, listed, shortened, size

# Slurm's pending reasons, by pattern. The first that fits the start of a reason explains it.
_REASONS = {
    "None": (Outlook.WAITING, "Slurm has yet to consider it"),
    "Resources": (Outlook.WAITING, "it is next, and waits for nodes to come free"),
    "Priority": (Outlook.WAITING, "jobs of higher priority are ahead of it"),
    "JobHeld|launch failed requeued held": (Outlook.BLOCKED, "it is held there"),
    "PartitionTimeLimit": (Outlook.BLOCKED, "it asks for more time than the partition allows"),
    "Partition(Down|Inactive)": (Outlook.BLOCKED, "the partition starts no jobs"),
    "Partition|BadConstraints|MaxMemPerLimit": (
        Outlook.BLOCKED,
        "the partition cannot give what it asks for",
    ),
    "Invalid|.*NotAllowed": (Outlook.BLOCKED, "its account or QOS may not run there"),
    "DependencyNeverSatisfied": (Outlook.BLOCKED, "a job that it depends on has failed"),
    "(QOS|Assoc).*(Per(Job|Node)|Min(?!utes))": (
        Outlook.BLOCKED,
        "it breaks a limit that applies to each job",
    ),
    "ReqNodeNotAvail|Nodes required|NodeDown": (Outlook.UNKNOWN, "nodes that it needs are down or reserved"),
    "(QOS|Assoc).*(Minutes|Wall)": (Outlook.UNKNOWN, "its account or QOS has used up its time"),
    "QOS|Assoc|Max.*Per|Licenses": (Outlook.WAITING, "other jobs fill a limit that it shares"),
    "BeginTime": (Outlook.WAITING, "the time before which it may not start has not come"),
    "Dependency": (Outlook.WAITING, "it waits for a job that it depends on"),
    "Reservation": (Outlook.WAITING, "its reservation is not yet free"),
    "Prolog|Cleaning": (Outlook.WAITING, "Slurm is preparing to start it"),
}
_AWAITS_NODES = "None|Resources|Priority|ReqNodeNotAvail|Nodes required|NodeDown"
_UNFIT = ("PartitionConfig", "PartitionNodeLimit", "BadConstraints", "MaxMemPerLimit")
_SBATCH_ERROR = re.compile(
    r"sbatch: (?:error: )?(?:Batch job submission failed: )?(.*?)(?=-sbatch: |-Error from |-Try |\)$|$)"
)
# What sbatch's complaint is about, as the option that it concerns.
_CULPRITS = {
    "partition": "-p",
    "account": "-A",
    "time limit": "-t",
    "memory": "--mem",
    "gres": "--gres",
    "feature": "--constraint",
    "reservation": "--reservation",
    "qos": "--qos",
}


def subject(job: Leg) -> str:
    """What to call a grid job at the start of a sentence."""
    return (
        f"Job {job.name}, the copy made by route {job.ad.text('RouteName')},"
        if is_copy(job.ad)
        else "The job"
    )


def refused(snapshot: Snapshot, trail: Trail, job: Leg) -> Stop:
    reason, resource = job.ad.text("HoldReason"), GridJob.of(job.ad).resource
    complaints = _SBATCH_ERROR.findall(reason)
    complaint = complaints[0] if complaints else shortened(reason.rpartition("stderr:")[2].rstrip(")- "), 200)
    by, ad = "sbatch" if resource.is_slurm else resource.system, submitted_ad(snapshot, job)
    flags = tuple(flag for word, flag in _CULPRITS.items() if word in " ".join(complaints).lower())
    asked = options(ad) if resource.is_slurm else []
    known = partitions(snapshot, resource)
    blamed = [option for option in asked if option.text.startswith(flags)]
    evidence = [f"HoldReason: {reason}", *_given(trail, blamed or asked)]
    if known and "-p" in flags:
        evidence.append(f"Slurm has the partitions {listed((each.name for each in known), 12)}.")
    if known and "--mem" in flags:
        evidence.append(f"Slurm's largest node has {size(max(each.megabytes for each in known))}.")
    fixes = list(_other_partition(trail, job, ad, known)) if "invalid partition" in reason.lower() else []
    what = "".join(f"{option.attributes[0]} of " for option in blamed[-1:])
    advice = f"Correct {what}job {job.name} with condor_qedit, then release it."
    return Stop(
        "batch-submit-refused",
        Outlook.BLOCKED,
        f"{subject(job)} is held because {by} refused it: {complaint.rstrip('.')}.",
        at=(Step.BATCH, f"{by} refused it: {complaint}"),
        evidence=[*evidence, act_on_copy(job)],
        fixes=fixes or [Fix(advice, "user", job.command("condor_release"))],
    )


def _given(trail: Trail, asked: list[Option]) -> Iterator[str]:
    for option in asked:
        attribute = option.attributes[0]
        yield f"sbatch was given {option.text}, from {attribute}{_set_by(trail, attribute)}."


def _other_partition(trail: Trail, job: Leg, ad: Ad, known: list[Partition]) -> Iterator[Fix]:
    asked, attribute = partition_option(options(ad))
    if not attribute or attribute.endswith(EXTRA):
        return
    fitting = [each for each in known if each.fits(minutes(ad), megabytes(ad))]
    # A misspelling is likelier than a guess at a partition that never was.
    best = max(fitting, key=lambda each: (sorted(each.name) == sorted(asked), each.is_default), default=None)
    value, where = (
        (quote(best.name), f"partition {best.name}") if best else ('""', "Slurm's default partition")
    )
    command = f"{job.command('condor_qedit', attribute, value)} && {job.command('condor_release')}"
    yield Fix(f"Send job {job.name} to {where}, and release it.", "user", command)
    if trail.router and trail.route and _set_by(trail, attribute):
        edit = amended(trail.router, trail.route, f"SET {attribute} {value}")
        yield router_fix(edit, f"Have route {trail.route.name} send later jobs there too.")


def _set_by(trail: Trail, attribute: str) -> str:
    writer = trail.writer(attribute)
    return f", which route {writer[0].name} sets" if writer and writer[0] is trail.route else ""


def pending(snapshot: Snapshot, trail: Trail, job: Leg) -> Stop:
    grid, at = GridJob.of(job.ad), (Step.BATCH, batch_words(snapshot, job))
    found = slurm_job(snapshot, job) if grid.resource.is_slurm else "HTCondor is never told it"
    waits = f"{subject(job)} waits in {grid.resource.system} as job {grid.remote_id}"
    if not isinstance(found, SlurmJob):
        if grid.resource.is_slurm:
            waits += f", having asked for {asked_partition(snapshot, job)}"
        return Stop(
            "pending-in-batch-system",
            Outlook.UNKNOWN,
            f"{waits}; only {grid.resource.system} knows why.",
            at=at,
            evidence=[f"GridJobStatus is {job.ad.text('GridJobStatus', 'not yet known')}."],
            fixes=[Fix("Ask for the reason at the site.", "user", _remote_command(grid))],
            unchecked=[f"{grid.resource.system}'s own reason: {found}"],
        )
    if found.state != "PENDING":
        summary = (
            f"{subject(job)} is {found.state} in Slurm as job {found.id}; HTCondor has yet to hear of that."
        )
        return Stop(
            "in-transit",
            Outlook.STARTING if found.state in ("RUNNING", "CONFIGURING") else Outlook.UNKNOWN,
            summary,
            at=at,
        )
    outlook, meaning = _meaning(found, partitions(snapshot, grid.resource))
    is_word = " " not in found.reason
    why = f" for the reason {found.reason}: {meaning}" if is_word else f" because {meaning}"
    evidence, fixes = _remedies(snapshot, trail, job, found) if outlook is not Outlook.WAITING else ([], [])
    return Stop(
        "pending-in-batch-system",
        outlook,
        f"{waits}, in partition {found.partition},{why}.",
        at=at,
        evidence=[
            "" if is_word else f"Slurm says: {found.reason}",
            *evidence,
            f"Slurm expects to start it at {date(found.start)}." if found.start else "",
        ],
        fixes=fixes,
    )


def failed(snapshot: Snapshot, job: Leg) -> Stop | None:
    """A job that HTCondor has as running or completed. The blahp may pass on nothing of a bad end."""
    grid = GridJob.of(job.ad)
    found = slurm_job(snapshot, job) if grid.resource.is_slurm and job.status is not Status.REMOVED else ""
    if not (isinstance(found, SlurmJob) and found.ended_badly):
        return None
    ended = f"ended as {found.state} in Slurm, where it is job {found.id}"
    heard = "has yet to hear of that"
    if job.status is Status.COMPLETED:
        heard = f"has it as completed, with exit code {job.ad.integer('ExitCode')}"
    command = site_command(grid, "scontrol", "show", "job", found.id)
    # The trail of a copy that has left the queue stops at the copy.
    is_past = job.ended and is_copy(job.ad)
    return Stop(
        "failed-in-batch-system",
        Outlook.NOT_IDLE,
        f"{subject(job)} {ended}; HTCondor {heard}.",
        at=(Step.COPY, f"{job.name} {ended}") if is_past else (Step.BATCH, batch_words(snapshot, job)),
        fixes=[Fix("See how it ended, before Slurm forgets it.", "user", command)],
    )


def _meaning(job: SlurmJob, known: list[Partition]) -> tuple[Outlook, str]:
    own = next((each for each in known if each.name == job.partition), None)
    if own and own.is_out_of_service and re.match(_AWAITS_NODES, job.reason):
        return Outlook.BLOCKED, "every node of the partition is down or drained"
    # Slurm also blames the nodes when it merely saves them for a job that is ahead in another partition.
    if own and own.is_whole and job.reason.startswith("Nodes required"):
        return Outlook.WAITING, "its nodes, none of which is down, are kept for jobs that are ahead of it"
    meanings = (meaning for pattern, meaning in _REASONS.items() if re.match(pattern, job.reason))
    return next(meanings, (Outlook.UNKNOWN, "it waits for something that `man squeue` explains"))


def _remote_command(grid: GridJob) -> str | None:
    if grid.resource.is_slurm:
        return reason_command(grid)
    if grid.resource.kind == "condor":
        _, schedd, pool, *_ = grid.resource.words
        return shlex.join(["poolwatch", "why", "--pool", pool, f"{schedd}#{grid.remote_id}"])
    return None


def _remedies(snapshot: Snapshot, trail: Trail, job: Leg, found: SlurmJob) -> tuple[list[str], list[Fix]]:
    """The job is Slurm's now, so an edit in HTCondor would not reach it."""
    grid = GridJob.of(job.ad)
    if found.reason.startswith(("JobHeld", "launch")):
        who: Who = "user" if found.reason == "JobHeldUser" else "admin"
        return [], [Fix("Release it in Slurm.", who, site_command(grid, "scontrol", "release", found.id))]
    known, asked, memory = partitions(snapshot, grid.resource), found.minutes, megabytes(job.ad)
    evidence, fixes = [], []
    own = next((each for each in known if each.name == found.partition), None)
    if own and asked > own.minutes:
        source = f" (BatchRuntime{_set_by(trail, 'BatchRuntime')})" if minutes(job.ad) == asked else ""
        wanted = duration(60 * asked) if math.isfinite(asked) else "unlimited time"
        evidence.append(f"It asks for {wanted}{source}, and {own.name} allows {duration(60 * own.minutes)}.")
    if own and memory > own.megabytes:
        evidence.append(
            f"It asks for {size(memory)}, and the largest node of {own.name} has {size(own.megabytes)}."
        )
    if not evidence and found.reason.startswith(_UNFIT):
        evidence += _given(trail, options(submitted_ad(snapshot, job)))
    update = ["update", f"JobId={found.id}"]
    other = next((each for each in known if each is not own and each.fits(asked, memory)), None)
    if other and own and not own.fits(asked, memory):
        command = site_command(grid, "scontrol", *update, f"Partition={other.name}")
        fixes.append(
            Fix(f"Move it to partition {other.name}, which allows what it asks for.", "user", command)
        )
    if own and asked > own.minutes:
        command = site_command(grid, "scontrol", *update, f"TimeLimit={own.minutes:.0f}")
        fixes.append(
            Fix(f"Cut its time to {duration(60 * own.minutes)}, if it can end by then.", "user", command)
        )
    if own and not own.is_up:
        command = site_command(grid, "scontrol", "update", f"PartitionName={own.name}", "State=UP")
        fixes.append(Fix(f"Open partition {own.name}, unless it is closed on purpose.", "admin", command))
    if own and own.is_out_of_service:
        command = site_command(grid, "sinfo", "--list-reasons", "--partition", own.name)
        fixes.append(Fix("See why the nodes are out of service, and resume them.", "admin", command))
    look = Fix(
        "See what Slurm has against it.", "admin", site_command(grid, "scontrol", "show", "job", found.id)
    )
    return evidence, fixes or [look]
