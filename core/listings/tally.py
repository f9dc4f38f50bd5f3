"""Queues read only finely enough to count jobs by batch, which costs a schedd a quarter as much."""

from poolwatch.core.listings.freshness import at_hand
from poolwatch.core.pool.ad import Ad, from_classads
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.census import JobSets
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.jobs import JobId, JobSet, Queue, queues
from poolwatch.core.pool.query import Query, names
from poolwatch.core.pool.snapshot import Snapshot, derived

_MARKS = names("ClusterId JobStatus AccountingGroup JobBatchName")
_DESCRIPTION = names("""ClusterId Owner User QDate DAGManJobId DAG_NodesDone TotalSubmitProcs
    JobMaterializeNextProcId RoutedFromJobId""")


class JobCounts(Query, frozen=True):
    timeout = JobSets.timeout
    saved = False
    schedd: Daemon

    @property
    def key(self) -> str:
        return f"job counts|{self.schedd.name}"

    def fetch(self) -> list[Ad]:
        return from_classads(self.schedd.schedd().query("true", list(_MARKS), opts=htcondor.QueryOpt.GroupBy))


class Clusters(JobCounts, frozen=True):
    """The cluster ads, and the few jobs that have part of the description in their own."""

    @property
    def key(self) -> str:
        return f"clusters|{self.schedd.name}"

    def fetch(self) -> list[Ad]:
        wanted = "ProcId is undefined || (DAG_NodesDone ?: RoutedFromJobId) isnt undefined"
        found = self.schedd.schedd().query(
            wanted, list(_DESCRIPTION), opts=htcondor.QueryOpt.IncludeClusterAd
        )
        return from_classads(found)


def counted_queues(snapshot: Snapshot, schedds: list[Daemon]) -> list[Queue]:
    """As `queues`, which is used where it is at hand. Otherwise the jobs of a set may match differently."""
    unread = [schedd for schedd in schedds if not at_hand(snapshot, JobSets(schedd))]
    snapshot.require(*(kind(schedd) for schedd in unread for kind in (Clusters, JobCounts)))
    found = {schedd: queue for schedd in unread if (queue := _counted(snapshot, schedd))}
    rest = [schedd for schedd in schedds if schedd not in found]
    found.update(zip(rest, queues(snapshot, rest), strict=True))
    return [found[schedd] for schedd in schedds]


@derived
def _counted(snapshot: Snapshot, schedd: Daemon) -> Queue | None:
    """None if counts will not do: routed jobs must be paired up, and a new cluster lacks its description."""
    counts, described = snapshot.read(JobCounts(schedd)), snapshot.read(Clusters(schedd))
    reading = described if described.error else counts
    if reading.absent:
        return Queue(schedd, [], reading)
    clusters: dict[str | None, Ad] = {}
    for ad in described.ads:
        clusters[ad.get("clusterid")] = clusters.get(ad.get("clusterid"), ad).overlaid(ad)
    sets = []
    for group in counts.ads:
        cluster = clusters.get(group.get("clusterid"))
        if cluster is None or "routedfromjobid" in cluster:
            return None
        ad = cluster.overlaid(group)
        ad["procid"] = str(JobId.parse(group.text("JobIds").partition(" ")[0]).proc)
        sets.append(JobSet(schedd.name, ad, group.integer("JobCount", 1)))
    return Queue(schedd, sorted(sets, key=lambda like: (like.cluster, like.ad.integer("ProcId"))), reading)
