"""One pretend machine: a condor_master with a folder and a configuration of its own."""

import os
import pwd
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

# HTCondor refuses to run jobs as root, so under root the daemons run as nobody and clients claim that name.
ACCOUNT = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())


def make_folder(path: Path) -> Path:
    """A folder that the daemons and their jobs may write to."""
    path.mkdir(exist_ok=True)
    os.chown(path, ACCOUNT.pw_uid, -1)
    path.chmod(0o755)
    return path


class Host:
    def __init__(self, name: str, folder: Path, port: int, config: str, pool_folder: Path) -> None:
        """Start the master. Files in the pool's changes.d override `config`."""
        master = shutil.which("condor_master")
        assert master, "call lab.programs.use_htcondor first"
        self.name = name
        self.folder = make_folder(folder)
        self.config_file = folder / "condor_config"
        for part in ("log", "spool", "execute", "lock", "run", "config.d"):
            make_folder(folder / part)
        (folder / "config.d/50-config").write_text(config + "\n")
        self.config_file.write_text(
            f"BIN = {Path(master).parent}\n"
            f"LOCAL_DIR = {folder}\n"
            f"LOCAL_CONFIG_DIR = {folder}/config.d, {pool_folder}/changes.d\n"
            f"POOL_DIR = {pool_folder}\n"
            f"SHARED = {pool_folder}/shared\n"
            f"NETWORK_HOSTNAME = {name}\n"
            f"POOL_PORT = {port}\n"
            f"CONDOR_IDS = {ACCOUNT.pw_uid}.{ACCOUNT.pw_gid}\n"
            f"SEC_CLAIMTOBE_USER = {ACCOUNT.pw_name}\n"
            "include : $(SHARED)/base.config\n"
        )
        # The parent-death signal stops the host even if whoever started it is killed outright.
        launcher = ["setpriv", "--pdeathsig=QUIT"]
        if os.getuid() == 0:
            launcher += [f"--reuid={ACCOUNT.pw_uid}", f"--regid={ACCOUNT.pw_gid}", "--clear-groups"]
        self._master = subprocess.Popen(
            [*launcher, master, "-f"],
            env={"CONDOR_CONFIG": str(self.config_file), "PATH": os.environ["PATH"]},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )

    def log(self, name: str) -> str:
        """The text of a log such as "NegotiatorLog"."""
        return (self.folder / "log" / name).read_text(errors="replace")

    def pids(self) -> dict[str, int]:
        """The latest process of each daemon, by names such as "schedd"."""
        started = re.findall(r'condor_(\w+)", pid and pgroup = (\d+)', self.log("MasterLog"))
        return {"master": self._master.pid} | {daemon: int(pid) for daemon, pid in started}

    def begin_stopping(self) -> None:
        if self._master.poll() is not None:
            return
        # A daemon that a test left frozen would never hear the master.
        with suppress(FileNotFoundError):
            for pid in self.pids().values():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)
        self._master.send_signal(signal.SIGQUIT)

    def await_stopped(self) -> None:
        self._master.wait(timeout=120)
