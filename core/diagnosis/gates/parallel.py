"""Parallel universe jobs, which the schedd's dedicated scheduler places by rules of its own."""

import re
from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.cycles import cycles_since, nothing_matched_since_idle, rejection
from poolwatch.core.diagnosis.demands import Demand
from poolwatch.core.diagnosis.gates.machines import cancel_drain
from poolwatch.core.diagnosis.gates.preemption import promised
from poolwatch.core.diagnosis.job_edits import set_values
from poolwatch.core.diagnosis.phrases import drain_reasons, holders, most_common, quoted
from poolwatch.core.diagnosis.remedies import edit_job, schedd_command, set_startds, setting, unreplayable
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching import bits
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause, describe
from poolwatch.core.negotiation.dedicated import Dedicated
from poolwatch.core.negotiation.offers import of_slots
from poolwatch.core.pool.changes import RemoveJob
from poolwatch.core.pool.expression import quote
from poolwatch.core.pool.jobs import Universe
from poolwatch.core.text import listed, number, plural

GATE = Gate("Dedicated", applies=lambda case: case.offers.slots)
NEXT_CYCLE = Gate("Start", applies=lambda case: view(case).within_reach >= view(case).needed)


def view(case: Case) -> Dedicated:
    return case.forecast.remember((Dedicated, case.request), lambda: Dedicated.of(case.model, case.request))


def unchecked(case: Case) -> Iterator[str]:
    old = case.job.universe == Universe.PARALLEL and case.point.queue.schedd.release < (24, 0)
    if old and view(case).waiting_claims & case.offers.carved:
        yield (
            "whether this older schedd will use its idle claims on partitionable slots. "
            "At times it does not, until UNUSED_CLAIM_TIMEOUT has freed them"
        )


def needs(seen: Dedicated) -> str:
    who = f"Its part {seen.request.job.id}" if seen.partial else "It"
    return f"{who} needs {plural(seen.needed, 'node')} at once"


def refusals(case: Case) -> list[Clause]:
    """Why dedicated slots will not have the job."""
    return most_common(leaf for clause in _unmet(case) for leaf in clause.culprits())


def _unmet(case: Case) -> tuple[Clause, Clause]:
    seen, table = view(case), case.offers.empty
    job = case.model.subject(seen.request)
    unsuited = Clause.of(
        table, job.ad.get("requirements", "undefined"), Side.JOB, job, seen.slots & ~seen.counted
    )
    unwilling = Clause.of(table, "MY.Requirements", Side.SLOT, job, seen.counted & ~seen.willing)
    return unwilling, unsuited


def refusal(case: Case, leaf: Clause) -> str:
    unwilling, unsuited = _unmet(case)
    whose, whole = ("START", unwilling) if leaf.side is Side.SLOT else ("the job", unsuited)
    where = listed(case.offers.machines(leaf.among), 2)
    return f"on {where} {whose} needs {Demand.of(whole, leaf).against_facts(2)}"


def reopen(case: Case) -> Iterator[Fix]:
    """For the dedicated slots that are drained or refuse it."""
    seen, offers = view(case), case.offers
    if drained := seen.slots & case.able & offers.draining:
        yield cancel_drain(case, drained)
    if refusing := [leaf for leaf in refusals(case) if leaf.side is Side.SLOT]:
        yield from set_values(case, refusing) if seen.request.job.id == case.id else ()
        where = listed(offers.machines(refusing[0].among))
        yield Fix(f"On {where}, mend what fails {quoted(refusing[0], 60)}, or change START", "machine owner")


def fewer_nodes(case: Case, nodes: int) -> Iterator[Fix]:
    seen = view(case)
    if nodes and seen.request.job.id == case.id and seen.needed == case.ad.integer("MaxHosts"):
        edits = {"MinHosts": str(nodes), "MaxHosts": str(nodes)}
        yield edit_job(case, f"Run on {plural(nodes, 'node')}, if the program can", edits)


def away(case: Case, seen: Dedicated) -> Iterator[str]:
    offers = case.offers
    if rows := seen.slots & (offers.draining | offers.offline):
        yield (
            "Draining or offline, and so not counted: "
            f"{listed(offers.machines(rows))}{drain_reasons(offers, rows)}"
        )


def _reach_in_line(case: Case) -> int:
    seen = view(case)
    return seen.within_reach - sum(other.needed for other in seen.ahead if other.needed <= other.within_reach)


@GATE.cause("parallel-queue-blocked")
def queue_blocked(case: Case) -> Reason | None:
    seen = view(case)
    waiting = [other for other in seen.ahead if other.within_reach < other.needed] if seen.in_order else []
    if not seen.ahead or not (waiting or _reach_in_line(case) < seen.needed <= seen.within_reach):
        return None
    first = (waiting or seen.ahead)[0]
    job, hopeless = first.request.job, first.capacity < first.needed
    prio = str(max(other.request.job.ad.integer("JobPrio") for other in seen.ahead) + 1)
    hold = schedd_command(case, "condor_hold", str(job.cluster))
    return Reason(
        blocked_if(hopeless),
        f"Job {job.id} is ahead of it and {'as things stand cannot have' if hopeless else 'waits for'} "
        f"{plural(first.needed, 'node')}, and the dedicated scheduler serves jobs in order.",
        lambda: [
            f"DEDICATED_SCHEDULER_USE_FIFO = {str(seen.in_order).lower()}",
            f"{job.id} has {number(first.within_reach)} of its nodes within reach; "
            f"this job needs {number(seen.needed)}",
            *away(case, first),
        ],
        lambda: [
            edit_job(case, "Put this job first", {"JobPrio": prio}),
            Fix(f"Hold job {job.id}", "admin", hold, changes=(RemoveJob(job.key),)),
        ],
    )


@GATE.cause("dedicated-rank-ineffective")
def rank_ineffective(case: Case) -> Reason | None:
    seen, offers = view(case), case.offers
    kept = seen.serial_claims & ~seen.outranked_claims
    if not kept or seen.within_reach >= seen.needed or seen.capacity < seen.needed:
        return None
    rank = Clause.of(offers.held, "MY.Rank", Side.SLOT, case.subject, kept)
    texts = listed(quoted(part, 120) for part in rank.parts())
    if not kept & ~offers.carved:
        why = "it never evicts from a partitionable slot, whatever RANK says"
    elif not case.policy.preempts:
        why = "NEGOTIATOR_CONSIDER_PREEMPTION is false, so RANK evicts nothing"
    else:
        why = f"their RANK likes it no better than those jobs: for it, RANK {describe(rank.values())}"
    good = f"Scheduler =?= {quote(seen.name)}"
    top = int(of_slots(offers.held, "MY.CurrentRank").order.largest(kept) or 0) + 1

    def evidence() -> Iterator[str]:
        yield f"RANK = {texts}" if texts else "RANK is a constant"
        yield f"CurrentRank {describe(of_slots(offers.held, 'MY.CurrentRank').tally(kept))}"
        if multiplies_a_name(texts):
            yield (
                "* binds more tightly than =?=, so this multiplies the name, and the comparison is never true"
            )

    def fixes() -> Iterator[Fix]:
        if static := offers.homes_of(kept & ~offers.carved):
            ranks = offers.now.column("rank")
            present = ranks[bits.first(static)] or "0"
            text = f"{good} ? {max(top, 1_000_000)} : ({present})"
            advice = "Make RANK put parallel jobs first, and the rest as it does now"
            alike = static & ranks.where(lambda each: (each or "0") == present)
            yield set_startds(case, advice, alike, f"RANK = {setting(text)}", {"Rank": text})

    summary = f"The dedicated slots run serial jobs of {holders(offers, kept)}, and {why}."
    return Reason(Outlook.WAITING, summary, evidence, fixes)


def multiplies_a_name(rank: str) -> bool:
    return re.search(r'(=\?=|==|\bis\b)\s*\(*"[^"]*"\s*\*', rank) is not None


@GATE.cause("retirement-blocks-preemption")
def retirement(case: Case) -> Reason | None:
    seen = view(case)
    retiring = seen.outranked_claims & case.offers.retiring
    if not seen.within_reach < seen.needed <= seen.within_reach + retiring.bit_count():
        return None
    return promised(case, retiring, f"{needs(seen)}. RANK would evict {holders(case.offers, retiring)}")


@GATE.cause("pool-full")
def busy(case: Case) -> Reason | None:
    seen = view(case)
    if seen.within_reach >= seen.needed or seen.capacity < seen.needed:
        return None
    uses = {
        "In use by parallel jobs of": seen.parallel_claims,
        "In use by serial jobs of": seen.serial_claims,
        "Claimed for parallel jobs and kept idle, in the name of": seen.waiting_claims,
    }
    closed = [*(f"Not counted: {refusal(case, leaf)}" for leaf in refusals(case)[:1]), *away(case, seen)]
    summary = (
        f"{needs(seen)} and {number(seen.within_reach)} can be had: the others that would take it are busy"
    )
    return Reason(
        Outlook.WAITING,
        ". ".join([summary, *closed]) + ".",
        lambda: [f"{use} {holders(case.offers, claims)}" for use, claims in uses.items() if claims],
        lambda: [*reopen(case), *map(unreplayable, fewer_nodes(case, seen.within_reach))],
    )


@NEXT_CYCLE.cause("not-yet-negotiated")
def next_cycle(case: Case) -> Reason:
    seen = view(case)
    found = f"{plural(seen.needed, 'node')} that it needs"
    held = seen.waiting_claims.bit_count()
    ignored = not held and cycles_since(case, case.since + 60) >= 3
    refused = held < seen.needed and rejection(case) and nothing_matched_since_idle(case)
    newest = of_slots(case.offers.held, "MY.EnteredCurrentState").order.largest(seen.waiting_claims) or 0
    if not case.origin and held >= seen.needed and cycles_since(case, max(newest, case.since) + 10) >= 3:
        summary = f"The dedicated scheduler holds the {found}, yet has not started it. SchedLog may say why."
        return Reason(Outlook.UNKNOWN, summary)
    if not case.origin and (ignored or refused):
        summary = (
            f"The {found} can be had, "
            f"yet the dedicated scheduler has claimed {number(held) if held else 'none'}. "
            "Unless something has just changed, SchedLog or NegotiatorLog will say why."
        )
        return Reason(Outlook.UNKNOWN, summary)
    return Reason(
        Outlook.STARTING, f"The dedicated scheduler can have the {found}, and claims them in the next cycles."
    )
