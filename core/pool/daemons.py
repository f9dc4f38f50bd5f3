"""What the collector knows of the daemons, and what the negotiator says of itself."""

import re
from collections.abc import Sequence
from typing import Any

import classad2
from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import Ad, from_classads
from poolwatch.core.pool.bindings import configured_collector, htcondor
from poolwatch.core.pool.failover import answering_collector
from poolwatch.core.pool.query import Query, Reading, names
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.text import listed

_IDENTITY = names("MyType Name Machine MyAddress CondorVersion LastHeardFrom MyCurrentTime DaemonStartTime")
_CYCLE = frozenset(
    f"LastNegotiationCycle{figure}{age}"
    for figure in names("""Time End Period Duration Matches Rejections SubmittersFailed
        SubmittersOutOfTime ScheddsOutOfTime SubmittersShareLimit""")
    for age in range(3)
)
_ACCOUNT = names("""Name IsAccountingGroup AccountingGroup Priority PriorityFactor Ceiling Floor
    WeightedResourcesUsed SubmitterShare SubmitterLimit ConfigQuota EffectiveQuota SubtreeQuota Requested
    SurplusPolicy NegotiatorName LastUpdate""")
_PROJECTIONS = {
    "Scheduler": names("""TotalRunningJobs TotalIdleJobs TotalHeldJobs TotalFlockedJobs TotalJobAds
        MaxJobsRunning ShadowsRunning NumPendingClaims CurbMatchmaking RecentDaemonCoreDutyCycle
        StartLocalUniverse StartSchedulerUniverse TotalLocalJobsRunning TotalSchedulerJobsRunning
        MaxRunningSchedulerJobsPerOwner NumJobStartsDelayed JobsUnmaterialized RecentJobsStarted
        TransferQueueNumWaitingToUpload TransferQueueNumUploading TransferQueueMaxUploading
        TransferQueueNumWaitingToDownload TransferQueueNumDownloading TransferQueueMaxDownloading
        TransferQueueUploadWaitTime ScheddSwapExhausted VirtualMemory DaemonLastReconfigTime"""),
    "Submitter": names("""ScheddName IdleJobs RunningJobs HeldJobs FlockedJobs WeightedIdleJobs
        WeightedRunningJobs SkipMatchmaking SubmitterTag"""),
    "Negotiator": _CYCLE | {"DaemonLastReconfigTime"},
    "Accounting": _ACCOUNT,
    "Job_Router": frozenset(),
    "Defrag": frozenset(),
    "DaemonMaster": frozenset(),
}


class Daemon(Struct, frozen=True):
    """Where to reach a daemon."""

    name: str
    address: str
    version: str

    @classmethod
    def of(cls, ad: Ad) -> "Daemon":
        return cls(ad.text("Name"), ad.text("MyAddress"), ad.text("CondorVersion"))

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d{1,6}", self.version)[:2]))

    def location(self, my_type: str = "Scheduler") -> Any:
        """The ad that the bindings take for a daemon's location."""
        return classad2.ClassAd({"MyType": my_type, "MyAddress": self.address, "CondorVersion": self.version})

    def schedd(self) -> Any:
        return htcondor.Schedd(self.location())


class DaemonAds(Query, frozen=True):
    """The small ads: schedds, submitters, negotiators, accounting, routers, defrag and some masters."""

    collector: str

    @property
    def key(self) -> str:
        return "daemons"

    def also_read(self, ads: Sequence[Ad]) -> frozenset[str]:
        return frozenset(map(str.lower, _IDENTITY.union(*_PROJECTIONS.values())))

    def fetch(self) -> list[Ad]:
        projection = _IDENTITY.union(self.attributes, *_PROJECTIONS.values())
        kinds = " || ".join(f'MyType == "{kind}"' for kind in _PROJECTIONS)
        # Only a query for any type finds routers. The first test soon rids it of the slots.
        constraint = (
            f'SlotID is undefined && ({kinds}) && (MyType != "DaemonMaster" || STARTD_StartTime is 0)'
        )
        collector = answering_collector(self.collector)
        return from_classads(collector.query(htcondor.AdType.Any, constraint, list(projection)))


class NegotiatorState(Query, frozen=True):
    """The negotiator's own ad, which the collector has only every five minutes, then its accounts."""

    timeout = 10
    negotiator: Daemon

    @property
    def key(self) -> str:
        return f"negotiator|{self.negotiator.name}"

    def fetch(self) -> list[Ad]:
        location = self.negotiator.location("Negotiator")
        projection = list(_IDENTITY | _PROJECTIONS["Negotiator"])
        own = htcondor.Collector(location).query(htcondor.AdType.Negotiator, None, projection)
        records = _regroup(from_classads(htcondor.Negotiator(location).getPriorities()))
        return from_classads(own[:1]) + records


def _regroup(garbled: list[Ad]) -> list[Ad]:
    """The bindings file account 123 under account 3, as `Name12` and so on. Sort them out again."""
    records: dict[tuple[int, str], dict[str, str]] = {}
    for last_digit, ad in enumerate(garbled):
        for key, text in ad.items():
            name = ad.spelling(key).rstrip("0123456789")
            if name in _ACCOUNT:
                records.setdefault((last_digit, key[len(name) :]), {})[name] = text
    return [Ad.of_expressions(record) for record in records.values() if "Name" in record]


class Daemons(Struct, frozen=True):
    """Each kind of ad, in order of name. `reading` says how old they are, or why there are none."""

    reading: Reading
    schedds: dict[str, Ad]
    submitters: list[Ad]
    negotiators: list[Ad]
    accounts: list[Ad]
    routers: list[Ad]
    defraggers: list[Ad]
    without_startd: list[Ad]
    """The masters that are set up to run one, and do not."""


@derived
def daemons(snapshot: Snapshot, attributes: frozenset[str] = frozenset()) -> Daemons:
    """Raises PoolwatchError if the collector has never answered."""
    reading = snapshot.read(DaemonAds(snapshot.collector, attributes=attributes))
    if reading.absent and not reading.pending:
        raise PoolwatchError(f"cannot query the collector {snapshot.collector}: {reading.error}")
    kinds: dict[str, list[Ad]] = {kind.lower(): [] for kind in _PROJECTIONS}
    for ad in sorted(reading.ads, key=lambda ad: (ad.text("Name"), ad.text("ScheddName"))):
        kinds.get(ad.text("MyType").lower(), []).append(ad)
    schedds = {ad.text("Name"): ad for ad in kinds["scheduler"]}
    return Daemons(
        reading,
        schedds,
        *(ads for kind, ads in kinds.items() if kind != "scheduler"),
    )


class LocalSchedd(Query, frozen=True):
    """The schedd of this host's configuration, found by its address file when the collector lacks it."""

    timeout = 5

    @property
    def key(self) -> str:
        return "local schedd"

    def fetch(self) -> list[Ad]:
        location = htcondor.Collector().locate(htcondor.DaemonType.Schedd)
        htcondor.Schedd(location).query("false", ["ClusterId"], limit=1)
        return [ad.only(name.lower() for name in _IDENTITY) for ad in from_classads([location])]


@derived
def all_schedds(snapshot: Snapshot) -> dict[str, Daemon]:
    """Every schedd of the pool, by name."""
    ours = snapshot.recorded or snapshot.collector == configured_collector()
    found = {name: Daemon.of(ad) for name, ad in daemons(snapshot).schedds.items()}
    if ours and not found:
        found = {local.name: local for local in map(Daemon.of, snapshot.read(LocalSchedd()).ads)}
    return found


def schedds(snapshot: Snapshot) -> dict[str, Daemon]:
    """The schedds that the user asked to see."""
    known = all_schedds(snapshot)
    if not snapshot.only_schedds or daemons(snapshot).reading.pending:
        return known
    return {schedd.name: schedd for schedd in (find_schedd(snapshot, name) for name in snapshot.only_schedds)}


def find_schedd(snapshot: Snapshot, name: str) -> Daemon:
    """By its name in any case, or by its first label if only one schedd has that."""
    known = all_schedds(snapshot)
    for form in (str, str.lower, lambda full: re.split("[.@]", full.lower())[0]):
        matching = [schedd for full, schedd in known.items() if form(full) in (name, name.lower())]
        if len(matching) == 1:
            return matching[0]
    raise PoolwatchError(
        f"{snapshot.collector} has no schedd named {name}; it has {listed(known, 8) or 'none'}"
    )
