"""The demo pool's jobs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lab.demo.site import DOMAIN, DRAINED


@dataclass(frozen=True)
class Batch:
    schedd: str
    submitter: str
    """GROUP.USER, or a user alone. Empty for the daemons' own account, the only one that a router serves."""
    name: str
    count: int
    running: int
    """How many run once the pool has settled."""
    minutes: int
    """How long ago it seems to have been submitted."""
    cores: int = 1
    memory: str = "2GB"
    commands: Mapping[str, object] = field(default_factory=dict)


def _wanting(requirements: str) -> dict[str, object]:
    return {"requirements": requirements}


_ON_DRAINED = _wanting(f'Machine == "{DRAINED}.{DOMAIN}"')
_MATLAB = {"concurrency_limits": "matlab"}
_ONE_GPU = {"request_gpus": 1}

# These need particular machines, so they come before the others.
FIRST = [
    Batch("ap1", "astro.lena", "deep-stack", 2, 2, 310, 8, "32GB", _ON_DRAINED),
    Batch("ap2", "noor", "cfd-wing", 1, 1, 240, commands={"universe": "parallel", "machine_count": 8}),
]

RUNNING = [
    Batch("ap1", "physics.cms.cmsprod", "reco-run3", 356, 16, 134, 8, "16GB"),
    Batch("ap1", "physics.atlas.mei", "ntuples", 18, 18, 52, 4, "8GB"),
    Batch("ap1", "astro.ivan", "n-body", 4, 4, 395, 16, "48GB"),
    Batch("ap2", "biology.ann", "blast", 12, 12, 27, 4, "6GB"),
    Batch("ap2", "biology.omar", "assembly", 7, 4, 188, 16, "400GB"),
    Batch("ap2", "biology.priya", "matlab-sweep", 48, 6, 71, 1, "4GB", _MATLAB),
    Batch("ap2", "ml.jon", "train-resnet", 15, 6, 96, 4, "24GB", _ONE_GPU),
]

STUCK = [
    Batch("ap1", "physics.atlas.tomas", "fit-scan", 40, 0, 483, 1, "2TB"),
    Batch("ap1", "astro.lena", "sky-survey", 120, 0, 205, commands=_wanting("HasCvmsf")),
    Batch("ap1", "astro.lena", "deep-stack-2", 4, 0, 18, 8, "32GB", _ON_DRAINED),
    Batch("ap1", "astro.ivan", "legacy-fits", 25, 0, 1570, commands=_wanting('OpSysAndVer == "CentOS7"')),
    Batch("ap1", "physics.atlas.mei", "unfolding", 6, 0, 44, 1, "64GB", _wanting("HasInfiniband")),
    Batch("ap1", "physics.atlas.tomas", "old-cuts", 8, 0, 2900, commands={"hold": True}),
    Batch("ap2", "ml.sara", "finetune", 4, 0, 320, 4, "32GB", _ONE_GPU | {"require_gpus": "Capability >= 8"}),
    Batch("ap2", "teaching.kim", "homework-3", 30, 0, 660),
    Batch("ap2", "noor", "cfd-fuselage", 1, 0, 115, commands={"universe": "parallel", "machine_count": 12}),
    Batch("ap2", "biology.ann", "nightly-index", 1, 0, 12, commands={"deferral_time": "QDate + 6 * 3600"}),
]

FINISHED = [
    Batch("ap1", "physics.atlas.mei", "smoke-test", 3, 0, 58, commands={"arguments": 5}),
    Batch("ap2", "biology.ann", "fetch-reads", 2, 0, 31, commands={"executable": "/bin/false"}),
]

MISSING_INPUT = Batch("ap2", "biology.omar", "annotate", 5, 0, 35)


def _pilots(organisation: str, count: int, running: int, memory: str = "1500MB") -> Batch:
    commands = {
        "MY.VOName": f'"{organisation}"',
        "accounting_group_user": f"{organisation}pilot",
        "output": "$(Cluster).$(Process).out",
        "error": "$(Cluster).$(Process).err",
        # An entrypoint's jobs are for Slurm, not for the pool's slots.
        "requirements": "false",
    }
    return Batch("ce1", "", f"{organisation}-pilots", count, running, 25, 1, memory, commands)


# In this order: the first four fill Slurm's only node.
ROUTED = [
    _pilots("atlas", 16, 4),
    _pilots("cms", 5, 0),
    _pilots("lhcb", 2, 0),
    _pilots("belle", 3, 0),
]
