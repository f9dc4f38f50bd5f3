"""Writes to the jobs of one schedd."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import classad2

from poolwatch.core.actions.actions import JobVerb
from poolwatch.core.actions.daemons import identity, locate_schedd
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.jobs import ACTIVE, Status
from poolwatch.core.text import shortened

GONE = "no longer in the queue"

_WORDS = {status: status.name.lower() for status in Status if status}
_STAYING = {Status.IDLE, Status.HELD, Status.COMPLETED, *ACTIVE}
_ACTS_ON: dict[JobVerb, set[Status]] = {
    "hold": {Status.IDLE, *ACTIVE},
    "release": {Status.HELD},
    "remove": _STAYING,
    "vacate": set(ACTIVE),
}
_LEAVES: dict[JobVerb, set[Status | None]] = {
    "hold": {Status.HELD},
    "release": {Status.IDLE, Status.COMPLETED, *ACTIVE},
    "remove": {Status.REMOVED, None},
    "vacate": {Status.IDLE},
}
_REFUSALS = {
    "TotalPermissionDenied": "permission denied: {me} is neither the owner nor a queue superuser",
    "TotalNotFound": GONE,
    "TotalBadStatus": "its status does not allow it",
    "TotalAlreadyDone": "someone else did it first",
    "TotalError": "the schedd reported an error; see its SchedLog",
}


def by_schedd(jobs: Iterable[str]) -> dict[str, list[str]]:
    """Jobs by schedd, each once. Only whole ids pass: the bindings take other text for a constraint."""
    groups: dict[str, list[str]] = {}
    for job in dict.fromkeys(jobs):
        if not (match := re.fullmatch(r"(.*)#[0-9]+\.[0-9]+", job)):
            raise PoolwatchError(f"{shortened(job)!r} is not a job: write it as SCHEDD#12.0")
        groups.setdefault(match[1], []).append(job)
    return groups


def check_edit(attribute: str, expression: str) -> None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", attribute):
        raise PoolwatchError(f"{shortened(attribute)!r} is not an attribute name")
    try:
        classad2.ExprTree(expression)
    except (classad2.ClassAdException, ValueError):
        raise PoolwatchError(
            f"{shortened(expression)!r} is not a ClassAd expression; text needs double quotes"
        ) from None


@dataclass(frozen=True)
class _ScheddStep:
    pool: str
    schedd: str
    targets: Sequence[str]

    @cached_property
    def location(self) -> Any:
        return locate_schedd(self.pool, self.schedd)

    def ads(self, jobs: Sequence[str], *attributes: str) -> dict[str, Any]:
        """The ads of those jobs that are in the queue."""
        clusters = ",".join({_id(job).partition(".")[0] for job in jobs})
        ads = htcondor.Schedd(self.location).query(
            f"member(ClusterId, {{{clusters}}})", ["ClusterId", "ProcId", "JobStatus", *attributes]
        )
        found = {f"{self.schedd}#{ad['ClusterId']}.{ad['ProcId']}": ad for ad in ads}
        return {job: found[job] for job in jobs if job in found}

    def by_owner(self, jobs: Sequence[str]) -> tuple[list[list[str]], dict[str, str]]:
        """The jobs of each owner, and those that have gone.

        Permission goes by owner, and the schedd answers with totals, or for a whole transaction.
        A call per owner keeps one's refusal from hiding or undoing another's success.
        """
        ads = self.ads(jobs, "User")
        groups: dict[str, list[str]] = {}
        for job, ad in ads.items():
            groups.setdefault(str(ad.get("User")), []).append(job)
        return list(groups.values()), {job: GONE for job in jobs if job not in ads}

    def unfit(self, statuses: set[Status]) -> dict[str, str]:
        identity(self.location, "WRITE")
        ads = self.ads(self.targets)
        return {job: GONE for job in self.targets if job not in ads} | {
            job: f"it is {_WORDS.get(ad['JobStatus'], 'in an unknown state')}"
            for job, ad in ads.items()
            if ad["JobStatus"] not in statuses
        }


@dataclass(frozen=True)
class ActStep(_ScheddStep):
    verb: JobVerb
    reason: str

    def obstacles(self) -> dict[str, str]:
        return self.unfit(_ACTS_ON[self.verb])

    def write(self, targets: Sequence[str]) -> dict[str, str]:
        action = htcondor.JobAction[self.verb.capitalize()]
        # The bindings drop a reason that has no subcode, and the schedd one with a quote or a newline.
        note = (" ".join(self.reason.replace('"', "'").split()), 0)
        groups, refused = self.by_owner(targets)
        for jobs in groups:
            totals = htcondor.Schedd(self.location).act(action, list(map(_id, jobs)), note)
            if totals["TotalSuccess"] != len(jobs):
                reason = ", or ".join(text for total, text in _REFUSALS.items() if totals[total])
                done = set(self.applied(jobs) if totals["TotalSuccess"] else ())
                reason = reason.format(me=identity(self.location, "WRITE"))
                refused |= {job: reason for job in jobs if job not in done}
        return refused

    def applied(self, targets: Sequence[str]) -> list[str]:
        statuses = {job: ad["JobStatus"] for job, ad in self.ads(targets).items()}
        return [job for job in targets if statuses.get(job) in _LEAVES[self.verb]]


@dataclass(frozen=True)
class EditStep(_ScheddStep):
    edits: Sequence[tuple[str, str]]

    def obstacles(self) -> dict[str, str]:
        return self.unfit(_STAYING)

    def write(self, targets: Sequence[str]) -> dict[str, str]:
        groups, refused = self.by_owner(targets)
        for jobs in groups:
            refused |= self._edit(jobs)
        return refused

    def _edit(self, jobs: Sequence[str]) -> dict[str, str]:
        for count, (attribute, expression) in enumerate(self.edits):
            reason = f"the schedd ignored the change to {attribute}, which it protects"
            try:
                htcondor.Schedd(self.location).edit(list(map(_id, jobs)), attribute, _old_syntax(expression))
            except htcondor.HTCondorException as error:
                reason = f"the schedd did not let {identity(self.location, 'WRITE')} set {attribute}: {error}"
            changed = set(self._having(jobs, [(attribute, expression)]))
            if len(changed) < len(jobs):
                reason += " (the attributes before it were set)" if count else ""
                return {job: reason for job in jobs if job not in changed or count + 1 < len(self.edits)}
        return {}

    def applied(self, targets: Sequence[str]) -> list[str]:
        return self._having(targets, self.edits)

    def _having(self, jobs: Sequence[str], edits: Sequence[tuple[str, str]]) -> list[str]:
        wanted = {attribute: repr(classad2.ExprTree(expression)) for attribute, expression in edits}
        return [
            job
            for job, ad in self.ads(jobs, *wanted).items()
            if all(name in ad and repr(ad.lookup(name)) == text for name, text in wanted.items())
        ]


def _old_syntax(expression: str) -> str:
    """The schedd reads an edit in the old syntax, where a backslash escapes only a quote."""
    line: str = classad2.ClassAd({"value": classad2.ExprTree(expression)}).printOld()
    return line.partition("=")[2].strip()


def _id(job: str) -> str:
    return job.rpartition("#")[2]
