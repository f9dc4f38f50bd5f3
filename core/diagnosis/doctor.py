"""Faults of policy and of daemons, which hurt before any job shows them. A healthy pool has none."""

import difflib
import re
from collections.abc import Iterator

from poolwatch.core.diagnosis.cycles import pulse
from poolwatch.core.diagnosis.gates.parallel import multiplies_a_name
from poolwatch.core.diagnosis.phrases import machines, quoted
from poolwatch.core.diagnosis.quotas.strays import strays
from poolwatch.core.diagnosis.remedies import set_negotiator, setting
from poolwatch.core.diagnosis.results import Checkup, Fault, Fix
from poolwatch.core.diagnosis.routes import doctor as routes_doctor
from poolwatch.core.matching.structure import Kind, Node, parse
from poolwatch.core.negotiation.loading import forecasts, only_routes
from poolwatch.core.negotiation.model import HOLDER_ATTRIBUTES, SUBMITTER_ATTRIBUTES, Model
from poolwatch.core.negotiation.offers import of_slots
from poolwatch.core.pool.daemons import daemons
from poolwatch.core.pool.expression import evaluate, is_true, names_in, pretty, quote, references
from poolwatch.core.pool.slots import slots
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.text import duration, listed, number

_ADDED = {name.lower(): name for name in SUBMITTER_ATTRIBUTES | HOLDER_ATTRIBUTES}


def doctor(snapshot: Snapshot) -> Checkup:
    models = [forecast.model for forecast in forecasts(snapshot)]
    found = [*_schedds(models[0]), *_ranks(models[0]), *_dedicated(models[0]), *_disks(models[0])]
    unchecked = [f"the slots: {error}" for error in [slots(snapshot).reading.error] if error]
    for model in () if only_routes(snapshot) else models:
        found += _negotiator(snapshot, model)
        if model.policy.known:
            found += [*_tree(model), *_quotas(model), *_preemption(model)]
        else:
            unchecked.append(f"the negotiator's settings: {model.policy.knobs.reading.error}")
    routed = routes_doctor.faults(snapshot)
    faults = sorted([*found, *routed.faults], key=lambda fault: fault.severity != "critical")
    return Checkup(tuple(faults), (*unchecked, *routed.unchecked))


def _negotiator(snapshot: Snapshot, model: Model) -> Iterator[Fault]:
    negotiator = model.negotiator
    if not negotiator.ad:
        if not daemons(snapshot).reading.absent:
            fix = Fix("On the central manager, start it", "admin", "condor_on -daemon negotiator")
            yield Fault(
                "negotiator-absent", "critical", "The collector knows of no negotiator.", fixes=(fix,)
            )
        return
    beat = pulse(snapshot, negotiator)
    if beat.overdue:
        summary = (
            f"The negotiator has finished no cycle for {duration(beat.silence)}; "
            f"one is due every {duration(beat.interval)}."
        )
        fix = Fix(f"Read NegotiatorLog on {negotiator.ad.text('Machine')}, then restart it", "admin")
        yield Fault(
            "negotiator-stale", "critical", summary, tuple(filter(None, [negotiator.reading.error])), (fix,)
        )
    elif failed := negotiator.ad.text("LastNegotiationCycleSubmittersFailed0"):
        summary = (
            "In its last cycle the negotiator could not reach the schedd of "
            f"{listed(failed.replace(',', ' ').split())}."
        )
        yield Fault(
            "negotiation-fails",
            "critical",
            summary,
            fixes=(Fix("See ALLOW_NEGOTIATOR there, and the firewall", "admin"),),
        )
    for kind in model.policy.no_time_for:
        knob = f"NEGOTIATOR_MAX_TIME_PER_{kind}"
        summary = f"{knob} is 0, which does not mean unlimited: nothing is ever matched."
        yield Fault(
            "no-time-to-negotiate",
            "critical",
            summary,
            fixes=(Fix(f"Remove {knob} from the configuration", "admin"),),
        )
    if model.offers.slots and not model.supply.visible:
        evidence = (f"NEGOTIATOR_SLOT_CONSTRAINT = {model.policy.constraint('SLOT')}",)
        yield Fault(
            "all-slots-ignored", "critical", f"The negotiator {negotiator.name} ignores every slot.", evidence
        )


def _schedds(model: Model) -> Iterator[Fault]:
    for point in model.points.values():
        reading = point.queue.reading
        if reading.error and not reading.pending:
            yield Fault(
                "schedd-unreachable",
                "critical",
                f"The queue of {point.name} cannot be read.",
                (reading.error,),
            )
        if point.curbed:
            summary = f"{point.name} declines all matches, because CURB_MATCHMAKING is true."
            yield Fault(
                "schedd-curbed", "warning", summary, (f"CURB_MATCHMAKING = {quoted(point.curb, 300)}",)
            )


def _tree(model: Model) -> Iterator[Fault]:
    for name in model.policy.tree.orphans:
        parent = name.rpartition(".")[0]
        summary = f"GROUP_NAMES has {name} without its parent {parent}, so the negotiator ignores the group."
        fix = Fix(
            f"List {parent} too, and give it a quota",
            "admin",
            f"GROUP_NAMES = $(GROUP_NAMES) {setting(parent)}",
            daemon="negotiator",
        )
        yield Fault("group-without-parent", "warning", summary, fixes=(fix,))
    for stray in strays(model.policy):
        near = f" Was {stray.near.name} meant?" if stray.near else ""
        yield Fault("setting-for-unknown-group", "warning", f"{stray.text}.{near}")


def _quotas(model: Model) -> Iterator[Fault]:
    if not model.supply.size_for_groups:
        return
    for group in model.policy.tree:
        quota = model.quotas[group].subtree
        static = [child for child in group.children if child.static]
        promised = sum(child.configured or 0 for child in static)
        if promised > quota > 0 and model.policy.oversubscribes:
            whole = f"{group.name} has" if group.parent else "the pool has"
            summary = (
                f"The static quotas add up to {number(promised)} and {whole} {number(quota)}, "
                "so they promise nothing."
            )
            evidence = tuple(f"{child.quota_knob} = {child.configured or 0:.10g}" for child in static)
            fix = set_negotiator(
                model.policy, "Scale them down to fit", {"NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": "false"}
            )
            yield Fault("quotas-exceed-pool", "warning", summary, evidence, (fix,))
        meant_to_run = group.configured != 0 or model.demand[group]
        if (
            group.parent
            and quota < 1
            and meant_to_run
            and not group.accepts_surplus
            and not group.autoregroup
        ):
            has = f"a quota of {number(quota)}, which is cut down to 0," if quota else "no quota"
            fix = set_negotiator(
                model.policy, "Let it use what others leave idle", {group.surplus_knob: "true"}
            )
            summary = f"{group.name} has {has} and accepts no surplus, so its jobs can never start."
            yield Fault("quota-rounds-to-zero", "warning", summary, fixes=(fix,))


def _preemption(model: Model) -> Iterator[Fault]:
    policy = model.policy
    if policy.never_evicts:
        return
    text = policy.preemption_requirements
    off = "NEGOTIATOR_CONSIDER_PREEMPTION is false" if not policy.preempts and names_in(text) else ""
    if why := off or _never_true(model, parse(text)):
        summary = f"PREEMPTION_REQUIREMENTS can never evict a job: {why}."
        yield Fault(
            "preemption-never-fires", "warning", summary, (f"PREEMPTION_REQUIREMENTS = {quoted(text, 400)}",)
        )


def _never_true(model: Model, node: Node) -> str:
    """Why, or "" if it may be true one day."""
    if node.kind in (Kind.AND, Kind.OR):
        reasons = [_never_true(model, part) for part in node.parts]
        return next(filter(None, reasons), "") if node.kind is Kind.AND or all(reasons) else ""
    read = names_in(node.text)
    if not read:
        return "" if is_true(evaluate(node.text, {})) or "(" in node.text else f"{quoted(node.text)} is false"
    if (
        node.kind is Kind.COMPARISON
        and node.operator not in ("=?=", "=!=", "is", "isnt")
        and "?" not in node.text
    ):
        for scope, name in references(node.text):
            if why := _never_defined(model, scope, name):
                return why
    size, quotas = (
        model.supply.size_for_groups,
        [model.own_quota(group) for group in model.policy.tree if group.parent],
    )
    if read == {"remotegroupresourcesinuse", "remotegroupquota"} and size and quotas:
        at_most = (
            {"remotegroupresourcesinuse": repr(use), "remotegroupquota": repr(quota)}
            for quota in quotas
            for use in (0, size)
        )
        if not any(is_true(evaluate(node.text, values)) for values in at_most):
            return f"{quoted(node.text)} needs a group to use more than the pool's {number(size)}"
    return ""


def _never_defined(model: Model, scope: str, name: str) -> str:
    key = name.lower()
    if key not in _ADDED:
        near = difflib.get_close_matches(key, _ADDED, 1, 0.9) if model.offers.now.column(key).missing else []
        return f"nothing defines {name}; was {_ADDED[near[0]]} meant?" if near else ""
    if scope == ("target" if key.startswith("remote") else "my"):
        return (
            f"{name} is in the {'slot' if scope == 'target' else 'job'}'s ad, "
            f"so {scope.upper()}.{name} is undefined"
        )
    needs_groups = "group" in key and key not in ("submitternegotiatinggroup", "submitterautoregroup")
    return f"{name} is undefined without GROUP_NAMES" if needs_groups and not model.policy.tree else ""


def _ranks(model: Model) -> Iterator[Fault]:
    offers = model.offers
    column = offers.now.column("rank")
    for text in filter(multiplies_a_name, column.expressions):
        summary = (
            f"RANK is the same for every job on {machines(offers, column.equal_to(text))}: "
            "it multiplies a name."
        )
        evidence = (
            f"RANK = {pretty(text)}",
            "* binds more tightly than a comparison, which is therefore never true",
        )
        mended = re.sub(r'([\w.]+\s*(?:=\?=|==)\s*"[^"]*")(?=\s*\*)', r"(\1)", pretty(text))
        fix = Fix(
            "Put the comparison in brackets", "machine owner", f"RANK = {setting(mended)}", daemon="startd"
        )
        yield Fault("rank-is-constant", "warning", summary, evidence, (fix,))


def _dedicated(model: Model) -> Iterator[Fault]:
    offers, known = model.offers, [f"DedicatedScheduler@{name}" for name in model.points]
    names = of_slots(offers.now, "MY.DedicatedScheduler")
    for name in {value for value in names.values if isinstance(value, str)} if known else ():
        if name.lower() not in map(str.lower, known):
            [nearest] = difflib.get_close_matches(name, known, 1, 0)
            summary = (
                f"On {machines(offers, names.equal_to(name))} DedicatedScheduler is {name}, "
                "which names no schedd."
            )
            fix = Fix(
                f"Name {nearest}",
                "machine owner",
                f"DedicatedScheduler = {setting(quote(nearest))}",
                daemon="startd",
            )
            yield Fault(
                "dedicated-scheduler-unknown",
                "warning",
                summary,
                (f"The schedds go by {listed(known)}",),
                (fix,),
            )


def _disks(model: Model) -> Iterator[Fault]:
    if names := listed(model.offers.machines(model.offers.diskless)):
        fix = Fix("Free some space in EXECUTE, or lower RESERVED_DISK, which is in MB", "machine owner")
        yield Fault("machine-without-disk", "warning", f"No job can run on {names}: Disk is 0.", fixes=(fix,))
