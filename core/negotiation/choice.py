"""One request against the slots: the best that its submitter can afford, if any."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from poolwatch.core.matching.evaluation import values
from poolwatch.core.matching.outcomes import Values
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.structure import parse
from poolwatch.core.matching.table import Table
from poolwatch.core.negotiation import limits
from poolwatch.core.negotiation.market import Market, Match, Stock, Turn, Way
from poolwatch.core.negotiation.model import Model
from poolwatch.core.negotiation.offers import amounts
from poolwatch.core.negotiation.preemption import Preemption
from poolwatch.core.negotiation.ranking import Ranking, Score, criteria, score
from poolwatch.core.negotiation.requests import Request
from poolwatch.core.pool.expression import Value, literal

_MOST_COMPARED = 16
"""Of the partitionable slots on which evictions would make room. It only decides between them."""


def free_slots(model: Model, request: Request, stock: Stock) -> int:
    """The rows with room for the job, whether or not they are still on offer."""
    fit = model.fit(request)
    rows = fit.now
    if stock.touched:
        reckoned = stock.holding(request.profile.needs)
        rows = rows & ~stock.touched | (reckoned and reckoned & fit.empty)
    return rows and rows & model.permitted(request, model.offers.now) & model.open_to(request.job.schedd)


def draws_by_slot(model: Model, request: Request, table: Table) -> Values:
    """A job's ConcurrencyLimits may be an expression of the slot."""
    text = request.profile.ad.get("concurrencylimits", '""')
    return values(table, parse(text), Side.JOB, model.subject(request))


def draws_of(value: Value | None) -> limits.Draws:
    return limits.draws(value) if isinstance(value, str) else ()


def draws_at(model: Model, request: Request, row: int) -> limits.Draws:
    text = request.profile.ad.get("concurrencylimits")
    return draws_of(literal(text) or draws_by_slot(model, request, model.offers.now)[row]) if text else ()


def within_limits(model: Model, request: Request, market: Market, table: Table) -> int:
    """The rows on which no concurrency limit is full."""
    if "concurrencylimits" not in request.profile.ad:
        return table.everything
    return draws_by_slot(model, request, table).where(
        lambda text: not limits.exceeded(draws_of(text), market.limits_in_use, model.policy.knobs)
    )


def _affordable(weights: Values, spent: float, limit: float) -> int:
    """The first slot of a turn may cost anything."""
    return -1 if spent <= 0 < limit else weights.order.below(limit - spent, or_equal=True)


class Prospects:
    """The negotiator's list of candidates for a request. It weighs rights once, not for each job."""

    def __init__(self, model: Model, preemption: Preemption, request: Request, turn: Turn) -> None:
        self._model, self._preemption, self._request, self._turn = model, preemption, request, turn
        self.rank_only = turn.rank_only
        self.limited = False
        """A slot was passed over because the submitter could not afford it."""
        market = turn.market
        self._free = 0 if self.rank_only else free_slots(model, request, market.stock) & market.open
        self._by_rank = self._by_priority = 0
        if preemption.possible and market.claims:
            rights = preemption.rights(request, market, turn.group)
            self._by_rank = rights.ranks_higher
            self._by_priority = 0 if self.rank_only else rights.by_priority

    def __bool__(self) -> bool:
        return bool(self._free or self._by_rank or self._by_priority)

    def best(self, turn: Turn) -> Match | None:
        found = list(self._free_offer(turn))
        if self._by_rank or self._by_priority:
            found += [*self._single_evictions(turn), *self._joined_evictions(turn)]
        if len(found) == 1:
            return found[0][1]
        return max(found, key=lambda each: (each[0][:3], each[1].way, each[0][3:]), default=((), None))[1]

    @cached_property
    def _free_ranking(self) -> Ranking:
        job = self._model.subject(self._request)
        return Ranking.of(self._model.offers.now, job, criteria(self._model.policy, job, evicting=False))

    @cached_property
    def _claim_ranking(self) -> Ranking:
        table, job = self._preemption.contestants(self._request, self._turn.market, self._turn.group)
        return Ranking.of(table, job, criteria(self._model.policy, job, evicting=True))

    def _afford(self, rows: int, affordable: int) -> int:
        self.limited |= bool(rows and not rows & affordable)
        return rows & affordable

    def _free_offer(self, turn: Turn) -> Iterator[tuple[Score, Match]]:
        model, market = self._model, turn.market
        if rows := self._free & market.open:
            rows &= within_limits(model, self._request, market, model.offers.now)
            weights = market.stock.weights
            if rows := self._afford(rows, _affordable(weights, turn.spent_free, turn.free_limit)):
                row = next(self._free_ranking.among(rows))
                yield self._free_ranking.scores[row], Match(self._request, row, Way.FREE, weights.number(row))

    def _may_pay(self, weights: Values, way: Way, turn: Turn) -> int:
        """Rank preemption is not charged for a request's first job, though it is for the later ones."""
        if turn is self._turn:
            return -1 if way is Way.RANK else _affordable(weights, turn.spent, turn.limit)
        return _affordable(weights, turn.spent, turn.limit) | _affordable(
            weights, turn.spent_free, turn.free_limit
        )

    def _single_evictions(self, turn: Turn) -> Iterator[tuple[Score, Match]]:
        model, request, held = self._model, self._request, self._model.offers.held
        weights = model.supply.claim_weights
        for way, claims in ((Way.RANK, self._by_rank), (Way.PRIORITY, self._by_priority)):
            if claims := claims & turn.market.claims & ~self._preemption.joined:
                claims &= model.fit(request).held & model.permitted(request, held)
                claims &= within_limits(model, request, turn.market, held)
                if claims := self._afford(claims, self._may_pay(weights, way, turn)):
                    claim = next(self._claim_ranking.among(claims))
                    row, cost = model.offers.homes[claim], weights.number(claim)
                    yield self._claim_ranking.scores[claim], Match(request, row, way, cost, (claim,), True)

    def _joined_evictions(self, turn: Turn) -> Iterator[tuple[Score, Match]]:
        model, request, offers, market = self._model, self._request, self._model.offers, turn.market
        evictable = (self._by_rank | self._by_priority) & self._preemption.joined
        if not evictable or not request.profile.ad.flag("WantPslotPreemption", True):
            return
        rows = offers.homes_of(evictable) & market.open & model.fit(request).empty & ~offers.draining
        rows &= model.permitted(request, offers.empty) & within_limits(model, request, market, offers.now)
        rows &= ~free_slots(model, request, market.stock)
        needs, job = request.profile.needs, model.subject(request)
        options = (
            (row, victims)
            for row in self._free_ranking.among(rows)
            if (victims := self._preemption.victims(row, needs, evictable & market.claims, market.stock))
        )
        for row, victims in islice(options, _MOST_COMPARED):
            pooled = {
                name.lower(): market.stock.free[name][row]
                + sum(amounts(offers.held, name)[v] for v in victims)
                for name in offers.resources
            }
            way = Way.RANK if all(self._by_rank >> victim & 1 for victim in victims) else Way.PRIORITY
            cost = model.supply.weight_of_cores(row, pooled["cpus"])
            if self._afford(1, self._may_pay(Values.of([cost]), way, turn)):
                changes = {name: repr(amount) for name, amount in pooled.items()}
                by = criteria(model.policy, job, evicting=False)
                yield score(offers.now, row, changes, job, by), Match(request, row, way, cost, victims)
