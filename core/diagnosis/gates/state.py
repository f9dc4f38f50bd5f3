"""The job's own state: held, put off or resting."""

import math
from collections.abc import Iterator

from poolwatch.core.diagnosis import hold_codes, periodic
from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.phrases import amount, quoted
from poolwatch.core.diagnosis.remedies import edit_job, schedd_command, target
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.negotiation.requests import deferred_until
from poolwatch.core.pool.changes import ReleaseJob
from poolwatch.core.pool.expression import names_in, pretty
from poolwatch.core.pool.jobs import ACTIVE, Status, Universe
from poolwatch.core.text import date, duration, listed, number

GATE = Gate("Job")

_BY_REQUEST = (1, 15)
_SIZES = ("requestmemory", "memoryusage")
_FUTILE_RELEASES = 5
_TIME_LIMITS = {46: "AllowedJobDuration", 47: "AllowedExecuteDuration"}
_DAY = 86_400
_SPOOLING = 16
_LATEST_DEFERRAL = 1e11
_HEADROOM = 1.25
_SLOW_SPOOLING = 3600


@GATE.cause("spooling-input")
def spooling(case: Case) -> Reason | None:
    if case.job.status is not Status.HELD or case.ad.integer("HoldReasonCode") != _SPOOLING:
        return None
    began, waited = case.ad.number("StageInStart"), case.snapshot.now - case.since
    progress = f"Sending began at {date(began)}." if began else "Sending has not begun."
    return Reason(
        blocked_if(waited > (_SLOW_SPOOLING if began else 60)),
        f"It was submitted remotely {duration(waited)} ago, and is held until its input files are spooled.",
        lambda: [f"HoldReasonCode = {_SPOOLING}. {progress}"],
        lambda: [
            Fix("Let the submitting client finish; if it has died, remove the job and submit again", "user")
        ],
    )


@GATE.cause("held")
def held(case: Case) -> Reason | None:
    code = case.ad.integer("HoldReasonCode")
    if case.job.status is not Status.HELD or code == _SPOOLING:
        return None
    reason, meaning = case.ad.text("HoldReason", "no reason was given"), hold_codes.explain(code)
    # NumHolds goes up whenever the code is set, which one hold may do several times.
    counts = {name: case.ad.integer(name) for name in ("NumHolds", "NumShadowStarts")}
    policies, times = periodic.policies(case), min(counts.values())

    def evidence() -> Iterator[str]:
        yield f"HoldReason: {reason}"
        subcode = case.ad.integer("HoldReasonSubCode")
        yield f"HoldReasonCode = {code} ({meaning.name}), subcode {subcode}: {meaning.meaning}"
        repeats = (f"; {name} = {number(count)}" for name, count in counts.items() if times > 1)
        yield f"Held since {date(case.since)}{''.join(repeats)}"
        holding = periodic.holding(case)
        yield from (f"{name} = {quoted(text, 200)}" for name, text in holding.items())
        read = {name for text in holding.values() for name in names_in(text)}
        yield from periodic.figures(case, read | set(_SIZES if "memory" in reason.lower() else ()))
        for each in policies:
            if each.after is not None or each.action == "release":
                yield f"{each.name} = {quoted(each.text, 200)} {_prospect(each)}"

    def fixes() -> Iterator[Fix]:
        # What held it cannot be replayed, so a release is verified only where a person did the holding.
        changes = (ReleaseJob(case.key),) if code in _BY_REQUEST else ()
        release, used = schedd_command(case, "condor_release", target(case)), case.ad.number("MemoryUsage")
        if "memory" in reason.lower() and used > case.ad.number("RequestMemory", used):
            more = math.ceil(_HEADROOM * used)
            edit = schedd_command(case, "condor_qedit", target(case), "RequestMemory", str(more))
            text = f"Ask for {amount('Memory', more)}, a quarter more than it was seen to use, and release it"
            yield Fix(text, "user", f"{edit} && {release}")
        if "PeriodicHold" in periodic.holding(case) and "OnExitHold" not in reason:
            edit = schedd_command(case, "condor_qedit", target(case), "PeriodicHold", "false")
            yield Fix(
                "If its periodic_hold is at fault, drop that and release it", "user", f"{edit} && {release}"
            )
        if allowed := case.ad.integer(name := _TIME_LIMITS.get(code, "")):
            edit = schedd_command(case, "condor_qedit", target(case), name, str(max(2 * allowed, _DAY)))
            text = f"Raise {name} from {duration(allowed)} to what the run takes, then release it"
            yield Fix(text, "user", f"{edit} && {release}")
        else:
            yield Fix(meaning.mend, "user", release, changes=changes)

    if (due := periodic.first_to_act(policies)) is None:
        return Reason(Outlook.BLOCKED, f"It is held: {_both_ends(reason)}", evidence, fixes)
    again = f" again, after {counts['NumShadowStarts']} tries" if times >= _FUTILE_RELEASES else ""
    summary = f"It is held{again}, and {due.name} will {due.action} it {due.when}: {_both_ends(reason)}"
    return Reason(blocked_if(again or due.action == "remove"), summary, evidence, fixes)


def _prospect(policy: periodic.Periodic) -> str:
    if not policy.known:
        return "could not be checked"
    return "does not come true within a week" if policy.after is None else f"comes true {policy.when}"


def _both_ends(reason: str) -> str:
    """The error that matters tends to come last."""
    return (
        reason
        if len(reason) <= 220
        else f"{reason[:70].rpartition(' ')[0]} … {reason[-150:].partition(' ')[2]}"
    )


@GATE.cause("deferred")
def deferred(case: Case) -> Reason | None:
    when, now = case.ad.number("DeferralTime"), case.snapshot.now
    if when <= now or (case.job.status is Status.IDLE and deferred_until(case.ad) <= now):
        return None

    def evidence() -> Iterator[str]:
        yield f"DeferralTime = {date(when)}"
        yield f"It looks for a slot from {date(deferred_until(case.ad))}, by DeferralPrepTime"
        if cron := [
            f"{case.ad.spelling(n)} = {pretty(case.ad[n])}"
            for n in ("cronminute", "cronhour", "crondayofmonth", "cronmonth", "crondayofweek")
            if n in case.ad
        ]:
            yield f"It runs on a schedule: {listed(cron, 5)}"

    def fixes() -> Iterator[Fix]:
        if case.job.status is Status.IDLE:
            yield edit_job(case, "Let it start now", {"DeferralTime": "time()", "DeferralWindow": "86400"})

    if when > _LATEST_DEFERRAL:
        summary = (
            f"Its deferral_time of {number(when)} is thousands of years off. "
            f"It counts seconds; read as milliseconds it is {date(when / 1000)}."
        )
        return Reason(Outlook.BLOCKED, summary, fixes=fixes)
    summary = f"It asked to start at {date(when)}, in {duration(when - now)}."
    return Reason(Outlook.WAITING, summary, evidence, fixes)


@GATE.cause("cooling-down")
def cooling_down(case: Case) -> Reason | None:
    until = case.ad.number("JobCoolDownExpiration")
    if until <= case.snapshot.now or case.job.status in ACTIVE:
        return None
    on_the_schedd, code = case.job.universe == Universe.SCHEDULER, case.ad.integer("ExitCode")
    end = f"exited with code {code}" if code else "was interrupted or could not start"

    def evidence() -> Iterator[str]:
        yield f"JobCoolDownExpiration = {date(until)}"
        knob = "SCHEDULER_UNIVERSE_COOL_DOWN_DURATION" if on_the_schedd else "SYSTEM_ON_VACATE_COOL_DOWN"
        if policy := case.point.knobs.text(knob, "300" * on_the_schedd):
            yield f"{knob} = {policy}"
        if reason := case.ad.text("VacateReason"):
            yield f"Its last run ended with: {reason}"

    # The schedd looks at the job again only when it sorts its queue, which setting JobPrio forces.
    edits = {"JobCoolDownExpiration": "0", "JobPrio": str(case.ad.integer("JobPrio") + 1)}
    return Reason(
        Outlook.WAITING,
        f"Its last run {end if on_the_schedd else 'was interrupted'}, "
        f"so the schedd rests it for {duration(until - case.snapshot.now)} more.",
        evidence,
        lambda: [edit_job(case, "End the rest now", edits)],
    )
