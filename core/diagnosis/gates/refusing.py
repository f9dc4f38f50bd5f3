"""Matching: the machines that suit the job are there, and their policy will not have it."""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_

from poolwatch.core.diagnosis import job_edits
from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.clock import opens_after
from poolwatch.core.diagnosis.demands import Demand
from poolwatch.core.diagnosis.mismatch import Terms, mismatch_in, mistyped
from poolwatch.core.diagnosis.origins import behind
from poolwatch.core.diagnosis.phrases import (
    holders,
    machines,
    most_common,
    policy_of,
    quoted,
    sentence,
    the_machines,
    traced,
    verb,
)
from poolwatch.core.diagnosis.refusals import TIME_OF_DAY, USAGE, Refusals, passing_reasons, reads_the_job
from poolwatch.core.diagnosis.remedies import pool_command, widen_start
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching import bits
from poolwatch.core.matching.tracing import Clause, describe
from poolwatch.core.negotiation.accounts import BEST_PRIORITY
from poolwatch.core.negotiation.offers import of_slots
from poolwatch.core.pool.expression import literal, quote
from poolwatch.core.pool.slots import SLOT_ATTRIBUTES
from poolwatch.core.text import duration, listed, plural

GATE = Gate("Matching", applies=lambda case: case.fits_nowhere)


def _refusals(case: Case) -> Refusals:
    offers, job = case.offers, case.subject
    return offers.empty.remember(
        (Refusals, job), lambda: Refusals(offers, job, Terms.of(case).passing & ~case.able)
    )


def _refusing(case: Case, every_job: bool) -> int:
    refusals = _refusals(case)
    # A slot that will open by itself is how the job will start, whatever the others say.
    rows = refusals.for_now & ~case.offers.draining or refusals.rows & ~case.offers.draining
    return (rows & refusals.only_closed or rows & refusals.of_all) if every_job else rows & ~refusals.of_all


def _outlook(case: Case, rows: int) -> Outlook:
    refusals = _refusals(case)
    if not (rows := rows & refusals.for_now):
        return Outlook.BLOCKED
    reasons = {reason for leaf in refusals.leaves(rows) for reason in passing_reasons(leaf)}
    if reasons == {USAGE}:
        best = BEST_PRIORITY * case.model.accounts[case.job.submitter].factor
        rested = dict.fromkeys(("submitteruserprio", "submittorprio"), repr(best)) | dict.fromkeys(
            ("submitteruserresourcesinuse", "submittergroupresourcesinuse"), "0"
        )
        return blocked_if(not case.offers.fit(case.subject.with_values(rested)).empty & rows)
    return blocked_if(_never_the_hour(case, rows))


def _never_the_hour(case: Case, rows: int) -> bool:
    """Only where one slot can stand for all: they share a START, and the clock is all that they fail."""
    leaves, starts = _refusals(case).leaves(rows), case.offers.empty.column("start")
    timed = [leaf for leaf in leaves if passing_reasons(leaf)]
    if not timed or rows & ~(_refusals(case).for_now & starts.equal_to(starts[bits.first(rows)] or "")):
        return False
    plain = all(leaf.attributes <= {"clockmin", "clockday"} for leaf in timed)
    return plain and not opens_after(case, rows)


def _suiting(case: Case, rows: int) -> str:
    offers, others = case.offers, _refusals(case).rows & ~rows
    if set(offers.machines(rows)).intersection(offers.machines(others)):
        count = rows.bit_count()
        return f"{plural(count, 'slot')} that {'suits it refuses' if count == 1 else 'suit it refuse'}"
    whom = machines(offers, rows) if others else the_machines(offers, rows)
    return sentence(f"{whom} that {verb(offers, rows, 'suits it refuses', 'suit it refuse')}")


def _lost(name: Clause) -> bool:
    column = name.table.column(name.node.name)
    return (
        name.node.scope != "target"
        and not column.missing
        and not name.among & ~column.where(lambda text: not text)
    )


def _traces(case: Case, leaves: list[Clause]) -> Iterator[str]:
    for leaf in leaves[:5]:
        yield f"On {machines(case.offers, leaf.among)}, {traced(leaf)}"
    yield from behind(case, leaves[:5])
    if lost := listed({name.node.spelling: 0 for leaf in leaves for name in leaf.names() if _lost(name)}):
        yield f"Other machines publish {lost}: see STARTD_ATTRS and the STARTD_CRON jobs on these"
    passing = dict.fromkeys(reason for leaf in leaves for reason in passing_reasons(leaf))
    rows = reduce(or_, (leaf.among for leaf in leaves), 0)
    if passing and _outlook(case, rows) is Outlook.WAITING:
        yield f"That depends on {listed(passing)}, and so can change with nobody acting"
    elif _never_the_hour(case, rows):
        yield "At no hour of the week does the time of day let it in"


@GATE.cause("machine-unavailable")
def mostly_unavailable(case: Case) -> Reason | None:
    """Slots kept for other work are not the news, if more are closed, or one that is meant for such jobs."""
    closed, picky = (_refusing(case, every_job) for every_job in (True, False))
    leads = closed.bit_count() > picky.bit_count() or (picky and _tests_passed(case, closed))
    return unavailable(case) if leads else None


def _tests_passed(case: Case, rows: int) -> list[Clause]:
    """What START asks of a job on those of these slots that would have this one, if they were open."""
    start = case.slot_clause("MY.Start", rows & _refusals(case).only_closed)
    return most_common(each for each in start.conjuncts() if each.passing and reads_the_job(each))


@GATE.cause("request-rounded-up")
def consumes_too_much(case: Case) -> Reason | None:
    rows = _refusing(case, every_job=False)
    leaves = list(filter(_is_consumption, _refusals(case).leaves(rows))) if rows else []
    if not leaves:
        return None
    rules = [
        part
        for name in leaves[0].names()
        if name.node.name.startswith("consumption")
        for part in name.parts()
    ]

    def fixes() -> Iterable[Fix]:
        ever = job_edits.shrink_until(case, lambda name, request: case.fit_if_asking(name, request).empty)
        now = job_edits.shrink_until(case, lambda name, request: case.fit_if_asking(name, request).now)
        return dict.fromkeys([*ever, *now])

    return Reason(
        Outlook.BLOCKED,
        f"The consumption policy of {machines(case.offers, leaves[0].among)} charges it more than there is, "
        f"even when empty: {leaves[0].facts(2)}.",
        lambda: map(traced, rules),
        fixes,
    )


def _is_consumption(leaf: Clause) -> bool:
    return any(name.startswith("consumption") for name in leaf.slot_attributes)


@GATE.cause("type-mismatch")
def start_mistyped(case: Case) -> Reason | None:
    rows = _refusing(case, every_job=False)
    leaves = [leaf for leaf in _refusals(case).leaves(rows) if mistyped(leaf)] if rows else []
    if not leaves:
        return None
    summary = (
        f"The machines' START tests {quoted(leaves[0])}, "
        f"which {mismatch_in(leaves[0])}: {leaves[0].facts(2)}."
    )
    return Reason(
        Outlook.BLOCKED, summary, lambda: _traces(case, leaves), lambda: job_edits.set_values(case, leaves)
    )


def _demands(case: Case, rows: int) -> str:
    """What the slots' policy needs: for the most of them, and for the most of the rest."""

    def needs(demand: Demand, facts: int) -> str:
        return f"{policy_of(demand.leaf)} needs {demand.against_facts(facts)}"

    first = Demand.of(case.slot_clause("MY.Requirements", rows))
    if not (rest := rows & ~first.leaf.among):
        return needs(first, 3)
    both = (first, Demand.of(case.slot_clause("MY.Requirements", rest)))
    return "; ".join(
        f"on {listed(case.offers.machines(each.leaf.among), 1)}, {needs(each, 2)}" for each in both
    )


def _by_the_clock(case: Case, rows: int) -> str:
    refusals = _refusals(case)
    timed = any(TIME_OF_DAY in passing_reasons(leaf) for leaf in refusals.leaves(rows & refusals.for_now))
    wait = timed and opens_after(case, rows & refusals.for_now)
    return f" By the machine's clock it may start in about {duration(wait)}." if wait else ""


def _site_attributes(leaves: list[Clause]) -> list[str]:
    """Whether one comes from the configuration or from a probe is not known, so a fix has no line for it."""
    names = (name for leaf in leaves for name in leaf.names() if name.node.name not in SLOT_ATTRIBUTES)
    own = (name for name in names if not reads_the_job(name) and not passing_reasons(name))
    return list(dict.fromkeys(name.node.spelling for name in own if name.node.name != "currenttime"))


@GATE.cause("start-rejects-job")
def start_rejects(case: Case) -> Reason | None:
    if not (rows := _refusing(case, every_job=False)):
        return None
    leaves = _refusals(case).leaves(rows)
    if all(map(_is_consumption, leaves)):
        return None
    leaves.sort(key=lambda leaf: not leaf.job_attributes)

    def fixes() -> Iterator[Fix]:
        if edits := list(job_edits.set_values(case, leaves)):
            yield from edits
        else:
            owner = case.ad.text("Owner")
            text, exempt = f"Exempt the user {owner} from START", f"TARGET.Owner =?= {quote(owner)}"
            yield widen_start(case, text, bits.first(rows), rows, exempt)
        what = " or ".join([*_site_attributes(leaves)[:3], "START"])
        yield Fix(f"Change {what} on {listed(case.offers.machines(rows))}", "machine owner")

    summary = f"{_suiting(case, rows)} it: {_demands(case, rows)}.{_by_the_clock(case, rows)}"
    if closed := _refusing(case, every_job=True) & _refusals(case).only_closed:
        summary += (
            f" Closed to every job, with nothing against this one: {listed(case.offers.machines(closed))}."
        )
    return Reason(_outlook(case, rows), summary, lambda: _traces(case, leaves), fixes)


@GATE.cause("machine-unavailable")
def unavailable(case: Case) -> Reason | None:
    if not (rows := _refusing(case, every_job=True)):
        return None
    offers, leaves = case.offers, _refusals(case).leaves(rows & ~case.offers.closing)
    if not rows & ~offers.closing:
        return _shutting_down(case, rows)
    leaves.sort(key=reads_the_job)
    broken = [str(text) for text, _ in of_slots(offers.now, "MY.SlotBrokenReason").tally(rows) if text]
    demand = Demand.of(case.slot_clause("MY.Requirements", rows), leaves[0]) if leaves else None
    told = demand and demand.leaf.node.name != "start" and literal(demand.leaf.node.text) is None
    why = f"START needs {demand.against_facts(2)}" if demand and told else "START is false"
    why = f"the slot is broken ({broken[0]})" if broken else why

    def evidence() -> Iterator[str]:
        yield (
            f"State {describe(of_slots(offers.now, 'MY.State').tally(rows))} "
            f"on {listed(offers.machines(rows))}"
        )
        yield from _traces(case, leaves)
        yield from (
            f"It passes the rest there, such as {traced(each)}" for each in _tests_passed(case, rows)[:2]
        )

    def fixes() -> Iterator[Fix]:
        where = listed(offers.machines(rows))
        if broken:
            yield Fix(f"Mend {where}, then restart the startd", "machine owner")
        elif _outlook(case, rows) is Outlook.BLOCKED:
            signs = listed(_site_attributes(leaves))
            mend = f"Mend what lies behind {signs} on {where}, or change START"
            yield Fix(mend if signs else f"Change START on {where}", "machine owner")

    summary = f"{_suiting(case, rows)} every job: {why}.{_by_the_clock(case, rows)}"
    return Reason(_outlook(case, rows), summary, evidence, fixes)


def _shutting_down(case: Case, rows: int) -> Reason:
    offers = case.offers
    machine = offers.machines(rows)[0]

    def evidence() -> Iterator[str]:
        yield (
            f"Requirements = false with no drain on {listed(offers.machines(rows))}, "
            "as after condor_off or condor_restart, whatever START says"
        )
        if claims := offers.claims_on(rows):
            yield f"The startd exits when the retiring jobs of {holders(offers, claims)} have ended"

    command = pool_command(case, "condor_on", "-name", machine, "-daemon", "startd")
    return Reason(
        Outlook.BLOCKED,
        f"{_suiting(case, rows)} every job: the startd is shutting down.",
        evidence,
        lambda: [Fix("Once it has exited, start it again; a restart does so by itself", "admin", command)],
    )
