"""Held jobs by reason, with what each reason means and the usual mend."""

from collections import Counter, defaultdict

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.core.diagnosis.hold_codes import explain
from poolwatch.core.investigation.folding import folded
from poolwatch.core.listings.columns import age_column, submitters_column
from poolwatch.core.listings.listing import Column, Listing, amount
from poolwatch.core.listings.page import Scope, Target, Tone
from poolwatch.core.listings.selection import hold_of, select_jobs
from poolwatch.core.pool.daemons import find_schedd
from poolwatch.core.pool.jobs import Job, whole_job_ad
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Line, Link


class Hold(Struct, frozen=True):
    id: str
    code: int
    name: str
    reason: str
    """With its varying parts folded, unless all its jobs have the same words."""
    meaning: str
    mend: str
    submitters: tuple[str, ...]
    """Most jobs first."""
    jobs: list[Job]
    """Longest held first."""

    @property
    def example(self) -> Job:
        return self.jobs[0]


def holds(snapshot: Snapshot, scope: Scope) -> Listing[Hold]:
    found, sources = select_jobs(snapshot, replace(scope, status="held"), whole=False)
    by_reason = defaultdict(list)
    for job in sorted(found, key=_held_at):
        by_reason[hold_of(job)].append(job)
    rows = sorted((_hold(key, jobs) for key, jobs in by_reason.items()), key=lambda hold: -len(hold.jobs))

    def example_ad(hold: Hold) -> dict[str, str]:
        job = hold.example
        schedd = find_schedd(snapshot, job.like.schedd)
        return dict(whole_job_ad(snapshot, schedd, job.like.cluster, job.own.integer("ProcId")).spelled())

    columns: list[Column[Hold]] = [
        amount("jobs", "Jobs", lambda hold: len(hold.jobs), tone=Tone.BAD),
        Column("code", "Code", lambda hold: hold.code, numeric=True, drop=2),
        Column("name", "Kind", lambda hold: hold.name, width=18),
        submitters_column("submitters", "Who", lambda hold: hold.submitters, drop=1),
        age_column("oldest", "Oldest", lambda hold: _held_at(hold.example), snapshot.now, drop=3),
        Column("reason", "Reason", lambda hold: hold.reason, width=28),
        Column("meaning", "", lambda hold: hold.meaning),
        Column("mend", "", lambda hold: hold.mend),
        Column("example", "", lambda hold: hold.example.key),
        Column("example_reason", "", lambda hold: hold.example.own.text("HoldReason")),
    ]
    return Listing(
        "hold reasons",
        columns,
        rows,
        id=lambda hold: hold.id,
        target=lambda hold: Target("batches", replace(scope, hold=hold.id), hold.name),
        ad=example_ad,
        subject=lambda hold: Link("jobs", tuple(job.key for job in hold.jobs)),
        stale=lambda hold: hold.example.like.schedd in sources.stale,
        detail=_lines,
        notes=sources.notes,
        read_at=sources.read_at,
    )


def _lines(hold: Hold) -> tuple[Line, ...]:
    words = hold.example.own.text("HoldReason")
    example = hold.example.key + ("" if words == hold.reason else f": {words}")
    return (
        Line(hold.reason, "Reason"),
        Line(hold.meaning, "Means"),
        Line(hold.mend, "Mend"),
        Line(example, "Example", link=Link("jobs", (hold.example.key,))),
    )


def _hold(key: str, jobs: list[Job]) -> Hold:
    code, words = jobs[0].own.integer("HoldReasonCode"), {job.own.text("HoldReason") for job in jobs}
    reason = words.pop() if len(words) == 1 else folded(words.pop())
    meant = explain(code)
    submitters = tuple(name for name, _ in Counter(job.like.submitter for job in jobs).most_common())
    return Hold(key, code, meant.name, reason, meant.meaning, meant.mend, submitters, jobs)


def _held_at(job: Job) -> float:
    return job.own.number("EnteredCurrentStatus")
