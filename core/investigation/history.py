"""The queries that read a schedd's history."""

from poolwatch.core.pool.ad import Ad, from_classads
from poolwatch.core.pool.census import WholeJob, without_secrets
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.query import Query, names

MOST_JOBS = 200
"""From each schedd."""

_PROJECTION = names("""ClusterId ProcId Owner User AccountingGroup JobBatchName DAGManJobId JobStatus
    EnteredCurrentStatus ExitCode ExitBySignal ExitSignal RemoveReason RemoteWallClockTime RequestMemory
    MemoryUsage ResidentSetSize LastRemoteHost QDate JobCurrentStartDate""")


class History(Query, frozen=True):
    schedd: Daemon
    constraint: str = "true"

    @property
    def key(self) -> str:
        return f"history|{self.schedd.name}|{self.constraint}"

    def fetch(self) -> list[Ad]:
        found = self.schedd.schedd().history(self.constraint, list(_PROJECTION), match=MOST_JOBS)
        return without_secrets(from_classads(found))


class WholeEndedJob(WholeJob, frozen=True):
    @property
    def key(self) -> str:
        return f"ended {super().key}"

    def fetch(self) -> list[Ad]:
        constraint = f"ClusterId == {self.cluster} && ProcId == {self.proc}"
        return from_classads(self.schedd.schedd().history(constraint, [], match=1))
