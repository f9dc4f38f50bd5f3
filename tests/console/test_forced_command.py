"""The console as an SSH forced command, through an sshd of the test's own on loopback."""

import os
import pwd
import shlex
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from lab.pool import POOLWATCH, LabPool, Status
from lab.waiting import wait_for
from tests.console.terminal import descendants, in_terminal, require

pytestmark = [
    pytest.mark.live,
    pytest.mark.skipif(os.getuid() != 0, reason="only root's sshd is sure to be able to hand out a terminal"),
]


@pytest.fixture
def server(lab_pool: LabPool, tmp_path: Path) -> Iterator[tuple[list[str], int]]:
    """The command that logs in, and the server's process id."""
    for name in ("host", "guest"):
        subprocess.run(
            [require("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name], check=True
        )
    kept = {name: os.environ[name] for name in ("CONDOR_CONFIG", "XDG_CONFIG_HOME", "XDG_DATA_HOME")}
    forced = shlex.join(
        ["env", *(f"{name}={value}" for name, value in kept.items()), str(POOLWATCH), "--read-only"]
    )
    (tmp_path / "authorized").write_text(
        f'restrict,pty,command="{forced}" {(tmp_path / "guest.pub").read_text()}'
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/authorized\n"
        f"PidFile {tmp_path}/pid\nStrictModes no\nAuthenticationMethods publickey\n"
    )
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # Debian makes it only when the service starts.
    login = [require("ssh"), "-F", os.devnull, "-i", f"{tmp_path}/guest", "-p", str(port)]
    for option in (f"UserKnownHostsFile={tmp_path}/known", "IdentitiesOnly=yes", "BatchMode=yes"):
        login += ["-o", option]
    with subprocess.Popen([require("sshd"), "-D", "-e", "-f", tmp_path / "config"]) as sshd:
        try:
            wait_for((tmp_path / "pid").exists, "sshd to listen", 30, 0.05)
            yield [*login, f"{pwd.getpwuid(os.getuid()).pw_name}@127.0.0.1"], sshd.pid
        finally:
            sshd.terminate()


def test_a_guest_gets_the_answer_and_nothing_more(
    lab_pool: LabPool, server: tuple[list[str], int], tmp_path: Path
) -> None:
    login, sshd = server
    job = lab_pool.submit(request_memory=64000)
    lab_pool.await_cycles()
    asked_for = tmp_path / "ran"
    with in_terminal(*login, "-t", f"touch {asked_for}") as terminal:
        terminal.expect("READ-ONLY", "BLOCKED")
        terminal.press(":", job, "Enter")
        terminal.expect(f"› {job}", "RequestMemory")
        terminal.press("a", "f", "!", "C-z", "M")
        terminal.expect("Saved as")
        assert "Act on" not in terminal.text
        processes = descendants(sshd)
        terminal.press("q")
        terminal.expect_clean_exit(0, processes)
    assert not asked_for.exists()
    assert lab_pool.status(job) == Status.IDLE
    [saved] = (tmp_path / "data").rglob("*.*")
    assert "RequestMemory" in saved.read_text()

    without_terminal = subprocess.run(
        [*login, "-T"], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert without_terminal.returncode == 1
    assert "needs a terminal" in without_terminal.stderr
