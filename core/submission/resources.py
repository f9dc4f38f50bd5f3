"""What one worker asks for: cores, memory, disk and time, each with where it came from."""

import math
import re

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.submission.attributes import Attributes
from poolwatch.core.submission.cric import Record, ResourceType
from poolwatch.core.submission.job_file import JobFile

UNSET = "nothing sets it"
_MOST = 10**9
_JOB_ATTRIBUTES = {
    "cores": "nCore",
    "memory": "minRamCount",
    "disk": "maxDiskCount",
    "walltime": "maxWalltime",
}


class Choices(Struct, frozen=True):
    """What the operator may decide by hand. Memory and disk are in MB, walltime in seconds."""

    cores: int | None = None
    memory: int | None = None
    disk: int | None = None
    walltime: int | None = None
    resource_type: str = ""
    job_type: str = ""
    job_files: tuple[str, ...] = ()
    values: dict[str, str] = {}
    """By placeholder. These beat every other source."""

    def __post_init__(self) -> None:
        for name, least in (("cores", 1), ("memory", 1), ("disk", 0), ("walltime", 0)):
            if (amount := getattr(self, name)) is not None and not least <= amount <= _MOST:
                raise PoolwatchError(f"{name} must be between {least} and {_MOST:,}")


class Amount(Struct, frozen=True):
    value: int
    source: str


def needs(
    attributes: Attributes,
    record: Record | None,
    resource_type: ResourceType | None,
    job_file: JobFile | None,
    choices: Choices,
) -> dict[str, Amount]:
    """By "cores", "memory", "disk" and "walltime". Each source overrides those before it."""
    amounts = {name: Amount(int(name in ("cores", "memory")), UNSET) for name in _JOB_ATTRIBUTES}
    if record:
        amounts |= _of_site(record, resource_type)
    if job_file:
        amounts |= {
            name: amount
            for name, amount in _of_jobs(job_file).items()
            if amount.value
            and (
                (record and record.unified)
                or _JOB_ATTRIBUTES[name] in attributes.worker_maker.job_attributes_to_use
            )
        }
    if record and attributes.submitter.use_cric_grid_ce:
        for name, key in (("walltime", "maxWallTime"), ("cores", "xcount")):
            if (text := special(record, key)).isdecimal() and int(text):
                amounts[name] = Amount(int(text), f"{key} in CRIC's special_par")
    for name in amounts:
        if (given := getattr(choices, name)) is not None:
            amounts[name] = Amount(given, f"--{name}")
    return amounts


def special(record: Record, key: str) -> str:
    """The value of `(key=value)` in special_par, or nothing."""
    match = re.search(rf"\(\s*{key}\s*=([^)]*)\)", record.special_par)
    return match[1].strip() if match else ""


def _of_site(record: Record, resource_type: ResourceType | None) -> dict[str, Amount]:
    corecount = record.corecount or 1
    scale = corecount if record.flagged("per_core_attr") else 1
    maxrss = record.maxrss * scale
    cores, memory, kind = corecount, max(maxrss, corecount), ""
    if resource_type:
        cores = min(resource_type.maxcore or corecount, corecount)
        cap = None if record.flagged("useMaxRam") else resource_type.maxrampercore
        memory = max(cores, min(math.ceil(cores * maxrss / corecount), cores * cap if cap else maxrss))
        kind = f" for {resource_type.resource_name}"
    return {
        "cores": Amount(cores, f"CRIC's corecount{kind}"),
        "memory": Amount(memory, f"CRIC's maxrss{kind}"),
        "disk": Amount(record.maxwdir * scale, "CRIC's maxwdir"),
        "walltime": Amount(record.maxtime, "CRIC's maxtime"),
    }


def _of_jobs(job_file: JobFile) -> dict[str, Amount]:
    jobs = job_file.jobs
    return {
        "cores": Amount(sum(job.core_count for job in jobs), "the job file's coreCount"),
        "memory": Amount(sum(job.min_ram_count for job in jobs), "the job file's minRamCount"),
        "disk": Amount(sum(job.max_disk_count for job in jobs), "the job file's maxDiskCount"),
        "walltime": Amount(sum(job.max_walltime for job in jobs), "the job file's maxWalltime"),
    }
