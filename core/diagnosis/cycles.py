"""What the real negotiator's recent cycles say: when they ran, and what they told a job."""

from collections.abc import Iterator
from typing import NamedTuple

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.negotiation.model import Negotiator
from poolwatch.core.negotiation.offers import of_slots
from poolwatch.core.pool.daemons import daemons
from poolwatch.core.pool.jobs import JobSet, Queue
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.text import duration

_REMEMBERED = 3
_AD_UPDATES = 300
_TIME_TO_ADVERTISE = 10
_MEANINGS = {
    "PREEMPTION_REQUIREMENTS": ("only that some matching slot is claimed by someone else"),
    "submitter limit": "that a matching slot cost more than was left of its share or of its group's limit",
    "concurrency limit": "that this limit was full, whether or not a slot would have matched",
}


class Pulse(NamedTuple):
    starts: list[float]
    """Of the last cycles, newest first, by our clock."""
    silence: float
    """Since the last one ended, or since the negotiator began."""
    interval: float
    overdue: bool
    knob: str
    """The one that sets the interval."""


@derived
def pulse(snapshot: Snapshot, negotiator: Negotiator) -> Pulse:
    ad, knobs, answered = negotiator.ad, negotiator.policy.knobs, not negotiator.reading.error
    listed = daemons(snapshot)
    now = ad.number("MyCurrentTime", snapshot.now) if answered else listed.reading.read_at
    skew = negotiator.reading.read_at - now if answered else 0
    starts = [ad.number(f"LastNegotiationCycleTime{age}") for age in range(_REMEMBERED)]
    # Its ad in the collector may be five minutes old, but it sends the accounts after every cycle.
    accounted = [] if answered else [each.number("LastHeardFrom") for each in listed.accounts]
    alive = max(ad.number("LastNegotiationCycleEnd0"), ad.number("DaemonStartTime"), *accounted)
    period = ad.number("LastNegotiationCyclePeriod0") or 60
    usual = {"NEGOTIATOR_INTERVAL": period, "NEGOTIATOR_CYCLE_DELAY": 0}
    interval, knob = max((knobs.number(name, default), name) for name, default in usual.items())
    grace = 60 if answered else 10 if accounted else _AD_UPDATES
    allowed = (
        3 * max(interval, 0 if answered else period) + 2 * ad.number("LastNegotiationCycleDuration0") + grace
    )
    steady = skew if abs(skew) > 5 else 0
    return Pulse(
        [start + steady for start in starts if start], now - alive, interval, now - alive > allowed, knob
    )


def cycles_since(case: Case, moment: float) -> int:
    """How many of the last three began after a moment, with a second to spare for the schedd's update."""
    return sum(start > moment + 1 for start in pulse(case.snapshot, case.model.negotiator).starts)


def recent_matches(case: Case) -> bool:
    ad = case.model.negotiator.ad
    return any(ad.number(f"LastNegotiationCycleMatches{age}") for age in range(_REMEMBERED))


def nothing_matched_since_idle(case: Case) -> bool:
    """The last three cycles all knew of the job, and matched none at all."""
    return not recent_matches(case) and cycles_since(case, case.since + _TIME_TO_ADVERTISE) >= _REMEMBERED


def nothing_started_lately(case: Case) -> bool:
    """The job was idle through the last three cycles, and whatever they matched did not start."""
    if cycles_since(case, case.since) < _REMEMBERED:
        return False
    began = pulse(case.snapshot, case.model.negotiator).starts[-1]
    newest = of_slots(case.offers.held, "MY.EnteredCurrentState").order.largest(case.offers.held.everything)
    return not recent_matches(case) or (newest or 0) < began


def matches_come_to_nothing(case: Case) -> bool:
    """Each of the last three cycles made a match, and no claim is as new as the first of them."""
    ad = case.model.negotiator.ad
    matching = all(ad.number(f"LastNegotiationCycleMatches{age}") for age in range(_REMEMBERED))
    # Jobs that come and go between two readings leave no claim to be seen.
    none_ended = case.point.ad.number("RecentJobsStarted") <= case.point.cap.running
    return matching and none_ended and nothing_started_lately(case)


def named_in_last_cycle(case: Case, figure: str, name: str) -> bool:
    text = case.model.negotiator.ad.get(f"lastnegotiationcycle{figure.lower()}0", '""')
    return text != '""' and name in text.strip('"').replace(",", " ").split()


class Rejection(NamedTuple):
    time: float
    reason: str


def _request_key(job: JobSet) -> tuple[str, str | None]:
    return job.submitter, job.ad.get("autoclusterid") or job.id


def _rejections(queue: Queue) -> dict[tuple[str, str | None], Rejection]:
    """The schedd notes one only in the first job of a request, so a job borrows its siblings'."""
    noted = [
        (
            Rejection(job.ad.number("LastRejMatchTime"), job.ad.text("LastRejMatchReason").strip()),
            _request_key(job),
        )
        for job in queue.sets
        if "lastrejmatchreason" in job.ad
    ]
    return {key: rejection for rejection, key in sorted(noted, key=lambda each: each[0])}


def rejection(case: Case) -> Rejection | None:
    found = case.point.remember(Rejection, lambda: _rejections(case.point.queue)).get(_request_key(case.job))
    return found if found and found.time >= case.since else None


def hint(case: Case) -> Iterator[str]:
    if (found := rejection(case)) and found.reason != "no match found":  # That is said of any cause.
        meaning = next((text for start, text in _MEANINGS.items() if found.reason.startswith(start)), "")
        said = f'LastRejMatchReason, {duration(case.snapshot.now - found.time)} old, is "{found.reason}"'
        yield f"{said}, which says {meaning}" if meaning else said
