"""Fair share: spinning the pie among one group's submitters."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from poolwatch.core.negotiation import limits
from poolwatch.core.negotiation.bidders import Bidder, Key
from poolwatch.core.negotiation.choice import Prospects, draws_at, free_slots
from poolwatch.core.negotiation.groups import Group
from poolwatch.core.negotiation.market import Market, Match, Turn, Way
from poolwatch.core.negotiation.model import Model
from poolwatch.core.negotiation.preemption import Preemption
from poolwatch.core.negotiation.requests import Order, Request

Moments = list[tuple[Order, Turn]]
"""One turn: how it stood at its start, and after each request that was matched."""


class Slice(NamedTuple):
    share: float
    pie: float
    limit: float
    free_limit: float


def has_room(model: Model, request: Request, market: Market) -> bool:
    """Whether its schedd would start one more job."""
    return all(
        market.started.get(cap, 0) < cap.room for cap in model.points[request.job.schedd].caps(request.job)
    )


def charged(model: Model, market: Market, request: Request, row: int, cost: float, jobs: int = 1) -> Market:
    """The books after some jobs of a request have been given part of a slot."""
    name = request.job.submitter
    group, caps = model.policy.tree.group_of(name), model.points[request.job.schedd].caps(request.job)
    return replace(
        market,
        usage={**market.usage, name: market.usage.get(name, 0) + cost},
        group_usage={**market.group_usage, group: market.group_usage[group] + cost},
        limits_in_use=limits.drawn(market.limits_in_use, draws_at(model, request, row), jobs),
        started={**market.started, **{cap: market.started.get(cap, 0) + jobs for cap in caps}},
    )


def credited(model: Model, market: Market, claim: int) -> Market:
    """The books once a claim no longer counts as its holder's usage."""
    name, weight = str(model.offers.charged[claim]), model.supply.claim_weights.number(claim)
    group = model.policy.tree.group_of(name)
    return replace(
        market,
        usage={**market.usage, name: market.usage.get(name, 0) - weight},
        group_usage={**market.group_usage, group: market.group_usage[group] - weight},
    )


class Auction:
    """The part of a cycle that hands out slots. `market` and `waiting` move on as it does."""

    def __init__(self, model: Model, preemption: Preemption, market: Market, waiting: Mapping[Request, int]):
        self._model, self._preemption = model, preemption
        self.market = market
        self.waiting = dict(waiting)
        self.matches: list[Match] = []
        self.turns: defaultdict[Key, list[Moments]] = defaultdict(list)
        self.slices: dict[str, Slice] = {}
        """Each submitter's, in its first spin."""

    def serve(self, group: Group, bidders: list[Bidder], limit: float, capped: bool) -> None:
        """Satisfied submitters leave `bidders`. `capped` is false for a root that has the whole pool."""
        accounts, usage = self._model.accounts, self.market.usage
        if below := [bidder for bidder in bidders if usage.get(bidder.name, 0) < accounts[bidder.name].floor]:
            self._spin(group, below, limit, capped, first=True, for_floors=True)
        first = True
        while bidders and self._spin(group, bidders, limit, capped, first=first):
            first = False
            if not self.market.open and not self.market.claims:
                return

    def _spin(
        self,
        group: Group,
        bidders: list[Bidder],
        limit: float,
        capped: bool,
        first: bool,
        for_floors: bool = False,
    ) -> bool:
        """True if it changed anything, so that another is worth making."""
        model, accounts, lightest = self._model, self._model.accounts, self._model.supply.lightest
        goes_on = first and model.policy.preempts

        def group_is_full() -> bool:
            return capped and not goes_on and self.market.group_usage[group] >= limit

        if group_is_full():
            return False
        if not model.policy.preempts:
            bidders[:] = [bidder for bidder in bidders if bidder.idle]
        size = min(model.supply.size, limit)
        room = max(0, limit - self.market.group_usage[group]) if capped else math.inf
        share_of = shares({bidder.name: accounts[bidder.name].priority for bidder in bidders})
        owed = {name: self._slice(name, share, size, room).limit for name, share in share_of.items()}
        pie = whole_pie = sum(owed[bidder.name] for bidder in bidders)
        if pie <= 0 and not model.policy.preempts:
            return False
        if first:
            bidders.sort(
                key=lambda each: (accounts[each.name].priority, self._starvation(each.name, owed[each.name]))
            )
        done = set()
        for bidder in bidders:
            if group_is_full():
                break
            account, due = accounts[bidder.name], self._slice(bidder.name, share_of[bidder.name], size, room)
            if not for_floors:
                self.slices.setdefault(bidder.name, due)
            allowed = min(due.limit, pie, account.floor if for_floors else math.inf)
            headroom = account.ceiling - int(self.market.usage.get(bidder.name, 0))
            if bidder.idle and not first and allowed < lightest:
                continue
            if not bidder.idle or headroom <= 0 or headroom < lightest:
                done.add(bidder)
                continue
            turn, wants_more = self._take_turn(
                bidder, Turn(self.market, group, allowed, due.free_limit, headroom, goes_on)
            )
            pie -= turn.spent
            if not wants_more:
                done.add(bidder)
        bidders[:] = [bidder for bidder in bidders if bidder not in done]
        return bool(done) or pie < whole_pie

    def _slice(self, name: str, share: float, size: float, room: float) -> Slice:
        policy = self._model.policy
        limit = (
            math.inf if policy.ignores_priorities else max(0, share * size - self.market.usage.get(name, 0))
        )
        return Slice(share, size, limit if policy.preempts else min(limit, room), min(limit, room))

    def _starvation(self, name: str, owed: float) -> float:
        usage = self.market.usage.get(name, 0)
        return usage / (usage + owed) if usage + owed > 0 else math.inf

    def _take_turn(self, bidder: Bidder, turn: Turn) -> tuple[Turn, bool]:
        model = self._model
        moments: Moments = [((), turn)]
        self.turns[bidder.name, bidder.schedd].append(moments)
        limited = False
        evicts = self._preemption.possible
        for request in bidder.requests if evicts or not turn.rank_only else ():
            if turn.over:
                break
            market = turn.market
            if not self.waiting[request] or not (
                evicts or free_slots(model, request, market.stock) & market.open
            ):
                continue
            before, prospects = turn, None
            while self.waiting[request] and not turn.over and has_room(model, request, turn.market):
                if prospects is None or prospects.rank_only != turn.rank_only:
                    prospects = Prospects(model, self._preemption, request, turn)
                    turn = self._without_claims(prospects.earmarked, turn)
                if not prospects or (match := prospects.best(turn)) is None:
                    limited |= prospects.limited
                    break
                turn = self._award(match, turn)
            if turn is not before:
                moments.append((request.order, turn))
        return turn, limited or turn.over or turn.rank_only

    def _without_claims(self, claims: int, turn: Turn) -> Turn:
        if not claims:
            return turn
        self.market = replace(self.market, claims=self.market.claims & ~claims)
        return replace(turn, market=self.market)

    def _award(self, match: Match, turn: Turn) -> Turn:
        """A partitionable slot goes whole."""
        self.matches.append(match)
        self.waiting[match.request] -= 1
        market = charged(self._model, self.market, match.request, match.row, match.cost)
        if match.in_place:
            if self._model.negotiator.credits_victims_at_once:
                market = credited(self._model, market, match.victims[0])
                if self._model.offers.charged[match.victims[0]] == match.request.job.submitter:
                    # Its accountant takes this for a match that it has, and draws on no limit.
                    market = replace(market, limits_in_use=self.market.limits_in_use)
            self.market = replace(market, claims=market.claims ^ 1 << match.victims[0])
        else:
            self.market = replace(market, open=market.open ^ 1 << match.row)
        free = match.cost if match.way is Way.FREE else 0
        return replace(
            turn, market=self.market, spent=turn.spent + match.cost, spent_free=turn.spent_free + free
        )


def shares(priorities: Mapping[str, float]) -> dict[str, float]:
    """In inverse proportion to priority."""
    worst = max(priorities.values(), default=1)
    total = sum(worst / priority for priority in priorities.values())
    return {name: worst / (priority * total) for name, priority in priorities.items()}
