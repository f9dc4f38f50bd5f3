"""The least change to a job or to a route that brings the two together."""

import re
from collections.abc import Sequence

from poolwatch.core.diagnosis.results import Fix
from poolwatch.core.diagnosis.routes.fixes import Edit, amended, edit_job, edit_routes, rewritten
from poolwatch.core.matching.tracing import show
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import (
    NAME,
    NUMBER,
    STRING,
    Value,
    evaluate,
    is_true,
    literal,
    quote,
    references,
)
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing.choice import ClauseVerdict, RouteVerdict, wrong_scope
from poolwatch.core.routing.old_syntax import without_scope
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.route import MACRO, WITHHELD, Route
from poolwatch.core.routing.routers import Router
from poolwatch.core.routing.table import NAMES
from poolwatch.core.text import listed

_NOT_THE_USERS = re.compile(r"owner|(os)?user|job(universe|status)|(cluster|proc)id|qdate|x509.*|authtoken.*")


def mend_route(router: Router, route: Route) -> tuple[Edit | None, str]:
    """What would make a faulty route do as its author meant, and that in words."""
    name, meant = route.name, f"REQUIREMENTS {without_scope(route.requirements)}"
    if not route.listed:
        return {NAMES: f"$({NAMES}) {name}"}, f"List route {name} in {NAMES}."
    if route.old_syntax:
        return rewritten(router), "Write the routes in the current syntax."
    if not route.text:
        return None, f"Define {route.knob}, or take {name} out of {NAMES}."
    if route.assigns_requirements:
        meant = f"REQUIREMENTS {without_scope(route.variables['requirements'])}"
        return amended(router, route, meant), f"Drop the `=` after Requirements in route {name}."
    if not route.fault:
        return amended(
            router, route, meant
        ), f"Drop {wrong_scope(route)} from the REQUIREMENTS of route {name}."
    written = [each.value for each in route.statements if each.keyword == "requirements"]
    if route.is_legible and any(map(MACRO.search, written)):
        text = "\n".join(meant if each.keyword == "requirements" else each.line for each in route.statements)
        edit = None if WITHHELD in text else {route.knob: text}
        return edit, f"Write the macro's value into the REQUIREMENTS of route {name}."
    return None, f"Correct {route.knob}, and check it with condor_job_router_info -config."


def mend_table(router: Router) -> tuple[Edit | None, str]:
    table = router.table
    if table.missing_transforms:
        return None, f"Define {table.missing_transforms[0]}, or take it out of the list of transforms."
    if table.routes:
        return mend_route(router, table.routes[0])
    return None, f"Define each route as JOB_ROUTER_ROUTE_<name>, and list the names in {NAMES}."


def fit_job(snapshot: Snapshot, router: Router, job: Leg, failing: Sequence[ClauseVerdict]) -> Fix | None:
    edits: dict[str, Value] = {}
    for clause in failing:
        edit = _satisfying(without_scope(clause.text), job.ad.overlaid(Ad.of(**edits)), snapshot.now)
        if not edit:
            return None
        edits[edit[0]] = edit[1]
    changes = listed(f"{name} to {show(value)}" for name, value in edits.items())
    quoted = {name: quote(value) for name, value in edits.items()}
    text = f"Set {changes}, if that suits the job."
    return edit_job(snapshot, router, job, quoted, text) if edits else None


def _satisfying(clause: str, ad: Ad, now: float) -> tuple[str, Value] | None:
    """An attribute and a value that make the clause true. The clause's own literals are the guesses."""
    for _, name in references(clause):
        if not _NOT_THE_USERS.fullmatch(name.lower()):
            for value in _guesses(clause, ad.value(name), now):
                if is_true(evaluate(clause, {**ad, name.lower(): quote(value)}, now=now)):
                    return name, value
    return None


def _guesses(clause: str, present: Value, now: float) -> list[Value]:
    strings = [str(literal(text)) for text in re.findall(STRING, clause)]
    words = [word for text in strings for word in re.findall(r"[\w.-]*\w", text)]
    sums = re.findall(rf"(?<![\w.]){NUMBER}(?:\s*\*\s*{NUMBER})*", re.sub(STRING, "", clause))
    bounds = [value for text in sums if isinstance(value := evaluate(text, {}, now=now), int | float)]
    numbers = [bound + step for bound in bounds for step in (0, -1, 1) if bound + step >= 0]
    if isinstance(present, int | float):
        numbers.sort(key=lambda value: abs(value - present))
    return [*numbers, *words, *strings, True, False]


def widen_route(snapshot: Snapshot, router: Router, job: Leg, near: RouteVerdict) -> Fix | None:
    """Let the failing clauses pass for the values that this job has."""
    terms = []
    for clause in near.clauses:
        text = without_scope(clause.text)
        own = " && ".join(f"{name} =?= {quote(job.ad.value(name))}" for _, name in references(text))
        if clause.passes:
            terms.append(f"({text})" if "||" in text or " ? " in text else text)
        elif (bound := re.fullmatch(rf"({NAME})\s*([<>])=?\s*[\d.* ]+", text)) and clause.value is False:
            terms.append(f"{bound[1]} {bound[2]}= {quote(job.ad.value(bound[1]))}")
        elif own and "$" not in own:  # A job's text must not become a macro in the configuration.
            terms.append(f"({own} || {text})")
        else:
            return None
    edit = amended(router, near.route, f"REQUIREMENTS {' && '.join(terms)}")
    return edit_routes(snapshot, router, job, edit, f"Widen route {near.route.name} to such jobs.")
