"""Waiting jobs as the negotiator sees them: what each asks for, in the order that its schedd offers them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from poolwatch.core.matching.reach import NO_JOB, Subject
from poolwatch.core.matching.structure import past_the_limit
from poolwatch.core.negotiation.access import UNMATCHED_UNIVERSES
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import evaluate, literal, names_in, reachable
from poolwatch.core.pool.jobs import JobSet, Status, Universe

PRIORITIES = ("prejobprio1", "prejobprio2", "jobprio", "postjobprio1", "postjobprio2")
_SCHEDD_INTERVAL = 300

Order = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Profile:
    """All that matching reads of a job. Jobs that agree on it share one, and all that is worked out."""

    ad: Ad
    veto: str
    resources: tuple[str, ...]
    clock: float

    @cached_property
    def problem(self) -> str:
        """An expression that is too large to take apart. Then the job takes no part in the replay."""
        return next(filter(None, map(past_the_limit, self.ad.values())), "")

    @cached_property
    def subject(self) -> Subject:
        return NO_JOB if self.problem else Subject(self.ad)

    @cached_property
    def needs(self) -> Mapping[str, float]:
        """Of each resource that it asks for. A request that depends on the slot counts as the least."""
        asked = {name: evaluate(f"Request{name}", self.ad, now=self.clock) for name in self.resources}
        return {"Cpus": 1} | {
            name: amount for name, amount in asked.items() if isinstance(amount, int | float) and amount > 0
        }


@dataclass(frozen=True, eq=False)
class Request:
    job: JobSet
    profile: Profile
    added_cores: float = 0
    """By a what-if, so that the submitter ad does not count them."""

    @property
    def routed(self) -> bool:
        """A job router has taken it over."""
        return self.job.ad.get("managed") == '"External"'

    @cached_property
    def order(self) -> Order:
        ad = self.job.ad
        return (
            *(-ad.number(name) if name in ad else 0 for name in PRIORITIES),
            self.job.cluster,
            ad.number("ProcId"),
        )

    @cached_property
    def offered(self) -> bool:
        """Whether the schedd would ask the negotiator for a slot for it now."""
        job, now = self.job, self.profile.clock
        if job.status is not Status.IDLE or job.universe == Universe.PARALLEL or self.routed:
            return False
        return (
            "procid" in job.ad
            and deferred_until(job.ad) <= now
            and job.ad.number("JobCoolDownExpiration") <= now
        )


def deferred_until(ad: Ad) -> float:
    """When a job that asked to start later begins to look for a slot."""
    if "deferraltime" not in ad:
        return 0
    lead = ad.number("DeferralPrepTime", 300) + ad.number("ScheddInterval", _SCHEDD_INTERVAL)
    return ad.number("DeferralTime") - lead


def needs_a_slot(job: JobSet) -> bool:
    return job.status in (Status.IDLE, Status.HELD) and job.universe not in UNMATCHED_UNIVERSES


class Profiles:
    """Hands out one profile for each distinct combination of the significant attributes."""

    def __init__(self, names: frozenset[str], resources: tuple[str, ...], clock: float) -> None:
        self.names = names
        self._resources = resources
        self._clock = clock
        self._known: dict[tuple[str | None, ...], Profile] = {}

    def of(self, ad: Ad, veto: str) -> Profile:
        if "deferraltime" in ad and ad.number("DeferralTime") >= int(self._clock):
            # Its Requirements test the time. What is asked of them is where it could run when that comes.
            ad = ad.overlaid(Ad.of(DeferralTime=int(self._clock), DeferralWindow=2**30))
        key = (veto, *map(ad.get, self.names))
        if key not in self._known:
            self._known[key] = Profile(ad.only(self.names), veto, self._resources, self._clock)
        return self._known[key]

    def of_edited(self, ad: Ad, veto: str) -> Profile:
        """For an ad that may read attributes which no other job does."""
        texts = (text for name in self.names if (text := ad.get(name)) and literal(text) is None)
        new = frozenset().union(*map(names_in, texts)) - self.names
        return (self.also(reachable(new, ad)) if new else self).of(ad, veto)

    def also(self, names: Iterable[str]) -> "Profiles":
        return Profiles(self.names.union(names), self._resources, self._clock)
