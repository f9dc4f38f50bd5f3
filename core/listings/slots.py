"""Slots, one to a row."""

from collections.abc import Callable

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.columns import age_column, natural
from poolwatch.core.listings.constraint import meets, needed, not_kept
from poolwatch.core.listings.freshness import oldest, problems
from poolwatch.core.listings.listing import Column, Listing, amount
from poolwatch.core.listings.page import Cut, Note, Scope, Target, Tone
from poolwatch.core.listings.selection import is_submitter
from poolwatch.core.pool import slots as pool
from poolwatch.core.pool.jobs import job_on
from poolwatch.core.pool.query import Reading
from poolwatch.core.pool.slots import Slot, whole_slot_ad
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Link
from poolwatch.core.text import listed, short_name, size

_STATE_TONES = {"unclaimed": Tone.GOOD, "claimed": Tone.RUNNING}


class Chosen(Struct, frozen=True):
    slots: list[Slot]
    reading: Reading
    notes: tuple[Note, ...]


def slots(snapshot: Snapshot, scope: Scope) -> Listing[Slot]:
    chosen = select_slots(snapshot, scope)
    rows = sorted(chosen.slots, key=_order)

    def amount_of(name: str) -> Callable[[Slot], float]:
        return lambda slot: slot.own.number(name)

    columns: list[Column[Slot]] = [
        Column(
            "name",
            "Slot",
            lambda slot: slot.name,
            short_name if scope.machine else str,
            order=_order,
            width=14,
            cut=Cut.DOMAIN,
        ),
        Column("machine", "", lambda slot: slot.machine),
        Column("kind", "Kind", _kind, drop=3),
        Column("state", "State", _state, tone=lambda slot: _STATE_TONES.get(_state(slot), Tone.WARNING)),
        Column("activity", "Activity", lambda slot: slot.own.text("Activity").lower(), drop=2),
        age_column("seconds_in_state", "For", amount_of("EnteredCurrentState"), snapshot.now, 4),
        amount("cores", "Cores", amount_of("Cpus")),
        amount("memory_mb", "Memory", amount_of("Memory"), size),
        amount("gpus", "GPUs" * any(map(amount_of("GPUs"), rows)), amount_of("GPUs"), drop=1),
        Column(
            "submitter", "Submitter", lambda slot: slot.submitter or None, short_name, width=10, cut=Cut.GROUP
        ),
        Column("job", "Job", _job, lambda key: key.rpartition("#")[2], drop=1),
    ]
    return Listing(
        "slots",
        columns,
        rows,
        id=lambda slot: slot.name,
        target=_target,
        ad=lambda slot: dict(whole_slot_ad(snapshot, slot.name).spelled()),
        subject=lambda slot: Link("machines", (slot.machine,)),
        stale=lambda slot: chosen.reading.stale,
        notes=chosen.notes,
        read_at=oldest([chosen.reading]),
    )


def select_slots(snapshot: Snapshot, scope: Scope) -> Chosen:
    found = pool.slots(snapshot, needed(scope), needed(scope))
    every = found.whole + found.dynamic
    names = {name.lower() for name in (*scope.keys, scope.machine) if name}
    chosen = [
        slot
        for slot in every
        if (not names or names & {slot.name.lower(), (host := slot.machine.lower()), host.partition(".")[0]})
        and (not scope.submitter or is_submitter(scope.submitter, slot.submitter))
        and (not scope.constraint or meets(snapshot, scope, slot.ad))
    ]
    notes = problems(snapshot, {"the collector": found.reading})
    return Chosen(chosen, found.reading, notes + not_kept(snapshot, scope, (slot.ad for slot in every)))


def full_machine_name(snapshot: Snapshot, name: str) -> str:
    """The one machine that is meant by a name, which may lack its domain."""
    found = sorted({slot.machine for slot in select_slots(snapshot, Scope(machine=name)).slots})
    if len(found) > 1 and name not in found:
        raise PoolwatchError(f"{name} may be {listed(found, 8)}: give the whole name")
    return found[0] if len(found) == 1 else name


def _job(slot: Slot) -> str | None:
    running = job_on(slot.own.text("GlobalJobId"))
    return f"{running.schedd}#{running}" if running else None


def _target(slot: Slot) -> Target:
    if key := _job(slot):
        return Target("why", Scope(keys=(key,)), key.rpartition("#")[2])
    return Target("unused", Scope(machine=slot.machine), "why unused")


def _state(slot: Slot) -> str:
    return slot.own.text("State").lower()


def _kind(slot: Slot) -> str:
    return "dynamic" if slot.dynamic else "partitionable" if slot.partitionable else "static"


def _order(slot: Slot) -> tuple[str, str]:
    return natural(slot.machine), natural(short_name(slot.name))
