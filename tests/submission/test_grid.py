"""A pilot's whole way: a grid job on one schedd, through another that acts as a CE, into Slurm."""

from pathlib import Path

import pytest

from lab.pool import start_pool

POOL_CONFIG = """
DAEMON_LIST = MASTER COLLECTOR SCHEDD
GRIDMANAGER_CONTACT_SCHEDD_DELAY = 1
GRIDMANAGER_JOB_PROBE_INTERVAL = 2
C_GAHP_CONTACT_SCHEDD_DELAY = 1
C_GAHP_LOG = $(LOG)/CGAHPLog
C_GAHP_WORKER_THREAD_LOG = $(LOG)/CGAHPWorkerLog
C_GAHP_LOCK = $(LOCK)/CGAHPLock
C_GAHP_WORKER_THREAD_LOCK = $(LOCK)/CGAHPWorkerLock
"""
CE_CONFIG = """
include : $(SHARED)/entrypoint.config
SCHEDD_NAME = 127.0.0.1
JOB_ROUTER_ROUTE_NAMES = slurm
JOB_ROUTER_ROUTE_slurm @=end
  GridResource = "batch slurm"
  COPY queue BatchQueue
@end
"""
TEMPLATE = """\
executable = {executableFile}
arguments = {workerID}
initialdir = {accessPoint}
universe = grid
grid_resource = condor {ceHostname} {ceEndpoint}
output = {logDir}/{logSubdir}/grid.$(Cluster).$(Process).out
error = {logDir}/{logSubdir}/grid.$(Cluster).$(Process).err
+remote_jobuniverse = 5
+remote_requirements = True
+remote_ShouldTransferFiles = "YES"
+remote_WhenToTransferOutput = "ON_EXIT"
+remote_queue = "{ceQueueName}"
queue 1
"""


@pytest.fixture(scope="module")
def ce():
    with start_pool(CE_CONFIG, name="127.0.0.1") as pool:
        pool.start_slurm()
        yield pool


@pytest.mark.slurm
def test_a_worker_runs_in_slurm_by_way_of_a_ce(lab_pool, ce, site):
    site.write(
        "pilot.sh", '#!/bin/sh\necho "worker $1 in Slurm job $SLURM_JOB_ID on $SLURM_JOB_PARTITION"\n'
    ).chmod(0o755)
    gateway = {
        "ce_endpoint": ce.address,
        "ce_state": "ACTIVE",
        "ce_flavour": "HTCONDOR-CE",
        "ce_queue_name": "long",
    }
    site.write("cric.json", {"Q": {"queues": [gateway]}})
    site.queue(template=TEMPLATE, submitter={"useCRICGridCE": True, "executableFile": "pilot.sh"})
    (worker,) = site.submit()
    assert worker.ce == ce.address
    worker = site.await_status(worker, "finished")
    assert Path(worker.path_of(worker.output)).read_text() == "worker 1 in Slurm job 4100 on long\n"
