"""A job that starts again and again: it fails to start, is evicted at once, or ends and is requeued."""

import re
from collections.abc import Iterator

from poolwatch.core.diagnosis import periodic
from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.mismatch import Terms
from poolwatch.core.diagnosis.phrases import quoted
from poolwatch.core.diagnosis.remedies import edit_job, unreplayable
from poolwatch.core.diagnosis.results import Fix, Outlook, Who
from poolwatch.core.matching import bits
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.expression import names_in, pretty, quote
from poolwatch.core.pool.jobs import Status
from poolwatch.core.pool.knobs import knobs
from poolwatch.core.text import number, plural

_FEWEST_TRIES = 3
_QUICK = 300
# Vacate codes that mean a failure to start or stay in touch, as against an eviction.
_FAILURES = frozenset({1002, 1003, 1005, 1006, 1007, 1008, 1012, 1020, 1021, 1024, *range(1026, 1037)})
_EVICTIONS: dict[str, tuple[str, str, Who]] = {
    "JobPolicyVacate": ("its own periodic_vacate evicts it", "Change its periodic_vacate", "user"),
    "SystemPolicyVacate": ("the schedd's SYSTEM_PERIODIC_VACATE evicts it", "Change that policy", "admin"),
    "StartdPreemptExpression": (
        "the machine's PREEMPT policy evicts it",
        "Change PREEMPT, or what it reads in the job",
        "machine owner",
    ),
}


def _loops(case: Case) -> bool:
    """Its last try was short, and so were those before."""
    ad, now = case.ad, case.snapshot.now
    tries = ad.integer("NumShadowStarts")
    idle = case.job.status is Status.IDLE
    never_ran = idle and not ad.integer("NumJobStarts")
    if tries < _FEWEST_TRIES - never_ran or case.job.status is Status.HELD:
        return False
    code, pace = ad.integer("VacateReasonCode"), (now - ad.number("QDate")) / tries
    began = ad.number("JobCurrentStartDate") or ad.number("LastMatchTime")
    lasted = (case.since if idle else now) - began
    unstarted = tries - ad.integer("NumJobStarts") >= _FEWEST_TRIES - 1
    repeats = (
        code in _FAILURES or unstarted or (pace < _QUICK and (not code or _commonest_end(case) in _EVICTIONS))
    )
    return repeats and lasted <= _QUICK and (idle or lasted <= max(10, 3 * pace))


GATE = Gate("Start", applies=_loops)


def last_failure(case: Case) -> str:
    """One failure is no loop yet, but it is worth a sentence."""
    if case.ad.integer("VacateReasonCode") not in _FAILURES or not case.ad.text("VacateReason"):
        return ""
    host = case.ad.text("LastRemoteHost").rpartition("@")[2]
    return (
        f" Its last try{f', on {host},' if host else ''} failed: {case.ad.text('VacateReason').rstrip('.')}."
    )


def _commonest_end(case: Case) -> str:
    counts = re.findall(r"(\w+) = (\d{1,9})\b", case.ad.expression("NumVacatesByReason"))
    name: str = max(counts, key=lambda each: int(each[1]), default=("", ""))[0]
    return name


def _counts(case: Case) -> Iterator[str]:
    ad = case.ad
    yield "; ".join(f"{name} = {number(ad.integer(name))}" for name in ("NumShadowStarts", "NumJobStarts"))
    if "numvacatesbyreason" in ad:
        yield f"NumVacatesByReason = {pretty(ad['numvacatesbyreason'])}"


def _evicting(case: Case, end: str, host: str) -> Iterator[str]:
    policies, unrecorded = {}, not end and case.ad.integer("NumJobStarts") > 1
    if end == "JobPolicyVacate":
        policies = {"PeriodicVacate": case.ad.expression("PeriodicVacate")}
    elif end == "SystemPolicyVacate":
        policies = periodic.vacating(case)
    elif (end in _EVICTIONS or unrecorded) and (rows := case.offers.rows_of(host)):
        startd = Daemon.of(case.offers.slots[bits.first(rows)].own)
        policies = {"PREEMPT": knobs(case.snapshot, "startd", startd).text("PREEMPT")}
    doubt = "The schedd does not record why. The machine has " * unrecorded
    yield from (f"{doubt}{name} = {quoted(text, 300)}" for name, text in policies.items() if names_in(text))
    yield from periodic.figures(case, (name for text in policies.values() for name in names_in(text)))


@GATE.cause("start-failure-loop")
def requeued(case: Case) -> Reason | None:
    ad = case.ad
    ends = ad.integer("NumJobCompletions")
    if 2 * ends < ad.integer("NumShadowStarts"):
        return None
    how = (
        f"signal {ad.integer('ExitSignal')}" if ad.flag("ExitBySignal") else f"code {ad.integer('ExitCode')}"
    )
    left = ad.integer("JobMaxRetries") + 1 - ends if "jobmaxretries" in ad else 0
    rule = f"max_retries gives it {plural(left, 'more try', 'more tries')}" if left > 0 else ""
    return Reason(
        blocked_if(left <= 0),
        f"It runs, soon exits with {how}, and is put back in the queue, {plural(ends, 'time')} so far: "
        f"{rule or 'its on_exit_remove is not true'}.",
        lambda: [f"OnExitRemove = {quoted(ad.expression('OnExitRemove'), 200)}", *_counts(case)],
        lambda: [Fix("Read its output and mend the program, or change on_exit_remove", "user")],
    )


@GATE.cause("start-failure-loop")
def failure_loop(case: Case) -> Reason:
    ad, end = case.ad, _commonest_end(case)
    host = (ad.text("LastRemoteHost") or ad.text("RemoteHost")).rpartition("@")[2]
    why, advice, who = _EVICTIONS.get(end) or (
        ad.text("VacateReason"),
        f"Read the job's event log, and StarterLog on {host or 'the machine'}",
        "machine owner",
    )
    if end == "ReconnectFailed":
        why = f"the starter there dies or cannot be reached ({why})"
        advice = f"Read StartLog and StarterLog on {host or 'the machine'}, and see that its STARTER runs"
    if why == "Shadow Exception":  # A machine's errors come with its name.
        why, who = f"its shadow on {case.job.schedd} dies", "admin"
        advice = (
            f"Read SchedLog and ShadowLog on {case.job.schedd}; if the shadow logs nothing, see SHADOW_LOG"
        )

    def fixes() -> Iterator[Fix]:
        yield Fix(advice, who)
        if (
            host
            and who == "machine owner"
            and case.offers.slots
            and set(case.offers.machines(case.usable)) - {host}
        ):
            avoiding = f"({Terms.of(case).text}) && TARGET.Machine != {quote(host)}"
            yield unreplayable(edit_job(case, f"Keep it off {host}", {"Requirements": avoiding}))

    where = f", last on {host}" if host else ""
    outcome = "comes straight back" if ad.integer("NumJobStarts") else "each start failed"
    summary = (
        f"It has been started {number(ad.integer('NumShadowStarts'))} times and {outcome}"
        f"{where}{f': {why}' if why else ''}."
    )
    return Reason(Outlook.BLOCKED, summary, lambda: [*_evicting(case, end, host), *_counts(case)], fixes)
