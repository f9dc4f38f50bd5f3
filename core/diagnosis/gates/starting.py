"""A job that shows as running and is not, and one with nothing in its way."""

from collections.abc import Iterator

from poolwatch.core.diagnosis.case import UNSUBMITTED, Case
from poolwatch.core.diagnosis.cause import Gate, Reason
from poolwatch.core.diagnosis.cycles import (
    cycles_since,
    nothing_matched_since_idle,
    nothing_started_lately,
    pulse,
    rejection,
)
from poolwatch.core.diagnosis.gates.looping import last_failure
from poolwatch.core.diagnosis.gates.schedd import slow_starts
from poolwatch.core.diagnosis.phrases import holders
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching import bits
from poolwatch.core.negotiation.forecast import Start
from poolwatch.core.negotiation.market import Way
from poolwatch.core.pool.jobs import Status, Universe
from poolwatch.core.text import duration, number, plural

RUNNING = Gate("Start")
"""What can be wrong with a job that is shown as running, too."""
NEXT_CYCLE = Gate("Start", applies=lambda case: case.start)

_USUAL_INTERVAL = 60


@RUNNING.cause("schedd-overloaded")
def awaits_its_shadow(case: Case) -> Reason | None:
    """The schedd marks a job as running when it joins the queue of starts."""
    job = case.job
    if job.status is not Status.RUNNING or "remotehost" in job.ad or job.universe != Universe.VANILLA:
        return None
    return None if "managed" in job.ad else slow_starts(case, "It shows as running, but has not been started")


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
            "By all that can be read it should start, yet the last three cycles started nothing. "
            "Unless something has just changed, SchedLog or NegotiatorLog will say why."
        )
        return Reason(Outlook.UNKNOWN, summary, evidence)
    opening = (
        "There is room for it now"
        if passed or case.origin or case.id == UNSUBMITTED
        else "No cycle has run since it became idle"
    )
    if beat.interval > _USUAL_INTERVAL:
        action += f". The next is due in {duration(beat.interval - beat.silence)}, by {beat.knob}"
    return Reason(Outlook.STARTING, f"{opening}. {when} {action}.{last_failure(case)}", evidence)


def _passed_by(case: Case, start: Start) -> bool:
    """Whether the real negotiator has had the chance that the replay sees, and has not taken it."""
    slot = case.offers.slots[start.match.row].own
    if refused := rejection(case):
        # An edit takes a job out of its autocluster until the next cycle.
        recent = cycles_since(case, refused.time) == 0 and "autoclusterid" in case.ad
        return recent and slot.number("LastHeardFrom") < refused.time and nothing_started_lately(case)
    return nothing_matched_since_idle(case) and cycles_since(case, slot.number("EnteredCurrentState")) >= 3
