"""The job is matched in cycle after cycle, and its claim on the slot fails."""

from collections.abc import Iterator

from poolwatch.core.diagnosis import job_edits
from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.cycles import (
    cycles_since,
    matches_come_to_nothing,
    recent_matches,
)
from poolwatch.core.diagnosis.handshake import End, disagreements, gatekeeping
from poolwatch.core.diagnosis.phrases import amount, bare_amount, most_common, quoted, schedds_of, traced
from poolwatch.core.diagnosis.remedies import edit_job, widen_start
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.negotiation.forecast import Start, rounded_needs
from poolwatch.core.negotiation.model import SUBMITTER_ATTRIBUTES
from poolwatch.core.negotiation.offers import amounts
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.expression import evaluate
from poolwatch.core.pool.knobs import knobs
from poolwatch.core.pool.slots import Slot
from poolwatch.core.text import date, listed

GATE = Gate("Start", applies=lambda case: case.start and _claims_fail(case.origin or case))


def _claims_fail(case: Case) -> bool:
    """It is matched, in cycle after cycle, and no shadow has ever started for it."""
    ad = case.ad
    if not case.start or case.start.cycle or ad.integer("NumShadowStarts") or not case.request.offered:
        return False
    # A match is noted for the whole cluster. If others of it run, only the pool's standstill tells.
    if any(job.cluster == case.job.cluster for job in case.point.active):
        return matches_come_to_nothing(case)
    if ad.integer("ProcId"):
        return False
    if "firstjobmatchdate" in ad:
        return cycles_since(case, ad.number("FirstJobMatchDate")) >= 1
    # An older schedd notes no match. But the negotiator makes some, refuses this job none, and none starts.
    return (
        case.point.queue.schedd.release < (24, 0)
        and cycles_since(case, case.since) >= 2
        and recent_matches(case)
        and not any(
            job.ad.number("JobCurrentStartDate") >= case.since
            for point in case.model.points.values()
            for job in point.active
        )
    )


def _rounded_too_far(case: Case, start: Start) -> tuple[str, str, float] | None:
    """The resource, the startd's rule for it and the result, if the slot cannot carve that much."""
    slot = case.offers.slots[start.match.row]
    if not slot.partitionable:
        return None
    settings = knobs(case.snapshot, "startd", Daemon.of(slot.own))
    for name in case.request.profile.needs if settings.flag("MUST_MODIFY_REQUEST_EXPRS", False) else ():
        rule = settings.text(f"MODIFY_REQUEST_EXPR_REQUEST{name}", "undefined")
        rounded = evaluate(rule, case.ad, slot.own)
        if isinstance(rounded, int | float) and rounded > slot.own.number(name):
            return name, rule, rounded
    return None


@GATE.cause("request-rounded-up")
def rounded_up(case: Case) -> Reason | None:
    if not case.start or not (found := _rounded_too_far(case, case.start)):
        return None
    name, rule, rounded = found
    slot, asked = case.offers.slots[case.start.match.row], case.request.profile.needs[name]
    free = amounts(case.offers.now, name)[case.start.match.row]

    def fits(resource: str, request: int) -> bool:
        result = evaluate(rule, case.ad.overlaid(Ad.of(**{f"Request{resource}": request})), slot.own)
        return isinstance(result, int | float) and result <= free

    return Reason(
        Outlook.BLOCKED,
        f"It is matched to {slot.machine}, whose startd rounds its {amount(name, asked)} up to "
        f"{bare_amount(name, rounded)} and has only {bare_amount(name, free)} free.",
        lambda: [f"MODIFY_REQUEST_EXPR_REQUEST{name.upper()} = {rule}; MUST_MODIFY_REQUEST_EXPRS = true"],
        lambda: job_edits.shrink_until(case, fits),
    )


def _failing_on_the_startd(case: Case, start: Start) -> list[Clause]:
    """It tests START again: on the dynamic slot that it has cut, and without what the negotiator adds."""
    row, offers = 1 << start.match.row, case.offers
    if start.match.victims:
        return []
    table = offers.carved_for(rounded_needs(case.request)) if row & offers.partitionable else offers.now
    return most_common(Clause.of(table, "MY.Start", Side.SLOT, case.request.profile.subject, row).culprits())


def _larger_requests(case: Case, leaves: list[Clause]) -> Iterator[Fix]:
    """Up to the number that a leaf compares the slot's size with, or just past it."""
    for leaf in leaves:
        bounds = [value for part in leaf.node.parts if isinstance(value := leaf.part(part).example(), int)]
        for name, need in case.request.profile.needs.items():
            if name.lower() in leaf.slot_attributes and max(bounds, default=0) >= need:
                for more in (max(bounds), max(bounds) + 1):
                    yield edit_job(case, f"Ask for {amount(name, more)}", {f"Request{name}": str(more)})


@GATE.cause("claim-refused")
def startd_refuses(case: Case) -> Reason | None:
    if not case.start or not (leaves := _failing_on_the_startd(case, case.start)):
        return None
    row = case.start.match.row
    read = {name for leaf in leaves for name in leaf.job_attributes}
    if added := sorted(name for name in SUBMITTER_ATTRIBUTES if name.lower() in read):
        why = f"the startd tests START again without {added[0]}, which only the negotiator adds"
        exempt, advice = (
            f"TARGET.{added[0]} =?= undefined",
            "Leave START to the negotiator",
        )
    else:
        why = "the slot that is carved for it fails START"
        exempt, advice = (
            "DynamicSlot =?= true",
            "Leave START to the partitionable slot",
        )

    def fixes() -> Iterator[Fix | list[Fix]]:
        yield list(_larger_requests(case, leaves))
        yield widen_start(case, advice, row, case.offers.now.everything, exempt)

    return Reason(
        Outlook.BLOCKED,
        f"It is matched to {case.offers.slots[row].machine}, but {why}: "
        f"that needs {quoted(leaves[0])}, and {leaves[0].facts(2)}.",
        lambda: [f"On the startd, {traced(leaf)}" for leaf in leaves[:3]],
        fixes,
    )


def _unexplained(case: Case) -> Slot | None:
    """The slot on which its claims fail, if no policy accounts for that."""
    real = case.origin or case
    if not real.start or _rounded_too_far(real, real.start) or _failing_on_the_startd(real, real.start):
        return None
    return real.offers.slots[real.start.match.row]


def _startd_error(case: Case, slot: Slot) -> str:
    return knobs(case.snapshot, "startd", Daemon.of(slot.own)).reading.error


@GATE.cause("slot-offline")
def startd_gone(case: Case) -> Reason | None:
    slot = _unexplained(case)
    if not slot or "Connection refused" not in (error := _startd_error(case, slot)):
        return None
    elsewhere = case.free & ~case.offers.rows_of(slot.machine)
    then = (
        "It can start elsewhere once that ad expires." if elsewhere else "No other machine has room for it."
    )
    return Reason(
        blocked_if(not elsewhere),
        f"It keeps being matched to {slot.machine}, whose startd is gone though its ad lingers. {then}",
        lambda: [
            f"Asked from here: {error}",
            f"The collector last heard from it at {date(slot.own.number('LastHeardFrom'))}, "
            "and keeps an ad for CLASSAD_LIFETIME, 15 min by default",
        ],
        lambda: [Fix(f"Start the startd on {slot.machine} again", "machine owner")],
    )


@GATE.cause("claim-refused")
def claim_refused(case: Case) -> Reason | None:
    if not (slot := _unexplained(case)) or startd_gone(case):
        return None
    settings = knobs(case.snapshot, "startd", Daemon.of(slot.own))
    ends = End(case.job.schedd, case.point.knobs, "CLIENT"), End(slot.machine, settings, "DAEMON")
    clash = next(disagreements(*ends), "")

    def evidence() -> Iterator[str]:
        if (matched := case.ad.number("FirstJobMatchDate")) and not case.ad.integer("ProcId"):
            yield f"FirstJobMatchDate = {date(matched)}, and no shadow has started since"
        if error := _startd_error(case, slot):
            yield f"The startd does not answer from here either: {error}"
        claims = case.offers.claims_on(case.offers.rows_of(slot.machine))
        if (served := schedds_of(case.offers, claims)) and case.job.schedd not in served:
            yield f"{slot.machine} runs jobs from {listed(served)}, and none from {case.job.schedd}"
        yield from () if clash else gatekeeping(ends[1])

    text = (
        f"Read SchedLog, and StartLog on {slot.machine}: look for the network, "
        "authentication, ALLOW_DAEMON or a START that differs"
    )
    summary = (
        f"The negotiator matches it, most likely to {slot.machine}, but the schedd's claim on the slot fails."
    )
    if clash:
        summary, text = f"{summary} The two cannot agree: {clash}.", "Make those two settings agree"
    return Reason(Outlook.BLOCKED, summary, evidence, lambda: [Fix(text, "admin")])
