"""Caps that stand apart from the group tree: concurrency limits, and a submitter's ceiling."""

import difflib
import math
import re
from collections.abc import Iterator, Mapping

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason, blocked_if
from poolwatch.core.diagnosis.gates.parallel import view
from poolwatch.core.diagnosis.origins import transformed
from poolwatch.core.diagnosis.phrases import holders, idle_claims, machines, resembles, schedds_of
from poolwatch.core.diagnosis.quotas.evidence import weighing
from poolwatch.core.diagnosis.remedies import edit_job, set_account, set_negotiator
from poolwatch.core.diagnosis.results import Fix
from poolwatch.core.matching import bits
from poolwatch.core.negotiation import limits
from poolwatch.core.negotiation.choice import draws_at, draws_of, within_limits
from poolwatch.core.negotiation.offers import of_slots
from poolwatch.core.negotiation.requests import Request
from poolwatch.core.pool.expression import literal, quote
from poolwatch.core.text import listed, number, plural, short_name

GATE = Gate("Limits", applies=lambda case: case.start is None)
PARALLEL = Gate("Limits", applies=lambda case: "concurrencylimits" in case.ad and case.policy.known)


def _draws(case: Case) -> limits.Draws:
    row = bits.first(case.free or case.usable or case.offers.now.everything)
    return draws_at(case.model, case.request, row) if row >= 0 else ()


def describe(case: Case) -> str:
    in_use, knobs = case.model.supply.limits_in_use, case.policy.knobs
    parts = [
        f"{name} {number(in_use.get(name, 0))} of {number(limits.cap(name, knobs))}"
        for name, _ in _draws(case)
    ]
    if (ceiling := case.model.accounts[case.job.submitter].ceiling) < math.inf:
        parts.append(
            f"ceiling {number(case.model.supply.usage.get(case.job.submitter, 0))} of {number(ceiling)}"
        )
    return listed(parts)


@GATE.cause("concurrency-limit")
def concurrency(case: Case) -> Reason | None:
    if "concurrencylimits" not in case.ad or not case.policy.known:
        return None
    knobs, opening, offers = case.policy.knobs, case.forecast.opening, case.offers
    # If it is not full yet, the jobs that start before this one may fill it.
    for market in (opening, case.forecast.last.closing):
        if not within_limits(case.model, case.request, market, offers.now) & (case.usable or -1):
            break
    else:
        return None
    if not (full := limits.exceeded(_draws(case), market.limits_in_use, knobs)):
        return None
    name, wanted = max(full, key=lambda draw: draw[1] > limits.cap(draw[0], knobs))
    cap, used, knob = limits.cap(name, knobs), market.limits_in_use.get(name, 0), limits.knob_for(name, knobs)
    if cap <= 0:
        summary = f"It needs the concurrency limit {name}, which {knob} = 0 closes to every job."
    elif wanted > cap:
        summary = (
            f"It takes {number(wanted)} of the concurrency limit {name}, "
            f"and {knob} allows only {number(cap)} in all."
        )
    else:
        state = "are in use" if market is opening else "are in use or go to jobs ahead of it"
        summary = (
            f"The concurrency limit {name} has no room: {number(used)} of {number(cap)} {state}, "
            f"and it takes {number(wanted)}."
        )

    drawing = of_slots(offers.held, "MY.ConcurrencyLimits")
    frozen = sum(dict(draws_of(text)).get(name, 0) * count for text, count in drawing.tally(offers.suspended))
    stuck = wanted <= cap < wanted + frozen

    def evidence() -> Iterator[str]:
        yield f"ConcurrencyLimits = {case.ad.expression('ConcurrencyLimits')}"
        yield f"In the running negotiator, {knob} = {number(cap)}"
        if knob != (own := f"{name.upper()}_LIMIT"):
            yield f"It falls under that default, as {own} is not set"
        if meant := _meant(case, name):
            yield f"Was {meant} meant? {meant.upper()}_LIMIT = {number(limits.cap(meant, knobs))}"
        yield from transformed(case, "ConcurrencyLimits")
        if claims := drawing.where(lambda text: name in dict(draws_of(text))):
            origin = listed(schedds_of(offers, claims)) if len(case.model.points) > 1 else ""
            yield f"Held by {holders(offers, claims)}" + f", in jobs from {origin}" * bool(origin)
            yield from idle_claims(offers, claims)

    def fixes() -> Iterator[Fix | list[Fix]]:
        if meant := _meant(case, name):
            yield from _renamed(case, name, meant)
        for_all = tuple((name, _waiting_for(case, name)) for name, _ in full)
        yield [
            _raise_limits(case, full, market.limits_in_use),
            _raise_limits(case, for_all, opening.limits_in_use, " for all the jobs that wait for it"),
        ]
        if stuck:
            yield Fix("Continue or remove the suspended jobs that hold it", "admin")

    summary += f" Suspended jobs hold {number(frozen)}." if stuck else ""
    return Reason(blocked_if(wanted > cap or stuck), summary, evidence, fixes)


def _waiting_for(case: Case, name: str) -> float:
    row = bits.first(case.free or case.usable or case.offers.now.everything)

    def wanted(request: Request) -> float:
        return request.job.count * dict(draws_at(case.model, request, row)).get(name, 0)

    offered = (request for bidder in case.model.bidders for request in bidder.requests)
    total = case.model.remember((_waiting_for, name, row), lambda: sum(map(wanted, offered)))
    return total + (0 if case.request.offered else wanted(case.request))


def _meant(case: Case, name: str) -> str:
    """For a limit that has no setting of its own, a like name that has."""
    knobs = case.policy.knobs
    named = [knob.removesuffix("_limit") for knob in knobs.values if knob.endswith("_limit")]
    return (
        ""
        if name in named
        else next(
            (each for each in difflib.get_close_matches(name, named, 3, 0.75) if resembles(name, each)), ""
        )
    )


def _renamed(case: Case, name: str, meant: str) -> Iterator[Fix]:
    if isinstance(text := literal(case.ad.expression("ConcurrencyLimits")), str):
        new = re.sub(rf"(?i)(?<![\w.]){re.escape(name)}(?![\w.])", lambda _: meant, text)
        yield edit_job(case, f"Name the limit {meant}, if that was meant", {"ConcurrencyLimits": quote(new)})


@PARALLEL.cause("concurrency-limit")
def concurrency_of_nodes(case: Case) -> Reason | None:
    """Each node draws on the limit, and so does each claim that waits for the rest."""
    seen, knobs, in_use = view(case), case.policy.knobs, case.model.supply.limits_in_use
    missing = seen.needed - seen.waiting_claims.bit_count()
    wanted = tuple((name, each * missing) for name, each in _draws(case))
    if missing <= 0 or not (full := limits.exceeded(wanted, in_use, knobs)):
        return None
    name, more = full[0]
    whole, cap = more / missing * seen.needed, limits.cap(name, knobs)
    return Reason(
        blocked_if(whole > cap),
        f"Its {plural(seen.needed, 'node')} take {number(whole)} of the concurrency limit {name}, and "
        f"{limits.knob_for(name, knobs)} allows {number(cap)}, with {number(in_use.get(name, 0))} in use.",
        lambda: [
            f"ConcurrencyLimits = {case.ad.expression('ConcurrencyLimits')}",
            *idle_claims(case.offers, seen.waiting_claims),
        ],
        lambda: [_raise_limits(case, full, in_use)],
    )


def _raise_limits(case: Case, wanted: limits.Draws, in_use: Mapping[str, float], why: str = "") -> Fix:
    raised = {f"{name.upper()}_LIMIT": str(math.ceil(in_use.get(name, 0) + more)) for name, more in wanted}
    return set_negotiator(case.policy, f"Raise the limit{why}", raised)


@GATE.cause("submitter-ceiling")
def ceiling(case: Case) -> Reason | None:
    name = case.job.submitter
    most = case.model.accounts[name].ceiling
    if most == math.inf:
        return None
    lightest = case.model.supply.lightest
    used, soon = (market.usage.get(name, 0) for market in (case.forecast.opening, case.forecast.last.closing))
    if most - int(soon) > 0 and most - int(soon) >= lightest:
        return None
    raised = math.ceil(soon + max(case.weight, lightest))

    def evidence() -> Iterator[str]:
        yield f"Ceiling = {number(most)}; weighted usage = {number(used)}"
        yield from weighing(case)
        theirs = (each for each in case.model.backlogs.values() if each.name == name)
        if others := [
            each.schedd for each in theirs if each.ad.number("RunningJobs") and each.schedd != case.job.schedd
        ]:
            yield f"That counts what runs from {listed(others)}"
        if used < most:
            yield (
                f"The lightest slot weighs {number(lightest)}"
                if soon == used
                else "Its earlier jobs take the rest"
            )
        if case.free:
            yield f"With room for it now: {machines(case.offers, case.free)}"

    return Reason(
        blocked_if(not soon),
        f"{short_name(name)} has a ceiling of {number(most)} and uses {number(used)}, "
        "so the negotiator offers no more.",
        evidence,
        lambda: [set_account(case, f"Raise the ceiling to {number(raised)}", "ceiling", raised)],
    )
