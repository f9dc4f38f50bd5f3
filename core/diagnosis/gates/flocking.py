"""Other pools that the schedd flocks to. They are read only for a job that nothing here would take."""

from collections.abc import Iterator
from typing import NamedTuple

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.phrases import machines
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.negotiation.offers import Offers
from poolwatch.core.pool.daemons import DaemonAds
from poolwatch.core.pool.slots import Slot, SlotAds
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.text import duration, short_name

GATE = Gate("Negotiator", applies=lambda case: not case.able and case.point.flocks_to)


class Abroad(NamedTuple):
    collector: str
    error: str
    offers: Offers
    submitters: frozenset[tuple[str, str]]


@derived
def _abroad(snapshot: Snapshot, collectors: tuple[str, ...], attributes: frozenset[str]) -> list[Abroad]:
    queries = {
        each: (DaemonAds(each, foreign=True), SlotAds(each, "whole", foreign=True, attributes=attributes))
        for each in collectors
    }
    snapshot.require(*(query for pair in queries.values() for query in pair))
    found = []
    for collector, pair in queries.items():
        listed, slots = map(snapshot.read, pair)
        offers = Offers([Slot(ad) for ad in slots.ads], [], frozenset(), snapshot.now)
        submitters = frozenset((ad.text("Name"), ad.text("ScheddName")) for ad in listed.ads)
        found.append(Abroad(collector, listed.error or slots.error, offers, submitters))
    return found


def _pools(case: Case) -> list[Abroad]:
    return (
        _abroad(case.snapshot, case.point.flocks_to, case.model.slot_attributes) if GATE.applies(case) else []
    )


def suitable(case: Case) -> list[Abroad]:
    return [pool for pool in _pools(case) if pool.offers.slots and pool.offers.fit(case.subject).empty]


def unchecked(case: Case) -> Iterator[str]:
    for pool in _pools(case):
        if pool.error:
            yield f"the pool {pool.collector}, which {case.job.schedd} flocks to: {pool.error}"


@GATE.cause("flocking-not-reached")
def not_reached(case: Case) -> Reason | None:
    if not (pools := suitable(case)):
        return None
    reached = [pool for pool in pools if (case.job.submitter, case.job.schedd) in pool.submitters]
    pool, waited = (reached or pools)[0], case.snapshot.now - case.since
    there = (
        f"Only the pool {pool.collector} would take it "
        f"({machines(pool.offers, pool.offers.fit(case.subject).empty)})"
    )
    evidence = [f"FLOCK_TO = {', '.join(case.point.flocks_to)} on {case.job.schedd}"]
    if reached:
        fix = Fix(f"Ask that pool: poolwatch --pool {pool.collector} why {case.job.key}", "user")
        summary = f"{there}. The schedd flocks there, so the answer lies with that pool's negotiator."
        return Reason(Outlook.UNKNOWN, summary, lambda: evidence, lambda: [fix])
    # The schedd tries one more pool each time that the last has left it waiting.
    patience = 2 * len(case.point.flocks_to) * case.point.knobs.number("SCHEDD_INTERVAL", 300)
    text = (
        f"On {pool.collector}, add {case.job.schedd} to FLOCK_FROM and ALLOW_ADVERTISE_SCHEDD; "
        "see SchedLog here"
    )
    return Reason(
        blocked_if(waited > patience),
        f"{there}, "
        f"and after {duration(waited)} its collector has no ad of {short_name(case.job.submitter)}'s jobs.",
        lambda: evidence,
        lambda: [Fix(text, "admin")],
    )
