"""The slots as one negotiator counts them: which it sees, what they weigh, and who is charged."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

from poolwatch.core.matching import bits
from poolwatch.core.matching.outcomes import Values
from poolwatch.core.matching.table import Table
from poolwatch.core.negotiation import limits
from poolwatch.core.negotiation.offers import Offers, amounts, of_slots, slots_where
from poolwatch.core.negotiation.policy import Policy


@dataclass(frozen=True, eq=False)
class Supply:
    offers: Offers
    slot_weight: str
    constraint: str
    size_constraint: str

    @classmethod
    def of(cls, offers: Offers, policy: Policy) -> "Supply":
        settings = policy.slot_weight, policy.constraint("SLOT"), policy.constraint("SLOT_POOLSIZE")
        return offers.now.remember(settings, lambda: cls(offers, *settings))

    @cached_property
    def visible(self) -> int:
        return slots_where(self.offers.now, self.constraint)

    @cached_property
    def visible_claims(self) -> int:
        return slots_where(self.offers.held, self.constraint)

    def _weights(self, table: Table) -> list[float]:
        return [weight if weight >= 0 else 1 for weight in of_slots(table, self.slot_weight).numbers(1)]

    @cached_property
    def weights(self) -> Values:
        """A partitionable slot weighs what is free of it."""
        return Values.of(self._weights(self.offers.now))

    @cached_property
    def empty_weights(self) -> list[float]:
        return self._weights(self.offers.empty)

    @cached_property
    def claim_weights(self) -> Values:
        return Values.of(self._weights(self.offers.held))

    def weight_of(self, rows: int) -> float:
        return sum(compress(self.weights.numbers(), bits.to_flags(rows)))

    def weight_of_cores(self, row: int, cores: float) -> float:
        """Of a part of a partitionable slot."""
        if self.slot_weight == "1":
            return 1
        return self.empty_weights[row] * cores / (amounts(self.offers.empty, "Cpus")[row] or 1)

    def _counted(self, of_slots: list[float], of_claims: list[float], constraint: str) -> list[float]:
        """One figure for each slot ad that the negotiator sees and that meets the constraint."""
        rows = self.visible & slots_where(self.offers.now, constraint)
        claims = self.visible_claims & self.offers.carved & slots_where(self.offers.held, constraint)
        return [*compress(of_slots, bits.to_flags(rows)), *compress(of_claims, bits.to_flags(claims))]

    @cached_property
    def size(self) -> float:
        """What the submitters share."""
        return sum(self._counted(self.weights.numbers(), self.claim_weights.numbers(), self.size_constraint))

    @cached_property
    def size_for_groups(self) -> float:
        """With weights off, a partitionable slot counts as a slot for each free core."""
        if self.slot_weight != "1":
            return self.size
        slots = of_slots(self.offers.now, "MY.PartitionableSlot =?= true ? MY.Cpus : 1").numbers(1)
        return sum(self._counted(slots, self.claim_weights.numbers(), self.size_constraint))

    @cached_property
    def lightest(self) -> float:
        return min(self._counted(self.weights.numbers(), self.claim_weights.numbers(), "true"), default=0)

    @cached_property
    def usage(self) -> Mapping[str, float]:
        charged = self.offers.charged
        totals: defaultdict[int, float] = defaultdict(float)
        claims = zip(charged.partition.codes, self.claim_weights.numbers(), strict=True)
        for code, weight in compress(claims, bits.to_flags(self.visible_claims)):
            totals[code] += weight
        return {str(charged.values[code]): total for code, total in totals.items()}

    @cached_property
    def limits_in_use(self) -> Mapping[str, float]:
        in_use: Mapping[str, float] = {}
        for name in ("MY.ConcurrencyLimits", "MY.PreemptingConcurrencyLimits"):
            if not self.offers.held.column(name[3:].lower()).missing:
                for text, count in of_slots(self.offers.held, name).tally(self.visible_claims):
                    in_use = limits.drawn(in_use, limits.draws(text if isinstance(text, str) else ""), count)
        return in_use
