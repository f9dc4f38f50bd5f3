"""The writes that an operator can ask for: plain data, with the targets fixed and words to confirm them by.

Jobs are named as SCHEDD#12.0. `pool` is a collector's address, or empty for the pool of CONDOR_CONFIG.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from poolwatch.core.diagnosis.results import Fix
from poolwatch.core.pool.changes import EditJob
from poolwatch.core.text import listed, number, plural

LARGE_REMOVAL = 20
_LONGEST_IN_TITLE = 60

JobVerb = Literal["hold", "release", "remove", "vacate"]

_CONSEQUENCES: dict[JobVerb, str] = {
    "hold": "Running jobs are stopped. Held jobs wait until they are released.",
    "release": "They become idle and may start at once.",
    "remove": "Running jobs are killed. This cannot be undone.",
    "vacate": "They are stopped, lose any work not checkpointed, and wait to start again.",
}


class Description(Struct, frozen=True):
    """What a confirmation shows. If `typed_count` is set, the operator must type that number."""

    title: str
    consequence: str
    targets: tuple[str, ...]
    typed_count: int | None = None
    values: str = ""
    """What is set, where that is too long for the title."""

    @property
    def in_full(self) -> str:
        return f"{self.title}: {self.values}" if self.values else self.title


class ActOnJobs(Struct, frozen=True, tag=True):
    verb: JobVerb
    jobs: tuple[str, ...]
    reason: str = ""
    pool: str = ""

    def describe(self) -> Description:
        count = len(self.jobs)
        return Description(
            f"{self.verb.capitalize()} {plural(count, 'job')}",
            _CONSEQUENCES[self.verb],
            self.jobs,
            count if self.verb == "remove" and count >= LARGE_REMOVAL else None,
        )


class EditJobs(Struct, frozen=True, tag=True):
    """Set attributes to ClassAd expressions."""

    jobs: tuple[str, ...]
    edits: tuple[tuple[str, str], ...]
    pool: str = ""

    def describe(self) -> Description:
        edits = listed((f"{name} = {expression}" for name, expression in self.edits), len(self.edits))
        is_long = len(edits) > _LONGEST_IN_TITLE
        what = listed(name for name, _ in self.edits) if is_long else edits
        return Description(
            f"Set {what} on {plural(len(self.jobs), 'job')}",
            "A running job keeps the resources that it has until it starts again.",
            self.jobs,
            values=edits if is_long else "",
        )


class SetSubmitter(Struct, frozen=True, tag=True):
    """Set a submitter's priority factor, ceiling (-1 for none) or floor (0 for none)."""

    submitter: str
    field: Literal["factor", "ceiling", "floor"]
    value: float
    pool: str = ""

    def describe(self) -> Description:
        value = "none" if self.field == "ceiling" and self.value == -1 else number(self.value)
        return Description(
            f"Set the {self.field} of {self.submitter} to {value}",
            "It applies from the next negotiation cycle, and lasts until it is changed again.",
            (self.submitter,),
        )


class Drain(Struct, frozen=True, tag=True):
    machines: tuple[str, ...]
    pool: str = ""

    def describe(self) -> Description:
        return Description(
            f"Drain {plural(len(self.machines), 'machine')}",
            "Running jobs get their retirement time and are then evicted. "
            "No job starts there until the drain is cancelled.",
            self.machines,
        )


class CancelDrain(Struct, frozen=True, tag=True):
    machines: tuple[str, ...]
    pool: str = ""

    def describe(self) -> Description:
        return Description(
            f"Cancel the drain of {plural(len(self.machines), 'machine')}",
            "Jobs may start there again.",
            self.machines,
        )


Action = ActOnJobs | EditJobs | SetSubmitter | Drain | CancelDrain


def reprioritise(jobs: Sequence[str], priority: int, pool: str = "") -> EditJobs:
    """Reorder jobs among their owner's own. Higher goes first."""
    return EditJobs(tuple(jobs), (("JobPrio", str(priority)),), pool)


def apply_fix(fix: Fix, like_jobs: Sequence[str] = (), pool: str = "") -> EditJobs | None:
    """The edit that carries out a fix, or None if the fix takes more than editing one set of jobs.

    A fix covers the like jobs in its job's cluster, so those of `like_jobs` are edited too.
    """
    edits = [change for change in fix.changes if isinstance(change, EditJob)]
    if len(edits) != len(fix.changes) or len({edit.job for edit in edits}) != 1:
        return None
    cluster = edits[0].job.rpartition(".")[0]
    siblings = [job for job in like_jobs if job.rpartition(".")[0] == cluster]
    jobs = tuple(dict.fromkeys([edits[0].job, *siblings]))
    return EditJobs(jobs, tuple((edit.attribute, edit.expression) for edit in edits), pool)
