"""The machines that would take the job have something free, but not what it needs."""

from collections.abc import Iterator, Mapping
from itertools import accumulate, compress

from msgspec.structs import replace

from poolwatch.core.diagnosis import gpus, job_edits
from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason
from poolwatch.core.diagnosis.demands import Demand
from poolwatch.core.diagnosis.mismatch import Flaw, Terms
from poolwatch.core.diagnosis.origins import behind, transformed
from poolwatch.core.diagnosis.phrases import (
    amount,
    bare_amount,
    holders,
    idle_claims,
    machines,
    most_common,
    policy_of,
    quoted,
    traced,
)
from poolwatch.core.diagnosis.remedies import pool_command, slot_names
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching import bits
from poolwatch.core.matching.evaluation import holds
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause, describe
from poolwatch.core.negotiation.offers import amounts, of_slots, slots_where
from poolwatch.core.pool.changes import Vacate
from poolwatch.core.pool.daemons import daemons
from poolwatch.core.pool.expression import literal
from poolwatch.core.text import listed, plural

GATE = Gate("Matching", applies=lambda case: case.waits and not case.free)

_MOST_MACHINES = 50


def short_of(case: Case, rows: int) -> dict[str, float]:
    """The most that is free on any of these slots, of each resource that none has enough of."""
    needs = case.request.profile.needs
    most = {name: of_slots(case.offers.now, f"MY.{name}").order.largest(rows) or 0 for name in needs}
    return {name: free for name, free in most.items() if free < needs[name]}


def _with_scraps(case: Case) -> int:
    """The partitionable slots that have some of everything that the job needs."""
    some = " && ".join(f"MY.{name} > 0" for name in case.request.profile.needs)
    return case.usable & case.offers.partitionable & slots_where(case.offers.now, some)


def _fractions(case: Case, rows: int) -> Iterator[float]:
    """How much of the job each of these slots has room for."""
    flags, now = bits.to_flags(rows), case.offers.now
    needs: Mapping[str, float] = case.request.profile.needs
    parts = (
        map(float(need).__rtruediv__, compress(amounts(now, name), flags)) for name, need in needs.items()
    )
    return map(min, zip(*parts, strict=True))


@GATE.cause("gpu-property-unmet")
def right_gpus_busy(case: Case) -> Reason | None:
    if "requiregpus" not in case.ad:
        return None
    terms = Terms.of(case, case.offers.now)
    cards, ours = [term for term in terms.all if term.flaw is Flaw.GPU], case.usable & case.offers.unclaimed
    rows = terms.passing_without(cards) & case.offers.unclaimed & ~terms.passing
    # If cards of the right sort are free, then as a rule it is something else that their machines lack.
    if not rows or (not rows & ours and gpus.some_free(case, ours)):
        return None
    return gpus.unmet(case, case.offers.now, rows | ours, Outlook.WAITING)


def roomy(case: Case) -> int:
    """The slots that have all the resources free, and would match only if they were emptier."""
    offers, terms = case.offers, Terms.of(case, case.offers.now)
    rows = case.usable & offers.partitionable & case.model.open_to(case.job.schedd)
    rows &= ~offers.now.column("requirements").equal_to("false")
    rows = rows and rows & holds(offers.now, "MY.WithinResourceLimits ?: true", Side.SLOT, case.subject)
    return rows and rows & terms.passing_without(t for t in terms.all if t.flaw not in (Flaw.SIZE, Flaw.GPU))


def _only_when_emptier(case: Case, side: Side, text: str) -> Reason | None:
    if not (rows := roomy(case)):
        return None
    clause = Clause.of(case.offers.now, text, side, case.subject, rows)
    if not clause.failing:
        return None
    leaves = most_common(clause.culprits())
    leaves.sort(key=lambda leaf: not replace(leaf, table=case.offers.empty).passing)
    named = leaves[0]
    whose = "its own Requirements" if side is Side.JOB else policy_of(named)

    def evidence() -> Iterator[str]:
        yield from map(traced, leaves[:4])
        yield from behind(case, leaves[:4])
        yield from held_by(case)

    return Reason(
        Outlook.WAITING,
        f"There is room on {machines(case.offers, clause.failing)}, "
        f"but it fails {whose} until some job there ends: "
        f"that needs {Demand.of(clause, named).against_facts()}.",
        evidence,
        lambda: job_edits.shrink_until(
            case, lambda name, request: case.fit_if_asking(name, request).now & rows
        ),
    )


@GATE.cause("start-rejects-job")
def start_rejects_for_now(case: Case) -> Reason | None:
    return _only_when_emptier(case, Side.SLOT, "MY.Requirements")


@GATE.cause("requirement-unmet")
def unmet_for_now(case: Case) -> Reason | None:
    return _only_when_emptier(case, Side.JOB, Terms.of(case).text)


@GATE.cause("fragmentation")
def fragmentation(case: Case) -> Reason | None:
    rows, offers, needs = _with_scraps(case), case.offers, case.request.profile.needs
    if rows.bit_count() < 2 or not any(total >= 1 for total in accumulate(_fractions(case, rows))):
        return None
    short = short_of(case, rows)
    if not short and not Terms.of(case, offers.now).conflict:
        return None

    def total(name: str) -> str:
        return amount(name, sum(compress(amounts(offers.now, name), bits.to_flags(rows))))

    if short:
        name, most = next(iter(short.items()))
        why = (
            f"It needs {amount(name, needs[name])} on one machine, "
            f"and none has more than {bare_amount(name, most)} free"
        )
    else:
        why = "No one machine has all that it asks for free at once"

    def fixes() -> Iterator[Fix]:
        yield from job_edits.ask_for_less(case, rows)
        yield drain_nearest(case, rows)

    return Reason(
        Outlook.WAITING,
        f"{why}, though enough is free in pieces across {plural(rows.bit_count(), 'slot')}.",
        lambda: [
            f"Free there in all: {listed(total(name) for name in short or needs)}",
            *held_by(case),
            defrag(case),
        ],
        fixes,
    )


@GATE.cause("fragmentation")
def wants_a_share_of_the_machine(case: Case) -> Reason | None:
    """A request may be a formula of the slot, such as all of its cores."""
    table, needs = case.offers.now, case.request.profile.needs
    formulas = [name for name in needs if literal(case.ad.expression(f"Request{name}") or "1") is None]
    requests = (
        Clause.of(table, f"MY.Request{name}", Side.JOB, case.subject, case.usable) for name in formulas
    )
    request = next(
        (each for each in requests if not all(table.column(name).missing for name in each.slot_attributes)),
        None,
    )
    if request is None or not (rows := _with_scraps(case)) or short_of(case, rows):
        return None
    name = request.node.spelling
    free = describe(of_slots(table, f"MY.{name.removeprefix('Request')}").tally(rows))
    return Reason(
        Outlook.WAITING,
        "What it asks for depends on the machine, and none has that much free: "
        f"{name} {describe(request.on(rows).values())}, and what is free {free}.",
        lambda: [
            f"{name} = {quoted(case.ad.expression(name), 300)}",
            *transformed(case, name),
            *held_by(case),
        ],
        lambda: [drain_nearest(case, rows)],
    )


def defrag(case: Case) -> str:
    if not daemons(case.snapshot).defraggers:
        return "No condor_defrag runs, so nothing gathers the pieces while smaller jobs keep coming"
    if draining := case.offers.draining & case.able:
        return f"condor_defrag runs, and {listed(case.offers.machines(draining))} is being drained"
    return (
        "condor_defrag runs, but drains no machine that would take it: "
        "see DEFRAG_REQUIREMENTS, DEFRAG_MAX_WHOLE_MACHINES and DEFRAG_DRAINING_MACHINES_PER_HOUR"
    )


def drain_nearest(case: Case, rows: int) -> Fix:
    offers = case.offers
    _, nearest = max(zip(_fractions(case, rows), bits.rows(rows), strict=True))
    machine = offers.slots[nearest].machine
    own = offers.rows_of(machine)
    claims = offers.claims_on(own)
    groups = {
        case.policy.tree.group_of(str(name)) for name, held in offers.by_occupant.items() if held & claims
    }
    # With its machine emptied, groups that tie on use take their turns in an order that cannot be foretold.
    unsure = claims & offers.retiring or groups - {case.group}
    changes = () if unsure else (Vacate(slot_names(case, own)),)
    command = pool_command(case, "condor_drain", "-graceful", "-resume-on-completion", machine)
    return Fix(
        f"Drain {machine}, which evicts its jobs once their retirement time is up",
        "admin",
        command,
        changes=changes,
    )


def held_by(case: Case) -> Iterator[str]:
    offers = case.offers
    if claims := offers.claims_on(case.usable):
        yield f"In use by {holders(offers, claims)}"
        yield from idle_claims(offers, claims)
    if backfill := case.usable & slots_where(offers.now, "MY.BackfillSlot"):
        beside = sum(map(offers.rows_of, offers.machines(backfill)[:_MOST_MACHINES])) & ~backfill
        users = holders(offers, offers.claims_on(beside))
        yield "A backfill slot has only what the machine's other slots leave" + f", which run {users}" * bool(
            users
        )
