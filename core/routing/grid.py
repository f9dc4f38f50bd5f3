"""A grid job's resource, its id there, and what the gridmanager says of that resource."""

import re
from collections import Counter
from functools import cached_property

from msgspec import Struct

from poolwatch.core.pool.ad import Ad, from_classads
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.expression import quote
from poolwatch.core.pool.failover import answering_collector
from poolwatch.core.pool.jobs import Status, Universe
from poolwatch.core.pool.query import Query
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.routing.places import Leg, Place
from poolwatch.core.routing.sbatch import EXTRA
from poolwatch.core.routing.secrets import options_without_secrets

GAHP_FAILED = 2
"""A GridResourceUnavailableReasonCode."""

BATCH_SYSTEMS = frozenset({"slurm", "pbs", "lsf", "sge", "nqs"})

_KINDS = frozenset(
    {"batch", "condor", "arc", "ec2", "gce", "azure", "pbs", "lsf", "sge", "nqs", "blah", "naregi"}
)
_GRID_AD = """HashName ScheddName Owner NumJobs JobLimit SubmitsAllowed SubmitsWanted LastHeardFrom
    GridResourceUnavailableTime GridResourceUnavailableReason GridResourceUnavailableReasonCode"""
_BATCH_ID = re.compile(r"\w+/\d+/([^\s@]+)(?:@(\S+))?")


class Resource(Struct, frozen=True, dict=True):
    """A GridResource, such as `batch slurm`, `batch slurm ann@login` or `condor ce ce:9619`."""

    text: str

    @cached_property
    def words(self) -> list[str]:
        return [*self.text.split(), "", "", ""]

    @property
    def kind(self) -> str:
        return self.words[0].lower()

    @property
    def is_known(self) -> bool:
        """The gridmanager has a handler for it."""
        return self.kind in _KINDS

    @property
    def is_slurm(self) -> bool:
        return self.kind == "batch" and self.words[1].lower() == "slurm"

    @property
    def login(self) -> str:
        """The account that a batch system is reached through, if it is not on the schedd's host."""
        return self.words[2] if self.kind == "batch" and not self.words[2].startswith("-") else ""

    @property
    def system(self) -> str:
        """What to call the other scheduler."""
        if self.kind == "batch":
            return "Slurm" if self.is_slurm else self.words[1].upper() or "the batch system"
        return self.words[1] or self.text

    def is_named(self, hash_name: str) -> bool:
        """Whether a Grid ad's HashName means this resource. For other kinds, an identity follows the name."""
        if self.kind == "batch":
            return hash_name.lower().split() == self.text.lower().split()
        return hash_name.lower().startswith(self.kind) and self.words[1].lower() in hash_name.lower()


class GridJob(Struct, frozen=True):
    """A grid job's side of the trail."""

    resource: Resource
    sandbox: str = ""
    """The word of GridJobId that the script contains too."""
    remote_id: str = ""
    """Empty until the other scheduler has accepted the job."""
    cluster: str = ""
    """Another Slurm cluster than the local one."""

    @classmethod
    def of(cls, ad: Ad) -> "GridJob":
        resource = Resource(ad.text("GridResource"))
        words = (
            ad.text("GridJobId") or ad.text("LastGridJobId") * (Status.of(ad) is not Status.IDLE)
        ).split()
        if resource.kind != "batch":
            named = 3 if resource.kind == "condor" else 2
            return cls(resource, "", words[-1] if len(words) > named else "")
        if len(words) < 4:
            return cls(resource, "".join(words[2:]))
        found = _BATCH_ID.fullmatch(words[-1])
        return cls(resource, words[-2], *((found[1], found[2] or "") if found else (words[-1],)))


class GridAds(Query, frozen=True):
    """One for each user and resource, while that user's gridmanager runs."""

    collector: str
    foreign: bool = False

    @property
    def key(self) -> str:
        return f"grid ads|{self.collector}" if self.foreign else "grid ads"

    def fetch(self) -> list[Ad]:
        collector = answering_collector(self.collector)
        return from_classads(collector.query(htcondor.AdType.Grid, None, _GRID_AD.split()))


@derived
def grid_ads(snapshot: Snapshot, place: Place, resource: Resource) -> list[Ad]:
    """Newest first."""
    ads = snapshot.read(GridAds(place.collector, place.is_foreign)).ads
    # In 23.9, ScheddName is empty unless SCHEDD_NAME is set.
    ours = [
        ad
        for ad in ads
        if ad.text("ScheddName") in (place.name, "") and resource.is_named(ad.text("HashName"))
    ]
    return sorted(ours, key=lambda ad: -ad.number("LastHeardFrom"))


def grid_ad(snapshot: Snapshot, job: Leg) -> Ad:
    """From the job's own gridmanager. Empty if that sends none."""
    ads = grid_ads(snapshot, job.place, Resource(job.ad.text("GridResource")))
    owner = job.ad.text("Owner")
    return next((ad for ad in ads if ad.text("Owner").partition("@")[0] == owner), Ad.of())


class Outage(Struct, frozen=True):
    place: Place
    resource: Resource
    since: float
    jobs: int
    reason: str
    """The gridmanager's, if its ad gives one."""
    code: int


class GridQueue(Struct, frozen=True):
    """One schedd's grid jobs, counted."""

    submitted: Counter[tuple[str, str]]
    """Jobs that the other scheduler has, by owner and GridResource."""
    unsubmitted: Counter[tuple[str, str]]
    outages: dict[str, Outage]
    """By GridResource."""


@derived
def grid_queue(snapshot: Snapshot, place: Place) -> GridQueue:
    submitted: Counter[tuple[str, str]] = Counter()
    unsubmitted: Counter[tuple[str, str]] = Counter()
    stalled: dict[str, list[tuple[float, int]]] = {}
    for job in place.queue(snapshot).sets:
        if job.universe == Universe.GRID and job.status in (Status.IDLE, Status.RUNNING):
            resource = job.ad.text("GridResource")
            counts = submitted if GridJob.of(job.ad).remote_id else unsubmitted
            counts[job.ad.text("Owner"), resource] += job.count
            if since := job.ad.number("GridResourceUnavailableTime"):
                stalled.setdefault(resource, []).append((since, job.count))
    outages = {}
    for text, jobs in stalled.items():
        ads = [ad for ad in grid_ads(snapshot, place, Resource(text)) if "gridresourceunavailabletime" in ad]
        ad = ads[0] if ads else Ad.of()
        reason = ad.text("GridResourceUnavailableReason").strip(": \n")
        code = ad.integer("GridResourceUnavailableReasonCode")
        outages[text] = Outage(place, Resource(text), min(jobs)[0], sum(n for _, n in jobs), reason, code)
    return GridQueue(submitted, unsubmitted, outages)


class ExtraOptions(Query, frozen=True):
    """BatchExtraSubmitArgs, which is read apart from the jobs so that its secrets can be withheld."""

    timeout = 60
    schedd: Daemon

    @property
    def key(self) -> str:
        return f"extra sbatch options|{self.schedd.name}"

    def fetch(self) -> list[Ad]:
        names = (EXTRA, f"Remote_{EXTRA}")
        constraint = "JobUniverse == 9 && ({} isnt undefined || {} isnt undefined)".format(*names)
        ads = from_classads(self.schedd.schedd().query(constraint, ["ClusterId", "ProcId", *names]))
        for ad in ads:
            ad.update(
                (key, quote(options_without_secrets(ad.text(key))))
                for key in map(str.lower, names)
                if key in ad
            )
        return [ad.only(["clusterid", "procid", *map(str.lower, names)]) for ad in ads]


def submitted_ad(snapshot: Snapshot, job: Leg) -> Ad:
    """The job's ad with all that the blahp reads of it."""
    extra = None if job.ended else _extra_options(snapshot, job.place).get(job.id)
    return job.ad.overlaid(extra) if extra else job.ad


@derived
def _extra_options(snapshot: Snapshot, place: Place) -> dict[str, Ad]:
    return {Leg(place, ad).id: ad for ad in snapshot.read(ExtraOptions(place.schedd)).ads}
