import gc
import json
import socket
import sys
from dataclasses import dataclass

import pytest

from poolwatch.cli.main import main
from poolwatch.core import settings


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv(settings.READ_ONLY_VARIABLE, raising=False)


@pytest.fixture
def user_file():
    path = settings.user_file()
    path.parent.mkdir(parents=True)
    return path


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(monkeypatch, capsys):
    """`run("jobs", "--json")` runs poolwatch in this process, and checks any exit code but None."""

    def run_command(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["poolwatch", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        gc.unfreeze()
        gc.enable()
        ran = Ran(ended.value.code, *capsys.readouterr())
        assert code in (None, ran.code), ran
        return ran

    return run_command


@pytest.fixture
def closed_port():
    """An address that refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"
