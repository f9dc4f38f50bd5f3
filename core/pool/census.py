"""The queries that read a schedd's queue: it groups and counts, and sends one job of each group."""

from collections.abc import Iterable, Sequence
from typing import Any

from poolwatch.core.pool.ad import Ad, from_classads
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.knobs import remote_value
from poolwatch.core.pool.query import Query, names
from poolwatch.core.pool.slots import PRIVATE, SECRET

# Jobs are alike if they agree on these. AutoClusterId stands for all that matching reads.
_MARKS = names("""ClusterId JobStatus AccountingGroup JobBatchName TransferQueued RoutedFromJobId
    RoutedToJobId AutoClusterId JobPrio PreJobPrio1 PreJobPrio2 PostJobPrio1 PostJobPrio2 HoldReasonCode
    HoldReasonSubCode DeferralTime JobCoolDownExpiration NumShadowStarts NumJobStarts Managed ManagedManager
    GridResource GridJobStatus GridResourceUnavailableTime""")
_OWN = names("""ProcId EnteredCurrentStatus HoldReason RemoteHost JobCurrentStartDate LastRejMatchReason
    LastRejMatchTime GridJobId""")
_MATCHING = names("""Requirements Rank RequestCpus RequestMemory RequestDisk RequestGPUs RequireGPUs
    ConcurrencyLimits WantPslotPreemption FlockTo RequestedCatalogs RequestedCatalogIDs Catalogs CatalogID
    CatalogSize""")
_IDENTITY = names("""Owner User QDate JobUniverse ServerTime AcctGroup NiceUser ProjectName
    TotalSubmitProcs""")
_WISHES = names("""MinHosts MaxHosts Scheduler WantParallelScheduling WantParallelSchedulingGroups
    WantContainer WantDocker ShouldTransferFiles FileSystemDomain DeferralPrepTime DeferralWindow
    CronMinute CronHour CronDayOfMonth CronMonth CronDayOfWeek
    ScheddInterval NextJobStartDelay JobLeaseDuration PeriodicHold PeriodicRelease
    PeriodicRemove OnExitRemove OnExitHold PeriodicVacate
    JobMaxRetries AllowedJobDuration AllowedExecuteDuration""")
_WORKFLOW = names("""DAGManJobId DAGMan_MaxIdle DAGMan_MaxJobs DAGNodeName DAG_AdUpdateTime DAG_JobsHeld
    DAG_JobsIdle DAG_NodesDone DAG_NodesFailed DAG_NodesPostrun DAG_NodesPrerun DAG_NodesQueued DAG_NodesReady
    DAG_NodesTotal DAG_NodesUnready DAG_Status JobMaterializeDate JobMaterializeLimit JobMaterializeMaxIdle
    JobMaterializeNextProcId JobMaterializePauseReason JobMaterializePaused""")
_PAST = names("""NumHolds NumVacates NumVacatesByReason VacateReason VacateReasonCode LastVacateTime
    LastRemoteHost LastMatchTime NumShadowExceptions TransferringInput TransferringOutput MemoryUsage ExitCode
    ExitBySignal ExitSignal CompletionDate RemoveReason FirstJobMatchDate RoutedBy RouteName
    HoldCopiedFromTargetJob StageInStart StageInFinish JobRunCount NumJobCompletions
    JobCurrentReconnectAttempt JobDisconnectedDate JobStartDate TransferInputSizeMB""")

MARKS, MATCHING_ATTRIBUTES = (tuple(sorted(map(str.lower, group))) for group in (_MARKS, _MATCHING))
_SAMPLE = _MARKS | _OWN | _MATCHING | _IDENTITY | _WISHES | _WORKFLOW | _PAST
JOB_ATTRIBUTES = frozenset(map(str.lower, _SAMPLE))


def without_secrets(ads: list[Ad]) -> list[Ad]:
    """A daemon adds whatever a projected expression refers to, which may be anything."""
    secret = {name for name in (ads[0].spellings if ads else ()) if name in PRIVATE or SECRET.fullmatch(name)}
    return [ad.only(name for name in ad if name not in secret) for ad in ads] if secret else ads


class JobSets(Query, frozen=True):
    """One job of each set of like jobs, with the size of the set as JobCount.

    Wanted attributes that the schedd's autoclusters do not cover tell jobs apart too.
    """

    timeout = 60
    schedd: Daemon
    among: str = "true"
    """A constraint on JobStatus and ClusterId alone, which therefore cuts through no set."""

    @property
    def key(self) -> str:
        return f"job sets|{self.schedd.name}" + ("" if self.among == "true" else f"|{self.among}")

    def fetch(self) -> list[Ad]:
        schedd = self.schedd.schedd()
        probe = from_classads(schedd.query("AutoClusterId >= 0", ["AutoClusterAttrs"], limit=1))
        significant = self.also_read(probe) - JOB_ATTRIBUTES
        projection = _SAMPLE | self.attributes | significant
        groups = _group(schedd, self.among, _MARKS | self.attributes)
        if unseen := {group["clusterid"] for group in groups if _unsorted(group)}:
            # No negotiator has seen these. Grouping by Requirements is ten times dearer, but exact.
            # They are asked for by cluster, since a negotiator may see them between the two calls.
            again = f"JobStatus == 1 && {_among(unseen, 'string(ClusterId)')}"
            groups = [
                ad for ad in groups if ad.get("clusterid") not in unseen or ad.integer("JobStatus") != 1
            ]
            groups += _group(schedd, again, _MARKS | _MATCHING | self.attributes | significant)
        by_first_id = {group.text("JobIds").partition(" ")[0]: group for group in groups}
        samples = _by_id(schedd, by_first_id, projection)
        counted = []
        for sample in samples:
            group = by_first_id.pop(f"{sample.get('clusterid')}.{sample.get('procid')}", None)
            if group is not None:
                counted.append(_counted(sample, group))
        # A job that left between the two calls still stands for the rest of its group.
        siblings = {sample.get("clusterid"): sample for sample in samples}
        for first_id, group in by_first_id.items():
            if group.integer("JobCount") > 1:
                last_id = group.text("JobIds").rpartition(" ")[2]
                found = _by_id(schedd, [last_id], projection)
                if stand_in := next(iter(found), siblings.get(first_id.partition(".")[0])):
                    counted.append(_counted(stand_in, group))
        counted.sort(key=lambda ad: (ad.number("ClusterId"), ad.number("ProcId")))
        counted[:1] = [
            ad.overlaid(probe[0].only(["autoclusterattrs"])) if probe else ad for ad in counted[:1]
        ]
        return without_secrets(_with_accounting_domain(counted, self.schedd))

    def also_read(self, ads: Sequence[Ad]) -> frozenset[str]:
        """What the negotiator told the schedd that slots look at. The first ad carries the list."""
        return frozenset(ads[0].text("AutoClusterAttrs").lower().replace(",", " ").split() if ads else ())


def _with_accounting_domain(ads: list[Ad], schedd: Daemon) -> list[Ad]:
    """The negotiator knows a user under the schedd's domain, which need not be the one in User."""
    domain = remote_value(schedd.location(), "ACCOUNTING_DOMAIN") if ads else ""
    noted = Ad.of(AccountingDomain=domain)
    return [ad.overlaid(noted) if domain and not ad.text("User").endswith(f"@{domain}") else ad for ad in ads]


def _unsorted(group: Ad) -> bool:
    return group.integer("JobStatus") == 1 and "autoclusterid" not in group and group.integer("JobCount") > 1


def _counted(sample: Ad, group: Ad) -> Ad:
    """The group's marks win, since the job may have changed state after it was counted."""
    ad = Ad(sample)
    for name in MARKS:
        ad.pop(name, None)
    ad.update((name, group[name]) for name in (*MARKS, "jobcount") if name in group)
    ad.spellings = sample.spellings
    return ad


def _group(schedd: Any, constraint: str, marks: frozenset[str]) -> list[Ad]:
    distinct = list({mark.lower(): mark for mark in marks}.values())
    return from_classads(schedd.query(constraint, distinct, opts=htcondor.QueryOpt.GroupBy))


def _among(keys: Iterable[str], expression: str) -> str:
    """A nested ad is a hash table: the schedd pays the same for 20,000 keys as for one."""
    entries = ";".join(f"'{key}'=true" for key in keys)
    return f"[{entries}][{expression}]"


def _by_id(schedd: Any, ids: Iterable[str], projection: frozenset[str]) -> list[Ad]:
    pairs = [job_id.partition(".")[::2] for job_id in ids]
    if not pairs:
        return []
    later = [f"{cluster}.{proc}" for cluster, proc in pairs if proc != "0"]
    constraint = "ProcId == 0" + (" || " + _among(later, 'strcat(ClusterId, ".", ProcId)') if later else "")
    if len(pairs) == 1:
        constraint = "ClusterId == {} && ProcId == {}".format(*pairs[0])
    return from_classads(schedd.query(constraint, list(projection)))


class JobRows(Query, frozen=True):
    """What differs from job to job, for each job that meets a constraint."""

    timeout = 120
    schedd: Daemon
    constraint: str = "true"

    @property
    def key(self) -> str:
        return f"jobs|{self.schedd.name}|{self.constraint}"

    def fetch(self) -> list[Ad]:
        found = self.schedd.schedd().query(self.constraint, list(_MARKS | _OWN | self.attributes))
        return without_secrets(from_classads(found))


class WholeJob(Query, frozen=True):
    saved = False
    schedd: Daemon
    cluster: int
    proc: int

    @property
    def key(self) -> str:
        return f"whole job|{self.schedd.name}|{self.cluster}.{self.proc}"

    def fetch(self) -> list[Ad]:
        return from_classads(
            self.schedd.schedd().query(f"ClusterId == {self.cluster} && ProcId == {self.proc}")
        )


class Factories(Query, frozen=True):
    """The cluster ads of job factories, which may not have made any job yet."""

    schedd: Daemon

    @property
    def key(self) -> str:
        return f"factories|{self.schedd.name}"

    def fetch(self) -> list[Ad]:
        constraint = "ProcId is undefined && JobMaterializeDigestFile isnt undefined"
        found = self.schedd.schedd().query(constraint, list(_SAMPLE), opts=htcondor.QueryOpt.IncludeClusterAd)
        return without_secrets(from_classads(found))


class EndedJob(Query, frozen=True):
    """A job's last ad, from the history."""

    schedd: Daemon
    cluster: int
    proc: int | None

    @property
    def key(self) -> str:
        return f"ended job|{self.schedd.name}|{self.cluster}.{self.proc}"

    def fetch(self) -> list[Ad]:
        constraint = f"ClusterId == {self.cluster}" + (
            "" if self.proc is None else f" && ProcId == {self.proc}"
        )
        return without_secrets(
            from_classads(self.schedd.schedd().history(constraint, list(_SAMPLE), match=1))
        )


class UserRecords(Query, frozen=True):
    """The users and projects that have a limit of their own on running jobs."""

    timeout = 10
    schedd: Daemon

    @property
    def key(self) -> str:
        return f"user records|{self.schedd.name}"

    @staticmethod
    def kept_by(schedd: Daemon) -> bool:
        """Older schedds enforce no such limit."""
        return schedd.release >= (25, 4)

    def fetch(self) -> list[Ad]:
        schedd, limited = self.schedd.schedd(), "MaxJobsRunning isnt undefined"
        projection = ["MyType", "Name", "User", "MaxJobsRunning", "NumRunning"]
        return from_classads(
            [*schedd.queryUserAds(limited, projection), *schedd.queryProjectAds(limited, projection)]
        )
