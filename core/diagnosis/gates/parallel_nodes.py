"""Parallel jobs for which too few slots are dedicated and willing, even when all are empty."""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import or_

from msgspec.structs import replace

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason
from poolwatch.core.diagnosis.gates import parallel
from poolwatch.core.diagnosis.gates.parallel import away, fewer_nodes, needs, refusal, refusals, reopen, view
from poolwatch.core.diagnosis.job_edits import shrink_until
from poolwatch.core.diagnosis.mismatch import Terms
from poolwatch.core.diagnosis.origins import behind
from poolwatch.core.diagnosis.phrases import quoted, traced
from poolwatch.core.diagnosis.refusals import passing_reasons
from poolwatch.core.diagnosis.remedies import edit_job, set_startds, setting, unreplayable
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause, describe
from poolwatch.core.negotiation.changing import edited
from poolwatch.core.negotiation.dedicated import Dedicated
from poolwatch.core.negotiation.offers import of_slots, slots_where
from poolwatch.core.pool.changes import EditJob
from poolwatch.core.pool.expression import quote
from poolwatch.core.text import listed, number, plural

GATE = Gate("Dedicated", applies=parallel.GATE.applies)

_FIXED = {"requestcpus", "requestmemory", "requestdisk", "requestgpus", "filesystemdomain"}
"""A clause on one of these is condor_submit's, and the job cannot do without it."""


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
        why = f"{f'only {number(room)}' if room else 'none'} would take it: {refusal(case, leaves[0])}"

    strays, theirs = _strays(case)
    if strays:
        why += (
            f". On {listed(offers.machines(strays))} DedicatedScheduler is {theirs}, which is no schedd here"
        )
    others = case.working & offers.now.column("dedicatedscheduler").where(lambda text: not text)
    undedicated = f"The slots of {listed(offers.machines(others))} would do, but have no DedicatedScheduler"
    plain = not (leaves or strays or seen.confined or any(away(case, seen)))
    why += f". {undedicated}" if others and plain else ""
    why += "".join(f". {line}" for line in away(case, seen))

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
        if (
            lent := case.working
            & slots_where(offers.now, "isString(MY.DedicatedScheduler)")
            & ~seen.slots
            & ~strays
        ):
            names = describe(of_slots(offers.now, "MY.DedicatedScheduler").tally(lent))
            yield f"On {listed(offers.machines(lent))}, which would do, DedicatedScheduler {names}"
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
        yield from (reopened := list(reopen(case)))
        if seen.confined:
            yield edit_job(case, "Let it span several groups", {"WantParallelSchedulingGroups": "false"})
        yield from fewer_nodes(case, room)
        if seen.request.job.id == case.id and not (strays or reopened or (others and not leaves)):
            smaller = shrink_until(case, _enough_slots(case))
            yield from (replace(fix, text=f"{fix.text} for each node") for fix in smaller)
        if leaves and leaves[0].side is Side.JOB and not leaves[0].attributes & _FIXED:
            yield Fix(f"Relax {quoted(leaves[0], 60)} in the Requirements of {seen.request.job.id}", "user")
        if others:
            yield unreplayable(_dedicate(case, others))
        elif not (strays or reopened):
            yield Fix("Dedicate more slots", "machine owner")

    return Reason(_outlook(case, leaves), f"{needs(seen)}, and {why}.", evidence, fixes)


def _outlook(case: Case, leaves: list[Clause]) -> Outlook:
    """Whether the slots that may come back by themselves would make up the number."""
    seen, offers = view(case), case.offers
    for_good = reduce(or_, (leaf.among for leaf in leaves if not passing_reasons(leaf)), offers.offline)
    back = seen.counted & ~for_good & ~offers.closing
    if seen.nodes(offers.empty, back & ~offers.draining) >= seen.needed:
        return Outlook.WAITING
    emptying = offers.homes_of(offers.claims_on(offers.draining))
    enough = seen.nodes(offers.empty, back & (~offers.draining | emptying)) >= seen.needed
    return Outlook.UNKNOWN if enough else Outlook.BLOCKED


def _enough_slots(case: Case) -> Callable[[str, int], bool]:
    """Whether there would be room for every node, if each asked for so much of a resource."""

    def enough(name: str, request: int) -> bool:
        job = edited(case.job, [EditJob(case.job.key, f"Request{name}", str(request))])
        seen = Dedicated.of(case.model, case.model.request(job))
        return seen.capacity >= seen.needed

    return enough
