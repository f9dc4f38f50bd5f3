"""Matching: the pool has no machines, or those that would take the job are out of service."""

from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.mismatch import Terms
from poolwatch.core.diagnosis.phrases import (
    drain_reasons,
    sentence,
    the_machines,
    verb,
)
from poolwatch.core.diagnosis.remedies import edit_slots, pool_command
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching import bits
from poolwatch.core.negotiation.offers import USUAL_REQUIREMENTS, Offers, of_slots
from poolwatch.core.pool.daemons import Daemon, daemons
from poolwatch.core.pool.jobs import Universe
from poolwatch.core.pool.knobs import knobs
from poolwatch.core.pool.slots import Slot, SlotAds, slots
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.text import date, duration, listed

ABSENCE = Gate("Matching", applies=lambda case: not case.able)
GATE = Gate("Matching", applies=lambda case: not case.working)


def unchecked(case: Case) -> Iterator[str]:
    reading = slots(case.snapshot).reading
    if reading.error:
        yield f"the {'slots' if reading.absent else 'present slots'}: {reading.error}"
    yield from sorted(case.offers.problems)
    if case.usable & case.offers.now.column("consumptioncpus").where(bool):
        yield "consumption policies, which some of the slots have and the replay does not model"


@derived
def _absent(snapshot: Snapshot, attributes: frozenset[str]) -> Offers:
    ads = snapshot.read(SlotAds(snapshot.collector, "absent")).ads
    ads = ads and snapshot.read(SlotAds(snapshot.collector, "absent", attributes=attributes)).ads
    return Offers([Slot(ad) for ad in ads], [], frozenset(), snapshot.now)


def _suitable_absentees(case: Case) -> tuple[Offers, int]:
    gone = _absent(case.snapshot, case.model.slot_attributes)
    return gone, gone.fit(case.subject).empty if gone.slots else 0


def _offline(case: Case, offers: Offers, rows: int, state: str) -> Reason:
    heard = of_slots(offers.now, "MY.LastHeardFrom").order.largest(rows)
    names = listed(offers.machines(rows))
    return Reason(
        Outlook.BLOCKED,
        sentence(
            f"{the_machines(offers, rows)} that would take it {verb(offers, rows, 'is', 'are')} {state}."
        ),
        lambda: [
            f"The collector keeps the ads of {names}"
            + (f", last heard from at {date(heard)}" if heard else "")
        ],
        lambda: [Fix(f"Wake or restart {names}; condor_rooster wakes sleeping machines by itself", "admin")],
    )


@ABSENCE.cause("slot-offline")
def absent(case: Case) -> Reason | None:
    gone, rows = _suitable_absentees(case)
    return _offline(case, gone, rows, "absent: no longer reporting to the collector") if rows else None


@ABSENCE.cause("no-slots")
def no_slots(case: Case) -> Reason | None:
    if case.offers.slots or slots(case.snapshot).reading.absent or _suitable_absentees(case)[1]:
        return None
    text = "Start the startds or the pilots; if they run, see their StartLog and ALLOW_ADVERTISE_STARTD"
    summary = "The collector has no slots at all: no machine has joined the pool."
    return Reason(Outlook.BLOCKED, summary, fixes=lambda: [Fix(text, "admin")])


@GATE.cause("draining")
def draining(case: Case) -> Reason | None:
    offers = case.offers
    suited = case.able or Terms.of(case).passing
    rows = offers.draining & ~offers.offline & (0 if suited & ~offers.draining and not case.able else suited)
    if not rows:
        return None
    why = drain_reasons(offers, rows)
    done = of_slots(offers.now, "MY.ExpectedMachineGracefulDrainingCompletion").order.largest(rows) or 0
    emptied = not offers.claims_on(rows)

    def evidence() -> Iterator[str]:
        yield f"Draining: {listed(offers.machines(rows))}"
        if emptied:
            yield "Nothing runs there any more, and the drain has not been lifted"
        elif done > case.snapshot.now:
            yield f"Running jobs have until {date(done)}, in {duration(done - case.snapshot.now)}"

    subject = sentence(f"{the_machines(offers, rows)} that would take it {verb(offers, rows, 'is', 'are')}")
    summary = f"{subject} being drained{why}."
    outlook = blocked_if(emptied)
    if not emptied and not why.startswith(" (Defrag"):
        outlook = Outlook.UNKNOWN
        summary += " That ends by itself only if it was begun with -resume-on-completion, which no ad shows."
    return Reason(outlook, summary, evidence, lambda: [cancel_drain(case, rows)])


def _stopped(case: Case) -> list[str]:
    def work_out() -> list[str]:
        names = {ad.text("Machine") for ad in daemons(case.snapshot).without_startd}
        return sorted(names.difference(case.offers.machines(case.offers.now.everything) if names else ()))

    return case.model.remember(_stopped, work_out)


def out_of_the_pool(case: Case) -> Iterator[str]:
    """For a job that has slots to wait for. With more of them, it or its group's share might fit."""
    waits = case.job.universe == Universe.PARALLEL or (case.able and not case.start)
    if waits and (stopped := _stopped(case)):
        yield f"Not in the pool, as the startd is stopped there: {listed(stopped)}"


def with_the_unseen(case: Case, reason: Reason) -> Reason:
    """A machine that cannot be judged may be the one that the job is meant for."""
    offers = case.offers
    summary = reason.summary
    more: list[Callable[[], Fix]] = []
    if stopped := _stopped(case):
        summary += f" The startd is stopped on {listed(stopped)}, so what could run there is not known."
        command = pool_command(case, "condor_on", "-name", stopped[0], "-daemon", "startd")
        more.append(
            partial(Fix, f"If it is meant for {stopped[0]}, start the startd there", "admin", command)
        )
    withheld = offers.draining and offers.draining & offers.now.column("start").where(lambda text: not text)
    if rows := withheld and withheld & Terms.of(case).passing & ~case.able:
        summary += f" It also suits {listed(offers.machines(rows))}, whose START a drain hides."
        more.append(partial(cancel_drain, case, rows))
    if not more:
        return reason
    return replace(reason, summary=summary, fixes=lambda: [*reason.fixes(), *(fix() for fix in more)])


def cancel_drain(case: Case, rows: int) -> Fix:
    """On the first of these machines."""
    offers = case.offers
    machine = offers.machines(rows)[0]
    own = rows & offers.rows_of(machine)
    start = knobs(case.snapshot, "startd", Daemon.of(offers.slots[bits.first(own)].own)).text("START")
    edits = {"Draining": "false", "State": '"Unclaimed"', "Start": start, "Requirements": USUAL_REQUIREMENTS}
    command = pool_command(case, "condor_drain", "-cancel", machine)
    changes = edit_slots(case, own, edits) if start else ()
    return Fix(f"Cancel the drain of {machine}", "admin", command, changes=changes)


@GATE.cause("slot-offline")
def asleep(case: Case) -> Reason | None:
    rows = case.able & case.offers.offline
    return _offline(case, case.offers, rows, "offline: asleep or switched off") if rows else None
