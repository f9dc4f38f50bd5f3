"""Matching: the job asks for more than any slot has, even when empty."""

from collections.abc import Iterator

from poolwatch.core.diagnosis import job_edits, origins, periodic
from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason
from poolwatch.core.diagnosis.gates.odd_requests import is_odd
from poolwatch.core.diagnosis.mismatch import Flaw, Terms
from poolwatch.core.diagnosis.phrases import amount, bare_amount, quoted
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.negotiation.offers import of_slots
from poolwatch.core.pool.expression import literal, reachable
from poolwatch.core.text import listed

GATE = Gate("Matching", applies=lambda case: case.fits_nowhere)


_MEASURED = frozenset(
    "memoryusage residentsetsize diskusage imagesize numjobstarts numholds numvacates numshadowstarts".split()  # noqa: SIM905
)


def oversize(case: Case) -> dict[str, float]:
    """The most that any slot has, of each resource that the job wants more of."""
    empty = case.offers.empty
    needs = case.request.profile.needs
    largest = {
        term.resource: of_slots(empty, f"MY.{term.resource}").order.largest(empty.everything) or 0
        for term in Terms.of(case).hopeless
        if term.flaw is Flaw.SIZE and term.resource in needs and not is_odd(case, term)
    }
    return {name: most for name, most in largest.items() if most < needs[name]}


def _growth(case: Case, resource: str) -> list[str]:
    """The measurements of earlier runs that the request is worked out from."""
    ran = case.ad.integer("NumJobStarts") or case.ad.integer("NumShadowStarts")
    read = reachable([f"request{resource.lower()}"], case.ad) & _MEASURED if ran else ()
    return [name for name in sorted(read) if name in case.ad]


def _with_offline(case: Case, resource: str) -> int:
    return case.offers.now.column(f"offline{resource.lower()}").where(
        lambda text: text not in (None, '""', "{  }")
    )


def without_disk(case: Case, rows: int) -> Iterator[Fix]:
    if names := listed(case.offers.machines(rows & case.offers.diskless)):
        yield Fix(f"On {names}, free some space in EXECUTE or lower RESERVED_DISK (MB)", "machine owner")


def _too_large(case: Case, largest: dict[str, float], opening: str) -> Reason:
    needs, offers = case.request.profile.needs, case.offers
    unit = "machine" if offers.partitionable else "slot"
    wants = listed(amount(name, needs[name]) for name in largest)
    has = listed(bare_amount(name, most) for name, most in largest.items())
    offer = f"the largest {unit} has {has} even when empty" if any(largest.values()) else f"no {unit} has any"

    def evidence() -> Iterator[str]:
        for name, most in largest.items():
            text = case.ad.expression(f"Request{name}")
            formula = f"{quoted(text, 200)} = " if literal(text) is None else ""
            yield (
                f"Request{name} = {formula}{bare_amount(name, needs[name])}; "
                f"the most is {bare_amount(name, most)}"
            )
            yield from periodic.figures(
                case, reachable([f"request{name.lower()}"], case.ad) - {f"request{name.lower()}"}
            )
            yield from origins.transformed(case, f"Request{name}")
            knob = f"JOB_DEFAULT_REQUEST{name.upper()}"
            if case.point.knobs.number(knob, 0) == needs[name]:
                yield f"That is {knob} on {case.job.schedd}, which a job gets if it does not ask"
            if name == "Memory" and needs[name] >= 1024**2:
                yield "request_memory is in MB unless it has a unit: was this meant as KB or bytes?"
            if rows := _with_offline(case, name):
                facts = case.slot_clause(f"Offline{name}", rows).facts()
                yield f"On {listed(offers.machines(rows))}, {facts}"

    def fixes() -> Iterator[Fix]:
        yield from job_edits.ask_for_less(case)
        yield from without_disk(case, case.offers.empty.everything) if "Disk" in largest else ()
        for name in filter(lambda name: _with_offline(case, name), largest):
            yield Fix(f"Mend the {name} that are offline, and put them back in service", "machine owner")

    return Reason(Outlook.BLOCKED, f"{opening} {wants}, and {offer}.", evidence, fixes)


@GATE.cause("request-too-large")
def too_large(case: Case) -> Reason | None:
    largest = {name: most for name, most in oversize(case).items() if not _growth(case, name)}
    return _too_large(case, largest, "It asks for") if largest else None


@GATE.cause("request-grew")
def grew(case: Case) -> Reason | None:
    largest = {name: most for name, most in oversize(case).items() if _growth(case, name)}
    return _too_large(case, largest, "After an earlier run its request has grown to") if largest else None
