"""The installed program in a real terminal: a tmux server of the test's own."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from lab.waiting import wait_for


def require(program: str) -> str:
    found = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return str(found)


def descendants(pid: int) -> list[int]:
    try:
        files = list(Path(f"/proc/{pid}/task").glob("*/children"))
        children = [int(child) for file in files for child in file.read_text().split()]
    except OSError:
        return []
    return [each for child in children for each in (child, *descendants(child))]


def alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Terminal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def tmux(self, *arguments: str, check: bool = True) -> str:
        command = [require("tmux"), "-u", "-f", os.devnull, "-S", str(self.folder / "socket"), *arguments]
        return subprocess.run(command, check=check, capture_output=True, text=True).stdout

    @property
    def text(self) -> str:
        return self.tmux("capture-pane", "-p")

    @property
    def output(self) -> bytes:
        """Every byte that the program has sent to the terminal."""
        return (self.folder / "output").read_bytes()

    @property
    def processes(self) -> list[int]:
        """The program first, then all that it has started."""
        return descendants(int(self.tmux("display", "-p", "#{pane_pid}")))

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def expect(self, *phrases: str) -> None:
        try:
            wait_for(
                lambda: all(each in " ".join(self.text.split()) for each in phrases), str(phrases), 45, 0.05
            )
        except TimeoutError as error:
            pytest.fail(f"{error}:\n{self.text}")

    def expect_clean_exit(self, status: int, processes: list[int]) -> None:
        self.expect(f"exit status {status}.")
        assert (self.folder / "after").read_text() == (self.folder / "before").read_text()
        assert self.tmux("display", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag}").split() == list(
            "001"
        )
        assert "Traceback" not in self.text
        wait_for(lambda: not any(map(alive, processes)), "every process to end", 10, 0.02)


@contextmanager
def in_terminal(*command: str | Path, size: tuple[int, int] = (80, 24)) -> Iterator[Terminal]:
    script = (
        f"read go; stty -g > before; {shlex.join(map(str, command))}; status=$?; stty -g > after;"
        'echo "exit status $status."; read done'
    )
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(Path(folder))
        (terminal.folder / "output").touch()
        try:
            terminal.tmux(
                "new", "-d", "-c", folder, "-x", str(size[0]), "-y", str(size[1]), "sh", "-c", script
            )
            terminal.tmux("pipe-pane", f"cat >> {shlex.quote(folder)}/output")
            terminal.press("Enter")
            yield terminal
        finally:
            terminal.tmux("kill-server", check=False)
