"""The state of a cycle between two matches. It never changes, so any moment can be kept and asked about."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from msgspec import Struct

from poolwatch.core.matching.outcomes import Values
from poolwatch.core.negotiation.access import Cap
from poolwatch.core.negotiation.groups import Group
from poolwatch.core.negotiation.requests import Request


@dataclass(frozen=True, eq=False)
class Stock:
    """What is free of each slot. Rows that are `touched` differ from their ads, so their fit is reckoned."""

    free: Mapping[str, list[float]]
    weights: Values
    touched: int
    _holding: dict[tuple[str, float], int] = field(default_factory=dict)

    @cached_property
    def _values(self) -> dict[str, Values]:
        return {resource: Values.of(amounts) for resource, amounts in self.free.items()}

    def holding(self, needs: Mapping[str, float]) -> int:
        """The touched rows with room for a job."""
        rows = self.touched
        for need in needs.items():
            if rows and need not in self._holding:
                self._holding[need] = self._values[need[0]].order.at_least(need[1])
            rows = rows and rows & self._holding[need]
        return rows


class Market(Struct, frozen=True, gc=False):
    open: int
    """The slots still on offer without an eviction."""
    claims: int
    """The claims that may still be evicted."""
    stock: Stock
    usage: Mapping[str, float]
    group_usage: Mapping[Group, float]
    limits_in_use: Mapping[str, float]
    started: Mapping[Cap, int]


class Turn(Struct, frozen=True, gc=False):
    """One submitter's part of one spin of the pie, so far."""

    market: Market
    group: Group
    """Whose turn it is: under autoregroup, not always the submitter's own."""
    limit: float
    free_limit: float
    """For slots that need no eviction."""
    headroom: float
    """Under the submitter's ceiling."""
    goes_on_for_rank: bool
    spent: float = 0
    spent_free: float = 0

    @property
    def rank_only(self) -> bool:
        return self.spent >= self.limit

    @property
    def over(self) -> bool:
        return (self.spent >= self.limit and not self.goes_on_for_rank) or self.spent >= self.headroom


class Way(IntEnum):
    """How a slot is had, in the negotiator's order of preference."""

    FREE = 2
    RANK = 1
    PRIORITY = 0


class Match(Struct, frozen=True, gc=False):
    request: Request
    row: int
    way: Way
    cost: float
    victims: tuple[int, ...] = ()
    """Rows of the claims."""
    in_place: bool = False
    """It takes over its one victim's slot as that stands."""
