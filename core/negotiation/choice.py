"""One request against the slots: the best that its submitter can afford, if any."""

from collections.abc import Iterator
from functools import cached_property

from poolwatch.core.matching import bits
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

Offer = tuple[Score, Match]


def free_slots(model: Model, request: Request, stock: Stock) -> int:
    """The rows with room for the job, whether or not they are still on offer."""
    rows = model.fitting(request)
    if stock.touched:
        reckoned = stock.holding(request.profile.needs)
        rows = rows & ~stock.touched | (reckoned and reckoned & model.fitting_when_empty(request))
    return rows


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
        self._single: list[tuple[Way, int]] = []
        self._joined: list[Offer] = []
        if preemption.possible and market.claims:
            self._weigh_evictions()

    def __bool__(self) -> bool:
        return bool(self._free or self._single or self._joined)

    @property
    def earmarked(self) -> int:
        """The negotiator spends the claims that it lists for a joint eviction, whichever slot it takes."""
        return sum(1 << victim for _, match in self._joined for victim in match.victims)

    def best(self, turn: Turn) -> Match | None:
        found = [*self._free_offer(turn), *self._single_evictions(turn), *self._joint_eviction(turn)]
        if len(found) < 2:
            return found[0][1] if found else None
        return max(found, key=lambda each: (each[0][:3], each[1].way, each[0][3:]))[1]

    def _weigh_evictions(self) -> None:
        model, request, market = self._model, self._request, self._turn.market
        by_rank, by_priority = self._preemption.evictable(request, self._turn)
        if not by_rank and not by_priority:
            return
        joined = self._preemption.joined
        for way, claims in ((Way.RANK, by_rank), (Way.PRIORITY, by_priority)):
            if alone := claims & ~joined:
                alone &= model.fit(request).held & model.permitted(request, model.offers.held)
                self._single += [(way, alone)] if alone else []
        together = (by_rank | by_priority) & joined
        if together and request.profile.ad.flag("WantPslotPreemption", True):
            rows = model.offers.homes_of(together) & market.open & model.fitting_when_empty(request)
            rows &= ~free_slots(model, request, market.stock)
            rows &= within_limits(model, request, market, model.offers.now)
            offers = (offer for row in bits.rows(rows) for offer in self._pooling(row, together, by_rank))
            self._joined = sorted(offers, key=lambda offer: (offer[0], offer[1].way), reverse=True)

    def _pooling(self, row: int, evictable: int, by_rank: int) -> Iterator[Offer]:
        """The slot is ranked and paid for as it would be with its victims' resources added."""
        model, request, stock = self._model, self._request, self._turn.market.stock
        if victims := self._preemption.victims(row, request.profile.needs, evictable, stock):
            pooled = {
                name: free[row] + sum(map(amounts(model.offers.held, name).__getitem__, victims))
                for name, free in stock.free.items()
            }
            way = Way.RANK if all(by_rank >> victim & 1 for victim in victims) else Way.PRIORITY
            job, changes = model.subject(request), {name.lower(): repr(left) for name, left in pooled.items()}
            rank = score(model.offers.now, row, changes, job, criteria(model.policy, job, evicting=False))
            yield rank, Match(request, row, way, model.supply.weight_of_cores(row, pooled["Cpus"]), victims)

    @cached_property
    def _free_ranking(self) -> Ranking:
        model, job = self._model, self._model.subject(self._request)
        by = criteria(model.policy, job, evicting=False)
        return model.offers.now.remember((job, *by), lambda: Ranking.of(model.offers.now, job, by))

    @cached_property
    def _claim_ranking(self) -> Ranking:
        table, job = self._preemption.contestants(self._request, self._turn.market, self._turn.group)
        return Ranking.of(table, job, criteria(self._model.policy, job, evicting=True))

    def _afford(self, rows: int, affordable: int) -> int:
        self.limited |= bool(rows and not rows & affordable)
        return rows & affordable

    def _may_pay(self, weights: Values, way: Way, turn: Turn) -> int:
        """Rank preemption is not charged for a request's first job, though it is for the later ones."""
        if turn.spent == self._turn.spent:
            return -1 if way is Way.RANK else _affordable(weights, turn.spent, turn.limit)
        return _affordable(weights, turn.spent_free, turn.free_limit) | _affordable(
            weights, turn.spent, turn.limit
        )

    def _free_offer(self, turn: Turn) -> Iterator[Offer]:
        model, market = self._model, turn.market
        if rows := self._free & market.open:
            rows &= within_limits(model, self._request, market, model.offers.now)
            weights = market.stock.weights
            if rows := self._afford(rows, _affordable(weights, turn.spent_free, turn.free_limit)):
                row = self._free_ranking.best(rows)
                yield self._free_ranking.scores[row], Match(self._request, row, Way.FREE, weights.number(row))

    def _single_evictions(self, turn: Turn) -> Iterator[Offer]:
        model, request, weights = self._model, self._request, self._model.supply.claim_weights
        for way, listed in self._single:
            claims = (
                listed & turn.market.claims & within_limits(model, request, turn.market, model.offers.held)
            )
            if claims := self._afford(claims, self._may_pay(weights, way, turn)):
                claim = self._claim_ranking.best(claims)
                match = Match(request, model.offers.homes[claim], way, weights.number(claim), (claim,), True)
                yield self._claim_ranking.scores[claim], match

    def _joint_eviction(self, turn: Turn) -> Iterator[Offer]:
        for offer in self._joined:
            match = offer[1]
            rows = turn.market.open & within_limits(
                self._model, match.request, turn.market, self._model.offers.now
            )
            if rows >> match.row & 1 and self._afford(
                1, self._may_pay(Values.of([match.cost]), match.way, turn)
            ):
                yield offer
                return
