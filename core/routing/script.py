"""The script that sbatch was given: from Slurm while it knows the job, or as the blahp saved it."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.query import Query, Reading
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.routing.grid import GridJob
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.settings import settings
from poolwatch.core.routing.slurm import run_slurm, site_command
from poolwatch.core.routing.this_host import require_local

SAVE_SETTING = "blah_debug_save_submit_info"
_MOST_SAVED = 5000
_MOST_CHARACTERS = 1 << 20


class Script(Query, frozen=True):
    """One ad, with Text and Origin."""

    timeout = 8
    saved = False
    schedd: Daemon
    job: GridJob
    blahp: str
    """BLAHPD_LOCATION."""

    @property
    def key(self) -> str:
        return f"sbatch script|{self.schedd.name}|{self.job.sandbox}|{self.job.remote_id}"

    def fetch(self) -> list[Ad]:
        problems = []
        for source in (self._from_slurm, self._saved):
            try:
                return [source()]
            except PoolwatchError as problem:
                problems.append(str(problem))
        raise PoolwatchError("; ".join(problems))

    def _is_the_jobs(self, text: str) -> bool:
        return re.search(rf"{re.escape(self.job.sandbox)}\b", text) is not None

    def _from_slurm(self) -> Ad:
        if not self.job.remote_id.isdecimal():
            raise PoolwatchError("Slurm has not accepted the job")
        cluster = [f"--clusters={self.job.cluster}"] if self.job.cluster else []
        text = run_slurm("scontrol", *cluster, "write", "batch_script", self.job.remote_id, "-")
        if not self._is_the_jobs(text):
            raise PoolwatchError("the Slurm of this host does not hand it out")
        return Ad.of(Text=text, Origin="Slurm")

    def _saved(self) -> Ad:
        require_local(self.schedd)
        folder = self._save_folder()
        saves = sorted(folder.glob("bl_*.debug"), key=lambda save: -save.lstat().st_mtime)
        for path in (save / "submit.script" for save in saves[:_MOST_SAVED]):
            # Job owners can write here, so only a plain file will do.
            with suppress(OSError):
                if path.is_file() and not path.is_symlink():
                    with path.open(encoding="utf-8", errors="replace") as stream:
                        text = stream.read(_MOST_CHARACTERS)
                    if self._is_the_jobs(text):
                        return Ad.of(Text=text, Origin=str(path))
        raise PoolwatchError(f"no readable script in {folder} is this job's")

    def _save_folder(self) -> Path:
        for path in (Path(self.blahp, "etc/blah.config"), Path("/etc/blah.config")):
            with suppress(OSError):
                text = path.read_text(encoding="utf-8-sig", errors="replace")
                if found := re.findall(rf"""^\s*{SAVE_SETTING}=["']?([^\s"']+)""", text, re.MULTILINE):
                    return Path(found[-1])
                break
        raise PoolwatchError(f"blah.config does not set {SAVE_SETTING}")


def script(snapshot: Snapshot, job: Leg) -> Reading:
    grid = GridJob.of(job.ad)
    if not grid.sandbox:
        return Reading(error="the job's GridJobId names none")
    if grid.resource.login:
        return Reading(error=f"it is on {grid.resource.login}")
    if snapshot.recorded:
        return Reading(error="a capture never holds it, since it has the job's environment")
    blahp = settings(snapshot, job.place.schedd).text("BLAHPD_LOCATION")
    return snapshot.read(Script(job.place.schedd, grid, blahp))


def directives(text: str) -> list[str]:
    """The options in a script. sbatch stops reading them at the first command."""
    found = []
    for line in map(str.strip, text.splitlines()):
        if line and not line.startswith("#"):
            break
        if line.startswith("#SBATCH"):
            found.append(line.removeprefix("#SBATCH").strip())
    return found


def script_command(grid: GridJob) -> str:
    """How to see it at the site."""
    if grid.remote_id:
        return site_command(grid, "scontrol", "write", "batch_script", grid.remote_id, "-")
    folder = f"$(. /etc/blah.config; echo ${SAVE_SETTING})"
    return f'grep -lF {shlex.quote(grid.sandbox)} "{folder}"/bl_*.debug/submit.script'
