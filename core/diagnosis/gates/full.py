"""All that would take the job is in use. Fair share and preemption come first, as they say more."""

from collections.abc import Iterator

from poolwatch.core.diagnosis import job_edits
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
    quoted,
    sentence,
    shares_of,
    the_machines,
    verb,
)
from poolwatch.core.diagnosis.quotas.evidence import misfiled
from poolwatch.core.diagnosis.quotas.position import Position
from poolwatch.core.diagnosis.remedies import pool_command
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.diagnosis.rivalry import own_ahead
from poolwatch.core.matching import bits
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause, describe
from poolwatch.core.negotiation.bidders import Bidder
from poolwatch.core.negotiation.model import Model
from poolwatch.core.negotiation.offers import of_slots, slots_where
from poolwatch.core.pool.jobs import job_on
from poolwatch.core.pool.slots import slots
from poolwatch.core.text import date, duration, listed, number, plural, short_name

GATE = Gate("Matching", applies=lambda case: crowding.GATE.applies(case) and not roomy(case))

_LATE = 10


def _reuses(case: Case, bidder: Bidder, claims: int) -> bool:
    """Whether it has another job waiting that would fit a slot that it holds."""
    if not (own := claims & case.offers.by_occupant.get(bidder.name, 0)):
        return False
    held = case.offers.held
    return any(
        (each is not case.request or each.job.count > 1)
        and case.model.fit(each).empty & case.usable
        and all(
            own & of_slots(held, f"MY.{name}").order.at_least(need)
            for name, need in each.profile.needs.items()
        )
        for each in bidder.requests
    )


def _staying(case: Case) -> Iterator[str]:
    """Why the holders may keep their slots even when a job ends, or a policy says otherwise."""
    offers, name = case.offers, case.job.submitter
    claims = offers.claims_on(case.usable)
    if not case.policy.never_evicts and (own := claims & offers.by_holder.get(name, 0)):
        yield (
            f"{short_name(name)} holds {plural(own.bit_count(), 'slot')} there, "
            "and priority never evicts a submitter's own"
        )
    if reusing := [short_name(each.name) for each in case.model.bidders if _reuses(case, each, claims)]:
        yield (
            f"More jobs of {listed(dict.fromkeys(reusing))} wait, "
            "and reuse those claims for as long as the machines' CLAIM_WORKLIFE allows"
        )


def _ranking(case: Case) -> Clause | None:
    """The machines' RANK, where it looks at the job and likes this one no better than what runs."""
    offers = case.offers
    if not offers.now.column("rank").expressions:
        return None
    whole = Clause.of(
        offers.held, "MY.Rank > MY.CurrentRank", Side.SLOT, case.subject, offers.claims_on(case.usable)
    )
    ranks = Clause.of(
        offers.held, "MY.Rank", Side.SLOT, case.subject, 0 if whole.passing else whole.among
    ).parts()
    return next((rank for rank in ranks if set(rank.job_attributes) - {"scheduler"}), None)


def _entitlement(case: Case) -> Iterator[str]:
    """A group that is short of its quota expects to be served at once."""
    if not (tree := case.policy.tree):
        return
    if note := misfiled(case):
        yield note.strip(" .")
    position, claims = Position.of(case), case.offers.claims_on(case.usable)
    holding = {tree.group_of(str(name)) for name, rows in case.offers.by_occupant.items() if rows & claims}
    standings = [position.standing(group) for group in tree if group in holding and group.parent]
    own, over = position.standing(), [each for each in standings if each.usage > each.quota]
    if case.group.parent and own.usage < own.quota:
        uses = (
            f"{each.name} uses {number(each.usage)} of a quota of {number(each.quota)}"
            for each in [own, *over]
        )
        yield f"{listed(uses)}; a quota by itself evicts nobody"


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
        yield from _staying(case)
        yield from _entitlement(case)
        if rank := _ranking(case):
            theirs = describe(of_slots(offers.held, "MY.CurrentRank").tally(rank.among))
            yield (
                f"RANK = {quoted(rank, 200)} would evict a job that it rates lower. "
                f"For this one RANK {describe(rank.values())}, as {rank.facts()}; CurrentRank {theirs}"
            )
        yield from elsewhere.evidence()
        if not case.policy.preempts:
            yield "NEGOTIATOR_CONSIDER_PREEMPTION is false, so no running job is evicted"
        elif case.policy.never_evicts and case.policy.known:
            yield "PREEMPTION_REQUIREMENTS is false, so no running job is evicted for priority"

    def fixes() -> Iterator[Fix]:
        yield from job_edits.ask_for_less(case, case.usable)
        yield from elsewhere.fixes()
        if wide:
            yield drain_nearest(case, case.usable)
        if rank := _ranking(case):
            where = listed(offers.machines(offers.homes_of(rank.among)))
            yield Fix(f"If it is meant to come first on {where}, make RANK there prefer it", "machine owner")

    summary = f"{subject} {state}. It must wait for {wait}.{elsewhere.sentence()}"
    return Reason(Outlook.WAITING, summary, evidence, fixes)
