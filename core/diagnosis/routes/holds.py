"""A source job that is held on its own account, and not because its copy is."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.gates import state
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.diagnosis.routes.stop import Stop
from poolwatch.core.negotiation.loading import forecasts
from poolwatch.core.pool.jobs import JobSet, Status
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.trail import Step

_POLICY_HOLDS = (3, 26)
_FOR_NO_ROUTE = re.compile(r"\b(un)?rout(e|es|ed|ing)\b", re.IGNORECASE)


def is_held_unrouted(job: JobSet) -> bool:
    """A CE holds a job that stays unrouted, with one text for every reason."""
    by_policy = job.status is Status.HELD and job.ad.integer("HoldReasonCode") in _POLICY_HOLDS
    return by_policy and bool(_FOR_NO_ROUTE.search(job.ad.text("HoldReason")))


def held_unrouted(cause: Stop, job: Leg) -> list[Stop]:
    """The hold, after what led to it if that still stands."""
    hold = Stop(
        "held",
        Outlook.BLOCKED,
        f"The job was held for staying unrouted: {job.ad.text('HoldReason')}",
        at=(Step.ROUTE, "a route would take it now"),
        fixes=[Fix("Release it once a route will take it.", "user", job.command("condor_release"))],
    )
    if cause.cause == "in-transit":
        return [hold]
    return [replace(cause, outlook=Outlook.BLOCKED), hold]


def own_hold(snapshot: Snapshot, job: JobSet) -> Iterator[Stop]:
    """As for any held job, but without the gates to the pool's slots behind it."""
    case = Case(snapshot, forecasts(snapshot)[0], job)
    for cause, reason in (("spooling-input", state.spooling(case)), ("held", state.held(case))):
        if reason:
            fixes = (fix for fix in reason.fixes() if isinstance(fix, Fix))
            at = (Step.ROUTER, "takes no job that is held")
            yield Stop(cause, reason.outlook, reason.summary, at, reason.evidence(), fixes)
