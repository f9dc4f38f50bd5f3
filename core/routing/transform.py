"""What a route makes of a job, for as long as it uses only plain statements."""

import re

from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import NAME, evaluate, is_true, literal, quote
from poolwatch.core.routing.route import SETTERS, Route, Statement, is_expression, substitute
from poolwatch.core.routing.table import RoutingTable


def routed_ad(table: RoutingTable, route: Route, ad: Ad, now: float) -> Ad | None:
    """The copy that the route would submit. None if that cannot be foretold."""
    copy = ad.overlaid(Ad.of(JobUniverse=int(route.universe), GridResource=route.grid_resource))
    variables: dict[str, str] = {}
    for transform in (*table.before, route, *table.after):
        if transform is route or is_true(evaluate(transform.requirements, copy, now=now)):
            variables |= transform.variables
            if not all(_apply(statement, variables, copy, now) for statement in transform.statements):
                return None
    return copy


def last_writer(
    table: RoutingTable, route: Route, copy: Ad, attribute: str
) -> tuple[Route, Statement] | None:
    """The last statement that may have given the copy's attribute its value, with its transform."""
    writers = [
        (transform, statement)
        for transform in (*table.before, route, *table.after)
        for statement in transform.statements
        if statement.writes == attribute.lower()
        and (statement.keyword not in SETTERS or literal(statement.value) in (None, copy.value(attribute)))
    ]
    return writers[-1] if writers else None


def _apply(statement: Statement, variables: dict[str, str], ad: Ad, now: float) -> bool:
    """False if the statement is beyond this model, or would fail."""
    keyword, name, value = (
        statement.keyword,
        statement.subject.lower(),
        substitute(statement.value, variables),
    )
    if keyword in ("=", "name", "requirements", "universe", "transform"):
        return True
    if not re.fullmatch(NAME, name) or "$(" in value or (keyword != "delete" and not is_expression(value)):
        return False
    match keyword:
        case "set":
            ad[name] = value
        case "default":
            ad.setdefault(name, value)
        case "evalset":
            ad[name] = quote(evaluate(value, ad, now=now))
        case "copy" | "rename" if name in ad:
            ad[value.lower()] = ad[name] if keyword == "copy" else ad.pop(name)
        case "delete":
            ad.pop(name, None)
    return keyword != "evalmacro"
