"""Parallel universe jobs, which the schedd's dedicated scheduler places by rules of its own."""

import re
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.cycles import cycles_since, nothing_matched_since_idle, rejection
from poolwatch.core.diagnosis.demands import Demand
from poolwatch.core.diagnosis.gates.machines import cancel_drain
from poolwatch.core.diagnosis.gates.preemption import promised
from poolwatch.core.diagnosis.job_edits import set_values, shrink_until
from poolwatch.core.diagnosis.mismatch import Terms
from poolwatch.core.diagnosis.origins import behind
from poolwatch.core.diagnosis.phrases import holders, most_common, quoted, traced
from poolwatch.core.diagnosis.remedies import edit_job, schedd_command, set_startds, setting, unreplayable
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching import bits
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause, describe
from poolwatch.core.negotiation.changing import edited
from poolwatch.core.negotiation.dedicated import Dedicated
from poolwatch.core.negotiation.offers import of_slots, slots_where
from poolwatch.core.pool.changes import EditJob, RemoveJob
from poolwatch.core.pool.expression import quote
from poolwatch.core.text import listed, number, plural

GATE = Gate("Dedicated", applies=lambda case: case.offers.slots)
_FIXED = {"requestcpus", "requestmemory", "requestdisk", "requestgpus", "filesystemdomain"}
"""A clause on one of these is condor_submit's, and the job cannot do without it."""
NEXT_CYCLE = Gate("Start", applies=lambda case: view(case).within_reach >= view(case).needed)


def view(case: Case) -> Dedicated:
    return case.forecast.remember((Dedicated, case.request), lambda: Dedicated.of(case.model, case.request))


def _needs(seen: Dedicated) -> str:
    who = f"Its part {seen.request.job.id}" if seen.partial else "It"
    return f"{who} needs {plural(seen.needed, 'node')} at once"


@GATE.cause("dedicated-scheduler-name-mismatch")
def name_mismatch(case: Case) -> Reason | None:
    seen, offers = view(case), case.offers
    if seen.slots:
        return None
    named = slots_where(offers.now, "isString(MY.DedicatedScheduler)")
    theirs = listed(str(name) for name, _ in of_slots(offers.now, "MY.DedicatedScheduler").tally(named))
    fixes = [_dedicate(case, named or case.able)]
    if served := [
        name for name in case.model.points if f"dedicatedscheduler@{name}".lower() in theirs.lower()
    ]:
        taking = replace(fixes[0], text=f"{fixes[0].text}, which takes them from {listed(served)}")
        fixes = [Fix(f"Submit it from {listed(served)}, which the machines serve", "user"), taking]
    opening = "Its dedicated scheduler is"
    if case.ad.integer("JobUniverse") != case.job.universe:
        opening = "WantParallelScheduling hands it to"
        fixes.append(Fix("Submit it again without WantParallelScheduling", "user"))
    return Reason(
        Outlook.BLOCKED,
        f"{opening} {seen.name}, and "
        + (f"the slots name {theirs}" if named else "no slot has a DedicatedScheduler")
        + ", so it sees no slots and asks for none.",
        lambda: ["The name is DedicatedScheduler@ and the schedd's whole Name; only letter case may differ"],
        lambda: fixes,
    )


def _strays(case: Case) -> tuple[int, str]:
    """The slots that would take the job but name a schedd which the pool lacks, and what they name."""
    known = {f"dedicatedscheduler@{name.lower()}" for name in case.model.points}
    names = of_slots(case.offers.now, "MY.DedicatedScheduler")
    rows = case.working & names.where(lambda name: isinstance(name, str) and name.lower() not in known)
    return rows, listed(str(name) for name, _ in names.tally(rows))


def _dedicate(case: Case, rows: int) -> Fix:
    name = quote(view(case).name)
    lines = f"DedicatedScheduler = {setting(name)}\nSTARTD_ATTRS = $(STARTD_ATTRS) DedicatedScheduler"
    text = f"Name this schedd on {listed(case.offers.machines(rows)) or 'the machines'}"
    return set_startds(case, text, rows, lines, {"DedicatedScheduler": name})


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


@GATE.cause("parallel-too-few-willing-slots")
def too_few(case: Case) -> Reason | None:
    seen, offers = view(case), case.offers
    if not seen.slots or (room := seen.capacity) >= seen.needed:
        return None
    if not seen.partial and not Terms.of(case).passing:  # No slot at all suits it, which has been said.
        return None
    leaves, counted = refusals(case), seen.nodes(offers.empty, seen.counted)
    why = f"the dedicated slots have room for {number(room)} even when empty"
    if seen.confined and seen.nodes_anywhere(offers.empty, seen.willing) >= seen.needed:
        why = f"it must stay within one ParallelSchedulingGroup, of which the largest has {number(room)}"
    elif leaves:
        unwilling, unsuited = _unmet(case)
        whose, whole = ("START", unwilling) if leaves[0].side is Side.SLOT else ("the job", unsuited)
        why = (
            f"{f'only {number(room)}' if room else 'none'} would take it: "
            f"on {listed(offers.machines(leaves[0].among), 2)} {whose} needs "
            f"{Demand.of(whole, leaves[0]).against_facts(2)}"
        )

    strays, theirs = _strays(case)
    if strays:
        why += (
            f". On {listed(offers.machines(strays))} DedicatedScheduler is {theirs}, which is no schedd here"
        )
    others = case.working & offers.now.column("dedicatedscheduler").where(lambda text: not text)
    undedicated = f"The slots of {listed(offers.machines(others))} would do, but have no DedicatedScheduler"
    plain = not (leaves or strays or seen.confined or any(_away(case, seen)))
    why += f". {undedicated}" if others and plain else ""
    why += "".join(f". {line}" for line in _away(case, seen))

    def evidence() -> Iterator[str]:
        yield (
            f"MaxHosts adds up to {number(seen.needed)}; "
            f"{seen.name} is named by {plural(seen.slots.bit_count(), 'slot')}"
        )
        yield from (f"On {listed(offers.machines(leaf.among))}, {traced(leaf)}" for leaf in leaves[:3])
        yield from behind(case, leaves[:3])
        if seen.confined:
            tally = of_slots(offers.now, "MY.ParallelSchedulingGroup").tally(seen.willing)
            yield f"WantParallelSchedulingGroups = true; ParallelSchedulingGroup {describe(tally)}"
        if others and not plain:
            yield undedicated
        if counted > room and leaves:
            yield (
                f"The dedicated scheduler never tests START, so it counts {number(counted)} and keeps trying"
            )
        if seen.waiting_claims:
            yield (
                f"It holds {plural(seen.waiting_claims.bit_count(), 'claim')} idle meanwhile, "
                "in the owner's name"
            )

    def fixes() -> Iterator[Fix]:
        if strays:
            yield _dedicate(case, strays)
        if drained := seen.slots & case.able & offers.draining:
            yield cancel_drain(case, drained)
        if refusing := [leaf for leaf in leaves if leaf.side is Side.SLOT]:
            yield from set_values(case, refusing) if seen.request.job.id == case.id else ()
            where = listed(offers.machines(refusing[0].among))
            yield Fix(
                f"On {where}, mend what fails {quoted(refusing[0], 60)}, or change START", "machine owner"
            )
        if seen.confined:
            yield edit_job(case, "Let it span several groups", {"WantParallelSchedulingGroups": "false"})
        if room and seen.request.job.id == case.id and seen.needed == case.ad.integer("MaxHosts"):
            edits = {"MinHosts": str(room), "MaxHosts": str(room)}
            yield edit_job(case, f"Run on {plural(room, 'node')}, if the program can", edits)
        if seen.request.job.id == case.id and not (strays or refusing or drained or (others and not leaves)):
            smaller = shrink_until(case, _enough_slots(case))
            yield from (replace(fix, text=f"{fix.text} for each node") for fix in smaller)
        if leaves and leaves[0].side is Side.JOB and not leaves[0].attributes & _FIXED:
            yield Fix(f"Relax {quoted(leaves[0], 60)} in the Requirements of {seen.request.job.id}", "user")
        if others:
            yield unreplayable(_dedicate(case, others))
        elif not (refusing or strays or drained):
            yield Fix("Dedicate more slots", "machine owner")

    return Reason(Outlook.BLOCKED, f"{_needs(seen)}, and {why}.", evidence, fixes)


def _enough_slots(case: Case) -> Callable[[str, int], bool]:
    """Whether there would be room for every node, if each asked for so much of a resource."""

    def enough(name: str, request: int) -> bool:
        job = edited(case.job, [EditJob(case.job.key, f"Request{name}", str(request))])
        seen = Dedicated.of(case.model, case.model.request(job))
        return seen.capacity >= seen.needed

    return enough


def _away(case: Case, seen: Dedicated) -> Iterator[str]:
    offers = case.offers
    if rows := seen.slots & (offers.draining | offers.offline):
        why = listed(str(text) for text, _ in of_slots(offers.now, "MY.DrainReason").tally(rows) if text)
        yield (
            f"Draining or offline, and so not counted: {listed(offers.machines(rows))}"
            + f" ({why})" * bool(why)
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
            *_away(case, first),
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
    return promised(case, retiring, f"{_needs(seen)}. RANK would evict {holders(case.offers, retiring)}")


@GATE.cause("pool-full")
def busy(case: Case) -> Reason | None:
    seen = view(case)
    if seen.within_reach >= seen.needed or seen.capacity < seen.needed:
        return None
    claims = seen.parallel_claims | seen.serial_claims
    return Reason(
        Outlook.WAITING,
        f"{_needs(seen)} and {number(seen.within_reach)} can be had: the rest are busy.",
        lambda: [f"In use by {holders(case.offers, claims)}"],
    )


@NEXT_CYCLE.cause("not-yet-negotiated")
def next_cycle(case: Case) -> Reason:
    seen = view(case)
    found = f"{plural(seen.needed, 'node')} that it needs"
    held = seen.waiting_claims.bit_count()
    ignored = not held and cycles_since(case, case.since + 60) >= 3
    refused = held < seen.needed and rejection(case) and nothing_matched_since_idle(case)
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
