"""A finding about a routed or grid job, with the link of its trail at which it stopped."""

from collections.abc import Iterable

from msgspec import Struct

from poolwatch.core.diagnosis.results import Finding, Fix, Outlook
from poolwatch.core.report import Mark
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.trail import Step
from poolwatch.core.routing.trail_lines import Break

_MARKS = {Outlook.UNKNOWN: Mark.UNCHECKED, Outlook.STARTING: Mark.NONE}


class Stop(Struct, frozen=True):
    finding: Finding
    broken: Break
    unchecked: tuple[str, ...] = ()


def stop(
    cause: str,
    outlook: Outlook,
    summary: str,
    *,
    at: tuple[Step, str],
    evidence: Iterable[str] = (),
    fixes: Iterable[Fix | None] = (),
    unchecked: Iterable[str] = (),
) -> Stop:
    """`at` is the link and a few words for its line. Empty evidence and absent fixes are dropped."""
    offered = sorted(filter(None, fixes), key=lambda fix: not fix.verified)
    finding = Finding(cause, outlook, summary, tuple(filter(None, evidence)), tuple(offered))
    return Stop(finding, Break(at[0], _MARKS.get(outlook, Mark.FAIL), at[1]), tuple(unchecked))


def waited(job: Leg) -> float:
    """Seconds in its status when it was read, by the schedd's own clock."""
    return job.ad.number("ServerTime") - job.since if job.since else 0
