"""Which claims a job may evict, and which of them together make room for it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

from poolwatch.core.matching import bits
from poolwatch.core.matching.evaluation import holds
from poolwatch.core.matching.reach import Side, Subject
from poolwatch.core.matching.table import Column, Partition, Table
from poolwatch.core.negotiation.groups import Group
from poolwatch.core.negotiation.market import Market, Stock, Turn
from poolwatch.core.negotiation.model import Model
from poolwatch.core.negotiation.offers import amounts, slots_where
from poolwatch.core.negotiation.requests import Request
from poolwatch.core.pool.expression import Value, names_in, quote


class Rights(NamedTuple):
    """Sets of claims, whatever their size or retirement."""

    ranks_higher: int
    ranks_as_high: int
    policy_allows: int
    """Never the submitter's own."""

    @property
    def by_priority(self) -> int:
        return self.policy_allows & self.ranks_as_high & ~self.ranks_higher

    @property
    def evictable(self) -> int:
        return self.ranks_higher | self.by_priority


class Preemption:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._offers = model.offers
        knobs = model.policy.knobs
        self._read = names_in(model.policy.preemption_requirements) | names_in(knobs.text("PREEMPTION_RANK"))
        self._usage: Mapping[str, float] | None = None
        """The usage that `_table` and `_values` were made for."""
        self._table = model.offers.held
        self._values: dict[tuple[str, Group], dict[str, str]] = {}

    @cached_property
    def possible(self) -> bool:
        """False if no job at all could evict anybody, as on a stock pool."""
        policy, held = self._model.policy, self._offers.held
        if not policy.preempts or not held.size:
            return False
        ranked = held.column("rank").expressions or slots_where(held, "MY.Rank > MY.CurrentRank")
        return bool(ranked or not policy.never_evicts)

    @cached_property
    def joined(self) -> int:
        """The claims that are evicted through their partitionable slot, several at a time."""
        return self._offers.carved if self._model.policy.joins_victims else 0

    @cached_property
    def out_of_reach(self) -> int:
        """The claims that retirement keeps from the negotiator."""
        leaving = self._offers.vacating & self.joined
        retiring = self._offers.retiring
        return leaving | (retiring & self.joined if self._model.policy.preempts_early else retiring)

    def contestants(self, request: Request, market: Market, turn_of: Group) -> tuple[Table, Subject]:
        """The claims and the job, with the values that only the negotiator knows filled in."""
        model, key = self._model, (request.job.submitter, turn_of)
        if self._usage is not market.usage:
            self._usage, self._table, self._values = market.usage, self._with_holders(market), {}
        if key not in self._values:
            self._values[key] = model.submitter_values(key[0], market.usage, market.group_usage, turn_of)
        return self._table, model.subject(request).with_values(self._values[key])

    def evictable(self, request: Request, turn: Turn) -> tuple[int, int]:
        """Of the claims still on offer: by rank, and by priority."""
        claims = turn.market.claims
        if turn.rank_only:
            return self._ranked_higher(request) & claims, 0
        rights = self.rights(request, turn.market, turn.group)
        return rights.ranks_higher & claims, rights.policy_allows and rights.by_priority & claims

    def _ranked_higher(self, request: Request) -> int:
        return holds(self._offers.held, "MY.Rank > MY.CurrentRank", Side.SLOT, self._model.subject(request))

    def rights(self, request: Request, market: Market, turn_of: Group) -> Rights:
        held, policy, job = self._offers.held, self._model.policy, self._model.subject(request)
        higher = self._ranked_higher(request)
        as_high = holds(held, "MY.Rank >= MY.CurrentRank", Side.SLOT, job)
        if self.joined:  # There, a Rank that is no number counts as 0.
            as_high |= self.joined & holds(held, "(MY.Rank ?: 0) >= MY.CurrentRank", Side.SLOT, job)
        if policy.never_evicts:
            return Rights(higher, as_high, 0)
        table, job = self.contestants(request, market, turn_of)
        allowed = holds(table, policy.preemption_requirements, Side.SLOT, job)
        return Rights(higher, as_high, allowed & ~self._offers.by_holder.get(request.job.submitter, 0))

    def victims(self, row: int, needs: Mapping[str, float], among: int, stock: Stock) -> tuple[int, ...]:
        """The claims on one partitionable slot that make room, lowest rank first. Empty if they cannot."""
        span, held = self._offers.spans[row], self._offers.held
        claims = [span.start + at for at in bits.rows(among >> span.start & (1 << len(span)) - 1)]
        claims.sort(key=amounts(held, "CurrentRank").__getitem__)
        short = {resource: need - stock.free[resource][row] for resource, need in needs.items()}
        for count, claim in enumerate(claims, 1):
            short = {resource: lack - amounts(held, resource)[claim] for resource, lack in short.items()}
            if max(short.values()) <= 0:
                return tuple(claims[:count])
        return ()

    @cached_property
    def _by_group(self) -> tuple[Partition, list[Group]]:
        holders, tree = self._offers.holders, self._model.policy.tree
        names = tuple(tree.group_of(str(name)).name.lower() for name in holders.values)
        codes = holders.partition.codes
        partition, distinct = self._offers.held.remember(
            names, lambda: Partition.of(map(names.__getitem__, codes))
        )
        return partition, [tree.by_name[name] for name in distinct]

    @cached_property
    def _lasting_columns(self) -> dict[str, Column]:
        model = self._model
        return self._of_holders(
            remoteuserprio=lambda name: model.accounts[name].priority,
            remoteuserfloor=lambda name: int(model.accounts[name].floor),
        ) | self._of_groups(
            remotegroup=lambda group: group.name, remotegroupquota=lambda group: float(model.own_quota(group))
        )

    def _with_holders(self, market: Market) -> Table:
        held = self._offers.held
        columns = (
            self._lasting_columns
            | self._of_holders(remoteuserresourcesinuse=lambda name: float(market.usage.get(name, 0)))
            | self._of_groups(remotegroupresourcesinuse=lambda group: float(market.group_usage[group]))
        )
        return held.remember(tuple(columns.items()), lambda: held.with_columns(columns))

    def _of_holders(self, **attributes: Callable[[str], Value]) -> dict[str, Column]:
        holders = self._offers.holders
        return {
            name: self._column(holders.partition, tuple(map(value, map(str, holders.values))))
            for name, value in attributes.items()
            if name in self._read
        }

    def _of_groups(self, **attributes: Callable[[Group], Value]) -> dict[str, Column]:
        return {
            name: self._column(self._by_group[0], tuple(map(value, self._by_group[1])))
            for name, value in attributes.items()
            if name in self._read and self._model.policy.tree
        }

    def _column(self, partition: Partition, values: tuple[Value, ...]) -> Column:
        """The same column for the same values, so that what was worked out from it is found again."""
        key = ("holders", partition, values)
        return self._offers.held.remember(key, lambda: Column(partition, list(map(quote, values))))
