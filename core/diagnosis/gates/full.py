"""All that would take the job is in use. Fair share and preemption come first, as they say more."""

from collections.abc import Iterator

from poolwatch.core.diagnosis import job_edits, tenure
from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.contest import Contest
from poolwatch.core.diagnosis.elsewhere import Elsewhere
from poolwatch.core.diagnosis.gates import crowding
from poolwatch.core.diagnosis.gates.crowding import defrag, drain_nearest, held_by, roomy, short_of
from poolwatch.core.diagnosis.phrases import (
    amount,
    amounts_of,
    bare_amount,
    holders,
    sentence,
    shares_of,
    the_machines,
    verb,
)
from poolwatch.core.diagnosis.remedies import pool_command, unreplayable
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.diagnosis.rivalry import own_ahead
from poolwatch.core.matching import bits
from poolwatch.core.negotiation.model import Model
from poolwatch.core.negotiation.offers import of_slots, slots_where
from poolwatch.core.pool.jobs import job_on
from poolwatch.core.pool.slots import slots
from poolwatch.core.text import date, duration, listed, number, plural, short_name

GATE = Gate("Matching", applies=lambda case: crowding.GATE.applies(case) and not roomy(case))

_LATE = 10


@GATE.cause("slot-offline")
def out_of_date(case: Case) -> Reason | None:
    """Either sign alone is common: a machine may report seldom, and a job may have ended a moment ago."""
    offers, read_at = case.offers, slots(case.snapshot).reading.read_at
    overdue = read_at - 2 * case.point.knobs.number("UPDATE_INTERVAL", 300) - _LATE
    silent = case.usable & slots_where(offers.now, f"MY.LastHeardFrom < {int(overdue)}")
    if not silent or silent != case.usable:
        return None
    if not (gone := offers.claims_on(silent) & case.model.remember(_ended, lambda: _ended(case.model))):
        return None
    rows = offers.homes_of(gone)
    heard = of_slots(offers.now, "MY.LastHeardFrom").order.largest(rows) or 0
    names = listed(offers.machines(rows))
    text = f"See that the startd on {names} runs, and that the collector accepts its updates"
    return Reason(
        Outlook.BLOCKED,
        f"It waits for {names}, which looks busy, but has not reported for {duration(read_at - heard)}: "
        "the jobs that its ads show have ended.",
        lambda: [f"Last heard from at {date(heard)}, when it ran {holders(offers, gone)}"],
        lambda: [Fix(f"{text}: StartLog, CollectorLog and ALLOW_ADVERTISE_STARTD", "admin")],
    )


def _ended(model: Model) -> int:
    """The claims whose job's schedd runs nothing of that cluster."""
    points = {name: point for name, point in model.points.items() if not point.queue.reading.error}
    active = {(name, job.cluster) for name, point in points.items() for job in point.active}

    def has_ended(global_id: object) -> bool:
        job = job_on(str(global_id))
        return job is not None and job.schedd in points and (job.schedd, job.cluster) not in active

    return of_slots(model.offers.held, "MY.GlobalJobId").where(has_ended)


@GATE.cause("pool-full")
def kept_for_parallel_jobs(case: Case) -> Reason | None:
    offers, claims = case.offers, case.offers.claims_on(case.usable)
    if not claims or offers.now.column("dedicatedscheduler").missing:
        return None
    # A claim does not say that it is the dedicated scheduler's, but the usual RANK does.
    kept = 'MY.Activity == "Idle" && isString(MY.DedicatedScheduler) && MY.CurrentRank > 0'
    idle = claims & slots_where(offers.held, kept)
    if not idle:
        return None
    slot = offers.claims[bits.first(idle)]
    keeper = case.model.points.get(slot.ad.text("DedicatedScheduler").partition("@")[2])
    timeout = keeper.knobs.number("UNUSED_CLAIM_TIMEOUT", 600) if keeper else 600
    until = f"until they have been unused for {duration(timeout)}" if timeout else "for ever"
    command = pool_command(case, "condor_vacate", "-name", slot.name)
    return Reason(
        blocked_if(not timeout and idle == claims),
        f"Of the slots that would take it, the dedicated scheduler keeps {number(idle.bit_count())} claimed "
        f"and idle for parallel jobs, {until}.",
        lambda: [f"UNUSED_CLAIM_TIMEOUT = {number(timeout)}", *held_by(case)],
        lambda: [Fix(f"Take {slot.name} back, if no parallel job is waiting for it", "admin", command)],
    )


def _could_evict(case: Case) -> bool:
    if not case.forecast.preemption.possible:
        return False
    contest = Contest.of(case)
    return contest.makes_room(contest.evictable & ~case.offers.retiring, joined=case.policy.joins_victims)


@GATE.cause("pool-full")
def pool_full(case: Case) -> Reason | None:
    if _could_evict(case) or out_of_date(case):  # Then it is something else that holds it back.
        return None
    offers, needs, elsewhere = case.offers, case.request.profile.needs, Elsewhere(case)
    short = short_of(case, case.usable & offers.partitionable) if case.usable & offers.partitionable else {}
    subject = sentence(f"{the_machines(offers, case.usable)} that would take it")
    if short and "Cpus" not in short:
        name, most = next(iter(short.items()))
        left = f"at most {amount(name, most)}" if most else f"no {name if name == 'GPUs' else name.lower()}"
        state = (
            f"{verb(offers, case.usable, 'has', 'have')} {left} free, "
            f"and it needs {bare_amount(name, needs[name])}"
        )
    else:
        state = f"{verb(offers, case.usable, 'is', 'are')} busy"

    claims = offers.claims_on(case.usable)
    wide = not case.usable & ~offers.partitionable and any(
        most + (of_slots(offers.held, f"MY.{name}").order.largest(claims) or 0) < needs[name]
        for name, most in short.items()
    )
    wanted = amounts_of({name: needs[name] for name in short})
    wait = f"several jobs on one machine to end, to have {wanted} at once" if wide else "a slot to free up"

    def evidence() -> Iterator[str]:
        yield from held_by(case)
        if wide:
            yield defrag(case)
        for name in sorted(short.keys() - {"Cpus"}):
            yield from shares_of(offers, claims, name)
        began = of_slots(offers.held, "0 - MY.EnteredCurrentState") if offers.held.size < 2000 else None
        if began and (oldest := began.order.largest(claims)):
            yield f"The oldest claim there dates from {date(-oldest)}"
        if ahead := sum(each.job.count for each in own_ahead(case)) + case.place:
            yield f"{short_name(case.job.submitter)} has {plural(ahead, 'job')} ahead of it for them"
        yield from tenure.reasons(case)
        yield from elsewhere.evidence()

    def fixes() -> Iterator[Fix]:
        yield from job_edits.ask_for_less(case, case.usable)
        yield from elsewhere.fixes()
        if wide:
            yield unreplayable(drain_nearest(case, case.usable))  # The evicted race it for the room.
        yield from tenure.fixes(case)

    summary = f"{subject} {state}. It must wait for {wait}.{elsewhere.sentence()}"
    return Reason(Outlook.WAITING, summary, evidence, fixes)
