"""A schedd's side of matchmaking: how many more jobs it will start, and which matches it forbids."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from poolwatch.core.memory import Memory
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import NAME, STRING, evaluate, is_true, quote, reachable
from poolwatch.core.pool.jobs import ACTIVE, JobSet, Queue, Status, Universe
from poolwatch.core.pool.knobs import Knobs
from poolwatch.core.pool.query import Reading

UNMATCHED_UNIVERSES = (Universe.SCHEDULER, Universe.GRID, Universe.LOCAL)
_ALWAYS_SENT = frozenset({"owner", "clusterid", "procid", "globaljobid", "wantpslotpreemption"})
_SCOPED = re.compile(rf"{STRING}|\b(slot|job|owner|schedd)\.({NAME})", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Cap:
    """A limit on running jobs: the schedd's own, or that of a user or a project on it."""

    kind: str
    name: str
    schedd: str
    most: float
    running: int

    @property
    def room(self) -> float:
        return self.most - self.running


@dataclass(frozen=True, eq=False)
class AccessPoint(Memory):
    ad: Ad
    """Empty if the collector lacks it."""
    knobs: Knobs
    queue: Queue
    records: Reading

    @property
    def name(self) -> str:
        return self.queue.schedd.name

    @cached_property
    def active(self) -> list[JobSet]:
        return [job for job in self.queue.sets if job.status in ACTIVE]

    @cached_property
    def cap(self) -> Cap:
        most = self.knobs.number("MAX_JOBS_RUNNING", self.ad.number("MaxJobsRunning", math.inf))
        running = sum(job.count for job in self.active if job.universe not in UNMATCHED_UNIVERSES)
        return Cap("schedd", self.name, self.name, most, running)

    @cached_property
    def _personal_caps(self) -> dict[tuple[str, str], Cap]:
        if not self.records.ads:
            return {}
        running: Counter[tuple[str, str]] = Counter()
        for job in self.active:
            running.update(dict.fromkeys(_records_of(job), job.count))
        keys = [
            ("user", ad.text("User")) if "user" in ad else ("project", ad.text("Name").lower())
            for ad in self.records.ads
        ]
        return {
            key: Cap(*key, self.name, ad.number("MaxJobsRunning"), running[key])
            for key, ad in zip(keys, self.records.ads, strict=True)
            if ad.number("MaxJobsRunning", -1) >= 0
        }

    def caps(self, job: JobSet) -> list[Cap]:
        personal = self._personal_caps
        return (
            [self.cap, *(personal[key] for key in _records_of(job) if key in personal)]
            if personal
            else [self.cap]
        )

    @cached_property
    def curb(self) -> str:
        return self.knobs.text("CURB_MATCHMAKING") or self.ad.expression("CurbMatchmaking") or "false"

    @cached_property
    def curbed(self) -> bool:
        return is_true(evaluate(self.curb, self.ad))

    @cached_property
    def queued_transfers(self) -> Counter[str]:
        """By submitter, the jobs that have a slot and wait to send their input."""
        counts: Counter[str] = Counter()
        for job in self.active:
            if (
                "transferqueued" in job.ad
                and job.ad.flag("TransferQueued")
                and not job.ad.flag("TransferringOutput")
            ):
                counts[job.submitter] += job.count
        return counts

    @cached_property
    def start_delay(self) -> float:
        return self.knobs.number("JOB_START_DELAY", 0)

    @cached_property
    def delaying(self) -> JobSet | None:
        """Of the jobs that have started, the one that asks for the longest pause before the next."""
        asking = [job for job in self.active if "nextjobstartdelay" in job.ad and "remotehost" in job.ad]
        return max(asking, key=lambda job: job.ad.number("NextJobStartDelay"), default=None)

    def withheld(self, ad: Ad) -> tuple[str, set[str]]:
        """The setting that keeps attributes of a job from the negotiator, and those attributes."""
        for knob in ("SIGNIFICANT_ATTRIBUTES", "REMOVE_SIGNIFICANT_ATTRIBUTES"):
            if named := set(map(str.lower, self.knobs.words(knob))):
                significant = ad.keys() - named if knob.startswith("REMOVE") else named
                return knob, ad.keys() - reachable(significant | _ALWAYS_SENT, ad)
        return "", set()

    @cached_property
    def flocks_to(self) -> tuple[str, ...]:
        """From the schedd's settings alone: a host that a job names is never contacted."""
        return tuple(self.knobs.words("FLOCK_COLLECTOR_HOSTS") or self.knobs.words("FLOCK_TO"))

    @cached_property
    def additions(self) -> dict[str, str]:
        """The settings that may add to a job's Requirements, by name."""
        transforms = [f"JOB_TRANSFORM_{name}" for name in self.knobs.words("JOB_TRANSFORM_NAMES")]
        appended = [name.upper() for name in self.knobs.values if name.startswith("append_req")]
        return {name: text for name in (*transforms, *appended) if (text := self.knobs.text(name))}

    @cached_property
    def claims_leftovers(self) -> bool:
        return self.knobs.flag("CLAIM_PARTITIONABLE_LEFTOVERS", True)

    @cached_property
    def start_policy(self) -> str:
        return self.knobs.text("START_VANILLA_UNIVERSE")

    def veto(self, job: JobSet) -> str:
        """START_VANILLA_UNIVERSE as the schedd joins it to a job's Requirements, or "" if it does not."""

        def rewritten(match: re.Match[str]) -> str:
            scope, name = (match[1] or "").lower(), match[2]
            if scope == "schedd":
                return quote(self.ad.value(name))
            if scope == "owner":
                return quote(self.owner_ad(job).value(name))
            return {"slot": f"TARGET.{name}", "job": f"MY.{name}"}.get(scope, match[0])

        applies = self.start_policy and job.universe == Universe.VANILLA
        return _SCOPED.sub(rewritten, self.start_policy) if applies else ""

    def owner_ad(self, job: JobSet) -> Ad:
        user = job.ad.text("User")
        return Ad.of(
            Name=job.ad.text("Owner"),
            JobsRunning=self._by_user[user, Status.RUNNING],
            JobsIdle=self._by_user[user, Status.IDLE],
            JobsHeld=self._by_user[user, Status.HELD],
        )

    @cached_property
    def _by_user(self) -> Counter[tuple[str, Status]]:
        counts: Counter[tuple[str, Status]] = Counter()
        for job in self.queue.sets:
            counts[job.ad.text("User"), job.status] += job.count
        return counts


def _records_of(job: JobSet) -> list[tuple[str, str]]:
    return [("user", job.ad.text("User")), ("project", job.ad.text("ProjectName").lower())]


def attributes_read(start_policy: str, scope: str) -> frozenset[str]:
    """What START_VANILLA_UNIVERSE reads of the slot, the job, the owner or the schedd."""
    found = _SCOPED.finditer(start_policy)
    return frozenset(match[2].lower() for match in found if (match[1] or "").lower() == scope)
