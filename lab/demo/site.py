"""The demo pool's hosts and their settings."""

DOMAIN = "lab.test"

CENTRAL_MANAGER = """
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR
GROUP_NAMES = physics, physics.cms, physics.atlas, astro, biology, ml, teaching
GROUP_QUOTA_physics = 224
GROUP_QUOTA_physics.cms = 128
GROUP_QUOTA_physics.atlas = 96
GROUP_QUOTA_astro = 96
GROUP_QUOTA_biology = 160
GROUP_QUOTA_ml = 48
GROUP_QUOTA_DYNAMIC_teaching = 0.005
GROUP_ACCEPT_SURPLUS_physics.atlas = true
GROUP_ACCEPT_SURPLUS_astro = true
GROUP_ACCEPT_SURPLUS_biology = true
GROUP_ACCEPT_SURPLUS_ml = true
CLAIMANT_IS_UNDER = SubmitterGroupResourcesInUse < SubmitterGroupQuota
HOLDER_IS_OVER = RemoteGroupResourcesInUse > RemoteGroupQuota
PREEMPTION_REQUIREMENTS = $(CLAIMANT_IS_UNDER) && $(HOLDER_IS_OVER)
MATLAB_LIMIT = 6
"""

# A schedd that fills a machine's leftovers by itself runs past quotas, and no two recordings would agree.
_ACCESS_POINT = """
DAEMON_LIST = MASTER SCHEDD
CLAIM_PARTITIONABLE_LEFTOVERS = false
DAGMAN_QUEUE_UPDATE_INTERVAL = 5
"""

ENTRYPOINT = """
include : $(SHARED)/routing.config
DAEMON_LIST = MASTER SCHEDD JOB_ROUTER
JOB_ROUTER_ROUTE_NAMES = atlas cms lhcb
JOB_ROUTER_ROUTE_atlas @=end
  REQUIREMENTS VOName =?= "atlas" && RequestMemory <= 4000
  GridResource = "batch slurm"
  SET BatchQueue "long"
  MaxJobs = 200
  MaxIdleJobs = 4
@end
JOB_ROUTER_ROUTE_cms @=end
  REQUIREMENTS VOName =?= "cms"
  GridResource = "batch slurm"
  SET BatchQueue "short"
  MaxJobs = 100
  MaxIdleJobs = 20
@end
JOB_ROUTER_ROUTE_lhcb @=end
  REQUIREMENTS VOName =?= "lhcb"
  GridResource = "batch slurm"
  SET BatchQueue "grid"
  MaxJobs = 50
  MaxIdleJobs = 10
@end
"""


def _machine(cores: int, gigabytes: int, *lines: str) -> str:
    return "\n".join(
        [
            "DAEMON_LIST = MASTER STARTD",
            f"NUM_CPUS = {cores}",
            f"MEMORY = {gigabytes * 1024}",
            "DISK = 900000000",
            "UPDATE_INTERVAL = 20",
            "OPSYSANDVER = AlmaLinux9",
            "OPSYSMAJORVER = 9",
            "HasCvmfs = true",
            "HasInfiniband = false",
            "NodeHealthy = true",
            "STARTD_ATTRS = $(STARTD_ATTRS) HasCvmfs HasInfiniband NodeHealthy",
            "START = NodeHealthy",
            *lines,
        ]
    )


_BIG_MEMORY = _machine(48, 1024, "START = NodeHealthy && TARGET.RequestMemory >= 131072")
_GPU = _machine(
    16, 128, "include : $(SHARED)/gpus.config", "START = NodeHealthy && (TARGET.RequestGPUs ?: 0) > 0"
)
_DEDICATED = _machine(
    8,
    32,
    "include : $(SHARED)/static-slots.config",
    "HasInfiniband = true",
    f'DedicatedScheduler = "DedicatedScheduler@ap2.{DOMAIN}"',
    "STARTD_ATTRS = $(STARTD_ATTRS) DedicatedScheduler",
    "RANK = Scheduler =?= $(DedicatedScheduler)",
)

HOSTS = {
    "ap1": _ACCESS_POINT,
    "ap2": _ACCESS_POINT,
    **{f"node{number:02}": _machine(48, 192) for number in range(1, 9)},
    "node09": _machine(48, 192, "MAXJOBRETIREMENTTIME = 4 * 3600"),
    "node10": _machine(48, 192, "NodeHealthy = false"),
    "bigmem1": _BIG_MEMORY,
    "bigmem2": _BIG_MEMORY,
    "gpu1": _GPU,
    "gpu2": _GPU,
    "gpu3": _GPU,
    "mpi1": _DEDICATED,
}
DRAINED = "node09"
