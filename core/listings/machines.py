"""Machines, and the slots on them."""

import re
from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct

from poolwatch.core.listings.columns import age_column, short_name, submitters_text
from poolwatch.core.listings.constraint import meets, needed, not_kept
from poolwatch.core.listings.freshness import oldest, problems
from poolwatch.core.listings.listing import Column, Listing, amount
from poolwatch.core.listings.page import Note, Scope, Target, Tone
from poolwatch.core.listings.selection import is_submitter, job_on
from poolwatch.core.pool import slots as pool
from poolwatch.core.pool.slots import Machine, Slot, whole_slot_ad
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.report import Bar, Link
from poolwatch.core.text import number, size

_STATE_TONES = {
    "free": Tone.GOOD,
    "unclaimed": Tone.GOOD,
    "partly used": Tone.RUNNING,
    "full": Tone.RUNNING,
    "claimed": Tone.RUNNING,
    "broken": Tone.BAD,
    "offline": Tone.BAD,
}


class MachineRow(Struct, frozen=True):
    machine: Machine
    state: str
    free: dict[str, float]
    total: dict[str, float]
    submitters: tuple[str, ...]
    """Most cores first."""


def machines(snapshot: Snapshot, scope: Scope) -> Listing[MachineRow]:
    chosen, notes, stale = _select(snapshot, scope)
    rows = _machine_rows(snapshot)
    if chosen is not None:
        names = {slot.machine for slot in chosen}
        rows = [row for row in rows if row.machine.name in names]

    def resource(
        name: str, key: str, title: str, text: Callable[[float], str], drop: int
    ) -> list[Column[MachineRow]]:
        shown = any(row.total[name] for row in rows)
        return [
            amount(f"free_{key}", f"Free {title}" * shown, lambda row: row.free[name], text, drop=drop),
            amount(key, "Of" * shown, lambda row: row.total[name], text, drop=drop + (drop > 0)),
        ]

    def first(attribute: str) -> Callable[[MachineRow], str | None]:
        return lambda row: next((slot.own.text(attribute) for slot in row.machine.whole), "") or None

    columns: list[Column[MachineRow]] = [
        Column(
            "name",
            "Machine",
            lambda row: row.machine.name,
            order=lambda row: _natural(row.machine.name),
            width=14,
        ),
        Column(
            "state",
            "State",
            lambda row: row.state,
            tone=lambda row: _STATE_TONES.get(row.state, Tone.WARNING),
        ),
        amount(
            "used",
            "Used",
            _used,
            "{:.0%}".format,
            tone=Tone.RUNNING,
            bar=lambda row: Bar(_used(row), 1),
            drop=4,
        ),
        *resource("Cpus", "cores", "cores", number, 0),
        *resource("Memory", "memory_mb", "mem", size, 1),
        *resource("GPUs", "gpus", "GPUs", number, 1),
        Column("system", "System", first("OpSysAndVer"), drop=5),
        Column("arch", "Arch", first("Arch"), drop=6),
        Column("submitters", "Who", lambda row: row.submitters, submitters_text, width=10, drop=1),
    ]
    return Listing(
        "machines",
        columns,
        rows,
        id=lambda row: row.machine.name,
        target=lambda row: Target("slots", Scope(machine=row.machine.name), row.machine.name),
        ad=lambda row: _whole_ad(snapshot, (row.machine.whole or row.machine.dynamic)[0]),
        subject=lambda row: Link("machines", (row.machine.name,)),
        stale=lambda row: stale,
        notes=notes,
        read_at=oldest([pool.slots(snapshot).reading]),
    )


def slots(snapshot: Snapshot, scope: Scope) -> Listing[Slot]:
    chosen, notes, stale = _select(snapshot, scope)
    found = pool.slots(snapshot)
    rows = sorted(found.whole + found.dynamic if chosen is None else chosen, key=_slot_order)

    def job(slot: Slot) -> str | None:
        running = job_on(slot.own.text("GlobalJobId"))
        return f"{running.schedd}#{running}" if running else None

    def target(slot: Slot) -> Target:
        if key := job(slot):
            return Target("why", Scope(keys=(key,)), key.rpartition("#")[2])
        return Target("unused", Scope(machine=slot.machine), "why unused")

    def state(slot: Slot) -> str:
        return slot.own.text("State").lower()

    columns: list[Column[Slot]] = [
        Column(
            "name",
            "Slot",
            lambda slot: slot.name,
            short_name if scope.machine else str,
            order=_slot_order,
            width=14,
        ),
        Column("machine", "", lambda slot: slot.machine),
        Column("kind", "Kind", _kind, drop=3),
        Column("state", "State", state, tone=lambda slot: _STATE_TONES.get(state(slot), Tone.WARNING)),
        Column("activity", "Activity", lambda slot: slot.own.text("Activity").lower(), drop=2),
        age_column(
            "seconds_in_state", "For", lambda slot: slot.own.number("EnteredCurrentState"), snapshot.now, 4
        ),
        amount("cores", "Cores", lambda slot: slot.own.number("Cpus")),
        amount("memory_mb", "Memory", lambda slot: slot.own.number("Memory"), size),
        amount(
            "gpus",
            "GPUs" * any(slot.own.number("GPUs") for slot in rows),
            lambda slot: slot.own.number("GPUs"),
            drop=1,
        ),
        Column("submitter", "Submitter", lambda slot: slot.submitter or None, short_name, width=10),
        Column("job", "Job", job, lambda key: key.rpartition("#")[2], drop=1),
    ]
    return Listing(
        "slots",
        columns,
        rows,
        id=lambda slot: slot.name,
        target=target,
        ad=lambda slot: _whole_ad(snapshot, slot),
        subject=lambda slot: Link("machines", (slot.machine,)),
        stale=lambda slot: stale,
        notes=notes,
        read_at=oldest([found.reading]),
    )


def _select(snapshot: Snapshot, scope: Scope) -> tuple[list[Slot] | None, tuple[Note, ...], bool]:
    """The slots in the scope, or None for all; the notes; and whether they are stale."""
    found = pool.slots(snapshot, needed(scope), needed(scope))
    every = found.whole + found.dynamic
    notes = problems(snapshot, {"the collector": found.reading})
    notes += not_kept(snapshot, scope, (slot.ad for slot in every))
    names = {name.lower() for name in (*scope.keys, scope.machine) if name}
    if not (names or scope.submitter or scope.constraint):
        return None, notes, found.reading.stale
    chosen = [
        slot
        for slot in every
        if (not names or slot.machine.lower() in names or slot.name.lower() in names)
        and (not scope.submitter or is_submitter(scope.submitter, slot.submitter))
        and (not scope.constraint or meets(snapshot, scope, slot.ad))
    ]
    return chosen, notes, found.reading.stale


@derived
def _machine_rows(snapshot: Snapshot) -> list[MachineRow]:
    rows = []
    for machine in sorted(pool.machines(snapshot).values(), key=lambda machine: _natural(machine.name)):
        free = {name: machine.free(name) for name in ("Cpus", "Memory", "GPUs")}
        cores: dict[str, float] = defaultdict(float)
        for slot in machine.claims:
            cores[slot.submitter] += slot.own.number("Cpus")
        holders = tuple(sorted(filter(None, cores), key=lambda name: -cores[name]))
        state = _closed(machine) or (
            "free" if not cores else "partly used" if free["Cpus"] and free["Memory"] else "full"
        )
        rows.append(MachineRow(machine, state, free, {name: machine.total(name) for name in free}, holders))
    return rows


def _closed(machine: Machine) -> str | None:
    """Why the machine takes no jobs, whatever it has free."""
    ads = [slot.own for slot in machine.whole]
    if ads and all(ad.flag("Offline") or ad.flag("Absent") for ad in ads):
        return "offline"
    if any(ad.flag("Draining") or ad.text("State") == "Drained" for ad in ads):
        return "draining"
    if any(ad.text("SlotBrokenReason") for ad in ads):
        return "broken"
    return "owner" if ads and all(ad.text("State") == "Owner" for ad in ads) else None


def _used(row: MachineRow) -> float:
    return 1 - row.free["Cpus"] / row.total["Cpus"] if row.total["Cpus"] else 0


def _kind(slot: Slot) -> str:
    return "dynamic" if slot.dynamic else "partitionable" if slot.partitionable else "static"


def _whole_ad(snapshot: Snapshot, slot: Slot) -> dict[str, str]:
    return dict(whole_slot_ad(snapshot, slot.name).spelled())


def _slot_order(slot: Slot) -> tuple[str, str]:
    return _natural(slot.machine), _natural(short_name(slot.name))


def _natural(name: str) -> str:
    """Sorts wn2 before wn10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(10), name)
