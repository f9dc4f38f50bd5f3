"""Take a case through the gates that its universe and state lead to."""

import shlex
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Obstacle, Reason
from poolwatch.core.diagnosis.clock import matches_after
from poolwatch.core.diagnosis.gates import (
    claiming,
    crowding,
    dag,
    factory,
    fair_share,
    flocking,
    full,
    limits,
    local,
    looping,
    machines,
    negotiator,
    odd_requests,
    parallel,
    parallel_nodes,
    preemption,
    quota,
    refusing,
    requirements,
    schedd,
    sizes,
    starting,
    state,
)
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.pool.daemons import daemons
from poolwatch.core.pool.jobs import ACTIVE, Status, Universe
from poolwatch.core.text import duration

_STATE = (dag.GATE, factory.GATE, state.GATE)
_UNSUITED = (machines.ABSENCE, odd_requests.GATE, sizes.GATE, requirements.GATE)
_MATCHING = (*_UNSUITED, machines.GATE, refusing.GATE)
_ACCOUNTING = (crowding.GATE, limits.GATE, quota.GATE, fair_share.GATE, preemption.GATE, full.GATE)


def _meet(case: Case, gates: Iterable[Gate]) -> list[Obstacle]:
    found: dict[str, Obstacle] = {}
    for gate in gates:
        if gate.applies(case):
            for slug, cause in gate.causes:
                if slug not in found and (reason := cause(case)):
                    found[slug] = Obstacle(gate.title, slug, _behind_others(case, reason))
    return list(found.values())


def _behind_others(case: Case, reason: Reason) -> Reason:
    if not reason.waits_for or reason.outlook is not Outlook.WAITING:
        return reason
    listed = daemons(case.snapshot)
    other_ways = listed.routers or len(listed.negotiators) > 1
    judged = (Status.HELD,) if other_ways else (Status.HELD, Status.IDLE)
    blocks = []
    for job in reason.waits_for:
        other = Case(case.snapshot, case.forecast, job)
        found = obstacles(other) if job.status in judged and not other.problem else []
        if not (block := next((each for each in found if each.reason.outlook is Outlook.BLOCKED), None)):
            return reason
        blocks.append(block)
    first = reason.waits_for[0]
    fix = Fix(f"Get job {first.id} started", "user", shlex.join(["poolwatch", "why", first.key]))
    summary = f"{reason.summary} It waits for job {first.id}, which is blocked: {blocks[0].reason.summary}"
    return Reason(Outlook.BLOCKED, summary, reason.evidence, lambda: [fix, *reason.fixes()])


def runs_locally(case: Case) -> bool:
    return case.job.universe in (Universe.LOCAL, Universe.SCHEDULER)


def obstacles(case: Case) -> list[Obstacle]:
    """The binding one first. A job with nothing in its way has one whose outlook is `starting`."""
    job = case.job
    if job.status in ACTIVE:
        return _meet(case, [*_STATE, looping.GATE, starting.RUNNING])
    if job.status not in (Status.IDLE, Status.HELD):
        return []
    if job.universe == Universe.GRID:
        return _meet(case, _STATE)
    if runs_locally(case):
        return _meet(case, [*_STATE, local.GATE]) or _meet(case, [local.START])
    if job.universe == Universe.PARALLEL:
        gates = [
            *_STATE,
            negotiator.GATE,
            *_UNSUITED,
            parallel_nodes.GATE,
            parallel.GATE,
            limits.PARALLEL,
            quota.PARALLEL,
            looping.GATE,
        ]
        return _meet(case, gates) or _meet(case, [parallel.NEXT_CYCLE])
    if case.won:
        return _meet(case, [*_STATE, preemption.WON])
    matching = [flocking.GATE] if flocking.suitable(case) else [*_MATCHING, *_ACCOUNTING]
    # A job that fails at every start is often caught between two, with its own slot not yet given back.
    found = _meet(case, [*_STATE, looping.GATE, schedd.GATE, negotiator.GATE, *matching])
    if found and not case.able and found[0].gate == "Matching" and found[0].cause != "draining":
        found[0] = replace(found[0], reason=machines.with_the_unseen(case, found[0].reason))
    if found and not case.able and (wait := matches_after(case)):
        return [_passing(each, wait) if each.gate == "Matching" else each for each in found]
    return found or _meet(case, [claiming.GATE]) or _meet(case, [starting.NEXT_CYCLE, fair_share.LAST_RESORT])


def _passing(obstacle: Obstacle, wait: float) -> Obstacle:
    summary = f"For now: {obstacle.reason.summary} A test of the clock lets it match in {duration(wait)}."
    return replace(obstacle, reason=replace(obstacle.reason, outlook=Outlook.WAITING, summary=summary))


def unchecked(case: Case) -> Iterator[str]:
    """What bears on the answer and could not be read, or is not modelled."""
    if case.job.status not in (Status.IDLE, Status.HELD):
        return
    yield from schedd.unchecked(case)
    if runs_locally(case) or case.job.universe == Universe.GRID:
        return
    for gate in (negotiator, flocking, machines, parallel):
        yield from gate.unchecked(case)
    for point in case.model.points.values():
        if point is not case.point and point.queue.reading.error:
            yield f"the competing jobs of {point.name}: {point.queue.reading.error}"
