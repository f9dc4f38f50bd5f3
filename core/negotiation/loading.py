"""Build each negotiator's model from a snapshot, reading just the attributes that some expression uses."""

from collections.abc import Iterable
from typing import NamedTuple

from poolwatch.core.negotiation.access import AccessPoint, attributes_read
from poolwatch.core.negotiation.accounts import read_accounts
from poolwatch.core.negotiation.bidders import backlogs
from poolwatch.core.negotiation.definitions import Definitions
from poolwatch.core.negotiation.forecast import Forecast
from poolwatch.core.negotiation.model import (
    HOLDER_ATTRIBUTES,
    SHUTDOWN_ATTRIBUTES,
    SUBMITTER_ATTRIBUTES,
    Model,
    Negotiator,
)
from poolwatch.core.negotiation.offers import STANDARD_RESOURCES, Offers, resources_of
from poolwatch.core.negotiation.policy import EXPRESSION_KNOBS, Policy, published_knobs
from poolwatch.core.negotiation.requests import Profiles, Request, needs_a_slot
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.census import MATCHING_ATTRIBUTES, JobSets, UserRecords
from poolwatch.core.pool.daemons import Daemon, NegotiatorState, all_schedds, daemons
from poolwatch.core.pool.expression import names_in
from poolwatch.core.pool.jobs import JobSet, Universe, queues
from poolwatch.core.pool.knobs import Configuration, knobs
from poolwatch.core.pool.query import Reading
from poolwatch.core.pool.slots import CLAIM_ATTRIBUTES, slot_queries, slots
from poolwatch.core.pool.snapshot import Snapshot, derived

_ADDED_BY_THE_NEGOTIATOR = frozenset(
    map(str.lower, SUBMITTER_ATTRIBUTES | HOLDER_ATTRIBUTES | {"CurrentTime"})
)
_ONLY_ON_SOME_SLOTS = frozenset({"offline", "remoteowner", "totaljobruntime", "kflops"})
"""The stock ranks name them bare. They are no reason to read every queue again."""
_OF_THE_MACHINE = frozenset(
    {"rank", "slotweight", "remoteowner", "partitionableslot", "dynamicslot", "kflops", "slotid"}
)


@derived
def negotiators(snapshot: Snapshot) -> list[Negotiator]:
    """A pool with none gets one with no ad, so that the other gates can still be examined."""
    found = daemons(snapshot)
    located = [Daemon.of(ad) for ad in found.negotiators]
    snapshot.require(*map(NegotiatorState, located), *(Configuration("negotiator", each) for each in located))
    if not located:
        reading = Reading(error="the collector has no negotiator's ad")
        policy = Policy(published_knobs(found.accounts, reading))
        return [Negotiator(Ad.of(), reading, policy, read_accounts(found.accounts))]
    return [_negotiator(snapshot, ad, found.accounts) for ad in found.negotiators]


def only_routes(snapshot: Snapshot) -> bool:
    """A compute entry point routes all its jobs, and has no negotiator by design."""
    found = daemons(snapshot)
    return bool(found.routers) and not found.negotiators and not slots(snapshot).whole


def _negotiator(snapshot: Snapshot, advertised: Ad, accounts: list[Ad]) -> Negotiator:
    daemon = Daemon.of(advertised)
    state, settings = snapshot.read(NegotiatorState(daemon)), knobs(snapshot, "negotiator", daemon)
    published = [ad for ad in accounts if ad.text("NegotiatorName", daemon.name) == daemon.name]
    if settings.reading.absent:
        settings = published_knobs(published, settings.reading)
    live = [] if state.error else state.ads
    own = next((ad for ad in live if "myaddress" in ad), advertised)
    return Negotiator(advertised.overlaid(own), state, Policy(settings), read_accounts([*published, *live]))


class _Wanted(NamedTuple):
    """Lower-case attributes."""

    of_jobs: frozenset[str] = frozenset()
    of_slots: frozenset[str] = frozenset()

    def __or__(self, other: "_Wanted") -> "_Wanted":
        return _Wanted(self.of_jobs | other.of_jobs, self.of_slots | other.of_slots)


def _whole_slots(snapshot: Snapshot, attributes: frozenset[str] = frozenset()) -> list[Ad]:
    """These come long before the dynamic ones, and are all that is needed to know what else to ask for."""
    return list(snapshot.read(slot_queries(snapshot, attributes - _ADDED_BY_THE_NEGOTIATOR)[0]).ads)


@derived
def _slot_definitions(snapshot: Snapshot) -> Definitions:
    return Definitions(_whole_slots(snapshot))


@derived
def _waiting(snapshot: Snapshot) -> tuple[list[JobSet], Definitions]:
    jobs = [job for queue in queues(snapshot) for job in queue.sets if needs_a_slot(job)]
    return jobs, Definitions([job.ad for job in jobs])


def _read_by_slots(snapshot: Snapshot, also: frozenset[str], policies: tuple[str, ...]) -> _Wanted:
    _whole_slots(snapshot, also)
    defined = _slot_definitions(snapshot)
    roots = also.union({"requirements", "negotiatorrequirements", "start", "rank"}, *map(names_in, policies))
    # A card's properties are no attributes of a job.
    texts = {text for text in defined.behind(roots - {"availablegpus"}) if not text.startswith(("[", "{"))}
    of_slots, of_jobs = defined.read_by([*texts, *policies])
    return _Wanted(of_jobs - _ONLY_ON_SOME_SLOTS, of_slots)


@derived
def offers(snapshot: Snapshot, *claim_attributes: str) -> Offers:
    found = slots(snapshot)
    return Offers(found.whole, found.dynamic, CLAIM_ATTRIBUTES.union(claim_attributes), snapshot.now)


def _claim_attributes(
    policies: list[Policy], resources: frozenset[str], tried: Iterable[str]
) -> frozenset[str]:
    """Dynamic slots are many, so they are asked only for what an eviction policy reads."""
    texts = [
        text
        for policy in policies
        if not policy.never_evicts
        for text in (policy.preemption_requirements, policy.knobs.text("PREEMPTION_RANK"))
    ]
    read = Definitions([]).read_by([*texts, *tried])[0]
    return (read | resources) - _ADDED_BY_THE_NEGOTIATOR - _OF_THE_MACHINE - CLAIM_ATTRIBUTES


@derived
def forecasts(snapshot: Snapshot, *tried: str) -> list[Forecast]:
    """One for each negotiator. `tried` holds expressions that a what-if is about to bring in."""
    # The queues take longest, so nothing may hold up the list of schedds.
    schedds = list(all_schedds(snapshot).values())
    snapshot.expect(*map(JobSets, schedds), *reversed(slot_queries(snapshot)))
    snapshot.expect(*(Configuration("schedd", schedd) for schedd in schedds))
    snapshot.expect(*(UserRecords(schedd) for schedd in schedds if UserRecords.kept_by(schedd)))
    bosses = negotiators(snapshot)
    policies = [each.policy for each in bosses]
    snapshot.require(*(Configuration("schedd", schedd) for schedd in schedds))
    vetoes = [knobs(snapshot, "schedd", schedd) for schedd in schedds]
    veto = " ".join(each.text("START_VANILLA_UNIVERSE") for each in vetoes)
    of_daemons = frozenset().union(
        attributes_read(veto, "schedd"),
        *(names_in(each.text("CURB_MATCHMAKING")) for each in vetoes),
        *(names_in(policy.constraint("SUBMITTER")) for policy in policies),
    )
    expressions = (*(policy.knobs.text(name) for policy in policies for name in EXPRESSION_KNOBS), *tried)
    of_jobs = attributes_read(veto, "job").union(*(names_in(each.constraint("JOB")) for each in policies))
    wanted = _Wanted(of_jobs.union(MATCHING_ATTRIBUTES, *map(names_in, tried)), attributes_read(veto, "slot"))
    if any(policy.shutdown_notice for policy in policies):
        wanted |= _Wanted(of_slots=SHUTDOWN_ATTRIBUTES)
    wanted, offered = _settle(snapshot, wanted, policies, expressions, tried)

    listed = daemons(snapshot, of_daemons)
    points = {
        queue.schedd.name: AccessPoint(
            listed.schedds.get(queue.schedd.name, Ad.of()),
            knobs(snapshot, "schedd", queue.schedd),
            queue,
            snapshot.read(UserRecords(queue.schedd)) if UserRecords.kept_by(queue.schedd) else Reading(),
        )
        for queue in queues(snapshot)
    }
    waiting, defined = _waiting(snapshot)
    profiles = Profiles(defined.reached_from(wanted.of_jobs), offered.resources, snapshot.now)
    requests = {job: Request(job, profiles.of(job.ad, points[job.schedd].veto(job))) for job in waiting}
    readable = [name for name, point in points.items() if not point.queue.reading.absent]
    work = backlogs(listed.submitters, requests.values(), readable)
    of_slots = wanted.of_slots - _ADDED_BY_THE_NEGOTIATOR
    return [Forecast(Model(each, offered, points, profiles, requests, work, of_slots)) for each in bosses]


def _settle(
    snapshot: Snapshot,
    wanted: _Wanted,
    policies: list[Policy],
    expressions: tuple[str, ...],
    tried: tuple[str, ...],
) -> tuple[_Wanted, Offers]:
    """Jobs name attributes of slots, which name attributes of jobs, until nothing new comes up."""
    resources = frozenset(map(str.lower, resources_of(_whole_slots(snapshot))))
    custom = resources.difference(map(str.lower, STANDARD_RESOURCES))
    totals = {f"totalslot{name}" for name in resources} | {f"offline{name}" for name in custom}
    wanted |= _Wanted(frozenset(f"request{name}" for name in resources), resources | totals)
    of_claims = _claim_attributes(policies, resources, tried)
    while True:
        while (more := wanted | _read_by_slots(snapshot, wanted.of_slots, expressions)) != wanted:
            wanted = more
        queues(snapshot, attributes=wanted.of_jobs - _ADDED_BY_THE_NEGOTIATOR)
        waiting, defined = _waiting(snapshot)
        # What a job reads of its own ad came with it.
        more = wanted | _Wanted(of_slots=defined.read_by(defined.behind(wanted.of_jobs))[1])
        if more == wanted:
            break
        wanted = more
    if any(job.universe == Universe.PARALLEL for job in waiting):
        of_claims |= {"jobuniverse"}
    slots(snapshot, claim_attributes=of_claims)
    return wanted, offers(snapshot, *sorted(of_claims))
