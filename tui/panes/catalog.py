"""The pane for each view. Each is imported when it is first opened."""

import pkgutil

from poolwatch.core.listings.page import Target
from poolwatch.tui.panes.pane import Pane
from poolwatch.tui.session import Session

# View -> "module:Class" within poolwatch.tui.
PANES = {
    "overview": "panes.overview:OverviewPane",
    "batches": "panes.listings:BatchesPane",
    "jobs": "panes.listings:JobsPane",
    "holds": "panes.listings:ActingPane",
    "finished": "panes.listings:FinishedPane",
    "machines": "panes.listings:MachinesPane",
    "slots": "panes.listings:ActingPane",
    "submitters": "panes.listings:ActingPane",
    "groups": "panes.listings:GroupsPane",
    "schedds": "panes.listings:ScheddsPane",
    "routes": "panes.listings:PoolPane",
    "audit": "panes.listings:AuditPane",
    "why": "panes.answer:AnswerPane",
    "doctor": "panes.doctor:DoctorPane",
    "output": "panes.details:OutputPane",
    "queues": "workers.panes:QueuesPane",
    "workers": "workers.panes:WorkersPane",
    "ping": "workers.preflight:PreflightPane",
}
_ANY_REPORT = "panes.report:ReportPane"


def pane_for(session: Session, target: Target) -> Pane:
    kind: type[Pane] = pkgutil.resolve_name(f"poolwatch.tui.{PANES.get(target.view, _ANY_REPORT)}")
    return kind(session, target)
