"""A throwaway HTCondor pool on loopback, driven through HTCondor's own tools."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import Any

from lab.host import Host, make_folder
from lab.programs import LAB, use_htcondor
from lab.waiting import wait_for

JsonAd = dict[str, Any]

_IDENTITY = "_CONDOR_SEC_CLAIMTOBE_USER"
POOLWATCH = Path(sys.executable).with_name("poolwatch")
SMALL_SLEEPER = {
    "executable": "/bin/sleep",
    "arguments": "3600",
    "transfer_executable": "false",
    "request_memory": "100",
    "request_disk": "1000",
}


class Status(IntEnum):
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5


class ToolFailed(Exception):
    pass


@contextmanager
def start_pool(config: str = "", *, name: str = "localhost") -> Iterator["LabPool"]:
    """A collector, a negotiator, a schedd and a 16-core partitionable slot, unless `config` differs."""
    use_htcondor()
    pool = LabPool()
    try:
        pool.add_host(name, f"DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD\n{config}")
        yield pool
    except (TimeoutError, ToolFailed) as error:
        pool.keep_folder = True
        error.add_note(f"The pool's logs are kept in {pool.folder}")
        raise
    finally:
        pool.stop()


class LabPool:
    """Wherever a method takes `host`, the default is the first one, which runs the collector."""

    def __init__(self) -> None:
        self.folder = make_folder(Path(tempfile.mkdtemp(prefix="pool-")))
        self.work = make_folder(self.folder / "work")
        """Where jobs are submitted from. Under root they cannot write to pytest's tmp_path."""
        make_folder(self.folder / "changes.d")
        # The daemons' account may be unable to read the checkout.
        shutil.copytree(LAB / "shared", self.folder / "shared", copy_function=shutil.copyfile)
        self.keep_folder = False
        self.hosts: dict[str, Host] = {}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"

    def add_host(self, name: str, config: str, *, wait: bool = True) -> Host:
        """Start another master. It does not inherit the first host's configuration."""
        folder = self.folder / name if self.hosts else self.folder
        self.hosts[name] = host = Host(name, folder, self._port, config, self.folder)
        if wait:
            self.await_advertised(name)
        return host

    def add_hosts(self, configs: Mapping[str, str]) -> None:
        """Start several at once, which is much quicker than one by one."""
        for name, config in configs.items():
            self.add_host(name, config, wait=False)
        for name in configs:
            self.await_advertised(name)

    def add_schedd(self, name: str, config: str = "", *, wait: bool = True) -> Host:
        """`name`, which needs a dot in it, names both the host and the schedd."""
        return self.add_host(name, f"DAEMON_LIST = MASTER SCHEDD\n{config}", wait=wait)

    def add_startd(self, name: str, config: str = "", *, wait: bool = True) -> Host:
        return self.add_host(name, f"DAEMON_LIST = MASTER STARTD\n{config}", wait=wait)

    def await_advertised(self, host: str) -> None:
        def listed(daemon: str) -> bool:
            return (
                host
                in self.run("condor_status", f"-{daemon}", "-af", "Machine", host=host, check=False).split()
            )

        daemons = self.run("condor_config_val", "DAEMON_LIST", host=host).lower().replace(",", " ").split()
        for daemon in {"schedd", "startd", "negotiator"}.intersection(daemons):
            wait_for(partial(listed, daemon), f"the {daemon} of {host}")

    def host(self, name: str | None = None) -> Host:
        return self.hosts[name] if name else next(iter(self.hosts.values()))

    def env(self, host: str | None = None, *, read_only: bool = False) -> dict[str, str]:
        """What to add to a client's environment. A read-only client is refused all but READ."""
        settings = {"CONDOR_CONFIG": str(self.host(host).config_file)}
        return settings | {_IDENTITY: "reader"} if read_only else settings

    def run(
        self,
        *command: str | Path,
        host: str | None = None,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        check: bool = True,
    ) -> str:
        """Run a client of the pool in the work folder, and return what it printed."""
        # This process may be connected as the reader, which must not bind the lab's own tools.
        inherited = {name: value for name, value in os.environ.items() if name != _IDENTITY}
        done = subprocess.run(
            command,
            input=stdin,
            env=inherited | self.env(host) | dict(env or {}),
            cwd=self.work,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if check and done.returncode:
            raise ToolFailed(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def poolwatch(self, *arguments: str | Path, check: bool = True) -> str:
        """Run the installed command with READ access only, and return what it printed."""
        return self.run(POOLWATCH, *arguments, env=self.env(read_only=True) | self.slurm_env(), check=check)

    def submit(
        self, *lines: str, count: int = 1, host: str | None = None, user: str = "", **commands: object
    ) -> str:
        """Queue small sleeping jobs, as changed by submit commands and raw lines. Returns the first id."""
        description = [f"{key} = {value}" for key, value in (SMALL_SLEEPER | commands).items()]
        text = "\n".join([*description, *lines, f"queue {count}\n"])
        identity = {_IDENTITY: user} if user else {}
        return self.run("condor_submit", "-terse", "-", stdin=text, host=host, env=identity).split()[0]

    def jobs(self, constraint: str = "true", *, host: str | None = None) -> list[JsonAd]:
        return self._ads("condor_q", "-allusers", "-constraint", constraint, host=host)

    def slots(self, constraint: str = "true") -> list[JsonAd]:
        return self._ads("condor_status", "-constraint", constraint)

    def _ads(self, *command: str, host: str | None = None) -> list[JsonAd]:
        return json.loads(self.run(*command, "-json", host=host).strip() or "[]")

    def status(self, job: str, *, host: str | None = None) -> Status | None:
        """From the queue or else the history; None if the job is in neither."""
        for tool in ("condor_q", "condor_history"):
            if found := self.run(tool, job, "-af", "JobStatus", host=host, check=False).split():
                return Status(int(found[0]))
        return None

    def await_status(self, job: str, *wanted: Status, host: str | None = None) -> None:
        wait_for(lambda: self.status(job, host=host) in wanted, f"job {job} to be one of {wanted}")

    def await_jobs(self, constraint: str, count: int = 1, *, host: str | None = None) -> list[JsonAd]:
        def enough() -> list[JsonAd] | None:
            found = self.jobs(constraint, host=host)
            return found if len(found) >= count else None

        return wait_for(enough, f"{count} jobs with {constraint}")

    def await_cycles(self, count: int = 1) -> None:
        """Return once the negotiator has run `count` whole cycles that began after this call."""
        self.shell(f"await_cycles {count}")

    def shell(self, script: str, *, host: str | None = None, **variables: str) -> str:
        """Run bash with the functions of shared/helpers.sh, and return what it printed."""
        preamble = 'set -euo pipefail; shopt -s inherit_errexit; source "$LAB/shared/helpers.sh"\n'
        variables |= {"LAB": str(LAB), "POOL_DIR": str(self.folder), "PYTHON": sys.executable}
        return self.run("bash", "-c", preamble + script, host=host, env=variables)

    def reconfigure(self, config: str) -> None:
        """Add lines to the configuration of every host, and tell the daemons to read it again."""
        self.shell('reconfigure "$LINES_TO_ADD"', LINES_TO_ADD=config)

    def advertise(self, ads: Iterable[Mapping[str, object]], command: str = "UPDATE_STARTD_AD") -> None:
        """Send ads to the collector. Each value is the text of an expression, so strings need quotes."""
        text = "\n".join("".join(f"{name} = {value}\n" for name, value in ad.items()) for ad in ads)
        self.run("condor_advertise", "-tcp", "-multiple", command, "-", stdin=text)

    def pid(self, daemon: str, host: str | None = None) -> int:
        return self.host(host).pids()[daemon]

    def signal(self, daemon: str, number: signal.Signals, host: str | None = None) -> None:
        os.kill(self.pid(daemon, host), number)

    @contextmanager
    def frozen(self, daemon: str, host: str | None = None) -> Iterator[None]:
        """Inside this block the daemon accepts connections and never answers."""
        self.signal(daemon, signal.SIGSTOP, host)
        try:
            yield
        finally:
            self.signal(daemon, signal.SIGCONT, host)

    def start_slurm(self) -> dict[str, str]:
        """Start a Slurm that stops with the pool. Returns what to add to its clients' environment."""
        self.shell("start_slurm")
        return self.slurm_env()

    def slurm_env(self) -> dict[str, str]:
        settings = self.folder / "slurm/slurm.conf"
        return {"SLURM_CONF": str(settings)} if settings.exists() else {}

    def stop(self) -> None:
        for host in self.hosts.values():
            host.begin_stopping()
        if (self.folder / "slurm").exists():
            subprocess.run([LAB / "slurm.sh", "stop", self.folder / "slurm"], check=False)
        for host in self.hosts.values():
            host.await_stopped()
        if not self.keep_folder:
            shutil.rmtree(self.folder, ignore_errors=True)
