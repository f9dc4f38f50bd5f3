"""Jobs, as sets of like jobs and one by one."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import cached_property

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.census import (
    JOB_ATTRIBUTES,
    MARKS,
    MATCHING_ATTRIBUTES,
    JobRows,
    JobSets,
    WholeJob,
)
from poolwatch.core.pool.daemons import Daemon, all_schedds
from poolwatch.core.pool.expression import canonical, evaluate, is_true, names_in, reachable
from poolwatch.core.pool.query import Reading
from poolwatch.core.pool.snapshot import Snapshot, derived


class Status(IntEnum):
    UNKNOWN = 0
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    TRANSFERRING = 6
    SUSPENDED = 7

    @classmethod
    def of(cls, ad: Ad) -> "Status":
        return _STATUSES.get(ad.get("jobstatus", ""), cls.UNKNOWN)


ACTIVE = (Status.RUNNING, Status.TRANSFERRING, Status.SUSPENDED)
"""The job holds a slot."""
_STATUSES = {str(status.value): status for status in Status}


class Universe(IntEnum):
    VANILLA = 5
    SCHEDULER = 7
    GRID = 9
    JAVA = 10
    PARALLEL = 11
    LOCAL = 12


class JobId(Struct, frozen=True):
    schedd: str
    cluster: int
    proc: int | None

    @classmethod
    def parse(cls, text: str) -> "JobId":
        """12.0, 12 or SCHEDD#12.0; a GlobalJobId too."""
        match = re.fullmatch(r"(?:(.+?)#)?([0-9]{1,10})(?:\.([0-9]{1,10}))?(?:#[0-9]+)?", text.strip())
        if match is None:
            raise PoolwatchError(f"{text} is not a job id: write 12.0, 12 or SCHEDD#12.0")
        return cls(match[1] or "", int(match[2]), None if match[3] is None else int(match[3]))

    def __str__(self) -> str:
        return f"{self.cluster}" if self.proc is None else f"{self.cluster}.{self.proc}"


def job_on(global_id: str) -> JobId | None:
    """The job that a slot's GlobalJobId names, if it names one."""
    try:
        return JobId.parse(global_id)
    except PoolwatchError:
        return None


class JobSet(Struct, frozen=True, eq=False, dict=True):
    """Jobs of one cluster that are alike for matching and are in the same state. `ad` is the first's."""

    schedd: str
    ad: Ad
    count: int = 1

    @cached_property
    def cluster(self) -> int:
        return self.ad.integer("ClusterId")

    @cached_property
    def id(self) -> str:
        return f"{self.cluster}.{self.ad.integer('ProcId')}"

    @cached_property
    def key(self) -> str:
        return f"{self.schedd}#{self.id}"

    @cached_property
    def status(self) -> Status:
        return Status.of(self.ad)

    @cached_property
    def universe(self) -> int:
        """As far as scheduling goes: a vanilla job can ask for the dedicated scheduler."""
        universe = self.ad.integer("JobUniverse", Universe.VANILLA)
        dedicated = universe == Universe.VANILLA and self.ad.flag("WantParallelScheduling")
        return Universe.PARALLEL if dedicated else universe

    @cached_property
    def submitter(self) -> str:
        """The name that the negotiator charges, such as group_a.ann@example.org."""
        user, at, domain = (self.ad.text("User") or self.ad.text("Owner")).rpartition("@")
        name = self.ad.text("AccountingGroup") or user
        return f"{name}@{self.ad.text('AccountingDomain', domain)}" if at else name or domain

    @property
    def batch(self) -> str:
        """What condor_q would call its batch."""
        dag = self.ad.integer("DAGManJobId")
        return self.ad.text("JobBatchName") or (f"DAG: {dag}" if dag else f"ID: {self.cluster}")


class Job(Struct, frozen=True, eq=False, gc=False):
    """One job: the few attributes that are its own, and the set that supplies the rest."""

    own: Ad
    like: JobSet

    @property
    def id(self) -> str:
        return f"{self.own.get('clusterid')}.{self.own.get('procid')}"

    @property
    def key(self) -> str:
        return f"{self.like.schedd}#{self.id}"

    @property
    def status(self) -> Status:
        return Status.of(self.own)

    @property
    def ad(self) -> Ad:
        shared = self.like.ad.only(name for name in self.like.ad if name not in _NEVER_SHARED)
        return shared.overlaid(self.own)


_NEVER_SHARED = frozenset(
    [
        *MARKS,
        "jobcount",
        "autoclusterattrs",
        "holdreason",
        "remotehost",
        "jobcurrentstartdate",
        "gridjobid",
    ]
)


class Queue(Struct, frozen=True, eq=False, dict=True):
    """One schedd's jobs. `reading` says how old they are, or why there are none."""

    schedd: Daemon
    sets: list[JobSet]
    reading: Reading

    @cached_property
    def _by_marks(self) -> dict[tuple[str | None, ...], list[JobSet]]:
        found: dict[tuple[str | None, ...], list[JobSet]] = {}
        for like in self.sets:
            found.setdefault(_marks(like.ad), []).append(like)
        return found

    @cached_property
    def by_cluster(self) -> dict[int, list[JobSet]]:
        found: dict[int, list[JobSet]] = {}
        for like in self.sets:
            found.setdefault(like.cluster, []).append(like)
        return found

    @cached_property
    def telling_attributes(self) -> frozenset[str]:
        """What tells apart the sets that have the same marks."""
        telling: set[str] = set()
        for first, *others in self._by_marks.values():
            for other in others:
                read = reachable([*MATCHING_ATTRIBUTES, *self.reading.attributes], first.ad, other.ad)
                telling.update(name for name in read if first.ad.get(name) != other.ad.get(name))
        return frozenset(telling)

    def set_of(self, own: Ad) -> JobSet:
        """A job that changed since the sets were read is a set of its own, described by its cluster."""
        candidates = self._by_marks.get(_marks(own), [])
        if len(candidates) == 1:
            return candidates[0]
        if found := self._by_telling.get((_marks(own), *map(own.get, self.telling_attributes))):
            return found
        siblings = candidates or self.by_cluster.get(own.integer("ClusterId"))
        return JobSet(self.schedd.name, Job(own, siblings[0]).ad if siblings else own)

    @cached_property
    def _by_telling(self) -> dict[object, JobSet]:
        return {(_marks(like.ad), *map(like.ad.get, self.telling_attributes)): like for like in self.sets}


def _marks(ad: Ad) -> tuple[str | None, ...]:
    return tuple(map(ad.get, MARKS))


def queues(
    snapshot: Snapshot,
    schedds: Iterable[Daemon] | None = None,
    attributes: frozenset[str] = frozenset(),
    among: str = "true",
) -> list[Queue]:
    """Of these schedds or of all, read in parallel, with these lower-case attributes on top of the usual."""
    chosen = list(all_schedds(snapshot).values() if schedds is None else schedds)
    snapshot.require(*(JobSets(schedd, among, attributes=attributes - JOB_ATTRIBUTES) for schedd in chosen))
    return [_queue(snapshot, schedd, among) for schedd in chosen]


@derived
def _queue(snapshot: Snapshot, schedd: Daemon, among: str) -> Queue:
    reading = snapshot.read(JobSets(schedd, among))
    return Queue(schedd, [JobSet(schedd.name, ad, ad.integer("JobCount", 1)) for ad in reading.ads], reading)


class Jobs(Struct, frozen=True):
    jobs: list[Job]
    reading: Reading


@derived
def jobs(
    snapshot: Snapshot,
    schedd: Daemon,
    constraint: str = "true",
    attributes: frozenset[str] = frozenset(),
    among: str = "true",
) -> Jobs:
    """Each job that meets the constraint, in order of id. A capture needs this once with no constraint."""
    constraint = canonical(constraint)
    asked = "true" if snapshot.recorded else constraint
    snapshot.expect(JobRows(schedd, asked, attributes=attributes))
    [queue] = queues(snapshot, [schedd], among=among)
    reading = snapshot.read(JobRows(schedd, asked, attributes=attributes | queue.telling_attributes))
    rows = sorted(reading.ads, key=lambda ad: (ad.number("ClusterId"), ad.number("ProcId")))
    found = [Job(own, queue.set_of(own)) for own in rows]
    return Jobs(found if asked == constraint else _select(found, constraint, snapshot.now), reading)


def _select(found: list[Job], constraint: str, now: float) -> list[Job]:
    read: dict[JobSet, list[str]] = {}
    verdicts: dict[object, bool] = {}

    def meets(job: Job) -> bool:
        if job.like not in read:
            read[job.like] = sorted(reachable(names_in(constraint), job.like.ad))
        values = (job.like, *map(job.own.get, read[job.like]))
        if values not in verdicts:
            verdicts[values] = is_true(evaluate(constraint, job.ad, now=now))
        return verdicts[values]

    return list(filter(meets, found))


def job_or_cluster(snapshot: Snapshot, schedd: Daemon, cluster: int, proc: int | None) -> Jobs:
    constraint = f"ClusterId == {cluster}"
    if snapshot.recorded or proc is None:
        found = jobs(snapshot, schedd, constraint)
        return Jobs([job for job in found.jobs if proc in (None, job.own.integer("ProcId"))], found.reading)
    return jobs(snapshot, schedd, f"{constraint} && ProcId == {proc}")


def whole_job_ad(snapshot: Snapshot, schedd: Daemon, cluster: int, proc: int) -> Ad:
    """Every attribute of a live job, or those that a capture kept."""
    if snapshot.recorded:
        found = job_or_cluster(snapshot, schedd, cluster, proc)
        ads, reading = [job.ad for job in found.jobs], found.reading
    else:
        reading = snapshot.read(WholeJob(schedd, cluster, proc))
        ads = list(reading.ads)
    if not ads:
        raise PoolwatchError(reading.error or f"job {cluster}.{proc} is not in the queue of {schedd.name}")
    return ads[0]
