"""Whether a periodic policy will release a held job by itself, and when."""

from bisect import bisect_left
from typing import NamedTuple

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.pool.census import JOB_ATTRIBUTES
from poolwatch.core.pool.expression import evaluate, is_true, literal, names_in

_BY_A_USER = 1
_MINUTES_AHEAD = 7 * 24 * 60


class Release(NamedTuple):
    name: str
    policy: str
    known: bool
    """False if the policy reads attributes of the job that were not fetched."""
    after: float | None
    """Seconds from now. None if it does not come true within a week."""


def releases(case: Case) -> list[Release]:
    """The job's own policy and the schedd's. None of them undoes a hold that a user asked for."""
    ad, knobs = case.ad, case.point.knobs
    most = knobs.number("SYSTEM_MAX_RELEASES", -1)
    if ad.integer("HoldReasonCode") == _BY_A_USER or 0 <= most <= ad.integer("NumHolds"):
        return []
    tags = ["", *(f"_{name}" for name in knobs.words("SYSTEM_PERIODIC_RELEASE_NAMES"))]
    policies = {"PeriodicRelease": ad.expression("PeriodicRelease")} | {
        knob: knobs.text(knob) for tag in tags if (knob := f"SYSTEM_PERIODIC_RELEASE{tag}")
    }
    return [
        _foreseen(case, name, text) for name, text in policies.items() if text and literal(text) is not False
    ]


def _foreseen(case: Case, name: str, policy: str) -> Release:
    def is_true_after(minutes: int) -> bool:
        return is_true(evaluate(policy, case.ad, now=case.snapshot.now + 60 * minutes))

    # What a job's own expression reads came with it.
    known = name == "PeriodicRelease" or names_in(policy) <= JOB_ATTRIBUTES.union(case.ad, ["currenttime"])
    if not known or not (is_true_after(0) or is_true_after(_MINUTES_AHEAD)):
        return Release(name, policy, known, None)
    minutes = 0 if is_true_after(0) else bisect_left(range(_MINUTES_AHEAD), True, key=is_true_after)
    return Release(name, policy, known, 60 * minutes)
