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
    """Evidence and fixes that are dear to work out come as generators, which a mere verdict never runs."""

    cause: str
    outlook: Outlook
    summary: str
    at: tuple[Step, str]
    """The link, and a few words for its line."""
    evidence: Iterable[str] = ()
    fixes: Iterable[Fix | None] = ()
    unchecked: Iterable[str] = ()

    @property
    def broken(self) -> Break:
        return Break(self.at[0], _MARKS.get(self.outlook, Mark.FAIL), self.at[1])

    def finding(self) -> Finding:
        """Call it once. Empty evidence and absent fixes are dropped, and verified fixes come first."""
        fixes = sorted(filter(None, self.fixes), key=lambda fix: not fix.verified)
        return Finding(
            self.cause, self.outlook, self.summary, tuple(filter(None, self.evidence)), tuple(fixes)
        )


def waited(job: Leg) -> float:
    """Seconds in its status when it was read, by the schedd's own clock."""
    return job.ad.number("ServerTime") - job.since if job.since else 0
