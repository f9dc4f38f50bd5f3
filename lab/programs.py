"""Where the lab gets HTCondor's and Slurm's programs."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

LAB = Path(__file__).parent
DEBIAN_SUITES = {"25.14": "forky", "23.9": "trixie"}
# Not under the checkout or a home folder: under root the daemons run as nobody, who must read it.
CACHE = Path(f"/var/tmp/poolwatch-lab-{os.getuid()}")


class Unavailable(Exception):
    """This machine lacks something that the lab needs."""


def use_htcondor(version: str | None = None) -> None:
    """Have HTCondor on PATH: the one already there, unless it is not of `version`, else Debian's."""
    if shutil.which("condor_master") and version in (None, htcondor_version()):
        return
    programs = _unpack_from_debian(version or "25.14")
    os.environ["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"


def htcondor_version() -> str:
    """The major and minor version of the HTCondor on PATH, such as "25.14"."""
    banner = subprocess.check_output(["condor_version"], env=os.environ | {"CONDOR_CONFIG": os.devnull})
    return banner.split()[1].decode().rpartition(".")[0]


def missing_slurm_programs() -> list[str]:
    search = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
    return [name for name in ("slurmctld", "slurmd", "sbatch") if not shutil.which(name, path=search)]


def require_slurm() -> None:
    if missing := missing_slurm_programs():
        raise Unavailable(f"no {', '.join(missing)}: install Debian's slurmctld, slurmd and slurm-client")


def _unpack_from_debian(version: str) -> Path:
    CACHE.mkdir(exist_ok=True)
    if CACHE.lstat().st_uid != os.getuid():
        raise Unavailable(f"{CACHE} belongs to another user")
    folder = CACHE / f"htcondor-{version}"
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # parallel test workers all get here at once
        unpacking = subprocess.run(
            [LAB / "get-htcondor.sh", DEBIAN_SUITES[version], folder], capture_output=True, text=True
        )
    if unpacking.returncode:
        raise Unavailable(
            f"no HTCondor {version} on PATH, and Debian's could not be unpacked: {unpacking.stderr.strip()}"
        )
    return folder / "bin"
