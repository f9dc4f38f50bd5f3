"""Each route's verdict on a job, clause by clause."""

from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Line, Link, Mark, Section
from poolwatch.core.routing.choice import (
    ClauseVerdict,
    RouteVerdict,
    is_considered,
    judge,
    nearest,
    verdicts,
    wrong_scope,
)
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.routers import Router
from poolwatch.core.routing.table import CONSTRAINT
from poolwatch.core.routing.traffic import Load, traffic
from poolwatch.core.text import plural

ROUTES = "Routes"


def routes_section(snapshot: Snapshot, router: Router, job: Leg) -> Section:
    table, counts = router.table, traffic(snapshot, router)
    found = {verdict.route: verdict for verdict in verdicts(table, job.ad, snapshot.now)}
    near = nearest(list(found.values()))
    lines = []
    if router.knobs.text(CONSTRAINT):
        lines.append(Line(CONSTRAINT, mark=Mark.of(is_considered(table, job.ad, snapshot.now)), heading=True))
        lines += map(_clause_line, judge(table.constraint, job.ad, snapshot.now))
    for route in table.routes:
        verdict = found.get(route, RouteVerdict(route))
        remarks = _remarks(verdict, counts.load(route))
        text = f"Route {route.name} {'; '.join(remarks) or 'matches, and has room'}"
        if verdict is near and all(each.failing for each in found.values()):
            text += " (the near miss)"
        lines.append(Line(text, mark=Mark.of(not remarks), link=Link("routes", (route.name,)), heading=True))
        lines += map(_clause_line, verdict.clauses)
    return Section(ROUTES, tuple(lines) or (Line(table.stopped, mark=Mark.FAIL),))


def _remarks(verdict: RouteVerdict, load: Load) -> list[str]:
    """All that stands between the route and the job."""
    route = verdict.route
    remarks = [route.fault] if route.fault else []
    if scope := wrong_scope(route):
        remarks.append(f"says {scope}, which does not work in REQUIREMENTS")
    if verdict.failing:
        remarks.append(f"fails {len(verdict.failing)} of {plural(len(verdict.clauses), 'clause')}")
    if not route.fault and (limit := load.limit_reached(route)):
        remarks.append(f"is at its {limit}")
    return remarks


def _clause_line(clause: ClauseVerdict) -> Line:
    text = f"{clause.text}   ({clause.facts})" if clause.facts else clause.text
    return Line(text, mark=Mark.of(clause.passes), depth=1)
