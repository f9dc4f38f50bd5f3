"""Recordings of the lab's pools: the scenarios' for the fast tests, and the demo."""

import fcntl
import gzip
import json
import re
import shutil
import socket
from collections.abc import Mapping
from pathlib import Path

from lab import programs
from lab.pool import LabPool
from lab.scenario import stage

CAPTURES = programs.LAB.parent / "tests/captures"
_JOBS = CAPTURES / "jobs.json"


def capture_of(name: str, version: str = "25.14") -> Path:
    return CAPTURES / version / f"{name}.capture"


def job_of(name: str) -> str:
    """The job that a scenario's captures are about."""
    return json.loads(_JOBS.read_text())[name]


def record_scenario(name: str) -> None:
    with stage(name) as staged:
        record(staged.pool, capture_of(name, programs.htcondor_version()))
        job = staged.key()
    with _JOBS.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        jobs = json.loads(file.read() or "{}") | {name: job}
        file.truncate(0)
        file.write(json.dumps(jobs, indent=1, sort_keys=True) + "\n")


def record(pool: LabPool, path: Path, renamed: Mapping[str, str] | None = None) -> None:
    """Capture the pool with READ access only, leaving out this machine's name and folders."""
    draft = pool.folder / "draft.capture"
    pool.poolwatch("capture", draft)
    text = gzip.decompress(draft.read_bytes()).decode()
    htcondor = Path(shutil.which("condor_master") or "").parent
    replacements = {
        str(pool.work): "/home/user",
        str(pool.folder): "/var/lib/condor",
        str(htcondor): "/usr/bin",
        str(htcondor.parent / "root"): "",
        **(renamed or {}),
    }
    for ours, neutral in replacements.items():
        text = text.replace(ours, neutral)
    text = re.sub(rf"(?<![\w-]){re.escape(socket.gethostname())}(?![\w-])", "localhost", text)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode(), mtime=0))
