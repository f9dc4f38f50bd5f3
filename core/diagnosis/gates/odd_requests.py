"""Matching: a request that is no number, or is for a resource that the pool does not have."""

import difflib
from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason
from poolwatch.core.diagnosis.mismatch import Term, Terms
from poolwatch.core.diagnosis.phrases import amount, quoted, traced
from poolwatch.core.diagnosis.remedies import edit_job
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.pool.expression import Special, literal
from poolwatch.core.text import listed

GATE = Gate("Matching", applies=lambda case: case.fits_nowhere)

_USUAL = {"Memory": 2048, "Disk": 1024**2}


def _request(case: Case, resource: str) -> Clause:
    table = case.offers.empty
    return Clause.of(table, f"MY.Request{resource}", Side.JOB, case.subject, table.everything)


def is_odd(case: Case, term: Term) -> bool:
    if not term.resource:
        return _unknown_resource(case, term) is not None
    values = _request(case, term.resource).values() if f"request{term.resource.lower()}" in case.ad else []
    return bool(values) and not any(isinstance(value, int | float) for value, _ in values)


def _no_numbers(case: Case) -> list[str]:
    terms = Terms.of(case).hopeless
    return list(dict.fromkeys(term.resource for term in terms if term.resource and is_odd(case, term)))


@GATE.cause("type-mismatch")
def mistyped(case: Case) -> Reason | None:
    values = {name: _request(case, name).example() for name in _no_numbers(case)}
    if not (resource := next((name for name in values if values[name] is not Special.UNDEFINED), "")):
        return None
    value = values[resource]
    name = f"Request{resource}"
    meant = literal(value) if isinstance(value, str) else None
    fix = (
        edit_job(case, f"Ask for {amount(resource, meant)}, without the quotes", {name: str(meant)})
        if isinstance(meant, int | float)
        else Fix(f"Set {name} to a plain number; only a submit file understands units", "user")
    )
    what = "a string" if isinstance(value, str) else "an error"
    summary = f"{name} = {quoted(case.ad.expression(name))} is {what}, not a number, so no slot has enough."
    return Reason(Outlook.BLOCKED, summary, fixes=lambda: [fix])


@GATE.cause("undefined-attribute")
def undefined(case: Case) -> Reason | None:
    resources = (name for name in _no_numbers(case) if _request(case, name).example() is Special.UNDEFINED)
    if not (resource := next(resources, "")):
        return None
    name, usual = f"Request{resource}", _USUAL.get(resource, 1)
    text = case.ad.expression(name)
    formula = Clause.of(case.offers.empty, text, Side.JOB, case.subject, case.offers.empty.everything)
    lacking = [each.node.spelling for each in formula.names() if each.example() is Special.UNDEFINED]
    why = f", because the job has no {listed(lacking)} so far" if lacking else ""
    advice = f"Fall back on {amount(resource, usual)}, if that is enough"
    return Reason(
        Outlook.BLOCKED,
        f"{name} = {quoted(text)} is undefined{why}, so no slot has enough.",
        lambda: [traced(formula)],
        lambda: [edit_job(case, advice, {name: f"({text}) ?: {usual}"})],
    )


def _unknown_resource(case: Case, term: Term) -> str | None:
    """condor_submit turns any request_NAME into a clause on NAME."""
    names = (
        name.node.spelling for name in term.undefined if f"request{name.node.name}" in term.clause.attributes
    )
    return next(names, None)


@GATE.cause("undefined-attribute")
def unknown_resource(case: Case) -> Reason | None:
    terms = Terms.of(case)
    term = next((term for term in terms.hopeless if not term.resource and is_odd(case, term)), None)
    if not term or not (name := _unknown_resource(case, term)):
        return None
    known = {each.lower(): each for each in case.offers.resources}
    meant = "".join(known[each] for each in difflib.get_close_matches(name.lower(), known, 1, 0.8))
    without = {"Requirements": terms.rewritten({term.source: ""}), f"Request{name}": "0"}

    def fixes() -> Iterator[Fix]:
        if meant:
            asked = {f"Request{meant}": case.ad.expression(f"Request{name}")}
            yield edit_job(case, f"Ask for {meant} instead", without | asked)
        else:
            yield edit_job(case, f"Do without {name}, if the program can", without)
        yield Fix(f"Declare it with MACHINE_RESOURCE_{name} on the machines that have it", "machine owner")

    summary = f"It asks for {name}, by request_{name}, and no machine defines such a resource."
    return Reason(
        Outlook.BLOCKED,
        summary + (f" Was {meant} meant?" if meant else ""),
        lambda: [traced(term.clause), f"The machines have {listed(case.offers.resources, 12)}"],
        fixes,
    )
