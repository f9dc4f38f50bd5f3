"""Machines read from their partitionable and static slots alone, which are a tenth of all slot ads."""

import re
from collections.abc import Iterator

from poolwatch.core.listings.freshness import at_hand
from poolwatch.core.pool.ad import Ad, from_classads
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.expression import STRING, literal
from poolwatch.core.pool.failover import answering_collector
from poolwatch.core.pool.query import Query, Reading, names
from poolwatch.core.pool.slots import slot_queries
from poolwatch.core.pool.snapshot import Snapshot

_PROJECTION = names("""Name Machine State PartitionableSlot Cpus Memory GPUs TotalSlotCpus TotalSlotMemory
    TotalSlotGPUs Arch OpSysAndVer AccountingGroup RemoteUser Offline Draining SlotBrokenReason ChildCpus
    ChildAccountingGroup ChildRemoteUser""")
_MEMBER = re.compile(rf"{STRING}|[^{{}},\s]+")


class RolledUpSlots(Query, frozen=True):
    timeout = 60
    saved = False
    collector: str

    @property
    def key(self) -> str:
        return "rolled-up slots"

    def fetch(self) -> list[Ad]:
        collector = answering_collector(self.collector)
        return from_classads(
            collector.query(htcondor.AdType.Startd, "DynamicSlot =!= true", list(_PROJECTION))
        )


def rolled_up(snapshot: Snapshot) -> Reading | None:
    """None where all the slots are at hand already, or where a startd does not list its dynamic slots."""
    if all(at_hand(snapshot, query) for query in slot_queries(snapshot)):
        return None
    reading = snapshot.read(RolledUpSlots(snapshot.collector))
    unlisted = (ad for ad in reading.ads if "childcpus" not in ad and ad.flag("PartitionableSlot"))
    return None if any(ad.number("Cpus") < ad.number("TotalSlotCpus") for ad in unlisted) else reading


def children(ad: Ad) -> Iterator[tuple[str, float]]:
    """The submitter and the cores of each claimed dynamic slot that a partitionable slot lists."""
    lists = ("childaccountinggroup", "childremoteuser", "childcpus")
    for group, user, cores in zip(
        *(map(literal, _MEMBER.findall(ad.get(name, ""))) for name in lists), strict=False
    ):
        if isinstance(submitter := group or user, str) and isinstance(cores, int | float):
            yield submitter, cores
