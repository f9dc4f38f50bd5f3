"""Other pools that the schedd flocks to. They are read only for a job that has no room here."""

from collections.abc import Iterator
from typing import NamedTuple

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.demands import Demand
from poolwatch.core.diagnosis.mismatch import Terms
from poolwatch.core.diagnosis.phrases import machines, traced
from poolwatch.core.diagnosis.results import Fix
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.negotiation.offers import Offers
from poolwatch.core.pool.abroad import Abroad
from poolwatch.core.pool.daemons import DaemonAds
from poolwatch.core.pool.jobs import JobSet
from poolwatch.core.pool.slots import Slot, SlotAds
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.text import duration, listed, short_name

GATE = Gate(
    "Negotiator",
    applies=lambda case: not case.able and case.point.flocks_to and not isinstance(case.snapshot, Abroad),
)


class Partner(NamedTuple):
    collector: str
    error: str
    offers: Offers
    submitters: frozenset[tuple[str, str]]
    schedds: frozenset[str]

    def knows_of(self, job: JobSet) -> bool:
        return (job.submitter, job.schedd) in self.submitters and job.schedd in self.schedds


@derived
def _partners(snapshot: Snapshot, collectors: tuple[str, ...], attributes: frozenset[str]) -> list[Partner]:
    queries = {
        Abroad(snapshot, each): (DaemonAds(each), SlotAds(each, "whole", attributes=attributes))
        for each in collectors
    }
    for pool, pair in queries.items():
        pool.expect(*pair)
    found = []
    for pool, pair in queries.items():
        listed, slots = map(pool.read, pair)
        offers = Offers([Slot(ad) for ad in slots.ads], [], frozenset(), snapshot.now)
        submitters = frozenset((ad.text("Name"), ad.text("ScheddName")) for ad in listed.ads)
        schedds = frozenset(ad.text("Name") for ad in listed.ads if ad.text("MyType") == "Scheduler")
        found.append(Partner(pool.collector, listed.error or slots.error, offers, submitters, schedds))
    return found


def _pools(case: Case) -> list[Partner]:
    return (
        _partners(case.snapshot, case.point.flocks_to, case.model.slot_attributes)
        if GATE.applies(case)
        else []
    )


def suitable(case: Case) -> list[Partner]:
    return [pool for pool in _pools(case) if pool.offers.slots and pool.offers.fit(case.subject).empty]


def reached(case: Case) -> list[Partner]:
    """The pools that know of the job and would take it or, if none would, come nearer than its own."""
    pools = suitable(case) or [
        pool for pool in _pools(case) if _nearness(case, pool.offers) > _nearness(case, case.offers)
    ]
    return [pool for pool in pools if pool.knows_of(case.job)]


def _terms(case: Case, offers: Offers) -> Terms:
    table, job, needs = offers.empty, case.subject, case.request.profile.needs
    return table.remember((Terms, job), lambda: Terms(offers, table, job, needs))


def _nearness(case: Case, offers: Offers) -> tuple[bool, bool]:
    """Whether some slot meets the job's Requirements, and whether some slot is large enough."""
    terms = _terms(case, offers)
    return bool(terms.passing), bool(terms.large_enough)


def prospects(case: Case) -> Iterator[str]:
    """Why a job that is judged in its own pool does not run in the others."""
    if case.free or not case.point.flocks_to or isinstance(case.snapshot, Abroad):
        return
    for pool in _partners(case.snapshot, case.point.flocks_to, case.model.slot_attributes):
        yield f"Its schedd flocks to the pool {pool.collector}, {_prospect(case, pool)}"


def _prospect(case: Case, pool: Partner) -> str:
    offers = pool.offers
    if pool.error or not offers.slots:
        return f"which cannot be read: {pool.error}" if pool.error else "which has no slots"
    terms, fit = _terms(case, offers), offers.fit(case.subject)
    if not terms.passing:
        unmet = (traced(term.clause) for term in terms.hopeless or terms.conflict)
        return f"where no machine meets {listed(unmet)}"
    if not fit.empty:
        policy = Clause.of(offers.empty, "MY.Requirements", Side.SLOT, case.subject, terms.passing)
        return f"where START needs {Demand.of(policy).against_facts()}" if policy.failing else "in vain"
    free = fit.now & offers.unclaimed
    room = f"which has room for it on {machines(offers, free)}" if free else "which has no room for it now"
    return room if pool.knows_of(case.job) else f"{room}, and no ad of its jobs: see FLOCK_FROM there"


def unchecked(case: Case) -> Iterator[str]:
    if not case.free and (named := case.ad.text("FlockTo")):
        yield f"the pools that the job itself names, which are never contacted: {named}"
    for pool in _pools(case):
        if pool.error:
            yield f"the pool {pool.collector}, which {case.job.schedd} flocks to: {pool.error}"


@GATE.cause("flocking-not-reached")
def not_reached(case: Case) -> Reason | None:
    if not (pools := suitable(case)) or reached(case):
        return None
    pool, waited = pools[0], case.snapshot.now - case.since
    there = (
        f"Only the pool {pool.collector} would take it "
        f"({machines(pool.offers, pool.offers.fit(case.subject).empty)})"
    )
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
        lambda: [f"FLOCK_TO = {', '.join(case.point.flocks_to)} on {case.job.schedd}"],
        lambda: [Fix(text, "admin")],
    )
