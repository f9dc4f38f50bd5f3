"""After the match: claiming the slot, starting the job, and moving its input."""

from collections.abc import Iterator

from poolwatch.core.diagnosis import job_edits
from poolwatch.core.diagnosis.case import UNSUBMITTED, Case
from poolwatch.core.diagnosis.cause import Gate, Reason
from poolwatch.core.diagnosis.cycles import (
    cycles_since,
    nothing_matched_since_idle,
    pulse,
    recent_matches,
    rejection,
)
from poolwatch.core.diagnosis.mismatch import Terms
from poolwatch.core.diagnosis.phrases import amount, bare_amount, holders, most_common, quoted, traced
from poolwatch.core.diagnosis.remedies import edit_job, set_startds
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching import bits
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.negotiation.forecast import Start, rounded_needs
from poolwatch.core.negotiation.market import Way
from poolwatch.core.negotiation.offers import amounts
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.expression import evaluate, pretty, quote
from poolwatch.core.pool.jobs import Status
from poolwatch.core.pool.knobs import knobs
from poolwatch.core.text import date, duration, number, plural

RUNNING = Gate("Start")
"""What can be wrong with a job that is shown as running, too."""
CLAIM = Gate("Start", applies=lambda case: case.start and _claims_fail(case.origin or case))
NEXT_CYCLE = Gate("Start", applies=lambda case: case.start)

_FEWEST_FAILURES = 3
_QUICK = 300
# Vacate codes that mean a failure to start or stay in touch, as against an eviction.
_FAILURES = frozenset({1002, 1003, 1005, 1006, 1007, 1008, 1012, 1020, 1021, 1024, *range(1026, 1037)})


@RUNNING.cause("start-failure-loop")
def failure_loop(case: Case) -> Reason | None:
    ad, now = case.ad, case.snapshot.now
    tries = ad.integer("NumShadowStarts")
    if tries < _FEWEST_FAILURES or case.job.status is Status.HELD:
        return None
    code, began = (
        ad.integer("VacateReasonCode"),
        ad.number("JobCurrentStartDate") or ad.number("LastMatchTime"),
    )
    lasted = (case.since if case.job.status is Status.IDLE else now) - began
    unstarted = tries - ad.integer("NumJobStarts") >= _FEWEST_FAILURES - 1
    often = (now - ad.number("QDate")) / tries < _QUICK
    if lasted > _QUICK or not (code in _FAILURES or unstarted or (often and not code)):
        return None
    if case.job.status is not Status.IDLE and lasted > max(10, 3 * (now - ad.number("QDate")) / tries):
        return None
    host = (ad.text("LastRemoteHost") or ad.text("RemoteHost")).rpartition("@")[2]
    reason = ad.text("VacateReason")

    def evidence() -> Iterator[str]:
        yield f"NumShadowStarts = {number(tries)}; NumJobStarts = {ad.integer('NumJobStarts')}"
        if "numvacatesbyreason" in ad:
            yield f"NumVacatesByReason = {pretty(ad['numvacatesbyreason'])}"

    def fixes() -> Iterator[Fix]:
        yield Fix(f"Read the job's event log, and StarterLog on {host or 'the machine'}", "machine owner")
        if host:
            avoiding = f"({Terms.of(case).text}) && TARGET.Machine != {quote(host)}"
            yield edit_job(case, f"Keep it off {host}", {"Requirements": avoiding})

    where = f", last on {host}" if host else ""
    summary = (
        f"It has been started {number(tries)} times and comes straight "
        f"back{where}{f': {reason}' if reason else ''}."
    )
    return Reason(Outlook.BLOCKED, summary, evidence, fixes)


@RUNNING.cause("transfer-queued")
def transfer_queued(case: Case) -> Reason | None:
    if case.job.status is not Status.RUNNING or not case.ad.flag("TransferQueued"):
        return None
    output = case.ad.flag("TransferringOutput")
    way, knob = ("Download", "MAX_CONCURRENT_DOWNLOADS") if output else ("Upload", "MAX_CONCURRENT_UPLOADS")
    schedd = case.point.ad
    most, waiting = case.point.knobs.number(knob, 100), schedd.integer(f"TransferQueueNumWaitingTo{way}")
    return Reason(
        Outlook.WAITING,
        "It has a slot and shows as running, "
        f"but waits its turn to transfer its {'output' if output else 'input'}.",
        lambda: [
            f"{knob} = {number(most)}; {schedd.integer(f'TransferQueueNum{way}ing')} under way, "
            f"{waiting} waiting"
        ],
        lambda: [
            Fix(
                "Allow more transfers at a time",
                "admin",
                f"{knob} = {int(most) + max(1, waiting)}",
                daemon="schedd",
            ),
            Fix("Move less through the schedd, with URLs or a shared file system", "user"),
        ],
    )


def _claims_fail(case: Case) -> bool:
    """It is matched, in cycle after cycle, and no shadow has ever started for its cluster."""
    ad = case.ad
    if not case.start or case.start.cycle or ad.integer("NumShadowStarts") or ad.integer("ProcId"):
        return False
    if not case.request.offered or any(job.cluster == case.job.cluster for job in case.point.active):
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


@CLAIM.cause("request-rounded-up")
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


def _failing_once_carved(case: Case, start: Start) -> list[Clause]:
    """The startd tests START again, on the dynamic slot that it has cut for the job."""
    row = 1 << start.match.row & case.offers.partitionable
    carved = case.offers.carved_for(rounded_needs(case.request)) if row else case.offers.now
    return most_common(Clause.of(carved, "MY.Start", Side.SLOT, case.subject, row).culprits())


def _larger_requests(case: Case, leaves: list[Clause]) -> Iterator[Fix]:
    """Up to the number that a leaf compares the slot's size with, or just past it."""
    for leaf in leaves:
        bounds = [value for part in leaf.node.parts if isinstance(value := leaf.part(part).example(), int)]
        for name, need in case.request.profile.needs.items():
            if name.lower() in leaf.slot_attributes and max(bounds, default=0) >= need:
                for more in (max(bounds), max(bounds) + 1):
                    yield edit_job(case, f"Ask for {amount(name, more)}", {f"Request{name}": str(more)})


@CLAIM.cause("claim-refused")
def carved_slot_refuses(case: Case) -> Reason | None:
    if not case.start or not (leaves := _failing_once_carved(case, case.start)):
        return None
    row = case.start.match.row
    starts = case.offers.now.column("start")

    def fixes() -> Iterator[Fix | list[Fix]]:
        yield list(_larger_requests(case, leaves))
        exempt, policy = "DynamicSlot =?= true", starts[row] or "true"
        text = "Skip all of START on dynamic slots, as their partitionable slot has tested it"
        lines, edits = f"START = {exempt} || ($(START))", {"Start": f"{exempt} || ({policy})"}
        yield set_startds(case, text, starts.equal_to(policy), lines, edits)

    return Reason(
        Outlook.BLOCKED,
        f"It is matched to {case.offers.slots[row].machine}, but the slot that is carved for it fails START: "
        f"that needs {quoted(leaves[0])}, and {leaves[0].facts(2)}.",
        lambda: [f"On the dynamic slot, {traced(leaf)}" for leaf in leaves[:3]],
        fixes,
    )


@CLAIM.cause("claim-refused")
def claim_refused(case: Case) -> Reason | None:
    real = case.origin or case
    if not real.start or _rounded_too_far(real, real.start) or _failing_once_carved(real, real.start):
        return None
    slot = real.offers.slots[real.start.match.row]

    def evidence() -> Iterator[str]:
        if matched := case.ad.number("FirstJobMatchDate"):
            yield f"FirstJobMatchDate = {date(matched)}, and no shadow has started since"
        if (
            error := knobs(case.snapshot, "startd", Daemon.of(slot.own)).reading.error
            if slot.partitionable
            else ""
        ):
            yield f"The startd does not answer from here either: {error}"

    text = (
        f"Read SchedLog, and StartLog on {slot.machine}: look for the network, "
        "ALLOW_DAEMON or a START that differs"
    )
    summary = (
        f"The negotiator matches it, most likely to {slot.machine}, but the schedd's claim on the slot fails."
    )
    return Reason(Outlook.BLOCKED, summary, evidence, lambda: [Fix(text, "admin")])


@NEXT_CYCLE.cause("not-yet-negotiated")
def next_cycle(case: Case) -> Reason | None:
    if not (start := case.start):
        return None
    match, beat = start.match, pulse(case.snapshot, case.model.negotiator)
    when = "The next cycle" if not start.cycle else f"Within {start.cycle + 1} cycles the negotiator"
    action = f"should match it to {case.offers.slots[match.row].machine}"
    if match.victims:
        victims = holders(case.offers, bits.from_rows(match.victims, case.offers.held.size))
        action += f", evicting {victims} by {'rank' if match.way is Way.RANK else 'priority'}"
    passed = 0 if case.origin else cycles_since(case, case.since)

    def evidence() -> Iterator[str]:
        yield f"A cycle runs every {duration(beat.interval)}; the last ended {duration(beat.silence)} ago"
        if case.job.count > 1:
            yield (
                f"The replay starts {number(case.forecast.started(case.request))} "
                f"of the {plural(case.job.count, 'like job')}"
            )

    if passed >= 2 and (case.point.knobs.reading.absent or not case.policy.known):
        summary = "Cycles have passed it by, and the settings that would say why cannot be read."
        return Reason(Outlook.UNKNOWN, summary, evidence)
    if not case.origin and _passed_by(case, start):
        summary = (
            "By all that can be read it should start, yet the last three cycles matched nothing. "
            "Unless something has just changed, SchedLog or NegotiatorLog will say why."
        )
        return Reason(Outlook.UNKNOWN, summary, evidence)
    opening = (
        "There is room for it now"
        if passed or case.origin or case.id == UNSUBMITTED
        else "No cycle has run since it became idle"
    )
    return Reason(Outlook.STARTING, f"{opening}. {when} {action}.", evidence)


def _passed_by(case: Case, start: Start) -> bool:
    """Whether the real negotiator has had the chance that the replay sees, and has not taken it."""
    if not nothing_matched_since_idle(case):
        return False
    slot = case.offers.slots[start.match.row].own
    if refused := rejection(case):
        # An edit takes a job out of its autocluster until the next cycle.
        recent = cycles_since(case, refused.time) == 0
        return recent and "autoclusterid" in case.ad and slot.number("LastHeardFrom") < refused.time
    return cycles_since(case, slot.number("EnteredCurrentState")) >= 3
