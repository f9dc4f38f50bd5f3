"""Reaching the negotiator: whether it runs, hears of the job, and gets to it."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from poolwatch.core.diagnosis import job_edits
from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.clock import by_waiting, holds_after
from poolwatch.core.diagnosis.cycles import named_in_last_cycle, pulse
from poolwatch.core.diagnosis.demands import Demand
from poolwatch.core.diagnosis.gates.parallel import view
from poolwatch.core.diagnosis.handshake import End, disagreements, gatekeeping
from poolwatch.core.diagnosis.phrases import holders, most_common, quoted, the_machines, traced
from poolwatch.core.diagnosis.remedies import pool_command, set_negotiator
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching import bits
from poolwatch.core.matching.reach import NO_JOB, Side
from poolwatch.core.matching.table import Table
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.negotiation.bidders import admitted, heard, key_of
from poolwatch.core.negotiation.model import SHUTDOWN_ATTRIBUTES
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import daemons
from poolwatch.core.pool.expression import quote
from poolwatch.core.pool.jobs import Universe
from poolwatch.core.text import duration, listed, number, short_name

GATE = Gate("Negotiator")

_TIME_LIMITS = {"SUBMITTER": 60, "SCHEDD": 120, "PIESPIN": 120, "CYCLE": 1200}
_LATE = 10
_MOST_ADMITTED = 3
_AUTHORIZE = Fix(
    "If it runs, see that the collector's ALLOW_NEGOTIATOR and DENY_NEGOTIATOR admit it", "admin"
)


def _is_parallel(case: Case) -> bool:
    return case.job.universe == Universe.PARALLEL


def _bidder(case: Case) -> str:
    """The name under which slots are asked for."""
    return view(case).name if _is_parallel(case) else case.job.submitter


def describe(case: Case) -> str:
    if not case.model.negotiator.ad:
        return "the collector knows of none"
    beat = pulse(case.snapshot, case.model.negotiator)
    last = f"last cycle {duration(beat.silence)} ago" if beat.starts else "no cycle yet"
    return f"{last}, one every {duration(beat.interval)}"


def unchecked(case: Case) -> Iterator[str]:
    negotiator = case.model.negotiator
    if error := daemons(case.snapshot).reading.error:
        yield f"the collector's present ads: {error}"
    if not case.policy.known:
        yield (
            f"the negotiator's settings, for quotas, limits and preemption: {case.policy.knobs.reading.error}"
        )
    elif negotiator.reading.error:
        yield f"the negotiator's last cycle and present priorities: {negotiator.reading.error}"


@GATE.cause("negotiator-down")
def down(case: Case) -> Reason | None:
    negotiator = case.model.negotiator
    if not negotiator.ad:
        if daemons(case.snapshot).reading.absent:
            return None
        return Reason(
            Outlook.BLOCKED,
            "The collector knows of no negotiator, so no job is being matched.",
            fixes=lambda: [
                Fix("On the central manager, start the negotiator", "admin", "condor_on -daemon negotiator"),
                _AUTHORIZE,
            ],
        )
    beat = pulse(case.snapshot, negotiator)
    if not beat.overdue:
        return None
    error, host = negotiator.reading.error, negotiator.ad.text("Machine")
    restart = pool_command(case, "condor_restart", "-name", host, "-daemon", "negotiator")
    return Reason(
        Outlook.BLOCKED,
        f"The negotiator has finished no cycle for {duration(beat.silence)}, though one is due every "
        f"{duration(beat.interval)}{', and it does not answer' if error else ''}.",
        lambda: [f"Its ad lingers in the collector. Asked directly: {error}"] if error else [],
        lambda: [Fix(f"Read NegotiatorLog on {host}; if it hangs, restart it", "admin", restart), _AUTHORIZE],
    )


@GATE.cause("schedd-not-advertised")
def not_advertised(case: Case) -> Reason | None:
    point, backlog = case.point, case.model.backlogs.get(key_of(case.request))
    read_at = daemons(case.snapshot).reading.read_at
    silence = read_at - point.ad.number("LastHeardFrom", read_at)
    # A later ad that counts no idle job means that this one has started since the queue was read.
    told = (
        backlog
        and backlog.advertised
        and (backlog.ad.number("IdleJobs") > 0 or backlog.ad.number("LastHeardFrom") > case.since + _LATE)
    )
    if not read_at or (point.ad and told):
        return None
    real = case.origin or case
    interval = point.knobs.number("SCHEDD_INTERVAL", 300)
    if point.ad and (not real.request.offered or read_at - real.since < interval + _LATE):
        return None
    lacks = (
        f"submitter ad with {short_name(case.job.submitter)}'s idle jobs"
        if point.ad
        else f"ad of {point.name}"
    )

    def evidence() -> Iterator[str]:
        yield (
            f"The job has been idle for {duration(read_at - case.since)}; "
            f"SCHEDD_INTERVAL = {number(interval)}"
        )
        if point.ad:
            yield f"The collector last heard from {point.name} {duration(silence)} ago"

    text = f"Check COLLECTOR_HOST and SchedLog on {point.name}, and ALLOW_ADVERTISE_SCHEDD on the collector"
    summary = f"The collector has no {lacks}, so the negotiator does not know of this job."
    return Reason(Outlook.BLOCKED, summary, evidence, lambda: [Fix(text, "admin")])


@GATE.cause("negotiator-cannot-reach-schedd")
def cannot_reach(case: Case) -> Reason | None:
    if not named_in_last_cycle(case, "SubmittersFailed", _bidder(case)) or _another_schedd_failed(case):
        return None
    point = case.point
    ends = End("the negotiator", case.policy.knobs, "CLIENT"), End(point.name, point.knobs, "NEGOTIATOR")
    clash = next(disagreements(*ends), "")

    def evidence() -> Iterator[str]:
        yield f"LastNegotiationCycleSubmittersFailed0 names {_bidder(case)}"
        yield from () if clash else gatekeeping(ends[1])

    text = (
        f"Let the negotiator reach {point.name}: see ALLOW_NEGOTIATOR there, the firewall, and NegotiatorLog"
    )
    summary = f"The negotiator's call to {point.name} failed or was refused in the last cycle."
    if clash:
        summary, text = f"{summary} The two cannot agree: {clash}.", "Make those two settings agree"
    return Reason(Outlook.BLOCKED, summary, evidence, lambda: [Fix(text, "admin")])


def _another_schedd_failed(case: Case) -> bool:
    """The negotiator names the submitter alone. A schedd that noted its last cycle was reached."""
    last = pulse(case.snapshot, case.model.negotiator).starts[:1]
    times = (
        job.ad.number("LastRejMatchTime") for job in case.point.queue.sets if "lastrejmatchtime" in job.ad
    )
    several = sum(name == case.job.submitter for name, _ in case.model.backlogs) > 1
    return several and bool(last) and any(time >= last[0] for time in times)


def _ignores(
    case: Case,
    kind: str,
    whom: str,
    clause: Clause,
    edits: Iterable[Fix] = (),
    outlook: Outlook = Outlook.BLOCKED,
) -> Reason:
    knob, leaves = f"NEGOTIATOR_{kind}_CONSTRAINT", most_common(clause.culprits())
    wait, needs = holds_after(clause), Demand.of(clause).against_facts(2)
    return Reason(
        Outlook.WAITING if wait else outlook,
        f"The negotiator ignores {whom}: {knob} needs {needs}.{by_waiting(wait)}",
        lambda: [f"{knob} = {quoted(clause, 300)}", *(traced(leaf) for leaf in leaves[:3])],
        lambda: [
            *edits,
            Fix("If another negotiator is meant to serve it, see that it runs and does", "admin"),
            set_negotiator(case.policy, "Lift the constraint", {knob: "true"}),
        ],
    )


@GATE.cause("negotiator-constraint")
def ignores_submitter(case: Case) -> Reason | None:
    backlog = case.model.backlogs.get((_bidder(case), case.job.schedd))
    if backlog is None or heard(backlog, case.policy):
        return None
    if backlog.ad.flag("SkipMatchmaking"):
        summary = (
            f"The negotiator passes {short_name(backlog.name)} by: the submitter ad has SkipMatchmaking."
        )
        return Reason(
            Outlook.BLOCKED, summary, fixes=lambda: [Fix("Remove what sets SkipMatchmaking", "admin")]
        )
    table = Table.of([backlog.ad], case.snapshot.now)
    clause = Clause.of(table, case.policy.constraint("SUBMITTER"), Side.SLOT, NO_JOB, 1)
    at_rest = Table.of([backlog.ad.overlaid(Ad.of(RunningJobs=0, WeightedRunningJobs=0))], case.snapshot.now)
    outlook = blocked_if(not replace(clause, table=at_rest).passing)
    whom = f"the submitter {short_name(backlog.name)}"
    widened = f"({clause.text}) || Name == {quote(backlog.name)} && ScheddName == {quote(backlog.schedd)}"
    text = f"Admit {whom} on {backlog.schedd}"
    admit = set_negotiator(case.policy, text, {"NEGOTIATOR_SUBMITTER_CONSTRAINT": widened})
    return _ignores(case, "SUBMITTER", whom, clause, [admit], outlook)


@GATE.cause("negotiator-constraint")
def ignores_job(case: Case) -> Reason | None:
    if _is_parallel(case) or admitted(case.request, case.policy):  # The dedicated scheduler takes no notice.
        return None
    clause = Clause.of(
        Table.of([{}], case.snapshot.now), case.policy.constraint("JOB"), Side.JOB, case.subject, 1
    )
    return _ignores(case, "JOB", "this job", clause, list(job_edits.set_values(case, clause.culprits())))


@GATE.cause("negotiator-constraint")
def ignores_slots(case: Case) -> Reason | None:
    rows, for_good = case.kept_from(~case.model.supply.visible), not case.usable
    if _is_parallel(case):
        seen, visible = view(case), case.model.supply.visible
        for_good = seen.nodes(case.offers.empty, seen.willing & visible) < seen.needed <= seen.capacity
        rows = seen.willing & ~visible if for_good else rows & seen.willing
    if not rows:
        return None
    clause = Clause.of(case.offers.now, case.policy.constraint("SLOT"), Side.SLOT, NO_JOB, rows)
    names = case.offers.machines(rows)[:_MOST_ADMITTED]
    widened = " || ".join([f"({clause.text})", *(f"Machine == {quote(name)}" for name in names)])
    admit = set_negotiator(case.policy, f"Admit {listed(names)}", {"NEGOTIATOR_SLOT_CONSTRAINT": widened})
    mend = Fix(f"Make {listed(case.offers.machines(rows))} meet {quoted(clause)}", "machine owner")
    if not (when_empty := replace(clause, table=case.offers.empty).passing):
        return _ignores(case, "SLOT", _those(case, rows), clause, [admit, mend], blocked_if(for_good))
    reason = _ignores(case, "SLOT", _those(case, rows), clause, [admit], Outlook.WAITING)
    users = holders(case.offers, case.offers.claims_on(when_empty))
    return replace(reason, summary=f"{reason.summary} That will hold again as the jobs of {users} end.")


def _those(case: Case, rows: int) -> str:
    if _is_parallel(case):
        return f"nodes that it needs ({listed(case.offers.machines(rows))})"
    if case.usable:
        return f"all that has room for it ({listed(case.offers.machines(rows))})"
    return f"{the_machines(case.offers, rows)} that would take it"


@GATE.cause("negotiator-constraint")
def ignores_expiring_slots(case: Case) -> Reason | None:
    rows, knob = case.model.expiring, "NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD"
    if not (rows := rows and rows & case.kept_from(~case.model.considered)):
        return None
    notice, table = case.policy.shutdown_notice, case.offers.now
    rules = {text for name in SHUTDOWN_ATTRIBUTES if (text := table.column(name)[bits.first(rows)])}
    return Reason(
        blocked_if(not case.usable),
        f"The negotiator ignores {_those(case, rows)}: by {knob}, "
        f"it drops slots that will shut down within {duration(notice)}.",
        lambda: [
            f"{knob} = {number(notice)}",
            *(f"They shut down when {quoted(each, 200)}" for each in sorted(rules)),
        ],
        lambda: [set_negotiator(case.policy, "Match slots however soon they end", {knob: "0"})],
    )


@GATE.cause("negotiation-out-of-time")
def out_of_time(case: Case) -> Reason | None:
    if kind := next(iter(case.policy.no_time_for), ""):
        knob = f"NEGOTIATOR_MAX_TIME_PER_{kind}"
        fix = set_negotiator(case.policy, "Restore the default", {knob: str(_TIME_LIMITS[kind])})
        summary = f"{knob} is 0, which does not mean unlimited: every turn is over before it begins."
        return Reason(Outlook.BLOCKED, summary, fixes=lambda: [fix])
    if case.origin and case.origin.policy.no_time_for:
        return None
    for kind, name in (("SUBMITTER", case.job.submitter), ("SCHEDD", case.job.schedd)):
        if named_in_last_cycle(case, f"{kind}sOutOfTime", name):
            return _ran_out(case, kind, name)
    return None


def _ran_out(case: Case, kind: str, name: str) -> Reason:
    knob = f"NEGOTIATOR_MAX_TIME_PER_{kind}"
    seconds = case.policy.knobs.number(knob, _TIME_LIMITS[kind])
    return Reason(
        blocked_if(seconds < 1),
        f"In the last cycle the negotiator's time for {short_name(name)} ran out, "
        f"at {knob} = {number(seconds)} s.",
        lambda: [f"LastNegotiationCycle{kind.title()}sOutOfTime0 names {name}"],
        lambda: [
            Fix("Submit fewer distinct kinds of job", "user"),
            Fix("Allow more time", "admin", f"{knob} = {int(2 * seconds) + 1}", daemon="negotiator"),
        ],
    )
