"""All idle and held jobs, by what holds them back."""

from collections.abc import Sequence
from dataclasses import replace

from poolwatch.core.diagnosis.results import CauseTotal
from poolwatch.core.listings.columns import sentence, submitters_column
from poolwatch.core.listings.listing import Column, Listing, amount
from poolwatch.core.listings.page import Note, Scope, Target, Tone
from poolwatch.core.listings.selection import select_jobs, select_sets
from poolwatch.core.listings.tones import OUTLOOK_TONES
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Link
from poolwatch.core.text import duration


def causes(snapshot: Snapshot, scope: Scope) -> Listing[CauseTotal]:
    from poolwatch.core.diagnosis.overview import overview  # The console's own process must not load it.

    found = overview(snapshot)
    _, sources = select_sets(snapshot, Scope())

    def jobs_of(total: CauseTotal) -> Link:
        return Link("jobs", tuple(job.key for job in select_jobs(snapshot, _scope(total))[0]))

    return replace(
        cause_listing(found.causes),
        subject=jobs_of,
        notes=sources.notes + tuple(Note(f"not checked: {text}") for text in found.unchecked),
        read_at=sources.read_at,
    )


def cause_listing(totals: Sequence[CauseTotal]) -> Listing[CauseTotal]:
    return Listing(
        "causes",
        _COLUMNS,
        totals,
        id=cause_id,
        target=lambda total: Target("batches", _scope(total), total.cause),
        detail=lambda total: sentence(total.summary),
    )


def cause_id(total: CauseTotal) -> str:
    return f"{total.outlook} {total.cause}"


def _scope(total: CauseTotal) -> Scope:
    return Scope(cause=total.cause, outlook=total.outlook)


def _tone(total: CauseTotal) -> Tone:
    return OUTLOOK_TONES[total.outlook]


_COLUMNS: list[Column[CauseTotal]] = [
    Column("outlook", "Outlook", lambda total: total.outlook, tone=_tone),
    Column("cause", "Cause", lambda total: total.cause, tone=_tone, width=24),
    amount("jobs", "Jobs", lambda total: total.jobs),
    amount("cores", "Cores", lambda total: total.cores, drop=2),
    amount("oldest_wait", "Oldest", lambda total: total.oldest_wait, duration, drop=1),
    submitters_column("owners", "Owners", lambda total: total.owners),
    Column("summary", "For example", lambda total: total.summary, tone=Tone.MUTED, width=48, drop=3),
    Column("example", "", lambda total: total.example),
]
