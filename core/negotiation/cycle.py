"""One negotiation cycle: rounds of quota allocation, and in each a turn for every group."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from poolwatch.core.negotiation.allocation import allocate, room_under
from poolwatch.core.negotiation.bidders import Bidder
from poolwatch.core.negotiation.groups import Group
from poolwatch.core.negotiation.market import Market
from poolwatch.core.negotiation.model import Model
from poolwatch.core.negotiation.pie import Auction
from poolwatch.core.negotiation.preemption import Preemption
from poolwatch.core.negotiation.requests import Request
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import evaluate

_MOST_ROUNDS = 100


class Grant(NamedTuple):
    """What a group had when its turn came."""

    group: Group
    allocation: float
    usage: float
    limit: float
    """Before it is cut to an integer."""
    capped_by: Group | None
    """The group, itself or an ancestor, whose refusal of surplus set the limit."""


class Round(NamedTuple):
    allocations: Mapping[Group, float]
    grants: list[Grant]


class Cycle:
    def __init__(
        self,
        model: Model,
        preemption: Preemption,
        bidders: list[Bidder],
        market: Market,
        waiting: Mapping[Request, int],
    ) -> None:
        self._model = model
        self.opening = market
        self.auction = Auction(model, preemption, market, waiting)
        self.rounds: list[Round] = []
        tree = model.policy.tree
        if not tree:
            self.auction.serve(tree.root, list(bidders), math.inf, capped=False)
            return
        self._bidders: dict[Group, list[Bidder]] = {group: [] for group in tree}
        for bidder in bidders:
            group = tree.group_of(bidder.name)
            self._bidders[group].append(bidder)
            if group.autoregroup:
                self._bidders[tree.root].append(bidder)
        self._allocate(model.by_group([(bidder.name, bidder.demand) for bidder in bidders]))

    def grants(self, group: Group) -> list[Grant]:
        return [grant for each in self.rounds for grant in each.grants if grant.group is group]

    def _allocate(self, demand: dict[Group, float]) -> None:
        model, tree = self._model, self._model.policy.tree
        rounds = model.policy.knobs.number("GROUP_QUOTA_MAX_ALLOCATION_ROUNDS", 3)
        quotas = dict(model.quotas)
        for _ in range(max(1, min(int(rounds), _MOST_ROUNDS))):
            given = allocate(tree.root, quotas, demand, whole=not model.policy.weighted)
            if tree.autoregroup:  # The root is given the whole pool, and keeps that quota in later rounds.
                quotas[tree.root] = quotas[tree.root]._replace(own=model.supply.size_for_groups)
                demand[tree.root] += model.supply.size_for_groups - given[tree.root]
                given[tree.root] = model.supply.size_for_groups
            self.rounds.append(Round(given, []))
            self._serve_groups(given)
            usage = self.auction.market.group_usage
            level_by_level = sorted(tree, key=lambda group: len(group.path))
            used = sum(min(usage[group], given[group]) for group in level_by_level)
            if used >= sum(given[group] for group in level_by_level):
                break
            # A group that could not use its allocation gives the rest up as surplus.
            demand |= {group: usage[group] for group in tree if usage[group] < given[group]}

    def _serve_groups(self, given: Mapping[Group, float]) -> None:
        model, policy, tree = self._model, self._model.policy, self._model.policy.tree
        usage = self.auction.market.group_usage
        goals = given if tree.any_surplus else {group: model.own_quota(group) for group in tree}
        climb = max(0, *(goals[group] - usage[group] for group in tree))
        step = max(1, climb / 1e4, policy.knobs.number("GROUP_QUOTA_ROUND_ROBIN_RATE", math.inf))
        served = [
            group for group in tree if given[group] > 0 and (policy.preempts or usage[group] < given[group])
        ]
        served.sort(key=lambda group: self._sort_key(group, given[group], usage[group]))
        climbed = 0.0
        while True:
            climbed = min(climbed + step, climb)
            for group in served:
                if self._bidders[group]:
                    grant = self._grant(group, given[group], usage[group], climbed / climb if climb else None)
                    self.rounds[-1].grants.append(grant)
                    capped = not (tree.autoregroup and group is tree.root)
                    self.auction.serve(group, self._bidders[group], int(grant.limit), capped)
            if climbed >= climb:
                return

    def _grant(self, group: Group, allocation: float, usage: float, progress: float | None) -> Grant:
        model = self._model
        limit = max(allocation, model.own_quota(group))
        if usage < limit:
            if progress is None:  # The negotiator divides 0 by 0 here, and hands out nothing.
                return Grant(group, allocation, usage, 0, None)
            limit = min(limit, usage + (limit - usage) * progress)
        if not model.policy.weighted:
            limit = math.floor(limit)
        if not model.policy.strict:
            return Grant(group, allocation, usage, limit, None)
        rooms = {each: room_under(each, model.quotas, self.auction.market.group_usage) for each in group.path}
        tightest = min(rooms, key=rooms.__getitem__)
        capped_by = tightest if rooms[tightest] <= max(0, limit - usage) else None
        return Grant(group, allocation, usage, min(limit - usage, rooms[tightest]) + usage, capped_by)

    def _sort_key(self, group: Group, allocation: float, usage: float) -> tuple[bool, float, int]:
        policy = self._model.policy
        ad = Ad.of(
            AccountingGroup=group.name,
            GroupQuota=float(self._model.own_quota(group)),
            GroupResourcesAllocated=float(allocation),
            GroupResourcesInUse=float(usage),
        )
        key = evaluate(policy.group_order, ad)
        last = policy.tree.autoregroup and group.parent is None
        return last, key if isinstance(key, int | float) else math.inf, len(group.path)
