"""What a job uses, or used, against what it asked for."""

from typing import Literal

from msgspec import Struct

from poolwatch.core.investigation.lookup import find_job
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.snapshot import Snapshot


class Use(Struct, frozen=True):
    resource: Literal["cores", "memory_mb", "disk_mb", "gpus"]
    requested: float | None
    used: float | None
    """The mean of cores and GPUs, the peak of memory and disk. None until it has been measured."""


class JobUse(Struct, frozen=True):
    job: str
    schedd: str
    resources: tuple[Use, ...]
    unchecked: tuple[str, ...]


def use(snapshot: Snapshot, job: str) -> JobUse:
    found = find_job(snapshot, job)
    if snapshot.recorded:
        return JobUse(found.id, found.schedd.name, (), ("a capture holds no measurements of single jobs",))
    ad = found.ad
    # Until the starter first reports, the figures are condor_submit's guesses.
    measured = ad.number("ResidentSetSize") > 0

    def compared(request: str, usage: str, unit: int = 1) -> tuple[float | None, float | None]:
        return _amount(ad, request, unit), _amount(ad, usage, unit) if measured else None

    resources = [
        Use("cores", _amount(ad, "RequestCpus"), _cores(ad)),
        Use("memory_mb", *compared("RequestMemory", "MemoryUsage")),
        Use("disk_mb", *compared("RequestDisk", "DiskUsage", 1024)),
    ]
    if ad.number("RequestGPUs"):
        resources.append(Use("gpus", *compared("RequestGPUs", "GPUsAverageUsage")))
    unchecked = () if measured else ("no machine has reported on this job",)
    return JobUse(found.id, found.schedd.name, tuple(resources), unchecked)


def _amount(ad: Ad, name: str, unit: int = 1) -> float | None:
    value = ad.number(name, -1)
    return None if value < 0 else value / unit


def _cores(ad: Ad) -> float | None:
    """CPU time is that of the latest run, so it is set against that run's length."""
    seconds = ad.number("LastRemoteWallClockTime")
    if "remotehost" in ad or not seconds:
        return _amount(ad, "CpusUsage")
    return (ad.number("RemoteUserCpu") + ad.number("RemoteSysCpu")) / seconds
