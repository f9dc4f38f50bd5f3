"""The next few cycles, between which each schedd fills the rest of the slots that it was given."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace as changed

from poolwatch.core.matching import bits
from poolwatch.core.matching.outcomes import Values
from poolwatch.core.memory import Memory
from poolwatch.core.negotiation import limits
from poolwatch.core.negotiation.bidders import Bidder, Key, key_of
from poolwatch.core.negotiation.choice import Prospects, draws_of, free_slots
from poolwatch.core.negotiation.cycle import Cycle
from poolwatch.core.negotiation.market import Market, Match, Stock
from poolwatch.core.negotiation.model import Model
from poolwatch.core.negotiation.offers import amounts, of_slots
from poolwatch.core.negotiation.pie import charged, credited, has_room
from poolwatch.core.negotiation.preemption import Preemption
from poolwatch.core.negotiation.requests import Request

MOST_CYCLES = 5
"""A partitionable slot goes to one submitter per cycle, so a free one may take a few to reach a job."""
_STARTD_ROUNDING = {"Memory": 128, "Disk": 1024}


class Start(NamedTuple):
    cycle: int
    """0 for the next."""
    match: Match


@dataclass(frozen=True)
class Step:
    cycle: Cycle
    started: Counter[Request]
    """By a match, or in what a match left over."""
    first_match: Mapping[Request, Match]
    closing: Market


class Forecast(Memory):
    """Cycles are replayed only when they are asked about. No running job is taken to end."""

    def __init__(self, model: Model, bidders: list[Bidder] | None = None) -> None:
        self.model = model
        self.preemption = Preemption(model)
        self._bidders = {(each.name, each.schedd): each for each in bidders or model.bidders}
        self._steps: list[Step] = []
        self._waiting = {
            request: request.job.count - len(model.won.get(request, ()))
            for each in self._bidders.values()
            for request in each.requests
        }
        self._with_newcomer: dict[Key, Forecast] = {}

    @cached_property
    def opening(self) -> Market:
        model, offers, supply = self.model, self.model.offers, self.model.supply
        stock = Stock({name: amounts(offers.now, name) for name in offers.resources}, supply.weights, 0)
        on_offer = model.considered & offers.unclaimed & ~offers.offline
        claims = supply.visible_claims & ~self.preemption.out_of_reach if model.policy.preempts else 0
        market = Market(on_offer, claims, stock, supply.usage, model.group_usage, supply.limits_in_use, {})
        if not model.vacated:
            return market
        books = _Books(model, market)
        books.evict(bits.rows(offers.claims_on(model.vacated)))
        return changed(books.close(), open=on_offer | model.vacated & supply.visible)

    @cached_property
    def next(self) -> Step:
        return next(self.steps())

    @cached_property
    def last(self) -> Step:
        return list(self.steps())[-1]

    def room_left(self, request: Request) -> int:
        """The slots that still have room for a job when the replay ends."""
        return free_slots(self.model, request, self.last.closing.stock) & self.last.closing.open

    def steps(self) -> Iterator[Step]:
        for number in range(MOST_CYCLES):
            if number == len(self._steps):
                self._steps.append(self._replay(self._steps[-1].closing if number else self.opening))
            yield self._steps[number]
            if not self._steps[number].started:
                return

    def start_of(self, request: Request, place: int = 0) -> Start | None:
        """When the job at some place in its set starts."""
        if (
            not self.preemption.possible
            and not free_slots(self.model, request, self.opening.stock) & self.opening.open
        ):
            return None
        if request not in self._waiting:
            return self._try(request)
        if (place := place - len(self.model.won.get(request, ()))) < 0:
            return None
        for number, step in enumerate(self.steps()):
            place -= step.started[request]
            if place < 0:
                return Start(number, step.first_match[request])
            if not self.preemption.possible and not free_slots(self.model, request, step.closing.stock):
                break
        return None

    def started(self, request: Request) -> int:
        return sum(step.started[request] for step in self.steps())

    def _try(self, request: Request) -> Start | None:
        """For a job that took no part: resume the replay at each point where it would have been offered."""
        model, key = self.model, key_of(request)
        bidder = self._bidders.get(key) or Bidder(*key, idle=False, demand=0, requests=[])
        if not bidder.idle:
            if key not in self._with_newcomer:
                newcomer = replace(bidder, idle=True, demand=bidder.demand + 1)
                self._with_newcomer[key] = Forecast(model, list({**self._bidders, key: newcomer}.values()))
            return self._with_newcomer[key]._try(request)
        for number, step in enumerate(self.steps()):
            for moments in step.cycle.auction.turns.get(key, ()):
                turn = next(turn for order, turn in reversed(moments) if order < request.order)
                if turn.over or not has_room(model, request, turn.market):
                    continue
                if match := Prospects(model, self.preemption, request, turn).best(turn):
                    return Start(number, match)
        return None

    def _replay(self, market: Market) -> Step:
        cycle = Cycle(self.model, self.preemption, list(self._bidders.values()), market, self._waiting)
        auction, books = cycle.auction, _Books(self.model, market)
        self._waiting = auction.waiting
        started: Counter[Request] = Counter()
        first_match: dict[Request, Match] = {}
        retiring = self.model.offers.retiring if self.preemption.possible else 0
        prompt = [
            match for match in auction.matches if not any(retiring >> claim & 1 for claim in match.victims)
        ]
        for match in prompt:
            books.start(match)
            started[match.request] += 1
            first_match.setdefault(match.request, match)
        for match in prompt:
            for request, count in self._fill(match, books):
                started[request] += count
                first_match.setdefault(request, match)
        evicted = bits.from_rows(
            (claim for match in auction.matches for claim in match.victims), self.model.offers.held.size
        )
        return Step(cycle, started, first_match, changed(books.close(), claims=market.claims & ~evicted))

    def _fill(self, match: Match, books: "_Books") -> Iterator[tuple[Request, int]]:
        """This takes no notice of quota or share."""
        model, row, point = self.model, match.row, self.model.points[match.request.job.schedd]
        if match.in_place or not books.divisible(row) or not point.claims_leftovers:
            return
        for request in self._bidders[key_of(match.request)].requests:
            if books.free["Cpus"][row] < 1:
                return
            if self._waiting[request] and "concurrencylimits" not in request.profile.ad:
                count = min(self._waiting[request], books.room_for(request, row))
                if count > 0 and model.fitting_when_empty(request) >> row & 1:
                    books.carve(request, row, count)
                    self._waiting[request] -= count
                    yield request, count


class _Books:
    """The market as the next cycle will find it, when claims have been made and usage recounted."""

    def __init__(self, model: Model, market: Market) -> None:
        self._model, self._market = model, market
        self.free = {resource: list(each) for resource, each in market.stock.free.items()}
        self._divisible = bits.to_flags(model.offers.partitionable, len(model.offers.slots))
        self._touched: set[int] = set()
        self._taken: set[int] = set()

    def divisible(self, row: int) -> bool:
        return bool(self._divisible[row])

    def start(self, match: Match) -> None:
        self.evict(match.victims, keep_slot=match.in_place)
        if match.in_place or not self.divisible(match.row):
            self._market = charged(self._model, self._market, match.request, match.row, match.cost)
            self._taken.update(() if match.in_place else [match.row])
        else:
            self.carve(match.request, match.row, 1)

    def room_for(self, request: Request, row: int) -> int:
        fitting = min(self.free[name][row] // need for name, need in rounded_needs(request).items())
        caps = self._model.points[request.job.schedd].caps(request.job) if fitting > 0 else []
        return int(min([fitting, *(cap.room - self._market.started.get(cap, 0) for cap in caps)]))

    def carve(self, request: Request, row: int, count: int) -> None:
        for name, need in rounded_needs(request).items():
            self.free[name][row] -= need * count
        self._touched.add(row)
        weight = self._model.supply.weight_of_cores(row, request.profile.needs["Cpus"])
        self._market = charged(self._model, self._market, request, row, weight * count, count)

    def evict(self, claims: Iterable[int], keep_slot: bool = False) -> None:
        model, offers = self._model, self._model.offers
        for claim in claims:
            row, market = offers.homes[claim], credited(model, self._market, claim)
            drawn = draws_of(of_slots(offers.held, "MY.ConcurrencyLimits")[claim])
            in_use = limits.drawn(market.limits_in_use, drawn, -1)
            self._market = changed(market, claims=market.claims & ~(1 << claim), limits_in_use=in_use)
            if not keep_slot:
                self._touched.add(row)
                for resource in self.free if self.divisible(row) else ():
                    self.free[resource][row] += amounts(offers.held, resource)[claim]

    def close(self) -> Market:
        market, supply, size = self._market, self._model.supply, len(self._divisible)
        stock = market.stock
        if self._touched:
            weights = stock.weights.numbers()
            for row in filter(self.divisible, self._touched):
                weights[row] = supply.weight_of_cores(row, self.free["Cpus"][row])
            stock = Stock(self.free, Values.of(weights), stock.touched | bits.from_rows(self._touched, size))
        return changed(market, stock=stock, open=market.open & ~bits.from_rows(self._taken, size))


def rounded_needs(request: Request) -> Mapping[str, float]:
    """As a startd carves them by default."""
    return {
        name: math.ceil(need / _STARTD_ROUNDING.get(name, 1)) * _STARTD_ROUNDING.get(name, 1)
        for name, need in request.profile.needs.items()
    }
