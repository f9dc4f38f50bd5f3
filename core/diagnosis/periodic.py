"""What the periodic policies will do to a waiting job by themselves, and when."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.clock import comes_true
from poolwatch.core.diagnosis.phrases import quoted
from poolwatch.core.matching.tracing import show
from poolwatch.core.pool.census import JOB_ATTRIBUTES
from poolwatch.core.pool.expression import evaluate, is_true, literal, names_in
from poolwatch.core.text import duration

Action = Literal["hold", "release", "remove"]

_BY_A_USER = 1
_BY_ITS_POLICY = 3
_BY_SYSTEM_POLICY = 26


class Periodic(NamedTuple):
    name: str
    action: Action
    text: str
    known: bool
    """False if it reads attributes of the job that were not fetched."""
    after: float | None
    """Seconds from now. None if it does not come true within a week."""

    @property
    def when(self) -> str:
        return f"in {duration(self.after)}" if self.after else "at the schedd's next check"


def policies(case: Case) -> list[Periodic]:
    """The job's own and the schedd's, in the order in which the schedd tests them."""
    most = case.point.knobs.number("SYSTEM_MAX_RELEASES", -1)
    stays = case.ad.integer("HoldReasonCode") == _BY_A_USER or 0 <= most <= case.ad.integer("NumHolds")
    return [*([] if stays else _to(case, "release")), *_to(case, "remove")]


def deadline(case: Case) -> Iterator[str]:
    """For an idle job."""
    if due := first_to_act([*_to(case, "hold"), *_to(case, "remove")]):
        yield f"Unless it starts first, {due.name} will {due.action} it {due.when}: {quoted(due.text, 200)}"


def first_to_act(found: list[Periodic]) -> Periodic | None:
    return min(
        (each for each in found if each.after is not None), key=lambda each: each.after or 0, default=None
    )


def holding(case: Case) -> dict[str, str]:
    """The hold policies, less those whose code or subcode shows that they did not hold this job."""
    code = case.ad.integer("HoldReasonCode")
    if code == _BY_ITS_POLICY:
        own = {name: case.ad.expression(name) for name in ("PeriodicHold", "OnExitHold")}
        return {name: text for name, text in own.items() if text and literal(text) is not False}
    subcode, knobs = case.ad.integer("HoldReasonSubCode"), case.point.knobs
    texts = _of_the_schedd(case, "SYSTEM_PERIODIC_HOLD") if code == _BY_SYSTEM_POLICY else {}
    return {
        name: text
        for name, text in texts.items()
        if text and knobs.number(f"{name}_SUBCODE", subcode) == subcode
    }


def figures(case: Case, names: Iterable[str]) -> Iterator[str]:
    """The job's values for what a policy reads, less those that changed when the policy acted."""
    kept = sorted(set(names).intersection(case.ad) - {"jobstatus", "enteredcurrentstatus"})
    if kept:
        yield "; ".join(
            f"{case.ad.spelling(each)} = {show(case.ad.value(each), as_date=True)}" for each in kept
        )


def vacating(case: Case) -> dict[str, str]:
    return _of_the_schedd(case, "SYSTEM_PERIODIC_VACATE")


def _of_the_schedd(case: Case, knob: str) -> dict[str, str]:
    knobs = case.point.knobs
    return {
        name: knobs.text(name) for name in (knob, *(f"{knob}_{tag}" for tag in knobs.words(f"{knob}_NAMES")))
    }


def _to(case: Case, action: Action) -> list[Periodic]:
    own = f"Periodic{action.title()}"
    texts = {own: case.ad.expression(own)} | _of_the_schedd(case, f"SYSTEM_PERIODIC_{action.upper()}")
    found = []
    for name, text in texts.items():
        if text and literal(text) is not False:
            # What a job's own expression reads came with it.
            known = name == own or names_in(text) <= JOB_ATTRIBUTES.union(case.ad, ["currenttime"])
            found.append(Periodic(name, action, text, known, _comes_true(case, text) if known else None))
    return found


def _comes_true(case: Case, text: str) -> float | None:
    return comes_true(lambda seconds: is_true(evaluate(text, case.ad, now=case.snapshot.now + seconds)))
