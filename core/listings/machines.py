"""Machines: what each has free, and who runs there."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec import Struct

from poolwatch.core.listings.columns import natural, sentence, submitters_column
from poolwatch.core.listings.freshness import oldest, problems
from poolwatch.core.listings.listing import Column, Listing, amount
from poolwatch.core.listings.page import Cut, Scope, Target, Tone
from poolwatch.core.listings.rollup import children, rolled_up
from poolwatch.core.listings.slots import select_slots
from poolwatch.core.pool import slots as pool
from poolwatch.core.pool.query import Reading
from poolwatch.core.pool.slots import Machine, Slot, whole_slot_ad
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.report import Bar, Link
from poolwatch.core.text import listed, number, size

_STATE_TONES = {
    "free": Tone.GOOD,
    "partly used": Tone.RUNNING,
    "full": Tone.RUNNING,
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
    if scope.keys or scope.machine or scope.submitter or scope.constraint:
        chosen = select_slots(snapshot, scope)
        names, notes = {slot.machine for slot in chosen.slots}, chosen.notes
        every, reading = _rows(snapshot)
        rows = [row for row in every if row.machine.name in names]
    else:
        rows, reading = _rows(snapshot)
        notes = problems(snapshot, {"the collector": reading})

    def first_ad(row: MachineRow) -> dict[str, str]:
        return dict(whole_slot_ad(snapshot, (row.machine.whole or row.machine.dynamic)[0].name).spelled())

    return Listing(
        "machines",
        _columns(rows),
        rows,
        id=lambda row: row.machine.name,
        target=lambda row: Target("slots", Scope(machine=row.machine.name), row.machine.name),
        ad=first_ad,
        subject=lambda row: Link("machines", (row.machine.name,)),
        stale=lambda row: reading.stale,
        detail=lambda row: sentence(f"Used by {listed(row.submitters, 6)}" if row.submitters else None),
        notes=notes,
        read_at=oldest([reading]),
    )


def _columns(rows: list[MachineRow]) -> list[Column[MachineRow]]:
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

    return [
        Column(
            "name",
            "Machine",
            lambda row: row.machine.name,
            order=lambda row: natural(row.machine.name),
            width=14,
            cut=Cut.DOMAIN,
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
        submitters_column("submitters", "Who", lambda row: row.submitters, drop=1),
    ]


@derived
def _rows(snapshot: Snapshot) -> tuple[list[MachineRow], Reading]:
    if reading := rolled_up(snapshot):
        by_name: dict[str, Machine] = {}
        for slot in map(Slot, reading.ads):
            by_name.setdefault(slot.machine, Machine(slot.machine, [], [])).whole.append(slot)
        rows = [
            _row(each, (child for slot in each.whole for child in children(slot.own)))
            for each in by_name.values()
        ]
    else:
        reading = pool.slots(snapshot).reading
        rows = [_row(machine, ()) for machine in pool.machines(snapshot).values()]
    return sorted(rows, key=lambda row: natural(row.machine.name)), reading


def _row(machine: Machine, other_claims: Iterable[tuple[str, float]]) -> MachineRow:
    free = {name: machine.free(name) for name in ("Cpus", "Memory", "GPUs")}
    held: dict[str, float] = defaultdict(float)
    for submitter, cores in (
        *other_claims,
        *((slot.submitter, slot.own.number("Cpus")) for slot in machine.claims),
    ):
        held[submitter] += cores
    holders = tuple(sorted(filter(None, held), key=lambda name: (-held[name], name)))
    use = "free" if not held else "partly used" if free["Cpus"] and free["Memory"] else "full"
    return MachineRow(
        machine, _closed(machine) or use, free, {name: machine.total(name) for name in free}, holders
    )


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
