"""Build a pool of some shape: jobs in real schedds, slot ads in a real collector, and one real cycle."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks import slots
from benchmarks.shapes import DOMAIN, GROUPS, TOP_GROUPS, Shape
from benchmarks.slots import Ad
from lab.pool import LabPool, Status, start_pool
from lab.programs import LAB
from lab.waiting import wait_for

_MACHINES_PER_CALL = 500
_CLUSTERS_PER_PROCESS = 1000
"""Under Python 3.11, a process that has made some 5,000 submissions crashes on a lost reference to None."""
_NEGOTIATOR = f"negotiator.{DOMAIN}"
_BY_QUOTA = (
    "SubmitterGroupResourcesInUse < SubmitterGroupQuota && RemoteGroupResourcesInUse > 1.1 * RemoteGroupQuota"
)

# Nothing happens by itself, so that no daemon competes with what is being timed.
_QUIET = """
CLASSAD_LIFETIME = 864000
SCHEDD_INTERVAL = 300
UPDATE_INTERVAL = 300
NEGOTIATOR_INTERVAL = 86400
NEGOTIATOR_CYCLE_DELAY = 86400
NEGOTIATOR_UPDATE_INTERVAL = 300
PERIODIC_EXPR_INTERVAL = 86400
CONDOR_FSYNC = false
MAX_JOBS_PER_OWNER = 2000000
"""


@contextmanager
def benchmark_pool(shape: Shape) -> Iterator[LabPool]:
    """The first host runs the collector and the first schedd."""
    schedds = [f"ap{number:02}.{DOMAIN}" for number in range(shape.schedds)]
    with start_pool(f"{_QUIET}DAEMON_LIST = MASTER COLLECTOR SCHEDD", name=schedds[0]) as pool:
        pool.add_hosts(dict.fromkeys(schedds[1:], f"{_QUIET}DAEMON_LIST = MASTER SCHEDD"))
        _advertise_machines(pool, shape)
        for number, schedd in enumerate(schedds):
            _fill(pool, shape, schedd, range(number, shape.clusters, shape.schedds))
        pool.reconfigure("SCHEDD_INTERVAL = 2")
        wait_for(lambda: _advertised_jobs(pool) == shape.jobs, "the submitter ads", timeout=900, pause=1)
        pool.reconfigure("SCHEDD_INTERVAL = 300")
        _negotiate_once(pool, shape)
        yield pool


def _fill(pool: LabPool, shape: Shape, schedd: str, clusters: range) -> None:
    for start in range(0, len(clusters), _CLUSTERS_PER_PROCESS):
        numbers = map(str, clusters[start : start + _CLUSTERS_PER_PROCESS])
        command = (sys.executable, "-m", "benchmarks.jobs", shape.name, *numbers)
        pool.run(*command, host=schedd, env={"PYTHONPATH": str(LAB.parent)})


def _real_slot_ads() -> tuple[Ad, Ad]:
    """A partitionable slot and a dynamic one, from a pool that lives only to run one job."""
    with start_pool() as pool:
        group, user = GROUPS[0], "user000"
        pool.await_status(pool.submit(accounting_group=group, accounting_group_user=user), Status.RUNNING)
        wait_for(lambda: pool.slots('Activity == "Busy"'), "the dynamic slot")
        whole, part = (
            dict(line.split(" = ", 1) for line in text.splitlines() if line)
            for kind in ("PartitionableSlot", "DynamicSlot")
            for text in [pool.run("condor_status", "-long", "-constraint", kind)]
        )
        return whole, part


def _advertise_machines(pool: LabPool, shape: Shape) -> None:
    # No startd stands behind these ads. Whoever calls one reaches this pool's own collector.
    ours = {"MyAddress": f'"<{pool.address}>"', "StartdIpAddr": f'"<{pool.address}>"'}
    templates = [ad | ours for ad in _real_slot_ads()]
    cores, running = Counter[str](), Counter[str]()
    for start in range(0, shape.machines, _MACHINES_PER_CALL):
        numbers = range(start, min(shape.machines, start + _MACHINES_PER_CALL))
        ads = [ad for number in numbers for ad in slots.machine(shape, number, *templates)]
        pool.advertise(ads)
        for claim in (ad for ad in ads if "DynamicSlot" in ad):
            cores[claim["AccountingGroup"]] += claim["Cpus"]
            running[claim["AccountingGroup"]] += 1
    # The running jobs are in no queue here, but the negotiator must count them as demand.
    elsewhere = {
        "MyType": '"Submitter"',
        "ScheddName": f'"elsewhere.{DOMAIN}"',
        "ScheddIpAddr": ours["MyAddress"],
        "MyAddress": ours["MyAddress"],
        "IdleJobs": 0,
        "WeightedIdleJobs": 0,
    }
    pool.advertise(
        (
            elsewhere | {"Name": name, "RunningJobs": running[name], "WeightedRunningJobs": cores[name]}
            for name in cores
        ),
        "UPDATE_SUBMITTOR_AD",
    )


def _advertised_jobs(pool: LabPool) -> int:
    return sum(map(int, pool.run("condor_status", "-submitters", "-af", "IdleJobs").split()))


def _negotiate_once(pool: LabPool, shape: Shape) -> None:
    """The cycle settles accounts and sorts jobs into autoclusters, but is shown no job to match."""
    settings = [
        _QUIET,
        "DAEMON_LIST = MASTER NEGOTIATOR",
        "NEGOTIATOR_JOB_CONSTRAINT = false",
        "NEGOTIATOR_MAX_TIME_PER_SCHEDD = 1200",
        f"PREEMPTION_REQUIREMENTS = {_BY_QUOTA if shape.evicts else 'false'}",
        f"GROUP_NAMES = {', '.join(TOP_GROUPS + GROUPS)}",
        *(f"GROUP_QUOTA_DYNAMIC_{group} = {1 / len(TOP_GROUPS)}" for group in TOP_GROUPS),
        *(f"GROUP_QUOTA_DYNAMIC_{group} = {len(TOP_GROUPS) / len(GROUPS)}" for group in GROUPS),
        *(f"GROUP_ACCEPT_SURPLUS_{group} = true" for group in TOP_GROUPS[::2] + GROUPS[::2]),
    ]
    host = pool.add_host(_NEGOTIATOR, "\n".join(settings), wait=False)

    def finished() -> bool:
        log = host.folder / "log/NegotiatorLog"
        return log.exists() and "Finished Negotiation Cycle" in host.log(log.name)

    wait_for(finished, f"a cycle on the {shape.name} pool", timeout=1800, pause=1)
    (host.folder / "config.d/60-all-jobs").write_text("NEGOTIATOR_JOB_CONSTRAINT =\n")
    pool.run("condor_reconfig", host=_NEGOTIATOR)
    pool.await_advertised(_NEGOTIATOR)
