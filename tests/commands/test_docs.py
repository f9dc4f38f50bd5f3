"""The manual's examples run, and its tables are true."""

import pkgutil
import re
import shlex
from pathlib import Path

import pytest

from poolwatch.cli.main import COMMANDS
from poolwatch.core.settings import Settings, choose

DOCS = Path(__file__).parents[2] / "docs"
PAGES = {name: (DOCS / f"{name}.md").read_text() for name in ("commands", "settings", "on-call", "api")}


def blocks(language):
    return [
        pytest.param(block, id=f"{name}-{number}")
        for name, page in PAGES.items()
        for number, block in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
        )
    ]


@pytest.mark.parametrize("block", blocks("sh"))
def test_commands_run(run, block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in block.splitlines():
        program, *arguments = shlex.split(line.partition("  #")[0])
        ran = run(*arguments, code=None)
        assert program == "poolwatch"
        assert ran.code in ((0, 1, 2) if "doctor" in arguments else (0,)), ran
        assert ran.out or "capture" in arguments, ran


@pytest.mark.parametrize("block", blocks("python"))
def test_python_runs(block, capsys):
    exec(block, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("block", blocks("toml"))
def test_settings_are_read(block, user_file):
    user_file.write_text(block)
    assert [pool.name for pool in choose().pools] == ["main", "test"]


def test_every_command_and_setting_is_documented():
    assert [name for name in COMMANDS if f"`{name}" not in PAGES["commands"]] == []
    assert [key for key in Settings.__struct_encode_fields__ if f"| `{key}" not in PAGES["settings"]] == []


def test_the_fields_of_listings_are_as_documented(run):
    table = PAGES["api"].partition("### Listings")[2].partition("###")[0]
    rows = re.findall(r"^\| `(.+?)` \| (.*) \|$", table, re.MULTILINE)
    assert len(rows) >= 10
    for command, fields in rows:
        assert re.findall(r"`(\w+)`", fields) == list(run("--demo", *command.split(), "--json").json[0])


def test_the_functions_named_exist():
    named = re.findall(r"`(?:poolwatch\.core\.)?(\w+(?:\.\w+){2,})\(", PAGES["api"])
    assert named
    assert all(callable(pkgutil.resolve_name(f"poolwatch.core.{name}")) for name in named)
