"""The router's choice of a route, and each route's verdict on a job clause by clause."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from poolwatch.core.matching.structure import TooComplex, clauses
from poolwatch.core.matching.tracing import show
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import Special, Value, evaluate, is_true, literal, names_in, references
from poolwatch.core.routing.old_syntax import without_scope
from poolwatch.core.routing.route import Route
from poolwatch.core.routing.table import RoutingTable

_MOST_REMEMBERED = 1 << 14


class _Clause:
    """Jobs differ, but seldom in what one clause reads, so its values are kept by that."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.names = sorted(names_in(text))
        self.is_steady = not {"time", "currenttime", "random"} & set(re.findall(r"\w+", text.lower()))
        self.values: dict[tuple[object, ...], Value] = {}

    def value(self, ad: Ad, now: float, as_target: bool = False) -> Value:
        read = tuple(map(ad.get, self.names))
        value = self.values.get(key := (as_target, read))
        if value is None:
            value = evaluate(self.text, {}, ad, now) if as_target else evaluate(self.text, ad, now=now)
            if self.is_steady and all(literal(text or "undefined") is not None for text in read):
                if len(self.values) >= _MOST_REMEMBERED:
                    self.values.clear()
                self.values[key] = value
        return value


_clause = lru_cache(maxsize=1 << 10)(_Clause)


@lru_cache(maxsize=1 << 10)
def _clauses(expression: str) -> list[_Clause]:
    try:
        return [_clause(node.text) for node in clauses(expression)]
    except TooComplex:
        return [_clause(expression)]


@lru_cache(maxsize=1 << 10)
def _as_meant(expression: str) -> list[tuple[str, _Clause]]:
    """Each clause as written, and with any `TARGET.` and `MY.` taken for the job."""
    return [(clause.text, _clause(without_scope(clause.text))) for clause in _clauses(expression)]


def _outcome(expression: str, ad: Ad, now: float, *, as_target: bool) -> bool | Special:
    """As `&&` has it: the first clause that is false or no truth value settles it."""
    outcome: bool | Special = True
    for clause in _clauses(expression):
        value = clause.value(ad, now, as_target)
        if value is Special.UNDEFINED:
            outcome = value
        elif not is_true(value):
            return False if value == 0 else Special.ERROR
    return outcome


def takers(table: RoutingTable, routes: Sequence[Route], ad: Ad, now: float) -> tuple[Route, ...]:
    """Which of the routes that have room would take the job, in order.

    The job must pass a prefilter, in which it is TARGET, and then the route's own test, in which it is MY.
    """
    willing = tuple(route for route in routes if _outcome(route.requirements, ad, now, as_target=False))
    first = deciding_route(table, routes, ad, now) if willing and is_considered(table, ad, now) else None
    return willing if first and _outcome(first.requirements, ad, now, as_target=True) else ()


def is_considered(table: RoutingTable, ad: Ad, now: float) -> bool:
    """Whether the job passes the source constraint."""
    return bool(_outcome(table.constraint, ad, now, as_target=True))


def deciding_route(table: RoutingTable, routes: Sequence[Route], ad: Ad, now: float) -> Route | None:
    """The prefilter joins all routes with `||` in order of name, so the first true or error settles it."""
    for route in sorted([*routes, *table.sidelined], key=lambda route: route.name.lower()):
        if _outcome(route.requirements, ad, now, as_target=True) in (True, Special.ERROR):
            return route
    return None


class ClauseVerdict(Struct, frozen=True):
    text: str
    value: Value
    """As its author meant it: with any `TARGET.` and `MY.` taken for the job."""
    ad: Ad

    @property
    def passes(self) -> bool:
        return is_true(self.value)

    @property
    def facts(self) -> str:
        """The job's values, such as `RequestMemory = 6,000`."""
        values = {name: self.ad.value(name) for _, name in references(self.text)}
        return ", ".join(
            f"the job has no {name}" if value is Special.UNDEFINED else f"{name} = {show(value)}"
            for name, value in values.items()
        )

    @property
    def words(self) -> str:
        outcome, facts = f"{self.text} is {show(self.value)}", self.facts
        return f"{outcome}, since {facts}" if facts else outcome


class RouteVerdict(Struct, frozen=True):
    route: Route
    clauses: Sequence[ClauseVerdict] = ()
    failing: Sequence[ClauseVerdict] = ()


def judge(expression: str, ad: Ad, now: float) -> list[ClauseVerdict]:
    return [ClauseVerdict(text, meant.value(ad, now), ad) for text, meant in _as_meant(expression)]


def verdicts(table: RoutingTable, ad: Ad, now: float) -> list[RouteVerdict]:
    """Of each legible route, whether or not the router has loaded it."""
    judged = ((route, judge(route.requirements, ad, now)) for route in table.routes if route.is_legible)
    return [RouteVerdict(route, each, [one for one in each if not one.passes]) for route, each in judged]


def nearest(found: Sequence[RouteVerdict]) -> RouteVerdict | None:
    """The route that comes closest to taking the job."""

    def distance(verdict: RouteVerdict) -> tuple[bool, bool, int, bool, int]:
        failing = len(verdict.failing)
        passing = len(verdict.clauses) - failing
        # A route that edits in place is meant to stop matching a job that it has edited.
        return verdict.route.edits_in_place, not passing, failing, bool(verdict.route.fault), -passing

    return min(found, key=distance, default=None)


@lru_cache(maxsize=64)
def reads_clock(table: RoutingTable) -> bool:
    expressions = [table.constraint, *(route.requirements for route in table.loaded)]
    return not all(clause.is_steady for expression in expressions for clause in _clauses(expression))


def wrong_scope(route: Route) -> str:
    """`TARGET.` or `MY.`, if its REQUIREMENTS use one. Each fails one of the router's two tests."""
    scopes = sorted(scope for scope, _ in references(route.requirements) if scope)
    return f"{scopes[-1].upper()}." if scopes else ""
