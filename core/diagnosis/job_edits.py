"""Edits to a job that would let more slots have it."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from itertools import chain, permutations
from operator import and_

from msgspec.structs import replace

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.demands import case_blind
from poolwatch.core.diagnosis.mismatch import Flaw, Term, Terms
from poolwatch.core.diagnosis.origins import need_behind
from poolwatch.core.diagnosis.phrases import amount, amounts_of, machines, quoted, resembles
from poolwatch.core.diagnosis.remedies import edit_job
from poolwatch.core.diagnosis.results import Fix
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.structure import Kind, parse
from poolwatch.core.matching.table import Table
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.negotiation.offers import of_slots, slots_where
from poolwatch.core.pool.expression import Special, Value, literal, quote
from poolwatch.core.pool.slots import SLOT_ATTRIBUTES
from poolwatch.core.text import listed, number

# Facts about the job or its owner. To edit one would be a lie, where the schedd allows it at all.
_NOT_THE_USERS_TO_SET = frozenset(
    """owner user osuser accountinggroup acctgroup acctgroupuser jobuniverse clusterid procid qdate jobstatus
    numjobstarts numshadowstarts globaljobid scheduler enteredcurrentstatus imagesize""".split()  # noqa: SIM905
)
_SET_BY_DAEMONS = ("x509", "authtoken", "submitter", "submittor")


def ask_for_less(case: Case, among: int = -1) -> Iterator[Fix]:
    """The largest request that an empty machine would take, then the largest that one has room for now."""
    terms, offers = Terms.of(case), case.offers
    rows = among & terms.passing_without(terms.sizes) & ~offers.offline & ~offers.draining
    rows &= case.slot_clause("MY.Start ?: true", rows).passing or rows
    for table, candidates in ((offers.empty, rows), (offers.now, rows & offers.unclaimed)):
        smaller, fitting = _shrunk(case, table, candidates)
        if not smaller:
            continue
        if smaller.get("Disk", math.inf) < (sent := 1024 * case.ad.number("TransferInputSizeMB")):
            yield Fix(f"Transfer less: its input alone takes {amount('Disk', sent)}", "user")
            return
        when = "" if table is offers.empty else " with room now"
        used = case.ad.number("MemoryUsage")
        doubt = f", if it can do without the {number(used)} MB that it has used"
        text = f"Ask for {amounts_of(smaller)} or less{doubt * (smaller.get('Memory', used) < used)}"
        edits = {f"Request{name}": str(need) for name, need in smaller.items()}
        yield edit_job(case, f"{text}: {machines(offers, fitting)}{when}", edits)
        enough = " && ".join(
            f"MY.{name} >= {need}" for name, need in {**case.request.profile.needs, **smaller}.items()
        )
        if fitting & offers.unclaimed & slots_where(offers.now, enough):
            return


def _shrunk(case: Case, table: Table, rows: int) -> tuple[dict[str, int], int]:
    needs = case.request.profile.needs
    rows &= slots_where(table, " && ".join(f"MY.{name} > 0" for name in needs))
    stock = {name: of_slots(table, f"MY.{name}").order for name in needs}
    smaller = {}
    # Settle first what can be had in full, so that as few requests as possible change.
    for name in sorted(needs, key=lambda name: not rows & stock[name].at_least(needs[name])):
        largest = stock[name].largest(rows)
        if largest is None:
            return {}, 0
        if largest < needs[name]:
            # Free disk drifts from one update to the next.
            smaller[name] = _two_digits(largest * 0.95) if name == "Disk" else int(largest)
        rows &= stock[name].at_least(smaller.get(name, needs[name]))
    return smaller, rows


def shrink_until(case: Case, fits: Callable[[str, int], object]) -> Iterator[Fix]:
    """For each resource alone, the largest smaller request that fits."""
    for name, asked in case.request.profile.needs.items():
        smaller = range(1, int(asked))
        if most := bisect_left(smaller, True, key=partial(_fails, fits, name)):
            yield edit_job(case, f"Ask for {amount(name, most)} or less", {f"Request{name}": str(most)})


def _fails(fits: Callable[[str, int], object], name: str, request: int) -> bool:
    return not fits(name, request)


def _two_digits(value: float) -> int:
    unit: int = 10 ** max(0, int(math.log10(max(1, value))) - 1)
    return max(1, int(value // unit) * unit)


def drop(case: Case, dropped: Iterable[Term], why: str = "") -> Iterator[Fix]:
    """A clause that the job cannot run without is for the machines to meet instead."""
    terms, dropped = Terms.of(case), list(dropped)
    if needs := dict.fromkeys(filter(None, (need_behind(case, term) for term in dropped))):
        where = listed(case.offers.machines(terms.passing_without(dropped))) or "the machines"
        yield from (Fix(f"{need.remedy} on {where}", "machine owner") for need in needs)
    elif any(term.flaw is Flaw.GPU for term in dropped):
        # The startd tests RequireGPUs itself, whatever Requirements says.
        if len(dropped) == 1 and (wanted := case.ad.expression("RequireGPUs")):
            text = f"Drop {quoted(wanted, 60)}, if the program runs on any card"
            yield edit_job(case, text, {"RequireGPUs": "true"})
    elif sources := [*dict.fromkeys(term.source for term in dropped if term.source)]:
        rows = terms.passing_without(term for term in terms.all if term.source in sources)
        text = f"Drop {listed(quoted(source, 60) for source in sources)}{why}"
        text += f": {machines(case.offers, rows)}" if rows else ""
        yield edit_job(case, text, {"Requirements": terms.rewritten(dict.fromkeys(sources, ""))})


def rewrite(case: Case, text: str, leaf: Clause, new: str) -> Iterator[Fix]:
    """Replace a leaf in whichever of the job's attributes holds it."""
    holder = leaf.via[-1].lower() if leaf.via else "requirements"
    if leaf.side is Side.JOB and leaf.node.text in case.ad.get(holder, ""):
        yield edit_job(case, text, {case.ad.spelling(holder): case.ad[holder].replace(leaf.node.text, new)})


def respell(case: Case, leaves: list[Clause]) -> Iterator[Fix]:
    """For a comparison with a string that is nearly what some slot has."""
    for leaf in leaves[:3]:
        if blind := case_blind(leaf):
            yield from rewrite(case, f"Ignore letter case: {quoted(blind)}", leaf, blind)
        if blind or leaf.node.kind is not Kind.COMPARISON:
            continue
        for written, other in permutations(leaf.node.parts, 2):
            if isinstance(word := literal(written.text), str):
                held = (value for value, _ in leaf.part(other).values() if isinstance(value, str))
                if meant := next((value for value in held if resembles(word.lower(), value.lower())), ""):
                    new = leaf.node.text.replace(written.text, quote(meant))
                    if leaf.part(parse(new)).passing:
                        yield from rewrite(case, f"Write {quote(meant)} for {written.text}", leaf, new)


def values_that_satisfy(case: Case, leaves: Iterable[Clause]) -> Iterator[dict[str, str]]:
    """For the failing leaves of someone else's policy: each edit alone, then all if some slot needs all."""
    leaves = list(leaves)
    edits = dict(edit for leaf in leaves for edit in _satisfying(case, leaf))
    if len(edits) > 1:
        yield from ({name: text} for name, text in list(edits.items())[:2])
    if len(edits) == 1 or (edits and reduce(and_, (leaf.among for leaf in leaves))):
        yield edits


def _satisfying(case: Case, leaf: Clause) -> Iterator[tuple[str, str]]:
    """Try the values that the leaf compares with, and their neighbours, in each attribute of the job."""
    operands = [leaf.part(part) for part in leaf.node.parts] if leaf.node.kind is Kind.COMPARISON else []
    for name in filter(lambda name: _is_the_jobs(case, name), leaf.names()):
        key, spelled = name.node.name, name.node.spelling
        present = case.ad.value(key)
        others = [operand.example() for operand in operands if key not in operand.attributes]

        def passes(value: Value, key: str = key) -> bool:
            return bool(replace(leaf, job=leaf.job.with_values({key: quote(value)})).passing)

        candidates = chain(
            _candidates(present, others), _nearest_amount(_amounts([present, *others]), passes)
        )
        if (value := next(filter(passes, candidates), None)) is not None:
            yield spelled, quote(value)
            return


def _amounts(values: list[Value]) -> list[float]:
    return [value for value in values if isinstance(value, int | float) and not isinstance(value, bool)]


def _nearest_amount(known: list[float], passes: Callable[[Value], bool]) -> Iterator[Value]:
    """For a number that is part of a sum. It is rounded well down, since the sum may hold the time."""
    for start in filter(math.isfinite, known[:1]):
        if most := bisect_left(range(1, int(min(start, 2**40))), True, key=lambda less: not passes(less)):
            yield _two_digits(0.95 * most)
        yield from (2 * start, 10 * start)


def _is_the_jobs(case: Case, name: Clause) -> bool:
    key = name.node.name
    if key in _NOT_THE_USERS_TO_SET or key.startswith(_SET_BY_DAEMONS) or name.node.kind is not Kind.NAME:
        return False
    if name.node.scope:
        return name.side.of(name.node.scope) is Side.JOB
    return name.table.column(key).missing and key not in SLOT_ATTRIBUTES | {"dynamicslot"}


def _candidates(present: Value, others: list[Value]) -> Iterator[Value]:
    if isinstance(present, str) and isinstance(unquoted := literal(present), int | float):
        yield unquoted
    for other in others:
        if isinstance(other, Special):
            continue
        yield other
        if isinstance(other, int | float) and not isinstance(other, bool):
            yield from (other - 1, other + 1)
    if not _amounts([present, *others]) and not any(isinstance(each, str) for each in (present, *others)):
        yield from (True, False)


def set_values(case: Case, leaves: Iterable[Clause], *, present_only: bool = False) -> Iterator[Fix]:
    for edits in values_that_satisfy(case, leaves):
        if present_only and not all(name.lower() in case.ad for name in edits):
            continue
        text = listed((f"{name} = {value}" for name, value in edits.items()), 4)
        yield edit_job(case, f"Set {text} in the job, if that is true of it", edits)
