"""Fixes before they are verified: a change to replay, and the command or settings that make it for real."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec.structs import replace

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.results import Fix, Who
from poolwatch.core.matching import bits
from poolwatch.core.negotiation.offers import slots_where
from poolwatch.core.negotiation.policy import Policy
from poolwatch.core.pool.changes import Change, EditJob, EditSlots, SetAccount, SetKnob
from poolwatch.core.pool.expression import pretty
from poolwatch.core.pool.knobs import Knobs
from poolwatch.core.text import listed


def pool_command(case: Case, tool: str, *arguments: str) -> str:
    collector = case.snapshot.collector.replace(",", " ").split()[0]
    return shlex.join([tool, "-pool", collector, *arguments])


def schedd_command(case: Case, tool: str, *arguments: str) -> str:
    return pool_command(case, tool, "-name", case.job.schedd, *arguments)


def target(case: Case) -> str:
    """The whole cluster if this job is yet to be made, or is the first and all are alike."""
    job = case.job
    if "procid" not in job.ad:
        return str(job.cluster)
    alike = len(case.point.queue.by_cluster.get(job.cluster, ())) == 1
    return str(job.cluster) if alike and job.count > 1 and not case.place else case.id


def edit_job(case: Case, text: str, edits: Mapping[str, str], who: Who = "user") -> Fix:
    if _guarded(case, "IMMUTABLE", edits):
        return Fix(f"{text}, in a new submission: IMMUTABLE_JOB_ATTRS forbids the edit", who)
    who = "admin" if _guarded(case, "PROTECTED", edits) else who
    pairs = [word for name, expression in edits.items() for word in (name, _bracketed(pretty(expression)))]
    changes = tuple(EditJob(case.key, name, expression) for name, expression in edits.items())
    return Fix(text, who, schedd_command(case, "condor_qedit", target(case), *pairs), changes=changes)


def _guarded(case: Case, kind: str, names: Iterable[str]) -> bool:
    guarded = set(map(str.lower, case.point.knobs.words(f"{kind}_JOB_ATTRS")))
    return not guarded.isdisjoint(map(str.lower, names))


def unreplayable(fix: Fix) -> Fix:
    """For a change whose outcome depends on something that the replay cannot see."""
    return replace(fix, changes=())


def _bracketed(expression: str) -> str:
    """A leading minus would be read as an option."""
    return f"({expression})" if expression.startswith("-") else expression


def setting(value: str) -> str:
    """An expression as the value of a knob: on one line, and with no macro to expand."""
    return pretty(value).replace("\n", " ").replace("$", "$(DOLLAR)")


def _lines(knobs: Knobs, settings: Mapping[str, str]) -> str:
    return "\n".join(f"{knobs.set_as(name)} = {setting(value)}".strip() for name, value in settings.items())


def set_negotiator(policy: Policy, text: str, settings: Mapping[str, str]) -> Fix:
    changes = tuple(SetKnob(name, value) for name, value in settings.items())
    return Fix(text, "admin", _lines(policy.knobs, settings), daemon="negotiator", changes=changes)


def set_schedd(case: Case, text: str, settings: Mapping[str, str]) -> Fix:
    changes = tuple(SetKnob(name, value, case.job.schedd) for name, value in settings.items())
    return Fix(text, "admin", _lines(case.point.knobs, settings), daemon="schedd", changes=changes)


def slot_names(case: Case, rows: int) -> tuple[str, ...]:
    return tuple(case.offers.slots[row].name for row in bits.rows(rows))


def edit_slots(case: Case, rows: int, edits: Mapping[str, str]) -> tuple[Change, ...]:
    return tuple(EditSlots(slot_names(case, rows), name, expression) for name, expression in edits.items())


def set_startds(case: Case, text: str, rows: int, lines: str, edits: Mapping[str, str]) -> Fix:
    """`lines` are the settings that bring about `edits` in the ads of these slots."""
    return Fix(text, "machine owner", lines, daemon="startd", changes=edit_slots(case, rows, edits))


def widen_start(case: Case, text: str, row: int, among: int, exempt: str) -> Fix:
    """For those slots whose START is that of `row`. A slot type's own START hides the machine's."""
    offers, starts = case.offers, case.offers.now.column("start")
    policy, kind = starts[row] or "true", offers.slots[row].own.integer("SlotTypeID")
    alike, widened = among & starts.equal_to(policy), f"({exempt}) || ({policy})"
    line = f"START = ({setting(exempt)}) || ($(START))"
    if kind > 0 and offers.rows_of(offers.slots[row].machine) & ~starts.equal_to(policy):
        line = f"SLOT_TYPE_{kind}_START = {setting(widened)}"
        alike &= slots_where(offers.now, f"MY.SlotTypeID == {kind}")
    return set_startds(case, f"{text} on {listed(offers.machines(alike))}", alike, line, {"Start": widened})


def set_account(case: Case, text: str, field: Literal["factor", "ceiling"], value: int) -> Fix:
    command = pool_command(case, "condor_userprio", f"-set{field}", case.job.submitter, str(value))
    return Fix(text, "admin", command, changes=(SetAccount(case.job.submitter, field, value),))
