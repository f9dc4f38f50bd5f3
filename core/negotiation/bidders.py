"""The submitter ads that a negotiator serves, each with its demand and its waiting jobs in order."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import attrgetter

from poolwatch.core.negotiation.access import AccessPoint
from poolwatch.core.negotiation.policy import Policy
from poolwatch.core.negotiation.requests import Request
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import evaluate, is_true
from poolwatch.core.pool.jobs import Status, Universe

Key = tuple[str, str]
"""A submitter's name and a schedd's."""


@dataclass(frozen=True, eq=False)
class Backlog:
    """One submitter's work on one schedd."""

    ad: Ad
    """The submitter ad, or the one that the schedd is about to send."""
    advertised: bool
    requests: list[Request]
    idle: float
    idle_weight: float

    @property
    def name(self) -> str:
        return self.ad.text("Name")

    @property
    def schedd(self) -> str:
        return self.ad.text("ScheddName")


def key_of(request: Request) -> Key:
    return request.job.submitter, request.job.schedd


def backlogs(ads: Iterable[Ad], requests: Iterable[Request], readable: Iterable[str]) -> dict[Key, Backlog]:
    """A queue is fresher than its submitter ad, which the schedd will bring into line."""
    by_key = {(ad.text("Name"), ad.text("ScheddName")): ad for ad in ads}
    waiting: dict[Key, list[Request]] = {key: [] for key in by_key}
    for request in requests:
        if _counts_as_demand(request):
            waiting.setdefault(key_of(request), []).append(request)
    read = set(readable)
    found = {}
    for (name, schedd), own in waiting.items():
        ad = by_key.get((name, schedd))
        idle: float = sum(request.job.count for request in own)
        weight = sum(request.job.count * request.profile.needs["Cpus"] for request in own)
        unseen = schedd not in read or name.startswith("DedicatedScheduler")
        if ad and (unseen or ad.number("IdleJobs") == idle):
            idle = ad.number("IdleJobs")
            weight = ad.number("WeightedIdleJobs", idle) + sum(request.added_cores for request in own)
        due = ad or Ad.of(Name=name, ScheddName=schedd, IdleJobs=idle, RunningJobs=0)
        found[name, schedd] = Backlog(due, bool(ad), sorted(own, key=attrgetter("order")), idle, weight)
    return found


def _counts_as_demand(request: Request) -> bool:
    return (
        request.job.status is Status.IDLE and request.job.universe != Universe.PARALLEL and not request.routed
    )


@dataclass(frozen=True, eq=False)
class Bidder:
    name: str
    schedd: str
    idle: bool
    demand: float
    requests: list[Request]


def heard(backlog: Backlog, policy: Policy) -> bool:
    constraint = policy.constraint("SUBMITTER")
    return not backlog.ad.flag("SkipMatchmaking") and is_true(evaluate(constraint, backlog.ad))


def admitted(request: Request, policy: Policy) -> bool:
    return is_true(evaluate(policy.constraint("JOB"), request.profile.ad, now=request.profile.clock))


def bidders(backlogs: Iterable[Backlog], points: Mapping[str, AccessPoint], policy: Policy) -> list[Bidder]:
    weighted = policy.knobs.flag("NEGOTIATOR_USE_WEIGHTED_DEMAND", True)
    picky = policy.constraint("JOB") != "true"
    found = []
    for backlog in backlogs:
        running = backlog.ad.number("RunningJobs")
        if (running or backlog.idle) and heard(backlog, policy):
            if weighted:
                demand = backlog.idle_weight + backlog.ad.number("WeightedRunningJobs", running)
            else:
                demand = backlog.idle + running
            point = points.get(backlog.schedd)
            waiting = backlog.requests if point and not point.curbed else []
            offered = [each for each in waiting if each.offered and (not picky or admitted(each, policy))]
            found.append(Bidder(backlog.name, backlog.schedd, backlog.idle > 0, demand, offered))
    return found
