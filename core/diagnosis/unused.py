"""The question from the machines' side: why free cores go unused, and who could run there."""

from collections import Counter
from collections.abc import Iterator
from itertools import compress

from poolwatch.core.diagnosis.phrases import amounts_of, machine_link, machines, most_common, quoted, traced
from poolwatch.core.diagnosis.refusals import Refusals
from poolwatch.core.diagnosis.results import Outlook
from poolwatch.core.diagnosis.why import prepare, verdicts_and_room
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.matching import bits
from poolwatch.core.matching.reach import NO_JOB, Side
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.negotiation.model import Model
from poolwatch.core.negotiation.offers import amounts, slots_where
from poolwatch.core.negotiation.requests import Request
from poolwatch.core.pool.jobs import Status
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.report import Line, Link, Mark, Section
from poolwatch.core.text import number, plural, short_name

_MOST_LINES = 12
_MOST_KEYS = 200


def _idle(model: Model) -> list[Request]:
    return [
        request for job, request in model.requests.items() if job.status is Status.IDLE and not request.routed
    ]


def _reasons(snapshot: Snapshot) -> Iterator[tuple[int, str, Mark]]:
    """Sets of slots. One that is in several counts under the first."""
    forecasts = prepare(snapshot)
    model = forecasts[0].model
    offers, now = model.offers, model.offers.now
    yield offers.offline, "asleep or switched off", Mark.NONE
    yield offers.draining, "being drained", Mark.NONE
    yield offers.closing, "on machines that are shutting down", Mark.NONE
    refusals = Refusals(offers, NO_JOB, now.everything)
    for leaf in refusals.closing_leaves():
        yield leaf.among, f"on machines that refuse every job: {traced(leaf)}", Mark.FAIL
    yield refusals.of_all, "on machines that refuse every job", Mark.FAIL
    ignored = now.everything
    for forecast in forecasts:
        ignored &= ~forecast.model.supply.visible
    yield ignored, "hidden from the negotiator by NEGOTIATOR_SLOT_CONSTRAINT", Mark.FAIL
    by_cause: dict[tuple[bool, str], int] = {}
    for verdict, room in verdicts_and_room(snapshot).values():
        key = verdict.outlook is not Outlook.STARTING, verdict.cause
        by_cause[key] = by_cause.get(key, 0) | room
    for (stuck, cause), rows in sorted(by_cause.items(), key=lambda each: (each[0][0], -each[1].bit_count())):
        yield (
            (rows, f"wanted by jobs that are kept off by {cause}", Mark.FAIL)
            if stuck
            else (rows, "on offer in the next cycle", Mark.PASS)
        )
    if not (idle := _idle(model)):
        yield now.everything, "with no takers: no job is waiting", Mark.PASS
        return
    for resource in ("Memory", "Disk"):
        least = min(request.profile.needs.get(resource, 1) for request in idle)
        yield (
            slots_where(now, f"MY.{resource} < {least}"),
            f"with too little {resource.lower()} for any waiting job",
            Mark.NONE,
        )
    wanted = 0
    for request in idle:
        wanted |= model.fit(request).empty
    yield wanted, "in pieces too small for the jobs that could use those machines", Mark.NONE
    yield now.everything, "on machines that no waiting job suits, or that refuse them all", Mark.NONE


@derived
def _explained(snapshot: Snapshot) -> list[tuple[int, str, Mark]]:
    offers = prepare(snapshot)[0].model.offers
    left, found = offers.unclaimed & slots_where(offers.now, "MY.Cpus > 0"), []
    for rows, text, mark in _reasons(snapshot):
        if rows & left:
            found.append((rows & left, text, mark))
            left &= ~rows
    return found


def unused_cores(snapshot: Snapshot, among: int = -1) -> list[Line]:
    offers = prepare(snapshot)[0].model.offers
    counted = [
        (sum(compress(amounts(offers.now, "Cpus"), bits.to_flags(rows & among))), rows & among, text, mark)
        for rows, text, mark in _explained(snapshot)
        if rows & among
    ]
    return [
        Line(
            f"{text} ({machines(offers, rows)})", plural(cores, "core"), mark, link=machine_link(offers, rows)
        )
        for cores, rows, text, mark in sorted(counted, key=lambda each: -each[0])
    ]


def why_unused(snapshot: Snapshot, machine: str) -> tuple[Section, ...]:
    model = prepare(snapshot)[0].model
    offers = model.offers
    rows = offers.rows_of(machine)
    if not rows:
        raise PoolwatchError(f"the pool has no machine {machine}")
    free = {
        name: sum(compress(amounts(offers.now, name), bits.to_flags(rows & offers.unclaimed)))
        for name in offers.resources
    }
    state = [
        Line(amounts_of({name: left for name, left in free.items() if left}) or "nothing", "Free"),
        *(unused_cores(snapshot, rows) or [Line("All its cores are in use.", mark=Mark.PASS)]),
    ]
    return Section("Why unused", tuple(state)), Section(
        "Who could run here", tuple(_takers(snapshot, model, rows))
    )


def _takers(snapshot: Snapshot, model: Model, rows: int) -> Iterator[Line]:
    judged, offers = verdicts_and_room(snapshot), model.offers
    able: dict[tuple[str, bool, str], list[Request]] = {}
    refusals: Counter[str] = Counter()
    blamed: dict[object, str] = {}
    for request in _idle(model):
        fit = model.fit(request)
        if (fit.empty | fit.now) & rows and request.job in judged:
            verdict, room = judged[request.job]
            able.setdefault((request.job.submitter, bool(room & rows), verdict.cause), []).append(request)
        elif not (fit.empty | fit.now) & rows:
            if fit not in blamed:
                theirs = not fit.suited(offers.empty) & rows
                text, side = (
                    (request.profile.ad.get("requirements", "undefined"), Side.JOB)
                    if theirs
                    else ("MY.Requirements", Side.SLOT)
                )
                leaves = most_common(Clause.of(offers.empty, text, side, fit.job, rows).culprits())
                blamed[fit] = (
                    f"fail {'their own Requirements' if theirs else 'its START'} at {quoted(leaves[0])}"
                )
            refusals[blamed[fit]] += request.job.count
    yield Line("Waiting jobs that it would take", heading=True)
    ranked = sorted(able.items(), key=lambda each: (not each[0][1], model.accounts[each[0][0]].priority))
    for (name, fits_now, cause), requests in ranked[:_MOST_LINES]:
        jobs = plural(sum(each.job.count for each in requests), "job")
        link = Link("jobs", tuple(each.job.key for each in requests[:_MOST_KEYS]))
        yield Line(
            f"{jobs} {'now' if fits_now else 'once it has room'}: {cause}",
            short_name(name),
            Mark.of(fits_now),
            link=link,
        )
    if not able:
        yield Line("None.")
    if refusals:
        yield Line("Waiting jobs that could never run here", heading=True)
        yield from (Line(text, number(count)) for text, count in refusals.most_common(_MOST_LINES))
