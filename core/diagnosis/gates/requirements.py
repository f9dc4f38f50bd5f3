"""Matching, from the job's side: no slot meets its Requirements."""

import difflib
import re
from collections.abc import Iterator
from functools import reduce
from operator import and_

from poolwatch.core.diagnosis import gpus, job_edits, origins
from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.clock import opens_after
from poolwatch.core.diagnosis.gates.odd_requests import is_odd
from poolwatch.core.diagnosis.gates.sizes import oversize, without_disk
from poolwatch.core.diagnosis.mismatch import Flaw, Term, Terms, mismatch_in, mistyped
from poolwatch.core.diagnosis.origins import injected_by
from poolwatch.core.diagnosis.phrases import quoted, traced
from poolwatch.core.diagnosis.refusals import TIME_OF_DAY, passing_reasons
from poolwatch.core.diagnosis.remedies import edit_job, set_startds, setting
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching.structure import Kind
from poolwatch.core.matching.tracing import Clause, describe
from poolwatch.core.pool.expression import literal, quote
from poolwatch.core.pool.slots import SlotNames, slots
from poolwatch.core.text import duration, listed, number, plural

GATE = Gate("Matching", applies=lambda case: case.fits_nowhere)


def _hopeless(case: Case, flaw: Flaw) -> list[Term]:
    terms = (term for term in Terms.of(case).hopeless if term.flaw is flaw)
    return [term for term in terms if not _is_injected(case, term) and not is_odd(case, term)]


def _is_injected(case: Case, term: Term) -> bool:
    return term.flaw is not Flaw.SIZE and bool(injected_by(case, term))


def _traces(case: Case, terms: list[Term]) -> Iterator[str]:
    leaves = [leaf for term in terms for leaf in term.leaves][:6]
    yield from map(traced, leaves)
    yield from origins.behind(case, leaves)
    yield from origins.needs(case, terms)


def _mends(case: Case, terms: list[Term], why: str = "") -> Iterator[Fix]:
    """Another value keeps more of what the job meant than dropping the clause does."""
    rows = Terms.of(case).passing_without(terms)
    leaves = [
        leaf for term in terms if term.flaw is not Flaw.SIZE for leaf in term.clause.on(rows).culprits()
    ]
    yield from job_edits.respell(case, leaves)
    if not any(origins.need_behind(case, term) for term in terms):
        yield from job_edits.set_values(case, leaves, present_only=True)
    yield from job_edits.drop(case, terms, why)


@GATE.cause("platform-mismatch")
def platform(case: Case) -> Reason | None:
    if not (terms := _hopeless(case, Flaw.PLATFORM)):
        return None
    summary = f"It needs {quoted(terms[0].clause)}, and on the machines {terms[0].clause.facts(2)}."

    def evidence() -> Iterator[str]:
        yield from _traces(case, terms)
        if {"arch", "opsys"} & terms[0].clause.attributes:
            yield "Unless the job names one, condor_submit asks for the platform of the host that it ran on"

    return Reason(
        Outlook.BLOCKED, summary, evidence, lambda: _mends(case, terms, ", if the program runs on these")
    )


@GATE.cause("undefined-attribute")
def property_of_the_cards(case: Case) -> Reason | None:
    terms = [term for term in _hopeless(case, Flaw.UNDEFINED) if term.source]
    spelled = (name.node.spelling for term in terms for name in term.undefined)
    meant = {name: gpus.as_card_property(case, name) for name in spelled}
    read = {name.node.name for term in terms for name in term.clause.names() if name.node.name not in case.ad}
    if not meant or not all(meant.values()) or read - set(map(str.lower, meant)):
        return None
    moved = " && ".join(f"({source})" for source in dict.fromkeys(term.source for term in terms))
    for name, new in meant.items():
        moved = re.sub(rf"(?i)\b(target\.)?{re.escape(name)}\b", new, moved)
    edits = {
        "Requirements": Terms.of(case).rewritten({term.source: "" for term in terms}),
        "RequireGPUs": f"{moved} && ({present})" if (present := case.ad.expression("RequireGPUs")) else moved,
    }
    return Reason(
        Outlook.BLOCKED,
        f"Its Requirements use {listed(meant)}, which no machine defines. "
        f"Each GPU has {listed(meant.values())}, which require_gpus tests.",
        lambda: _traces(case, terms),
        lambda: [edit_job(case, f"Move the test to require_gpus = {quoted(moved)}", edits)],
    )


@GATE.cause("undefined-attribute")
def undefined(case: Case) -> Reason | None:
    if not (terms := _hopeless(case, Flaw.UNDEFINED)):
        return None
    guesses = [(name, _meant(case, term, name)) for term in terms for name in term.undefined]
    name, meant = next((each for each in guesses if each[1]), guesses[0])
    spelled = name.node.spelling

    def fixes() -> Iterator[Fix]:
        for leaf in [leaf for term in terms for leaf in term.leaves if name.node.name in leaf.attributes][:1]:
            pattern = re.escape(name.node.text if meant.startswith('"') else spelled)
            new = re.sub(rf"\b{pattern}\b", lambda _: meant, leaf.node.text)
            yield from job_edits.rewrite(case, f"Write {meant} for {spelled}", leaf, new) if meant else ()
        yield from job_edits.drop(case, terms)
        yield Fix(f"Advertise {spelled} from the machines that have it, in STARTD_ATTRS", "machine owner")

    summary = f"Its Requirements use {spelled}, which neither the job nor any machine defines."
    return Reason(
        Outlook.BLOCKED,
        summary + (f" Was {meant} meant?" if meant else ""),
        lambda: _traces(case, terms),
        fixes,
    )


def _meant(case: Case, term: Term, name: Clause) -> str:
    """The same word as a string, if it is compared with strings, or else the nearest attribute's name."""
    for leaf in term.leaves:
        if leaf.node.kind is Kind.COMPARISON and not name.node.scope and name.node in leaf.node.parts:
            others = [value for part in leaf.node.parts for value, _ in leaf.part(part).values()]
            if any(isinstance(value, str) and value.lower() == name.node.name for value in others):
                return quote(name.node.text)
    known = {each.lower(): each for each in case.ad.spellings.values()}
    for ad in case.snapshot.read(SlotNames(case.snapshot.collector)).ads:
        known |= {each: ad.spelling(each) for each in ad}
    defined = [each for each in known if each != name.node.name]
    near = difflib.get_close_matches(name.node.name, defined, 1, 0.8)
    slots(case.snapshot, frozenset(near))  # The fix is replayed on it.
    return "".join(known[each] for each in near)


@GATE.cause("type-mismatch")
def type_mismatch(case: Case) -> Reason | None:
    if not (terms := _hopeless(case, Flaw.TYPE)):
        return None
    leaf = next(filter(mistyped, terms[0].leaves))

    def fixes() -> Iterator[Fix]:
        if leaf.node.kind is Kind.COMPARISON:
            sides = [_as_its_partner(leaf.part(part)) for part in leaf.node.parts]
            new = f" {leaf.node.operator} ".join(sides)
            yield from job_edits.rewrite(case, f"Compare like with like: {quoted(new)}", leaf, new)
        elif (new := _as_its_partner(leaf)) != leaf.node.text:
            yield from job_edits.rewrite(case, f"Read the string as what it spells: {quoted(new)}", leaf, new)
        yield from job_edits.drop(case, terms)

    summary = f"{quoted(leaf)} {mismatch_in(leaf)}, so it is never true: {leaf.facts(2)}."
    return Reason(Outlook.BLOCKED, summary, lambda: _traces(case, terms), fixes)


def _as_its_partner(operand: Clause) -> str:
    """A string operand, read as the number or truth value that it spells."""
    value = next((value for value, _ in operand.values() if isinstance(value, str)), None)
    if value is None:
        return operand.node.text
    if literal(operand.node.text) is not None and isinstance(literal(value), int | float):
        return value
    return f"{'bool' if isinstance(literal(value), bool) else 'real'}({operand.node.text})"


@GATE.cause("injected-requirement")
def injected(case: Case) -> Reason | None:
    terms = Terms.of(case)
    if not (added := [term for term in terms.hopeless or terms.conflict if _is_injected(case, term)]):
        return None
    knob = injected_by(case, added[0])
    # The schedd reports the setting with its macros expanded, and that for the job's own clauses is empty.
    rule = "; ".join(case.point.additions[knob].splitlines()).replace(" () ", " (…) ")
    where = "on no machine" if not added[0].passing else "on no machine that suits the rest of the job"

    def fixes() -> Iterator[Fix]:
        yield from _mends(case, added, " from this job")
        yield Fix(f"Change {knob} on {case.job.schedd}, or every new job gets the clause", "admin")

    return Reason(
        Outlook.BLOCKED,
        f"The site's {knob} added {quoted(added[0].clause)} to its Requirements, which holds {where}.",
        lambda: [f"{knob}: {quoted(rule, 300)}", *_traces(case, added)],
        fixes,
    )


@GATE.cause("filesystem-domain-mismatch")
def filesystem(case: Case) -> Reason | None:
    terms = Terms.of(case)
    if not (shared := [term for term in terms.hopeless or terms.conflict if term.flaw is Flaw.FILESYSTEM]):
        return None
    domain, rows = case.ad.text("FileSystemDomain"), terms.passing_without(shared)
    theirs = describe(case.slot_clause("MY.FileSystemDomain", rows or case.offers.now.everything).values())

    def fixes() -> Iterator[Fix]:
        yield Fix("Submit it again with should_transfer_files = YES", "user")
        if isinstance(other := case.slot_clause("MY.FileSystemDomain", rows).example(), str):
            text = f"If its files are in {other} too, under the same paths, say so"
            yield edit_job(case, text, {"FileSystemDomain": quote(other)})
        text = f"If the machines do mount the file system of {domain}, say so"
        yield set_startds(
            case, text, rows, f"FILESYSTEM_DOMAIN = {setting(domain)}", {"FileSystemDomain": quote(domain)}
        )

    where = "on the machines" if shared[0] in terms.hopeless else "on those that suit it otherwise"
    summary = (
        f"It transfers no files, so it needs a machine in {domain}, and {where} FileSystemDomain {theirs}."
    )
    return Reason(Outlook.BLOCKED, summary, lambda: _traces(case, shared), fixes)


@GATE.cause("gpu-property-unmet")
def gpu_property(case: Case) -> Reason | None:
    if not _hopeless(case, Flaw.GPU) or "GPUs" in oversize(case):
        return None
    return gpus.unmet(case, case.offers.empty, case.offers.empty.everything, Outlook.BLOCKED)


@GATE.cause("requirement-unmet")
def unmet(case: Case) -> Reason | None:
    unsized = [term for term in _hopeless(case, Flaw.SIZE) if term.resource not in oversize(case)]
    if not (terms := _hopeless(case, Flaw.OTHER) + unsized):
        return None
    clause = terms[0].clause
    facts = clause.facts(3)
    summary = (
        f"No machine meets {quoted(clause)}: {facts}."
        if facts
        else f"Its Requirements hold {quoted(clause)}, which is never true."
    )
    if passing := _passing_by_itself(case, terms):
        summary += f" That depends on {passing}."
    return Reason(blocked_if(not passing), summary, lambda: _traces(case, terms), lambda: _mends(case, terms))


def _passing_by_itself(case: Case, terms: list[Term]) -> str:
    reasons = [passing_reasons(term.clause) for term in terms]
    rest = Terms.of(case).passing_without(terms)
    if not rest or not all(reasons):
        return ""
    if (named := sorted({reason for each in reasons for reason in each})) != [TIME_OF_DAY]:
        return listed(named)
    wait = opens_after(case, rest)
    return f"{TIME_OF_DAY}, and should hold in about {duration(wait)}" if wait else ""


@GATE.cause("conflicting-clauses")
def conflicting(case: Case) -> Reason | None:
    conflict = Terms.of(case).conflict
    if not conflict:
        return None

    def meeting_the_rest(term: Term) -> int:
        return reduce(and_, (other.passing for other in conflict if other is not term), term.clause.among)

    def named(term: Term, width: int) -> str:
        wanted = case.ad.expression("RequireGPUs") if term.flaw is Flaw.GPU else ""
        return f"a GPU with {quoted(wanted, width)}" if wanted else quoted(term.clause, width)

    def evidence() -> Iterator[str]:
        for term in conflict:
            facts = term.clause.on(term.passing).facts(2)
            if term.flaw is Flaw.GPU:
                facts = f"{listed(case.offers.machines(term.passing))}{gpus.thresholds(case)}"
            yield f"{named(term, 120)} holds on {plural(term.passing.bit_count(), 'slot')}: {facts}"
            if term.flaw is not Flaw.GPU:
                rest = term.clause.on(meeting_the_rest(term))
                yield f"On {listed(case.offers.machines(rest.among))}, where the rest holds: {rest.facts(2)}"
        yield from origins.behind(case, [term.clause for term in conflict])
        yield from origins.needs(case, conflict)

    def fixes() -> Iterator[Fix]:
        for term in [term for term in conflict if term.flaw is not Flaw.SIZE][:3]:
            rows = meeting_the_rest(term)
            alike = [
                each for each in Terms.of(case).all if each.flaw is not Flaw.SIZE and not each.passing & rows
            ]
            yield from job_edits.drop(case, alike)
        if any(term.flaw is Flaw.SIZE for term in conflict):
            yield from job_edits.ask_for_less(case)
        for term in [term for term in conflict if term.resource == "Disk"]:
            yield from without_disk(case, meeting_the_rest(term))

    clauses = listed((named(term, 70) for term in conflict), 4)
    split = sorted(set.intersection(*(set(case.offers.machines(term.passing)) for term in conflict)))
    unit = "slot" if split else "machine"
    summary = f"{number(len(conflict))} clauses each hold somewhere, but never on one {unit}: {clauses}."
    summary += f" They are met by different slots of {listed(split)}." if split else ""
    return Reason(Outlook.BLOCKED, summary, evidence, fixes)
