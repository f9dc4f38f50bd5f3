"""Matching both ways, clause by clause."""

from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.gates.parallel import view
from poolwatch.core.diagnosis.mismatch import Term, Terms
from poolwatch.core.diagnosis.phrases import machine_link, machines, most_common, path_to
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.pool.jobs import Universe
from poolwatch.core.report import Line, Mark
from poolwatch.core.text import number, plural

_MOST_CLAUSES = 60
_MOST_LEAVES = 6
_WIDTH = 200


def funnel(case: Case) -> str:
    offers = case.offers
    stages = {"suit it": _suited(case), "take it": case.able}
    if case.job.universe == Universe.PARALLEL and case.able:
        stages["dedicated"] = view(case).slots & case.able
    elif not case.free and case.usable != case.able:
        stages |= {"on offer": case.usable} | ({"free": 0} if case.usable else {})
    else:
        stages["free"] = case.free
    counts = (f"{number(offers.count_machines(rows))} {stage}" for stage, rows in stages.items())
    return " ▸ ".join([machines(offers, offers.now.everything), *counts])


def _suited(case: Case) -> int:
    return (Terms.of(case).passing | case.able) if case.offers.slots else 0


def lines(case: Case) -> Iterator[Line]:
    offers = case.offers
    if not offers.slots:
        yield Line("The pool has no slots.")
        return
    terms = Terms.of(case)
    yield Line(
        f"The job's Requirements, on {plural(len(offers.slots), 'slot')} as they would be when empty",
        heading=True,
    )
    for term in sorted(terms.all, key=lambda term: term.passing.bit_count())[:_MOST_CLAUSES]:
        yield from _term(case, term)
    if len(terms.all) > _MOST_CLAUSES:
        yield Line(
            f"and {plural(len(terms.all) - _MOST_CLAUSES, 'more clause')}, which hold at least as widely"
        )
    if conflict := terms.conflict:
        yield Line("The smallest set that no slot meets", heading=True)
        yield from (_counted(case, term.clause, term.passing, Mark.FAIL) for term in conflict)
    if rows := _suited(case) or terms.passing_without(terms.hopeless or terms.conflict):
        which = "that the job accepts" if _suited(case) else "that meet its other clauses"
        yield Line(f"The machines' policy, on the {plural(rows.bit_count(), 'slot')} {which}", heading=True)
        for clause in most_common(_policy(case, rows))[:_MOST_CLAUSES]:
            yield from _with_leaves(case, clause, clause.passing)
    yield Line("Both ways", heading=True)
    stages = {
        "take it when empty": case.able,
        "of those are in service and on offer": case.usable,
        "have room for it now": case.free,
    }
    for text, passing in stages.items():
        yield Line(text, number(passing.bit_count()), Mark.of(passing), link=machine_link(offers, passing))


def _policy(case: Case, rows: int) -> Iterator[Clause]:
    """The sizes that a slot tests are among the job's terms already."""
    for clause in case.slot_clause("MY.Requirements", rows).conjuncts():
        if not clause.via and not clause.failing:
            continue
        if "withinresourcelimits" not in map(str.lower, clause.via) or (clause.failing and _suited(case)):
            yield clause


def _counted(case: Case, clause: Clause, passing: int, mark: Mark) -> Line:
    text = path_to(clause, _WIDTH)
    return Line(text, number(passing.bit_count()), mark, link=machine_link(case.offers, passing))


def _with_leaves(case: Case, clause: Clause, passing: int) -> Iterator[Line]:
    yield _counted(case, clause, passing, Mark.of(passing))
    for leaf in most_common(clause.culprits())[:_MOST_LEAVES]:
        which = "" if leaf.node is clause.node else path_to(leaf, _WIDTH) + " "
        facts = leaf.facts()
        text = f"{which}fails on {number(leaf.among.bit_count())}" + (f": {facts}" if facts else "")
        yield Line(text, depth=1, link=machine_link(case.offers, leaf.among))


def _term(case: Case, term: Term) -> Iterator[Line]:
    yield from _with_leaves(case, term.clause, term.passing)
    if term.resource and term.passing & case.offers.partitionable:
        now = Clause(
            case.offers.now, term.clause.node, Side.JOB, case.subject, term.passing & case.offers.unclaimed
        )
        if now.failing:
            text = f"holds now on {number(now.passing.bit_count())}: {now.facts() or 'all are claimed'}"
            yield Line(text, depth=1, link=machine_link(case.offers, now.passing))
