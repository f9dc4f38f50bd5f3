"""The schedd's own limits and policy. None of them leaves a reason in the job."""

import re
from collections.abc import Iterator
from dataclasses import replace

from poolwatch.core.diagnosis import job_edits
from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.clock import by_waiting, holds_after
from poolwatch.core.diagnosis.demands import Demand
from poolwatch.core.diagnosis.origins import behind
from poolwatch.core.diagnosis.phrases import machines, most_common, policy_of, quoted
from poolwatch.core.diagnosis.remedies import edit_job, pool_command, schedd_command, set_schedd
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching.reach import NO_JOB, Side, Subject
from poolwatch.core.matching.structure import parse
from poolwatch.core.matching.table import Table
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.negotiation.access import Cap
from poolwatch.core.pool.expression import literal, quote
from poolwatch.core.pool.jobs import Status
from poolwatch.core.text import duration, listed, number, plural, short_name, size

GATE = Gate("Schedd")

_RUNNING = re.compile(r"(?i)\b(owner|schedd)\.\w*(running|shadows|transfer|dutycycle)\w*")


def describe(case: Case) -> str:
    cap = case.point.cap
    limit = f" of {number(cap.most)}" if cap.most < float("inf") and not _shutting_down(case) else ""
    return f"{cap.name} runs {number(cap.running)}{limit} jobs"


def unchecked(case: Case) -> Iterator[str]:
    point = case.point
    if point.queue.reading.stale:
        yield f"the present queue of {point.name}: {point.queue.reading.error}"
    if point.knobs.reading.absent:
        yield f"the settings of {point.name}, START_VANILLA_UNIVERSE among them: {point.knobs.reading.error}"
    user = case.ad.get("user")
    if (
        point.records.error
        and point.records.absent
        and any(job.ad.get("user") == user for job in point.active)
    ):
        yield f"the limits that {point.name} sets on users and projects: {point.records.error}"


def _shutting_down(case: Case) -> bool:
    """A schedd that is told to stop sets its own limit to 0, whatever the setting says."""
    point = (case.origin or case).point
    return point.ad.number("MaxJobsRunning", 1) == 0 < point.knobs.number("MAX_JOBS_RUNNING", 0)


@GATE.cause("max-jobs-running")
def shutting_down(case: Case) -> Reason | None:
    if not _shutting_down(case):
        return None
    point = case.point
    command = pool_command(case, "condor_on", "-name", point.ad.text("Machine"), "-daemon", "schedd")
    return Reason(
        Outlook.BLOCKED,
        f"{point.name} is shutting down, and starts no more jobs: it runs {number(point.cap.running)} still.",
        lambda: [f"It advertises MaxJobsRunning = 0, though MAX_JOBS_RUNNING = {number(point.cap.most)}"],
        lambda: [Fix("Once its running jobs have ended and it has exited, start it again", "admin", command)],
    )


@GATE.cause("max-jobs-running")
def max_jobs_running(case: Case) -> Reason | None:
    # Pending claims count too, so the replay may use up the last of the room on other jobs.
    taken = case.forecast.next.closing.started if case.waits and case.free else {}
    cap = next((cap for cap in case.point.caps(case.job) if cap.room <= taken.get(cap, 0)), None)
    if cap is None:
        return None
    own = cap.kind == "schedd"
    who = cap.name if own else f"On {cap.schedd}, {cap.kind} {short_name(cap.name)}"
    knob = case.point.knobs.set_as("MAX_JOBS_RUNNING") if own else f"MaxJobsRunning in the {cap.kind} record"
    runs = f"runs {plural(cap.running, 'job')}" + (
        f" and is about to start {number(cap.room)}" if cap.room > 0 else ""
    )
    text = case.point.knobs.text("MAX_JOBS_RUNNING") if own else ""
    formula = f"{quoted(text, 200)} = " if text and literal(text) is None else ""
    return Reason(
        blocked_if(cap.most <= 0),
        f"{who} {runs}, all that {knob} allows.",
        lambda: [f"{knob} = {formula}{number(cap.most)}; {number(cap.running)} running", *_spare(case)],
        lambda: [[_raise_cap(case, cap, more) for more in (case.job.count, *_all_waiting(case, cap))]],
    )


def _spare(case: Case) -> Iterator[str]:
    if case.free:
        yield f"With room for it now: {machines(case.offers, case.free)}"


def _all_waiting(case: Case, cap: Cap) -> Iterator[int]:
    counts = (job.count for job in case.point.queue.sets if job.status is Status.IDLE)
    idle = case.point.remember(_all_waiting, lambda: sum(counts))
    if cap.kind == "schedd" and case.free and idle > case.job.count:
        yield idle


def _raise_cap(case: Case, cap: Cap, more: int) -> Fix:
    most = int(max(cap.running, cap.most) + more)
    if cap.kind == "schedd":
        return set_schedd(case, f"Let {cap.name} run {plural(most, 'job')}", {"MAX_JOBS_RUNNING": str(most)})
    record = ["-project", cap.name] if cap.kind == "project" else [cap.name]
    command = schedd_command(case, "condor_qusers", "-edit", *record, f"MaxJobsRunning={most}")
    return Fix(f"Let {short_name(cap.name)} run {plural(most, 'job')}", "admin", command)


@GATE.cause("schedd-start-policy")
def start_policy(case: Case) -> Reason | None:
    veto = case.request.profile.veto
    if not veto or not case.working:
        return None
    clause = Clause.of(case.offers.empty, veto, Side.JOB, case.subject, case.working)
    if not (rows := case.kept_from(clause.failing)):
        return None
    clause, which = clause.on(rows), "the machines that have room" if case.usable else "every match"
    leaves, policy = most_common(clause.culprits()), case.point.start_policy
    at_rest, wait = clause.part(parse(_as_veto(case, _RUNNING.sub("0", policy)))), holds_after(clause)
    needs = _as_written(Demand.of(clause).text)
    # In the veto the counters are bare numbers, which would tell the reader nothing.
    if counters := dict.fromkeys(match[0] for match in _RUNNING.finditer(policy)):
        figures = "; ".join(f"{name} = {_as_veto(case, name)}" for name in counters)
        needs, leaves = f"{quoted(policy, 200)}, but {figures}", [leaf for leaf in leaves if leaf.attributes]
    exempt = {"START_VANILLA_UNIVERSE": f"({policy}) || JOB.Owner == {quote(case.ad.text('Owner'))}"}

    def evidence() -> Iterator[str]:
        yield f"START_VANILLA_UNIVERSE = {policy}"
        for leaf in leaves[:4]:
            yield _as_written(f"{quoted(leaf, 160)} fails: {leaf.facts() or 'as counted now'}")
        yield from behind(case, leaves[:4])

    def fixes() -> Iterator[Fix]:
        yield from job_edits.set_values(case, leaves)
        yield set_schedd(case, f"Exempt the user {case.ad.text('Owner')} from the policy", exempt)

    return Reason(
        blocked_if(not (case.usable or at_rest.passing or wait)),
        f"The schedd {case.point.name} vetoes {which} for it: "
        f"START_VANILLA_UNIVERSE needs {needs}.{by_waiting(wait)}",
        evidence,
        fixes,
    )


def _as_veto(case: Case, policy: str) -> str:
    knobs = case.point.knobs.with_value("START_VANILLA_UNIVERSE", policy)
    return replace(case.point, knobs=knobs).veto(case.job)


def _as_written(text: str) -> str:
    """The replay holds the policy with the names that a match gives to its two ads."""
    return re.sub(r"\bTARGET\.", "SLOT.", re.sub(r"\bMY\.", "JOB.", text))


@GATE.cause("schedd-overloaded")
def curbed(case: Case) -> Reason | None:
    point = case.point
    if not point.curbed:
        return None
    clause = Clause.of(Table.of([point.ad], case.snapshot.now), point.curb, Side.SLOT, NO_JOB, 1)
    return Reason(
        blocked_if(not clause.attributes),
        f"{point.name} declines all matches, because CURB_MATCHMAKING is true: "
        f"{clause.facts() or 'it is set so'}.",
        lambda: [f"CURB_MATCHMAKING = {quoted(point.curb, 300)}"],
        lambda: [
            Fix("Shed load on the schedd: fewer queries, short jobs or transfers", "admin"),
            set_schedd(case, "Accept matches whatever the load", {"CURB_MATCHMAKING": "false"}),
        ],
    )


@GATE.cause("schedd-overloaded")
def short_of_swap(case: Case) -> Reason | None:
    point = case.point
    if not (reserved := point.knobs.number("RESERVED_SWAP", 0)):
        return None
    # In KB, and 0 until the schedd has first negotiated.
    left, shadow = point.ad.number("VirtualMemory"), point.knobs.number("SHADOW_SIZE_ESTIMATE", 800)
    if not point.ad.flag("ScheddSwapExhausted") and not 0 < left < 1024 * reserved + shadow:
        return None
    return Reason(
        blocked_if(not point.active),
        f"{point.name} declines all matches: it has {size(left / 1024)} of memory and swap free, "
        f"and RESERVED_SWAP keeps back {size(reserved)}.",
        lambda: [
            f"RESERVED_SWAP = {number(reserved)} MB; each shadow is taken to need {number(shadow)} KB more"
        ],
        lambda: [set_schedd(case, "Reserve no swap, as by default", {"RESERVED_SWAP": "0"})],
    )


@GATE.cause("schedd-overloaded")
def uploads_backed_up(case: Case) -> Reason | None:
    point, knob = case.point, "MAX_CONCURRENT_UPLOADS_PER_USER"
    queued = point.queued_transfers.get(case.job.submitter)
    if not queued or not point.knobs.flag("SCHEDD_ENABLE_PER_USER_MATCH_LIMITS", True):
        return None
    most = int(point.knobs.number(knob, 0))
    if not 0 < most <= queued:
        return None
    return Reason(
        Outlook.WAITING,
        f"{short_name(case.job.submitter)} has {plural(queued, 'job')} waiting to transfer input, "
        f"so {point.name} asks for no more slots.",
        lambda: [f"{knob} = {number(most)}"],
        lambda: [set_schedd(case, "Let one user queue more transfers", {knob: str(2 * queued)})],
    )


@GATE.cause("schedd-overloaded")
def paced(case: Case) -> Reason | None:
    paces = case.point.start_delay or case.point.delaying
    return slow_starts(case, "A slot is claimed for it") if paces and _has_idle_claims(case) else None


def slow_starts(case: Case, opening: str) -> Reason | None:
    """A schedd has one queue of starts, which pauses by its own setting or by that of the last job."""
    point, knobs = case.point, case.point.knobs
    delaying = point.delaying
    asked = delaying.ad.number("NextJobStartDelay") if delaying else 0
    pause = min(asked, knobs.number("MAX_NEXT_JOB_START_DELAY", 600) or asked)
    if delaying and pause > point.start_delay:
        return Reason(
            Outlook.WAITING,
            f"{opening}: {point.name} starts no job, whoever owns it, for {duration(pause)} after each of "
            f"{short_name(delaying.submitter)}'s that has next_job_start_delay.",
            lambda: [f"NextJobStartDelay = {number(asked)} in job {delaying.id}"],
            lambda: [
                Fix(
                    "Cap such pauses. The one under way ends only in its time, or when the schedd restarts",
                    "admin",
                    "MAX_NEXT_JOB_START_DELAY = 1",
                    daemon="schedd",
                )
            ],
        )
    delay, count = point.start_delay, max(1, knobs.number("JOB_START_COUNT", 1))
    if not delay:
        return None
    return Reason(
        Outlook.WAITING,
        f"{opening}: {point.name} starts only {plural(count, 'job')} every {duration(delay)}.",
        lambda: [f"JOB_START_DELAY = {number(delay)}; JOB_START_COUNT = {number(count)}"],
        lambda: [Fix("Start jobs without a pause", "admin", "JOB_START_DELAY = 0", daemon="schedd")],
    )


def _has_idle_claims(case: Case) -> bool:
    offers = case.offers
    idle = Clause.of(offers.held, 'MY.Activity == "Idle"', Side.SLOT, NO_JOB, offers.claims_on(case.usable))
    return bool(idle.passing & offers.by_holder.get(case.job.submitter, 0))


@GATE.cause("start-rejects-job")
def withholds_attributes(case: Case) -> Reason | None:
    """The negotiator is sent only the attributes that the schedd holds to be significant."""
    knob, hidden = case.point.withheld(case.request.profile.ad)
    if not hidden or not case.usable:
        return None
    seen = Subject({name: text for name, text in case.subject.ad.items() if name not in hidden})
    fit = case.offers.fit(seen)
    ever = (fit.empty | fit.now) & case.usable
    if fit.now & case.free if case.free else ever:
        return None
    policy = Clause.of(
        case.offers.empty, "MY.Requirements", Side.SLOT, seen, (case.free or case.usable) & ~ever
    )
    leaves = most_common(policy.culprits())
    spelled = {name.node.name: name.node.spelling for leaf in leaves for name in leaf.names()}
    read = [spelled.get(name, name) for name in sorted(hidden.intersection(policy.job_attributes))]
    if not leaves or not read:
        return None
    mentions = "".join(f" && (MY.{name} is MY.{name})" for name in read)
    edits = {"Requirements": f"({case.ad.expression('Requirements')}){mentions}"}
    return Reason(
        blocked_if(not ever),
        f"{case.point.name} does not tell the negotiator the job's {listed(read)}, because of {knob}, "
        f"so there {policy_of(leaves[0])} fails: it needs {Demand.of(policy, leaves[0]).text}.",
        lambda: [
            f"{knob} = {case.point.knobs.text(knob)}",
            *(f"The job has {name} = {quoted(case.ad.expression(name))}" for name in read),
        ],
        lambda: [
            edit_job(case, f"Mention {listed(read)} in Requirements, which gets it sent", edits),
            Fix(f"Correct {knob}, and restart the schedd", "admin"),
        ],
    )
