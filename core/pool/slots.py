"""Slots, and the machines they make up."""

import re

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import Ad, from_classads
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.expression import quote
from poolwatch.core.pool.failover import answering_collector
from poolwatch.core.pool.query import Query, Reading, names
from poolwatch.core.pool.snapshot import Snapshot, derived

_CLAIM = names("""Name State Activity Cpus Memory Disk GPUs AvailableGPUs AccountingGroup RemoteUser
    CurrentRank RetirementTimeRemaining PreemptingUser PreemptingAccountingGroup PreemptingRank
    ConcurrencyLimits PreemptingConcurrencyLimits GlobalJobId EnteredCurrentState TotalJobRunTime""")
_MACHINE = names("""Machine MyAddress CondorVersion PartitionableSlot SlotID SlotWeight Requirements Start
    Rank NegotiatorRequirements WithinResourceLimits MachineResources TotalSlotCpus TotalSlotMemory
    TotalSlotDisk TotalSlotGPUs OfflineGPUs Arch OpSys OpSysAndVer OpSysMajorVer FileSystemDomain
    HasFileTransfer HasFileTransferPluginMethods HasSingularity HasContainer HasDocker HasJobDeferral KFlops
    Offline Absent LastHeardFrom Draining DrainReason ExpectedMachineGracefulDrainingCompletion
    SlotBrokenReason JobUniverse SlotTypeID BackfillSlot MachineMaxVacateTime MaxJobRetirementTime
    DedicatedScheduler ParallelSchedulingGroup RemoteScheddName RemoteOwner WantMatching OfflineUniverses
    ConsumptionCpus ConsumptionMemory ConsumptionDisk ConsumptionGPUs
    PslotRollupInformation MappingMethod Catalogs CatalogID CatalogSize RequestedCatalogs
    RequestedCatalogIDs""")
CLAIM_ATTRIBUTES = frozenset(map(str.lower, _CLAIM))
SLOT_ATTRIBUTES = frozenset(map(str.lower, _CLAIM | _MACHINE))
PRIVATE = frozenset({"environment", "env", "args", "arguments"})
SECRET = re.compile(
    r"(child)?claimids?(list)?|capability|transferkey|.*(token|password|secret)", re.IGNORECASE
)

_CONSTRAINTS = {
    "whole": "DynamicSlot =!= true",
    "dynamic": "DynamicSlot =?= true",
    # The collector hides these unless the constraint names them.
    "absent": "Absent =?= true && DynamicSlot =!= true",
}
_SAMPLED = 50
_DYNAMIC_SUFFIX = re.compile(r"_\d+(?=@)|_\d+$")


class SlotAds(Query, frozen=True):
    """Dynamic slots are nine in ten of all ads, so only their claims are read: see `Slot.ad`."""

    timeout = 60
    collector: str
    kind: str

    @property
    def key(self) -> str:
        return f"slots|{self.kind}"

    def fetch(self) -> list[Ad]:
        return self._query(self.attributes | (_CLAIM if self.kind == "dynamic" else _CLAIM | _MACHINE))

    def widen(self, earlier: Reading) -> list[Ad]:
        more = {ad.get("name"): ad for ad in self._query((self.attributes - earlier.attributes) | {"Name"})}
        if more.keys() != {ad.get("name") for ad in earlier.ads}:
            return self.fetch()
        spellings = {**earlier.ads[0].spellings, **next(iter(more.values())).spellings} if more else {}
        for ad in earlier.ads:  # This process's own copies.
            ad.update(more[ad.get("name")])
            ad.spellings = spellings
        return list(earlier.ads)

    def _query(self, projection: frozenset[str]) -> list[Ad]:
        allowed = [name for name in projection if not SECRET.fullmatch(name)]
        found = answering_collector(self.collector).query(
            htcondor.AdType.Startd, _CONSTRAINTS[self.kind], allowed
        )
        return sorted(from_classads(found), key=lambda ad: ad.get("name", ""))


class SlotNames(Query, frozen=True):
    """One ad with no values, of every name in a slot of each of a few dozen machines."""

    collector: str

    @property
    def key(self) -> str:
        return "slot attribute names"

    def fetch(self) -> list[Ad]:
        collector, whole = answering_collector(self.collector), _CONSTRAINTS["whole"]
        listed = from_classads(collector.query(htcondor.AdType.Startd, whole, ["Name"]))
        chosen = sorted(ad.expression("Name") for ad in listed)[:: max(1, len(listed) // _SAMPLED)]
        found = collector.query(htcondor.AdType.Startd, f"{whole} && member(Name, {{{','.join(chosen)}}})")
        return [Ad.of_expressions({name: "undefined" for ad in found for name in ad})]


class WholeSlot(Query, frozen=True):
    saved = False
    collector: str
    name: str

    @property
    def key(self) -> str:
        return f"whole slot|{self.name}"

    def fetch(self) -> list[Ad]:
        collector = answering_collector(self.collector)
        return from_classads(collector.query(htcondor.AdType.Startd, f"Name == {quote(self.name)}"))


class Slot(Struct, frozen=True, eq=False):
    own: Ad
    dynamic: bool = False
    parent: "Slot | None" = None

    @property
    def ad(self) -> Ad:
        """For a dynamic slot, its claim on top of what it shares with its parent."""
        if self.parent is None:
            return self.own
        shared = self.parent.own.only(name for name in self.parent.own if name not in CLAIM_ATTRIBUTES)
        return shared.overlaid(_DYNAMIC).overlaid(self.own)

    @property
    def name(self) -> str:
        return self.own.text("Name")

    @property
    def machine(self) -> str:
        return (self.parent or self).own.text("Machine") or self.name.rpartition("@")[2]

    @property
    def partitionable(self) -> bool:
        return self.own.flag("PartitionableSlot")

    @property
    def claimed(self) -> bool:
        return self.own.text("State") in ("Claimed", "Preempting")

    @property
    def submitter(self) -> str:
        """Who is charged for the slot, if it is claimed."""
        return self.own.text("AccountingGroup") or self.own.text("RemoteUser")


_DYNAMIC = Ad.of(PartitionableSlot=False, DynamicSlot=True)


class Slots(Struct, frozen=True):
    whole: list[Slot]
    """Partitionable and static."""
    dynamic: list[Slot]
    reading: Reading
    """The one with an error, if either has."""


def slot_queries(
    snapshot: Snapshot,
    attributes: frozenset[str] = frozenset(),
    claim_attributes: frozenset[str] = frozenset(),
) -> tuple[SlotAds, SlotAds]:
    return (
        SlotAds(snapshot.collector, "whole", attributes=attributes - SLOT_ATTRIBUTES),
        SlotAds(snapshot.collector, "dynamic", attributes=claim_attributes - CLAIM_ATTRIBUTES),
    )


def slots(
    snapshot: Snapshot,
    attributes: frozenset[str] = frozenset(),
    claim_attributes: frozenset[str] = frozenset(),
) -> Slots:
    """All slots, with these lower-case attributes on top of the usual; dynamic ones get the second set."""
    snapshot.require(*slot_queries(snapshot, attributes, claim_attributes))
    return _linked(snapshot)


@derived
def _linked(snapshot: Snapshot) -> Slots:
    top, carved = map(snapshot.read, slot_queries(snapshot))
    whole = [Slot(ad) for ad in top.ads]
    by_name = {slot.own.get("name"): slot for slot in whole}
    dynamic = [
        Slot(ad, True, by_name.get(_DYNAMIC_SUFFIX.sub("", ad.get("name", ""), 1))) for ad in carved.ads
    ]
    return Slots(whole, dynamic, carved if carved.error else top)


class Machine(Struct, frozen=True):
    name: str
    whole: list[Slot]
    dynamic: list[Slot]

    def total(self, resource: str) -> float:
        """Of Cpus, Memory (MB), Disk (KB), GPUs or a custom resource."""
        return sum(slot.own.number(f"TotalSlot{resource}", slot.own.number(resource)) for slot in self.whole)

    def free(self, resource: str) -> float:
        return sum(slot.own.number(resource) for slot in self.whole if slot.partitionable or not slot.claimed)

    @property
    def claims(self) -> list[Slot]:
        return [slot for slot in self.whole + self.dynamic if slot.claimed and not slot.partitionable]


@derived
def machines(snapshot: Snapshot) -> dict[str, Machine]:
    found = slots(snapshot)
    by_name: dict[str, Machine] = {}
    for slot in found.whole + found.dynamic:
        name = slot.machine
        machine = by_name.get(name) or by_name.setdefault(name, Machine(name, [], []))
        (machine.dynamic if slot.dynamic else machine.whole).append(slot)
    return dict(sorted(by_name.items()))


def whole_slot_ad(snapshot: Snapshot, name: str) -> Ad:
    """Every attribute of a live slot, or those that a capture kept."""
    if snapshot.recorded:
        found = slots(snapshot)
        ads = [slot.ad for slot in found.whole + found.dynamic if slot.name == name]
        problem = ""
    else:
        reading = snapshot.read(WholeSlot(snapshot.collector, name))
        ads, problem = list(reading.ads), reading.error
    if not ads:
        raise PoolwatchError(problem or f"the pool has no slot {name}")
    return ads[0]
