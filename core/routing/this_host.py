"""Evidence that lies on the host where poolwatch runs. All of this runs in a query's child process."""

import re
import shutil
import socket
import subprocess

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.daemons import Daemon


def require_local(daemon: Daemon) -> None:
    """Another host's daemon names paths that exist here too, but hold something else."""
    address = re.match(r"<\[?([^\]?>]*?)\]?:\d+[?>]", daemon.address)
    host = address[1] if address else "unknown"
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            socket.inet_pton(probe.family, host)
            probe.bind((host, 0))
    except OSError:
        raise PoolwatchError(f"{daemon.name} runs on another host") from None


def run(program: str, *arguments: str, env: dict[str, str] | None = None) -> str:
    """What the program prints. Raises PoolwatchError if it is missing or fails."""
    if not (path := shutil.which(program)):
        raise PoolwatchError(f"this host has no {program}")
    done = subprocess.run([path, *arguments], capture_output=True, text=True, errors="replace", env=env)
    if done.returncode:
        raise PoolwatchError(f"{program} failed: {' '.join(done.stderr.split())}")
    return done.stdout
