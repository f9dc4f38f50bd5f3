"""The router's choice of a route, and each route's verdict on a job clause by clause."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from poolwatch.core.matching.structure import TooComplex, clauses
from poolwatch.core.matching.tracing import show
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import (
    Attributes,
    Special,
    Value,
    evaluate,
    is_true,
    reachable,
    references,
)
from poolwatch.core.routing.old_syntax import without_scope
from poolwatch.core.routing.route import Route, is_expression
from poolwatch.core.routing.table import RoutingTable


def takers(table: RoutingTable, routes: tuple[Route, ...], ad: Ad, now: float) -> tuple[Route, ...]:
    """Which of the routes that have room would take the job, in order."""
    read = sorted(reachable(table.attributes, ad))
    return _takers(table, routes, tuple((name, ad[name]) for name in read if name in ad), now)


@lru_cache(maxsize=1 << 12)
def _takers(
    table: RoutingTable, routes: tuple[Route, ...], values: Attributes, now: float
) -> tuple[Route, ...]:
    """The job must pass a prefilter, in which it is TARGET, and then the route's test, in which it is MY."""
    ad = dict(values)
    first = deciding_route(table, routes, ad, now)
    if not first or not all(
        is_true(evaluate(text, {}, ad, now)) for text in (table.constraint, first.requirements)
    ):
        return ()
    return tuple(route for route in routes if is_true(evaluate(route.requirements, ad, now=now)))


def is_considered(table: RoutingTable, ad: Ad, now: float) -> bool:
    """Whether the job passes the source constraint."""
    return is_true(evaluate(table.constraint, {}, ad, now))


def deciding_route(
    table: RoutingTable, routes: Sequence[Route], ad: dict[str, str], now: float
) -> Route | None:
    """The prefilter joins all routes with `||` in order of name, so the first true or error settles it."""
    for route in sorted([*routes, *table.sidelined], key=lambda route: route.name.lower()):
        value = evaluate(route.requirements, {}, ad, now)
        if value is not Special.UNDEFINED and value != 0:
            return route
    return None


class ClauseVerdict(Struct, frozen=True):
    text: str
    value: Value
    """As its author meant it: with any `TARGET.` and `MY.` taken for the job."""
    facts: str
    """The job's values, such as `RequestMemory = 6,000`."""

    @property
    def passes(self) -> bool:
        return is_true(self.value)

    @property
    def words(self) -> str:
        outcome = f"{self.text} is {show(self.value)}"
        return f"{outcome}, since {self.facts}" if self.facts else outcome


class RouteVerdict(Struct, frozen=True):
    route: Route
    clauses: tuple[ClauseVerdict, ...]

    @property
    def failing(self) -> list[ClauseVerdict]:
        return [clause for clause in self.clauses if not clause.passes]


def judge(expression: str, ad: Ad, now: float) -> tuple[ClauseVerdict, ...]:
    def verdict(text: str) -> ClauseVerdict:
        names = dict.fromkeys(name for _, name in references(text))
        facts = ", ".join(_fact(name, evaluate(name, ad, now=now)) for name in names)
        return ClauseVerdict(text, evaluate(without_scope(text), ad, now=now), facts)

    return tuple(map(verdict, _clauses(expression)))


def verdicts(table: RoutingTable, ad: Ad, now: float) -> list[RouteVerdict]:
    """Of each legible route, whether or not the router has loaded it."""
    legible = (route for route in table.routes if route.is_legible)
    return [RouteVerdict(route, judge(route.requirements, ad, now)) for route in legible]


def nearest(found: Sequence[RouteVerdict]) -> RouteVerdict | None:
    """The route that comes closest to taking the job."""

    def distance(verdict: RouteVerdict) -> tuple[bool, int, bool, int]:
        failing = len(verdict.failing)
        passing = len(verdict.clauses) - failing
        return not passing, failing, bool(verdict.route.fault), -passing

    return min(found, key=distance, default=None)


def wrong_scope(route: Route) -> str:
    """`TARGET.` or `MY.`, if its REQUIREMENTS use one. Each fails one of the router's two tests."""
    scopes = sorted(scope for scope, _ in references(route.requirements) if scope)
    return f"{scopes[-1].upper()}." if scopes else ""


@lru_cache(maxsize=1 << 10)
def _clauses(expression: str) -> list[str]:
    try:
        return [clause.text for clause in clauses(expression)] if is_expression(expression) else [expression]
    except TooComplex:
        return [expression]


def _fact(name: str, value: Value) -> str:
    return f"the job has no {name}" if value is Special.UNDEFINED else f"{name} = {show(value)}"
