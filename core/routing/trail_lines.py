"""A trail in lines: one for each link, with the broken one marked."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.core.pool.jobs import Status
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Line, Link, Mark, Section
from poolwatch.core.routing.grid import GridJob, submitted_ad
from poolwatch.core.routing.history import was_lost
from poolwatch.core.routing.links import claimant
from poolwatch.core.routing.logs import timeline
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.presence import is_copy
from poolwatch.core.routing.sbatch import options, partition_option
from poolwatch.core.routing.slurm import SlurmJob, slurm_job
from poolwatch.core.routing.trail import Step, Trail
from poolwatch.core.text import date, duration, plural

TRAIL = "Trail"
_LABELS = {
    Step.ROUTER: "Router",
    Step.ROUTE: "Route",
    Step.COPY: "Routed job",
    Step.GRIDMANAGER: "Gridmanager",
}
_MOST_ATTEMPTS = 10
_MOST_EVENTS = 60


class Break(Struct, frozen=True):
    """Where a job has stopped, in a few words."""

    step: Step
    mark: Mark
    words: str


def links(snapshot: Snapshot, trail: Trail, broken: Break | None) -> dict[Step, Line]:
    """Each link that the job has reached, in order."""
    found = {step: Line(text, mark=Mark.PASS, link=link) for step, text, link in _reached(snapshot, trail)}
    if broken:
        found = {step: line for step, line in found.items() if step <= broken.step}
        found[broken.step] = replace(found.get(broken.step, Line("")), text=broken.words, mark=broken.mark)
    system = GridJob.of(trail.job.ad).resource.system if trail.job else ""
    batch = "Slurm" if system == "Slurm" else "Remote"
    return {step: replace(line, label=_LABELS.get(step, batch)) for step, line in sorted(found.items())}


def trail_section(
    snapshot: Snapshot, trail: Trail, broken: Break | None, copies: Sequence[Leg], problem: str
) -> Section:
    """`copies` are all the attempts. One that has ended is shown as such, even if it was asked about."""
    current = None if trail.source and trail.job and trail.job.ended else trail.job
    found = links(snapshot, replace(trail, job=current), broken)
    lines = [
        *_source_lines(snapshot, trail),
        *(line for step, line in found.items() if step < Step.COPY),
        *_attempt_lines(copies, current),
        *(line for step, line in found.items() if step >= Step.COPY),
    ]
    if problem:
        lines.append(Line(f"earlier attempts may be missing: {problem}", "History", Mark.UNCHECKED))
    return Section(TRAIL, tuple(lines))


def logs_section(snapshot: Snapshot, trail: Trail, copies: Sequence[Leg]) -> Section:
    found = timeline(snapshot, trail.router, trail.source, copies[-_MOST_ATTEMPTS:])
    left_out = len(found.events) - _MOST_EVENTS
    lines = [Line(f"{plural(left_out, 'earlier line')} left out")] if left_out > 0 else []
    for event in found.events[-_MOST_EVENTS:]:
        text = f"{event.daemon}: {event.text}" + (f" (×{event.count})" if event.count > 1 else "")
        lines.append(Line(text, date(event.time), Mark.FAIL if event.is_fault else Mark.NONE))
    if trail.router and not found.problems and not any(event.daemon == "router" for event in found.events):
        lines.append(Line("The router logs a job's ordinary steps only with JOB_ROUTER_DEBUG = D_ALWAYS:2."))
    lines += [Line(problem, mark=Mark.UNCHECKED) for problem in found.problems]
    return Section("Logs", tuple(lines) or (Line("The end of the log has no line about this job."),))


def asked_partition(snapshot: Snapshot, job: Leg) -> str:
    name, _ = partition_option(options(submitted_ad(snapshot, job)))
    return f"partition {name}" if name else "the default partition"


def state_words(job: Leg, now: float) -> str:
    status = job.status.name.lower()
    return f"{status} at {date(job.since)}" if job.ended else f"{status} for {duration(now - job.since)}"


def _reached(snapshot: Snapshot, trail: Trail) -> Iterator[tuple[Step, str, Link | None]]:
    job, router = trail.job, trail.router
    if router and not router.trouble:
        yield (
            Step.ROUTER,
            router.title + (f", to schedd {router.destination.title}" * router.spans_schedds),
            None,
        )
    if not job:
        return
    if is_copy(job.ad):
        target = (
            f" to {trail.route.target}" if trail.route else ", which the router no longer has" * bool(router)
        )
        yield (
            Step.ROUTE,
            trail.route_name + target,
            Link("routes", (trail.route_name,)) if trail.route else None,
        )
        yield Step.COPY, f"{job.name}, {state_words(job, snapshot.now)}", job.link
    grid = GridJob.of(job.ad)
    if job.is_grid and grid.remote_id:
        through = " through the blahp" if grid.resource.kind == "batch" else ""
        yield Step.GRIDMANAGER, f"submitted it to {grid.resource.text}{through}", None
        yield Step.BATCH, batch_words(snapshot, job), None


def batch_words(snapshot: Snapshot, job: Leg) -> str:
    """The job in the other scheduler: as Slurm has it if that is in reach, or else as HTCondor last heard."""
    grid = GridJob.of(job.ad)
    heard = job.ad.text("GridJobStatus") or job.status.name
    if not grid.resource.is_slurm:
        return f"job {grid.remote_id} at {grid.resource.system}, last heard of as {heard}"
    found = slurm_job(snapshot, job)
    if not isinstance(found, SlurmJob):
        return f"job {grid.remote_id}, asked for {asked_partition(snapshot, job)}, last heard of as {heard}"
    detail = f" ({found.reason})" if found.state == "PENDING" else f" on {found.nodes}" * bool(found.nodes)
    return f"job {found.id}, partition {found.partition}, {found.state}{detail}"


def _source_lines(snapshot: Snapshot, trail: Trail) -> Iterator[Line]:
    source, job = trail.source, trail.job
    if source:
        claim = f", claimed by {name}" if (name := claimant(source.ad)) else ""
        yield Line(
            f"{source.name}, {state_words(source, snapshot.now)}{claim}",
            "Source job",
            Mark.PASS,
            link=source.link,
        )
    elif job and is_copy(job.ad):
        where = "is in no queue or history that was read" if trail.router else "is in another pool"
        text = f"{job.ad.text('RoutedFromJobId')} of router {job.ad.text('RoutedBy')} {where}"
        yield Line(text, "Source job", Mark.UNCHECKED)
    elif job:
        yield Line(
            f"{job.name}, {state_words(job, snapshot.now)}, not routed", "Grid job", Mark.PASS, link=job.link
        )


def _attempt_lines(copies: Sequence[Leg], current: Leg | None) -> Iterator[Line]:
    if len(copies) > _MOST_ATTEMPTS:
        yield Line(f"{plural(len(copies) - _MOST_ATTEMPTS, 'earlier attempt')} left out", "Attempts")
    for number, copy in list(enumerate(copies, 1))[-_MOST_ATTEMPTS:]:
        if current and copy.id == current.id:
            continue
        grid = GridJob.of(copy.ad)
        there = f", {grid.resource.system} job {grid.remote_id}" if grid.remote_id else ""
        reason = f": {copy.ad.text('RemoveReason')}" if copy.status is Status.REMOVED else ""
        text = f"{copy.name} by route {copy.ad.text('RouteName')}{there}, {copy.status.name.lower()}"
        mark = Mark.FAIL if was_lost(copy) else Mark.NONE
        yield Line(f"{text} at {date(copy.since)}{reason}", f"Attempt {number}", mark, link=copy.link)
