"""The pool's slots as three tables: as they are, as they would be when empty, and the claims on them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, repeat

from poolwatch.core.matching import bits
from poolwatch.core.matching.evaluation import holds, values
from poolwatch.core.matching.outcomes import Values
from poolwatch.core.matching.reach import NO_JOB, Side, Subject
from poolwatch.core.matching.structure import parse, past_the_limit, split_list
from poolwatch.core.matching.table import Column, Partition, Table
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import Value, literal, quote
from poolwatch.core.pool.slots import Slot

STANDARD_RESOURCES = ("Cpus", "Memory", "Disk", "GPUs")
USUAL_REQUIREMENTS = "Start && (WithinResourceLimits ?: true)"
_HOLDER = ("preemptingaccountinggroup", "preemptinguser", "accountinggroup", "remoteuser")
_OF_EVERY_DYNAMIC_SLOT = {"partitionableslot": None, "dynamicslot": "true", "slottype": '"Dynamic"'}


def of_slots(table: Table, text: str) -> Values:
    """The values of an expression that reads no job."""
    return values(table, parse(text), Side.SLOT, NO_JOB)


def slots_where(table: Table, text: str) -> int:
    return holds(table, text, Side.SLOT, NO_JOB)


def resources_of(ads: list[Ad]) -> tuple[str, ...]:
    """Those that jobs can ask for."""
    listed = map(literal, filter(None, dict.fromkeys(ad.get("machineresources") for ad in ads)))
    names = (name for text in listed if isinstance(text, str) for name in text.replace(",", " ").split())
    spellings = {name.lower(): name for name in (*names, *STANDARD_RESOURCES) if name.isidentifier()}
    return tuple(name for name in spellings.values() if name.lower() != "swap")


def amounts(table: Table, resource: str) -> list[float]:
    """Of a resource, in each row."""
    return table.remember(("amounts", resource), lambda: of_slots(table, f"MY.{resource}").numbers())


class Offers:
    """`now` and `empty` have a row for each of `slots`, and `held` has one for each of `claims`."""

    def __init__(
        self, whole: list[Slot], dynamic: list[Slot], claim_attributes: frozenset[str], clock: float
    ) -> None:
        self.slots = whole
        self.dynamic = dynamic
        self.claim_attributes = claim_attributes
        """Read from each dynamic slot. The rest are its parent's."""
        self.now = Table(len(whole), clock, self._present_column)
        self.empty = Table(len(whole), clock, self._empty_column, self.now.shared)
        self.problems: set[str] = set()
        """Expressions that are too large to take apart, and count as errors."""
        self._fits: dict[Subject, Fit] = {}

    def fit(self, job: Subject) -> "Fit":
        return self._fits.get(job) or self._fits.setdefault(job, Fit(self, job))

    def carved_for(self, needs: Mapping[str, float]) -> Table:
        """A row for each slot: the dynamic slot of this size that would be cut from it."""
        sizes = {
            f"{prefix}{name.lower()}": quote(needs.get(name, 0))
            for name in self.resources
            for prefix in ("", "totalslot")
        }
        texts = {**sizes, **_OF_EVERY_DYNAMIC_SLOT}
        return self.now.with_columns(
            {name: Column.constant(text, self.now.size) for name, text in texts.items()}
        )

    def machines(self, rows: int) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self._machine_names.__getitem__, bits.rows(rows))))

    def rows_of(self, machine: str) -> int:
        return bits.from_flags(bytes(name == machine for name in self._machine_names))

    def count_machines(self, rows: int) -> int:
        return rows.bit_count() if self._one_slot_each else len(self.machines(rows))

    @cached_property
    def resources(self) -> tuple[str, ...]:
        return resources_of(self._slot_ads)

    @cached_property
    def partitionable(self) -> int:
        return slots_where(self.now, "MY.PartitionableSlot")

    @cached_property
    def offline(self) -> int:
        return slots_where(self.now, "MY.Offline || MY.Absent")

    @cached_property
    def draining(self) -> int:
        return slots_where(self.now, 'MY.Draining || MY.State == "Drained"')

    @cached_property
    def closing(self) -> int:
        """Those whose startd is shutting down. It does not say so, but nothing else would shut them now."""
        resting = 'MY.State == "Unclaimed" || MY.Activity == "Retiring" && MY.PreemptingUser is undefined'
        sound = f"({resting}) && MY.SlotBrokenReason is undefined"
        return self._refusing_all & slots_where(self.now, sound) & ~self.draining

    @cached_property
    def diskless(self) -> int:
        return slots_where(self.empty, "MY.Disk <= 0")

    @cached_property
    def unclaimed(self) -> int:
        """What can be had without evicting anybody."""
        claimed = slots_where(self.now, 'MY.State == "Claimed" || MY.State == "Preempting"')
        return self.now.everything & ~claimed | self.partitionable

    @cached_property
    def claims(self) -> list[Slot]:
        return [claim for claims in self._claims_by_row for claim in claims]

    @cached_property
    def homes(self) -> list[int]:
        """The row in `slots` of each claim."""
        return [row for row, claims in enumerate(self._claims_by_row) for _ in claims]

    @cached_property
    def spans(self) -> list[range]:
        """The rows in `claims` of each slot."""
        spans, start = [], 0
        for claims in self._claims_by_row:
            spans.append(range(start, start := start + len(claims)))
        return spans

    @cached_property
    def held(self) -> Table:
        return Table(len(self.claims), self.now.now, self._held_column)

    def claims_on(self, rows: int) -> int:
        by_home = Partition(self.homes, len(self.slots))
        return self.held.remember(("on", rows), lambda: by_home.where(bits.to_flags(rows, len(self.slots))))

    def homes_of(self, claims: int) -> int:
        def work_out() -> int:
            return bits.from_rows(set(compress(self.homes, bits.to_flags(claims))), len(self.slots))

        return self.held.remember(("homes", claims), work_out)

    @cached_property
    def holders(self) -> Values:
        """Whom the negotiator would evict from each claim: a preempting claimant comes first."""
        return self._first_of(_HOLDER)

    @cached_property
    def charged(self) -> Values:
        """Whose usage each claim counts as."""
        return self._first_of(_HOLDER[2:])

    @cached_property
    def by_holder(self) -> dict[Value, int]:
        return _rows_by_value(self.holders)

    @cached_property
    def by_occupant(self) -> dict[Value, int]:
        return _rows_by_value(self.charged)

    @cached_property
    def carved(self) -> int:
        """The claims that are dynamic slots."""
        return self.claims_on(self.partitionable)

    @cached_property
    def retiring(self) -> int:
        return slots_where(self.held, "MY.RetirementTimeRemaining > 0")

    @cached_property
    def vacating(self) -> int:
        return slots_where(self.held, 'MY.State == "Preempting"')

    @cached_property
    def won(self) -> dict[Value, int]:
        """By submitter, the claims that it has won and whose present job has yet to leave."""
        if self.held.column("preemptinguser").missing:
            return {}
        contested = slots_where(self.held, "MY.PreemptingUser isnt undefined") & (
            self.retiring | self.vacating
        )
        return {name: rows & contested for name, rows in self.by_holder.items() if rows & contested}

    @cached_property
    def suspended(self) -> int:
        return slots_where(self.held, 'MY.Activity == "Suspended"')

    def _first_of(self, names: Iterable[str]) -> Values:
        columns = [column for name in names if not (column := self.held.column(name)).missing]
        joint = self.held.joint(columns)
        texts = [next(filter(None, (column[row] for column in columns)), '""') for row in joint.examples]
        return Values.of(map([str(literal(text) or "") for text in texts].__getitem__, joint.codes))

    @cached_property
    def _slot_ads(self) -> list[Ad]:
        return [slot.own for slot in self.slots]

    @cached_property
    def _claim_ads(self) -> list[Ad]:
        return [claim.own for claim in self.claims]

    @cached_property
    def _machine_names(self) -> list[str]:
        return [slot.machine for slot in self.slots]

    @cached_property
    def _one_slot_each(self) -> bool:
        return len(set(self._machine_names)) == len(self.slots)

    @cached_property
    def _claims_by_row(self) -> list[list[Slot]]:
        found = {slot: [] if slot.partitionable or not slot.claimed else [slot] for slot in self.slots}
        for slot in self.dynamic:
            if slot.parent in found and slot.own.get("state") in ('"Claimed"', '"Preempting"'):
                found[slot.parent].append(slot)
        return list(found.values())

    def _present_column(self, name: str) -> Column:
        column = Column.of(_column(self._slot_ads, name))
        if problems := {text: problem for text in column.expressions if (problem := past_the_limit(text))}:
            self.problems.update(problems.values())
            return Column.of("error" if text in problems else text for text in column.by_row())
        return column

    def _empty_column(self, name: str) -> Column:
        present = self.now.column(name)
        if name in map(str.lower, self.resources):
            totals = self.now.column(f"totalslot{name}")
            # An unused slot is as empty as it gets, whatever of its total is offline or has been lost.
            used = self.partitionable & slots_where(self.now, "MY.Cpus < MY.TotalSlotCpus")
            return present.changed({row: totals[row] or present[row] for row in bits.rows(used)})
        if name == "availablegpus" and not present.missing:
            return present.changed(
                {
                    row: _cards(self.slots[row].own, *(claim.own for claim in self._claims_by_row[row]))
                    for row in bits.rows(self.partitionable & present.where(bool))
                }
            )
        if name == "start" and (withheld := self._shut & present.where(lambda text: text is None)):
            # Their START is withheld too. Were it taken for true, a pool's one draining machine would
            # seem to want every job that the others refuse.
            usual = Counter(filter(None, present.by_row())).most_common(1) or [("true", 0)]
            return present.changed(dict.fromkeys(bits.rows(withheld), usual[0][0]))
        if name == "requirements":
            return present.changed(dict.fromkeys(bits.rows(self._shut), USUAL_REQUIREMENTS))
        return present

    @cached_property
    def _shut(self) -> int:
        """A slot that is changing hands or draining advertises a plain false in place of its policy."""
        passing = 'MY.State == "Matched" || MY.State == "Preempting" || MY.State == "Claimed"'
        return self._refusing_all & (slots_where(self.now, passing) | self.draining) & ~self.closing

    @cached_property
    def _refusing_all(self) -> int:
        return self.now.column("requirements").equal_to("false")

    def _held_column(self, name: str) -> Column:
        if name == "remoteowner":
            return self.held.column("remoteuser")
        if name == "currentrank" and not (ranks := self.held.column("preemptingrank")).missing:
            return Column.of(ranks[row] or claim.own.get(name) for row, claim in enumerate(self.claims))
        if name in self.claim_attributes:
            return Column.of(_column(self._claim_ads, name))
        parents = self.now.column(name)
        if name in _OF_EVERY_DYNAMIC_SLOT:
            own = _OF_EVERY_DYNAMIC_SLOT[name]
            return Column.of(own if claim.dynamic else claim.own.get(name) for claim in self.claims)
        if len(parents.texts) == 1:
            return Column.constant(parents.texts[0], len(self.claims))
        return Column.of(map(parents.by_row().__getitem__, self.homes))


class EditedOffers(Offers):
    """Some slots have another value for one attribute. All that does not read it is shared."""

    def __init__(self, base: Offers, rows: int, name: str, text: str) -> None:
        super().__init__(base.slots, base.dynamic, base.claim_attributes, base.now.now)
        self._claims_by_row = base._claims_by_row

        def edited(table: Table, among: int) -> Table:
            return table.with_columns(
                {name: table.column(name).changed(dict.fromkeys(bits.rows(among), text))}
            )

        self.now, self.empty = edited(base.now, rows), edited(base.empty, rows)
        self.held = edited(base.held, base.claims_on(rows))


def _rows_by_value(found: Values) -> dict[Value, int]:
    return dict(zip(found.values, found.partition.members, strict=True))


def _column(ads: list[Ad], name: str) -> list[str | None]:
    if name == "requirements":
        return [ad.get("negotiatorrequirements") or ad.get(name) for ad in ads]
    if name == "slotweight":
        return [ad.get(name, "Cpus") for ad in ads]
    if name == "availablegpus":
        return [_cards(ad) if name in ad else None for ad in ads]
    return list(map(dict.get, ads, repeat(name)))


def _cards(*ads: Mapping[str, str]) -> str:
    """The GPUs of these slots, written out in place. Each card has a name of its own, and a column
    for every card in the pool would cost the square of their number."""
    listed = ((ad, item) for ad in ads for item in split_list(ad.get("availablegpus", "").strip("{} ")))
    return "{ " + ",".join(ad.get(item.lower(), item) for ad, item in listed) + " }"


@dataclass(frozen=True, eq=False)
class Fit:
    """Where a job and a slot would each accept the other."""

    offers: Offers
    job: Subject

    def on(self, table: Table) -> int:
        suited = self.suited(table)
        return suited and suited & holds(table, "MY.Requirements", Side.SLOT, self.job)

    def suited(self, table: Table) -> int:
        return holds(table, self.job.ad.get("requirements", "undefined"), Side.JOB, self.job)

    @cached_property
    def now(self) -> int:
        return self.on(self.offers.now)

    @cached_property
    def empty(self) -> int:
        return self.on(self.offers.empty)

    @cached_property
    def held(self) -> int:
        return self.on(self.offers.held)
