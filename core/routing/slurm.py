"""What Slurm itself says, where its clients work on this host."""

import math
import os
import re
import shlex
from pathlib import Path

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.query import Query
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.routing.grid import GridJob, Resource
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.this_host import run

_CONFIGURATIONS = ("/etc/slurm", "/etc/slurm-llnl", "/usr/local/etc", "/run/slurm/conf")
_FIELDS = {"Id": "i", "State": "T", "Partition": "P", "User": "u", "Submitted": "V", "Start": "S",
           "Nodes": "N", "MaxTime": "l", "Reason": "r", "Script": "o"}  # fmt: skip
_CLOCK_SKEW = 300
_BAD_ENDS = ("CANCELLED", "FAILED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED", "DEADLINE")
_IN_SERVICE = re.compile(r"(idle|mixed|allocated|completing|planned)[+-]?")


def run_slurm(program: str, *arguments: str) -> str:
    """Without a configuration the clients would search DNS for a controller, and take their time."""
    files = (Path(folder, "slurm.conf") for folder in _CONFIGURATIONS)
    if not (os.environ.keys() & {"SLURM_CONF", "SLURM_CONF_SERVER"} or any(map(Path.exists, files))):
        raise PoolwatchError("Slurm is not set up on this host")
    # A user's SQUEUE_* and SINFO_* settings would hide jobs and partitions.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SINFO_"))}
    return run(program, *arguments, env=env | {"SLURM_TIME_FORMAT": "%s"})


class SlurmQueue(Query, frozen=True):
    """The jobs that a blahp has submitted, which are known by the name of their script."""

    timeout = 8

    @property
    def key(self) -> str:
        return "slurm queue"

    def fetch(self) -> list[Ad]:
        layout = "|".join(f"%{code}" for code in _FIELDS.values())
        lines = run_slurm("squeue", "--noheader", "--all", "--states=all", "--format", layout).splitlines()
        rows = (dict(zip(_FIELDS, line.split("|", len(_FIELDS) - 1), strict=False)) for line in lines)
        return [Ad.of(**row) for row in rows if Path(row.pop("Script", "")).name.startswith("bl_")]


class SlurmPartitions(Query, frozen=True):
    timeout = 8

    @property
    def key(self) -> str:
        return "slurm partitions"

    def fetch(self) -> list[Ad]:
        lines = run_slurm("sinfo", "--noheader", "--exact", "--format", "%P|%a|%l|%m|%T").splitlines()
        names = ("Name", "State", "MaxTime", "Memory", "NodeState")
        return [Ad.of(**dict(zip(names, line.split("|"), strict=True))) for line in lines]


class SlurmJob(Struct, frozen=True):
    id: str
    state: str
    partition: str
    reason: str
    nodes: str
    minutes: float
    """Its time limit, or 0 if that is left to the partition."""
    start: float
    """When it started or is expected to, or 0."""

    @property
    def ended_badly(self) -> bool:
        return self.state in _BAD_ENDS


class Partition(Struct, frozen=True):
    name: str
    is_default: bool
    is_up: bool
    minutes: float
    megabytes: int
    """Of its largest node."""
    node_states: frozenset[str]

    @property
    def is_whole(self) -> bool:
        """None of its nodes is down, drained or reserved."""
        return all(map(_IN_SERVICE.fullmatch, self.node_states))

    @property
    def is_out_of_service(self) -> bool:
        return all(state.startswith(("down", "drain", "fail")) for state in self.node_states)

    def fits(self, minutes: float, megabytes: int) -> bool:
        return self.is_up and minutes <= self.minutes and megabytes <= self.megabytes


def slurm_job(snapshot: Snapshot, job: Leg) -> SlurmJob | str:
    """The job as Slurm has it, or else why that is not known."""
    grid = GridJob.of(job.ad)
    if grid.resource.login or grid.cluster:
        return f"it is on {grid.resource.login or f'the cluster {grid.cluster}'}"
    rows, problem = _rows(snapshot)
    row = rows.get(grid.remote_id)
    # This host may belong to another Slurm, whose ids mean other jobs.
    earliest = job.ad.number("QDate") - _CLOCK_SKEW
    if not row or row.text("User") != job.ad.text("Owner") or _integer(row.text("Submitted")) < earliest:
        return problem or "the Slurm of this host does not list it"
    state, partition, reason, nodes = map(row.text, ("State", "Partition", "Reason", "Nodes"))
    return SlurmJob(
        grid.remote_id,
        state,
        partition,
        reason,
        nodes,
        _minutes(row.text("MaxTime"), 0),
        _integer(row.text("Start")),
    )


def partitions(snapshot: Snapshot, resource: Resource) -> list[Partition]:
    """Empty if Slurm is out of reach."""
    return _partitions(snapshot) if resource.is_slurm and not resource.login else []


def site_command(grid: GridJob, program: str, *arguments: str) -> str:
    """A Slurm command for the job's cluster, through ssh if the gridmanager goes that way."""
    command = shlex.join([program, *(["-M", grid.cluster] if grid.cluster else []), *arguments])
    return shlex.join(["ssh", grid.resource.login, command]) if grid.resource.login else command


def reason_command(grid: GridJob) -> str:
    return site_command(grid, "squeue", "-j", grid.remote_id, "-o", "%i %P %T %r")


@derived
def _rows(snapshot: Snapshot) -> tuple[dict[str, Ad], str]:
    reading = snapshot.read(SlurmQueue())
    return {} if reading.error else {ad.text("Id"): ad for ad in reading.ads}, reading.error


@derived
def _partitions(snapshot: Snapshot) -> list[Partition]:
    found, ads = {}, snapshot.read(SlurmPartitions()).ads
    for ad in sorted(ads, key=lambda ad: _integer(ad.text("Memory"))):
        name, is_up = ad.text("Name"), ad.text("State") == "up"
        limits = _minutes(ad.text("MaxTime"), math.inf), _integer(ad.text("Memory"))
        states = frozenset(row.text("NodeState") for row in ads if row.text("Name") == name)
        found[name] = Partition(name.rstrip("*"), name.endswith("*"), is_up, *limits, states)
    return sorted(found.values(), key=lambda partition: (partition.minutes, partition.name))


def _integer(text: str) -> int:
    return int(text) if text.isdecimal() else 0


def _minutes(limit: str, default: float) -> float:
    """From Slurm's [DAYS-][HOURS:]MINUTES:SECONDS. It has words for no limit, and for one that is not set."""
    found = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", limit)
    if not found:
        return math.inf if limit in ("infinite", "UNLIMITED") else default
    days, hours, minutes = (int(part or 0) for part in found.groups())
    return (days * 24 + hours) * 60 + minutes
