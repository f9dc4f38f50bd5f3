"""A job that fails as it starts, one that waits to move its files, and one with nothing in its way."""

from collections.abc import Iterator

from poolwatch.core.diagnosis.case import UNSUBMITTED, Case
from poolwatch.core.diagnosis.cause import Gate, Reason
from poolwatch.core.diagnosis.cycles import (
    cycles_since,
    nothing_matched_since_idle,
    pulse,
    rejection,
)
from poolwatch.core.diagnosis.mismatch import Terms
from poolwatch.core.diagnosis.phrases import holders
from poolwatch.core.diagnosis.remedies import edit_job
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching import bits
from poolwatch.core.negotiation.forecast import Start
from poolwatch.core.negotiation.market import Way
from poolwatch.core.pool.expression import pretty, quote
from poolwatch.core.pool.jobs import Status
from poolwatch.core.text import duration, number, plural

RUNNING = Gate("Start")
"""What can be wrong with a job that is shown as running, too."""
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
