"""Which jobs a scope covers. Sets of like jobs are enough for most scopes, and cost far less than jobs."""

from collections import Counter
from collections.abc import Callable, Mapping

from msgspec import Struct

from poolwatch.core.diagnosis.results import Verdict
from poolwatch.core.investigation.folding import folded
from poolwatch.core.listings.constraint import not_kept
from poolwatch.core.listings.freshness import at_hand, oldest, problems
from poolwatch.core.listings.page import Note, Scope, Tone
from poolwatch.core.listings.tally import counted_queues
from poolwatch.core.pool.census import JobRows, JobSets
from poolwatch.core.pool.daemons import Daemon, daemons, find_schedd, schedds
from poolwatch.core.pool.expression import canonical
from poolwatch.core.pool.jobs import ACTIVE, Job, JobId, JobSet, Queue, Status, job_on, jobs, queues
from poolwatch.core.pool.query import Reading
from poolwatch.core.pool.slots import machines
from poolwatch.core.pool.snapshot import Missing, Snapshot
from poolwatch.core.routing.presence import is_mirror
from poolwatch.core.text import plural

_MOST_NAMED_CLUSTERS = 100
_ROOT_GROUP = "<none>"
_STATUS_WORDS = {status: status.name.lower() for status in Status}


class Sources(Struct, frozen=True):
    """Where selected jobs came from."""

    queues: list[Queue]
    notes: tuple[Note, ...]
    read_at: float | None
    stale: frozenset[str]
    """Names of schedds."""


def status_word(status: Status) -> str:
    return _STATUS_WORDS[status]


def counted_as(status: Status) -> str:
    """A job that is suspended or sending its output still holds its slot, so totals call it running."""
    return "running" if status in ACTIVE else status_word(status)


def schedds_in(snapshot: Snapshot, scope: Scope) -> list[Daemon]:
    return [find_schedd(snapshot, scope.schedd)] if scope.schedd else list(schedds(snapshot).values())


def verdicts(snapshot: Snapshot) -> Mapping[JobSet, Verdict]:
    from poolwatch.core.diagnosis.why import verdicts as judged  # A plain `jobs` need not load it.

    return judged(snapshot)


def select_sets(
    snapshot: Snapshot, scope: Scope, alike: bool = False
) -> tuple[Mapping[JobSet, int], Sources]:
    """Each set that has jobs in the scope, and how many. Only `alike` sets have verdicts."""
    if scope.constraint or scope.keys or scope.machine or scope.hold:
        found, sources = select_jobs(snapshot, scope)
        return Counter(job.like for job in found), sources
    reader = queues if alike or scope.cause or scope.outlook or scope.route else counted_queues
    read = reader(snapshot, schedds_in(snapshot, scope))
    wanted = _Wanted(snapshot, scope)
    counts = {like: like.count for queue in read for like in queue.sets if wanted[like]}
    return counts, _sources(snapshot, read, [queue.reading for queue in read], wanted.notes())


def select_jobs(snapshot: Snapshot, scope: Scope, whole: bool = True) -> tuple[list[Job], Sources]:
    """Unless the `whole` queues are wanted, as they are for verdicts, a part of each may be read."""
    chosen, ids = schedds_in(snapshot, scope), _ids(snapshot, scope)
    if scope == Scope(pool=scope.pool):  # The sets are not needed to choose, so both can be read at once.
        snapshot.expect(*map(JobRows, chosen))
    whole |= bool(scope.cause or scope.outlook) or all(at_hand(snapshot, JobSets(each)) for each in chosen)
    among = "true" if whole else _part(scope, None if ids is None else {each.cluster for each in ids})
    read = [queue for queue in queues(snapshot, chosen, among=among) if _may_hold(queue, ids)]
    wanted = _Wanted(snapshot, scope)
    constraints = [_constraint(queue, scope, wanted, ids) for queue in read]
    found: list[Job] = []
    readings, missing = [], []
    for queue, constraint in zip(read, constraints, strict=True):
        if constraint is None:
            readings.append(queue.reading)
            continue
        try:
            rows = jobs(snapshot, queue.schedd, constraint, among=among)
        except Missing as more:  # Go on, so that all the schedds are asked at once.
            missing += more.queries
            continue
        readings.append(rows.reading if rows.reading.error else queue.reading)
        found += [job for job in rows.jobs if wanted[job.like]]
    if missing:
        raise Missing(missing)
    if ids is not None:
        found = list(filter(_among(ids), found))
    if scope.hold:
        found = [job for job in found if job.status is Status.HELD and hold_of(job) == scope.hold]
    samples = (like.ad for queue in read for like in queue.sets)
    return found, _sources(snapshot, read, readings, wanted.notes() + not_kept(snapshot, scope, samples))


def hold_of(job: Job) -> str:
    """What `Scope.hold` names: the code and the folded reason."""
    return f"{job.own.integer('HoldReasonCode')} {folded(job.own.text('HoldReason'))}"


class _Wanted(dict[JobSet, bool]):
    """Whether a set is in the scope, worked out once for all its jobs."""

    def __init__(self, snapshot: Snapshot, scope: Scope) -> None:
        self.snapshot, self.scope = snapshot, scope
        self.verdicts = verdicts(snapshot) if scope.cause or scope.outlook else None
        self.copies = 0

    def __missing__(self, like: JobSet) -> bool:
        wanted = self._described(like)
        if wanted and self._is_mirror(like):
            wanted, self.copies = False, self.copies + like.count
        self[like] = wanted
        return wanted

    def _described(self, like: JobSet) -> bool:
        scope = self.scope
        if self.verdicts is not None:
            verdict = self.verdicts.get(like)
            if (
                not verdict
                or scope.cause not in ("", verdict.cause)
                or scope.outlook not in ("", verdict.outlook)
            ):
                return False
        return (
            (not scope.status or scope.status == status_word(like.status))
            and (not scope.hold or like.status is Status.HELD)
            and (not scope.batch or scope.batch == like.batch)
            and (not scope.route or scope.route.lower() == like.ad.text("RouteName").lower())
            and (not scope.submitter or is_submitter(scope.submitter, like.submitter))
            and (not scope.group or in_group(like.submitter, scope.group))
        )

    def _is_mirror(self, like: JobSet) -> bool:
        """A router's copy of a job that is listed itself. Whoever names its place does want it."""
        scope = self.scope
        if "routedfromjobid" not in like.ad or scope.route or scope.keys or scope.machine or scope.schedd:
            return False
        return is_mirror(self.snapshot, like)

    def notes(self) -> tuple[Note, ...]:
        copies = plural(self.copies, "routed copy", "routed copies")
        return (Note(f"{copies} left out, so that work counts once; see routes", Tone.MUTED),) * (
            self.copies > 0
        )


def is_submitter(asked: str, submitter: str) -> bool:
    """A full name means that submitter. One without a domain may also leave out the group."""
    name = submitter.rpartition("@")[0] or submitter
    return asked in (submitter, name) or name.endswith(f".{asked}")


def is_within(name: str, group: str) -> bool:
    """Whether a dotted name is that of the group or of something below it."""
    return group == _ROOT_GROUP or f"{name}.".lower().startswith(f"{group}.".lower())


def in_group(submitter: str, group: str) -> bool:
    return is_within(submitter.partition("@")[0].rpartition(".")[0], group)


def _ids(snapshot: Snapshot, scope: Scope) -> set[JobId] | None:
    """The jobs that the scope names, by id or by their machine. None if it does neither."""
    ids = set(map(JobId.parse, scope.keys))
    full = {name: find_schedd(snapshot, name).name for name in {each.schedd for each in ids} if name}
    ids = {JobId(full.get(each.schedd, ""), each.cluster, each.proc) for each in ids}
    if scope.machine:
        machine = machines(snapshot).get(scope.machine)
        running = [
            job
            for slot in (machine.claims if machine else ())
            if (job := job_on(slot.own.text("GlobalJobId")))
        ]
        return {job for job in running if not ids or ids & _forms(job.schedd, job.cluster, job.proc)}
    return ids or None


def _forms(schedd: str, cluster: int, proc: int | None) -> set[JobId]:
    return {JobId(name, cluster, each) for name in (schedd, "") for each in (proc, None)}


def _among(ids: set[JobId]) -> Callable[[Job], bool]:
    return lambda job: (
        not ids.isdisjoint(_forms(job.like.schedd, job.like.cluster, job.own.integer("ProcId")))
    )


def _may_hold(queue: Queue, ids: set[JobId] | None) -> bool:
    return ids is None or any(each.schedd in ("", queue.schedd.name) for each in ids)


def _constraint(queue: Queue, scope: Scope, wanted: _Wanted, ids: set[JobId] | None) -> str | None:
    """As little of the queue as holds the scope's jobs, or None if there is nothing to ask for."""
    clusters = {like.cluster for like in queue.sets if wanted[like]}
    if ids is not None:
        clusters &= {each.cluster for each in ids}
    if not clusters:
        return None
    part = _part(scope, clusters if ids or len(clusters) < len(queue.by_cluster) else None)
    return f"{part} && ({canonical(scope.constraint)})" if scope.constraint else part


def _part(scope: Scope, clusters: set[int] | None) -> str:
    """A constraint for the scope's status, and for these clusters if they are few."""
    terms = []
    if status := "held" if scope.hold else scope.status:
        terms.append(f"JobStatus == {Status[status.upper()]:d}")
    if clusters is not None and len(clusters) <= _MOST_NAMED_CLUSTERS:
        terms.append(f"member(ClusterId, {{{', '.join(map(str, sorted(clusters)))}}})")
    return " && ".join(terms) or "true"


def _sources(
    snapshot: Snapshot, read: list[Queue], readings: list[Reading], notes: tuple[Note, ...]
) -> Sources:
    by_schedd = dict(zip((queue.schedd.name for queue in read), readings, strict=True))
    named = {"the collector": daemons(snapshot).reading} | {
        f"schedd {name}": each for name, each in by_schedd.items()
    }
    stale = frozenset(name for name, reading in by_schedd.items() if reading.stale)
    return Sources(read, problems(snapshot, named) + notes, oldest(readings), stale)
