"""Why no route takes a job, and the least that would have to change."""

import re
from collections.abc import Iterator, Sequence

from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.diagnosis.routing_fixes import amended, edit_job, edit_routes, rewritten
from poolwatch.core.diagnosis.routing_stop import Stop, stop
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
from poolwatch.core.report import Line, Link, Mark, Section
from poolwatch.core.routing.choice import (
    ClauseVerdict,
    RouteVerdict,
    deciding_route,
    judge,
    nearest,
    verdicts,
    wrong_scope,
)
from poolwatch.core.routing.old_syntax import without_scope
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.route import Route
from poolwatch.core.routing.routers import Router
from poolwatch.core.routing.table import CONSTRAINT, NAMES
from poolwatch.core.routing.traffic import objection, traffic
from poolwatch.core.routing.trail import Step
from poolwatch.core.text import listed, plural, shortened

SCOPE_RULE = "The router tests REQUIREMENTS twice, once with the job as TARGET and once as MY, so only bare names pass both."
_NOT_THE_USERS = re.compile(
    r"owner|user|osuser|jobuniverse|jobstatus|clusterid|procid|qdate|x509.*|authtoken.*"
)
_MOST_EVIDENCE = 8


def no_route(snapshot: Snapshot, router: Router, job: Leg) -> Stop:
    found = verdicts(router.table, job.ad, snapshot.now)
    reason, words, advice, fixes = _reason(snapshot, router, job, found)
    evidence = [*advice, *list(_evidence(router, found))[:_MOST_EVIDENCE]]
    if router.blind_spots:
        summary = f"Of the routes that could be checked, none takes the job: {reason}."
        return stop("no-route-matches", Outlook.UNKNOWN, summary, at=(Step.ROUTE, words), evidence=evidence)
    summary = f"No route takes the job: {reason}."
    return stop(
        "no-route-matches", Outlook.BLOCKED, summary, at=(Step.ROUTE, words), evidence=evidence, fixes=fixes
    )


_Reason = tuple[str, str, list[str], list[Fix | None]]
"""Why, the same in a few words, further evidence, and the fixes."""


def _reason(snapshot: Snapshot, router: Router, job: Leg, found: list[RouteVerdict]) -> _Reason:
    table = router.table
    if table.missing_transforms or not table.routes:
        return table.stopped, "the router has no usable route", [], [Fix(mend_table(router), "admin")]
    if why := objection(router, job.ad):
        return f"the router passes it over, because {why}", "the router passes the job over", [], []
    if not is_true(evaluate(table.constraint, {}, job.ad, snapshot.now)):
        return _constraint_unmet(snapshot, router, job)
    willing = [verdict.route for verdict in found if not verdict.failing]
    if willing:
        return _willing_in_vain(snapshot, router, job, min(willing, key=lambda route: bool(route.fault)))
    near = nearest([verdict for verdict in found if not verdict.route.fault])
    if near is None:
        return table.stopped, "the router has no usable route", [], [Fix(mend_table(router), "admin")]
    name, failing = near.route.name, near.failing
    needs = listed(shortened(clause.text) for clause in failing)
    facts = listed(dict.fromkeys(clause.facts for clause in failing if clause.facts))
    which = f"the nearest, {name}," if len(table.loaded) > 1 else f"route {name}"
    reason = f"{which} needs {needs}" + (f", but {facts}" if facts else "")
    undefined = [route for route in table.routes if not route.text]
    if undefined:
        reason += f"; and route {undefined[0].name} {undefined[0].fault}"
    fixes = [_job_fix(snapshot, router, job, failing), _widen(snapshot, router, job, near)]
    return reason, f"none takes it; {name} needs {needs}", [], fixes


def _constraint_unmet(snapshot: Snapshot, router: Router, job: Leg) -> _Reason:
    failing = [clause for clause in judge(router.table.constraint, job.ad, snapshot.now) if not clause.passes]
    why = listed(clause.words for clause in failing) or "the job is TARGET there, and it says MY."
    reason = f"it fails {CONSTRAINT}, where {why}"
    fixes = [_job_fix(snapshot, router, job, failing), Fix(f"Widen {CONSTRAINT}.", "admin")]
    return reason, "the job fails the router's source constraint", [], fixes


def _willing_in_vain(snapshot: Snapshot, router: Router, job: Leg, route: Route) -> _Reason:
    """The route's REQUIREMENTS describe the job, and yet the router does not send it there."""
    name = route.name
    if route.fault:
        mend, text = mend_route(router, route)
        fix = edit_routes(snapshot, router, job, mend, text)
        return (
            f"route {name} would, but it {route.fault}",
            f"{name} would take it, but is not loaded",
            [],
            [fix],
        )
    if scope := wrong_scope(route):
        bare = amended(router, route, f"REQUIREMENTS {without_scope(route.requirements)}")
        fix = edit_routes(snapshot, router, job, bare, f"Drop {scope} from the REQUIREMENTS of route {name}.")
        reason = (
            f"route {name} would, but its REQUIREMENTS say {scope} before a name, which does not work there"
        )
        return reason, f"{name} would take it, but says {scope}", [SCOPE_RULE], [fix]
    spoiler = deciding_route(router.table.loaded, job.ad, snapshot.now) or route
    guarded = amended(router, spoiler, f"REQUIREMENTS ({spoiler.requirements}) =?= true")
    fix = edit_routes(snapshot, router, job, guarded, f"Keep the error inside route {spoiler.name}.")
    reason = f"route {name} would, but the REQUIREMENTS of route {spoiler.name} give an error for this job"
    rule = "The router first tests all routes joined by ||, in order of name, and an error ends that test."
    return reason, f"an error in {spoiler.name} hides it from {name}", [rule], [fix]


def mend_route(router: Router, route: Route) -> tuple[dict[str, str] | None, str]:
    """What would get a route loaded, and that in words."""
    if not route.listed:
        return {NAMES: f"$({NAMES}) {route.name}"}, f"List route {route.name} in {NAMES}."
    if route.old_syntax:
        edit = rewritten(router)
        return dict(edit) if edit else None, "Write the routes in the current syntax."
    if not route.text:
        return None, f"Define {route.knob}, or take {route.name} out of {NAMES}."
    return None, f"Correct {route.knob}, and check it with condor_job_router_info -config."


def mend_table(router: Router) -> str:
    table = router.table
    if table.missing_transforms:
        return f"Define {table.missing_transforms[0]}, or take it out of the list of transforms."
    if table.routes:
        return mend_route(router, table.routes[0])[1]
    return f"Define each route as JOB_ROUTER_ROUTE_<name>, and list the names in {NAMES}."


def _evidence(router: Router, found: Sequence[RouteVerdict]) -> Iterator[str]:
    for verdict in sorted(found, key=lambda verdict: len(verdict.failing)):
        route = verdict.route
        failing = "; ".join(clause.words for clause in verdict.failing)
        unloaded = f" It {route.fault}." if route.fault else ""
        yield f"Route {route.name}: {failing or f'the job meets {route.requirements}'}.{unloaded}"
    yield from (f"Route {route.name} {route.fault}." for route in router.table.routes if not route.text)


def _job_fix(snapshot: Snapshot, router: Router, job: Leg, failing: list[ClauseVerdict]) -> Fix | None:
    edits: dict[str, Value] = {}
    for clause in failing:
        if not (
            edit := _satisfying(without_scope(clause.text), job.ad.overlaid(Ad.of(**edits)), snapshot.now)
        ):
            return None
        edits[edit[0]] = edit[1]
    changes = listed(f"{name} to {show(value)}" for name, value in edits.items())
    quoted = {name: quote(value) for name, value in edits.items()}
    return (
        edit_job(snapshot, router, job, quoted, f"Set {changes}, if that suits the job.") if edits else None
    )


def _satisfying(clause: str, ad: Ad, now: float) -> tuple[str, Value] | None:
    """An attribute and a value for it that make the clause true. The clause's own literals are the guesses."""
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


def _widen(snapshot: Snapshot, router: Router, job: Leg, near: RouteVerdict) -> Fix | None:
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


def routes_section(snapshot: Snapshot, router: Router, job: Leg) -> Section:
    """Each route's verdict, clause by clause."""
    found, counts = verdicts(router.table, job.ad, snapshot.now), traffic(snapshot, router)
    near = None if any(not verdict.failing for verdict in found) else nearest(found)
    lines = []
    if router.knobs.text(CONSTRAINT):
        passes = is_true(evaluate(router.table.constraint, {}, job.ad, snapshot.now))
        lines.append(Line(CONSTRAINT, mark=Mark.of(passes), heading=True))
        lines += map(_clause_line, judge(router.table.constraint, job.ad, snapshot.now))
    by_route = {verdict.route: verdict for verdict in found}
    for route in router.table.routes:
        verdict = by_route.get(route, RouteVerdict(route, ()))
        scope, limit = wrong_scope(route), counts.load(route).limit_reached(route)
        remarks = [
            route.fault,
            f"says {scope}, which does not work in REQUIREMENTS" if scope else "",
            f"fails {len(verdict.failing)} of {plural(len(verdict.clauses), 'clause')}"
            * bool(verdict.failing),
            f"is at its {limit}" if limit and not route.fault else "",
        ]
        words = "; ".join(filter(None, remarks)) or "matches, and has room"
        text = f"Route {route.name} {words}" + " (the near miss)" * (verdict is near)
        lines.append(
            Line(text, mark=Mark.of(not any(remarks)), link=Link("routes", (route.name,)), heading=True)
        )
        lines += map(_clause_line, verdict.clauses)
    return Section("Routes", tuple(lines) or (Line(router.table.stopped, mark=Mark.FAIL),))


def _clause_line(clause: ClauseVerdict) -> Line:
    return Line(
        clause.text + f"   ({clause.facts})" * bool(clause.facts), mark=Mark.of(clause.passes), depth=1
    )
