"""A route in detail, a job's trail and its sbatch script, as sections."""

from collections.abc import Iterator, Sequence

from poolwatch.core.diagnosis.routes import examine
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.investigation.lookup import find_job
from poolwatch.core.listings.page import Scope
from poolwatch.core.pool.jobs import JobId, JobSet, Status, job_or_cluster
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Bar, Line, Link, Mark, Section
from poolwatch.core.routing.grid import GridJob, grid_queue
from poolwatch.core.routing.history import failure_reason
from poolwatch.core.routing.listing import RECENT, RouteRow, route_rows, routers_in
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.route import Route
from poolwatch.core.routing.script import script as read_script
from poolwatch.core.routing.script import script_command
from poolwatch.core.routing.table import CONSTRAINT
from poolwatch.core.routing.traffic import Load
from poolwatch.core.routing.trail import attempts, follow
from poolwatch.core.routing.trail_lines import state_words
from poolwatch.core.text import date, duration, listed, number, plural

_MOST_JOBS = 20
_HELD_FIRST = {Status.HELD: 0, Status.IDLE: 1}


def route(snapshot: Snapshot, scope: Scope) -> tuple[Section, ...]:
    """The route of that name, at each router that has one."""
    rows = [row for router in routers_in(snapshot, scope) for row in route_rows(snapshot, router)]
    named = [row for row in rows if row.name.lower() == scope.route.lower()]
    if not named:
        others = listed(dict.fromkeys(row.name for row in rows if row.name), 12)
        raise PoolwatchError(f"there is no route named {scope.route}; the pool has {others or 'none'}")
    return tuple(section for row in named for section in _route_sections(snapshot, row))


def trail(snapshot: Snapshot, scope: Scope) -> tuple[Section, ...]:
    job = _job(snapshot, scope)
    examined = examine(snapshot, job)
    if examined is None:
        return (Section("Trail", (Line(f"No router has taken job {job.id}, and it is no grid job."),)),)
    first, *rest = examined.sections()
    summaries = [Line(finding.summary, heading=True) for finding in examined.findings[:1]]
    return Section(first.title, (*summaries, *first.lines)), *rest


def script(snapshot: Snapshot, scope: Scope) -> tuple[Section, ...]:
    job = _job(snapshot, scope)
    found = follow(snapshot, job)
    last = [*attempts(snapshot, found)[0], found.job][-2:] if found else []
    leg = next(filter(None, reversed(last)), None)
    if leg is None or not GridJob.of(leg.ad).resource.is_slurm:
        raise PoolwatchError(f"job {job.id} has not been sent to Slurm, so it has no sbatch script")
    reading, grid = read_script(snapshot, leg), GridJob.of(leg.ad)
    if not reading.ads:
        advice = f". At the site, run: {script_command(grid)}" if grid.sandbox else ""
        raise PoolwatchError(f"the script of job {leg.name} is out of reach: {reading.error}{advice}")
    lines = tuple(Line(text.expandtabs()) for text in reading.ads[0].text("Text").splitlines())
    return (Section(f"Script of job {leg.name}, from {reading.ads[0].text('Origin')}", lines),)


def _job(snapshot: Snapshot, scope: Scope) -> JobSet:
    found = find_job(snapshot, scope.keys[0])
    job = JobId.parse(found.id)
    queued = job_or_cluster(snapshot, found.schedd, job.cluster, job.proc).jobs
    return JobSet(found.schedd.name, queued[0].ad if queued and snapshot.recorded else found.ad)


def _route_sections(snapshot: Snapshot, row: RouteRow) -> Iterator[Section]:
    router = row.router
    lines = [
        Line(row.reason or "open", "State", Mark.of(not row.reason)),
        Line(f"{router.title}, taking jobs from schedd {router.source.name}", "Router"),
    ]
    if row.route and row.route.text:
        lines += _facts(snapshot, row, row.route)
    lines += [Line(text, mark=Mark.UNCHECKED) for text in router.unchecked]
    yield Section(f"Route {row.name}" if row.route else f"Router {router.title}", tuple(lines))
    if row.route and row.route.text:
        yield Section("Text", (Line(row.route.knob, heading=True), *map(Line, row.route.text.splitlines())))
    if row.load and row.load.copies:
        yield Section("Jobs", tuple(_job_lines(snapshot, row.load.copies)))
    if row.failures:
        yield Section("Failures", tuple(map(_failure_line, reversed(row.failures[-_MOST_JOBS:]))))


def _facts(snapshot: Snapshot, row: RouteRow, route: Route) -> Iterator[Line]:
    router = row.router
    if router.knobs.text(CONSTRAINT):
        yield Line(router.table.constraint, "Considers")
    yield Line(route.requirements, "Takes")
    there = f", in schedd {router.destination.title}" if router.spans_schedds else ""
    yield Line(route.target + f", partition {route.partition}" * bool(route.partition) + there, "Sends to")
    if outage := grid_queue(snapshot, router.destination).outages.get(route.grid_resource):
        yield Line(
            f"down since {date(outage.since)}" + f": {outage.reason}" * bool(outage.reason),
            "Resource",
            Mark.FAIL,
        )
    elif row.resource:
        yield Line(row.resource, "Resource", Mark.of(row.resource == "up"))
    if row.load:
        yield from _load_lines(route, row.load)
    if row.failures is not None:
        threshold = f"it backs off above {route.failure_threshold:g} a second"
        yield Line(f"{number(len(row.failures))} in the last {duration(RECENT)}; {threshold}", "Failed")


def _load_lines(route: Route, load: Load) -> Iterator[Line]:
    idle = [copy for copy in load.copies if copy.status in _HELD_FIRST]
    yield _against("Jobs", load.jobs, max(0, route.max_jobs), "MaxJobs", load.copies)
    yield _against("Idle", load.idle, route.max_idle, "MaxIdleJobs", idle)
    if held := [copy for copy in idle if copy.status is Status.HELD]:
        yield Line(f"{number(len(held))}, counted as idle", "Held", Mark.FAIL, link=_link(held))
    if load.vanished:
        yield Line(
            f"{plural(load.vanished, 'claimed job')} with no copy, counted as idle", "Vanished", Mark.FAIL
        )
    keys = tuple(job.key if job.count == 1 else f"{job.schedd}#{job.cluster}" for job in load.waiting)
    yield Line(plural(load.waiting_jobs, "job"), "Waiting", link=Link("jobs", keys) if keys else None)


def _against(label: str, count: int, limit: int, knob: str, copies: Sequence[Leg]) -> Line:
    if limit < 0:
        return Line(f"{number(count)}, with no limit", label, link=_link(copies))
    text = f"{number(count)} of {number(limit)} ({knob})"
    return Line(
        text, label, Mark.FAIL if count >= limit else Mark.NONE, bar=Bar(count, limit), link=_link(copies)
    )


def _link(copies: Sequence[Leg]) -> Link | None:
    return Link("jobs", tuple(copy.key for copy in copies)) if copies and copies[0].link else None


def _job_lines(snapshot: Snapshot, copies: Sequence[Leg]) -> Iterator[Line]:
    for copy in sorted(copies, key=lambda copy: _HELD_FIRST.get(copy.status, 2))[:_MOST_JOBS]:
        grid = GridJob.of(copy.ad)
        there = f", {grid.resource.system} job {grid.remote_id}" if grid.remote_id else ""
        text = f"{copy.ad.text('Owner')}, {state_words(copy, snapshot.now)}{there}"
        mark = Mark.FAIL if copy.status is Status.HELD else Mark.NONE
        yield Line(text, f"{copy.ad.text('RoutedFromJobId')} › {copy.id}", mark, link=copy.link)
    if len(copies) > _MOST_JOBS:
        yield Line(f"and {number(len(copies) - _MOST_JOBS)} more", link=_link(copies))


def _failure_line(copy: Leg) -> Line:
    reason = failure_reason(copy)
    return Line(f"{copy.ad.text('RoutedFromJobId')} › {copy.id}: {reason}", date(copy.since), link=copy.link)
