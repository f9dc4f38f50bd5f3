"""The command line's conventions, on the demo."""

import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress

import pytest
from rich.cells import cell_len

from lab.captures import capture_of, job_of
from lab.pool import POOLWATCH
from poolwatch.cli.main import COMMANDS

LISTINGS = ["schedds", "submitters", "groups", "machines", "slots", "jobs", "routes", "holds", "finished"]


def process(*arguments, env=(), **choices):
    choices.setdefault("stdout", subprocess.PIPE)
    command = [POOLWATCH, *arguments]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, env=os.environ | dict(env), **choices)


def on_terminal(*arguments, env=()):
    """What a command writes to a terminal of 80 columns."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    settings = {"PATH": os.environ["PATH"], "CONDOR_CONFIG": os.devnull, "TERM": "xterm"} | dict(env)
    with (
        subprocess.Popen([POOLWATCH, *arguments], stdout=theirs, env=settings),
        os.fdopen(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        written = b""
        with suppress(OSError):  # That is how a terminal says that its last writer has gone.
            while chunk := screen.read(1 << 16):
                written += chunk
    return written.decode()


@pytest.mark.parametrize("listing", LISTINGS)
def test_a_listing_is_an_array_of_like_objects_and_options_go_on_either_side(run, listing):
    rows = run("--demo", listing, "--json").json
    assert len({tuple(row) for row in rows}) == 1
    assert run(listing, "-json", "--read-only", "--demo").json == rows
    assert len(run(listing, "--demo").out.splitlines()) > len(rows)


def test_every_command_has_help_and_is_listed(run):
    overall = run("--help").out
    for name in COMMANDS:
        assert re.search(rf"^  {name} ", overall, re.MULTILINE)
        assert run(name, "-help").out.startswith(f"Usage: poolwatch {name} ")


@pytest.mark.parametrize(
    ("arguments", "code", "named"),
    [
        ("jbos", 2, "jbos"),
        ("--demo why", 2, "Give one of"),
        ("--demo why 1.0 --all", 2, "Give one of"),
        ("--demo why twelve", 2, "not a job id"),
        ("--demo why --all --markdown", 2, "--markdown"),
        ("--demo jobs -constraint Owner==", 2, "not a valid ClassAd expression"),
        ("--demo jobs -constraint true)||(true", 2, "not a valid ClassAd expression"),
        ("--demo jobs --sort size", 2, "no column 'size'"),
        ("--demo jobs --from x", 2, "cannot be used together"),
        ("--manage", 2, "--queueconfig"),
        ("--interval nan", 2, "--interval"),
        ("monitor --follow --interval nan", 2, "--interval"),
        ("--demo what-if", 2, "something to change"),
        ("--demo what-if --factor ann=nan", 2, "not a number"),
        ("--demo what-if --factor nobody-at-all=1", 1, "no submitter nobody-at-all"),
        ("--demo why 99999.0", 1, "99999.0"),
        ("--demo jobs -name nowhere", 1, "no schedd named nowhere"),
        ("jobs --from missing.capture", 1, "No such file"),
        ("--demo capture /no/such/folder/file", 1, "cannot write"),
        ("jobs", 1, "--pool HOST, or try --demo"),
        ("doctor", 3, "--pool"),
        ("doctor --nonsense", 3, "--nonsense"),
    ],
)
def test_a_mistake_is_named_on_stderr_with_the_right_exit_code(run, arguments, code, named):
    ran = run(*arguments.split(), code=code)
    assert (ran.out, named in ran.err) == ("", True), ran.err


def test_with_no_pool_the_console_does_not_open():
    done = process()
    assert (done.returncode, done.stdout) == (1, "")
    assert "--pool" in done.stderr
    assert "--demo" in done.stderr


def test_an_unreachable_collector_fails_and_leaves_no_capture(run, closed_port, tmp_path):
    assert f"collector {closed_port}: cannot connect" in run("jobs", "-pool", closed_port, code=1).err
    assert run("doctor", "-pool", closed_port, "--json", code=3).json["status"] == "unknown"
    run("capture", tmp_path / "file", "-pool", closed_port, code=1)
    assert not (tmp_path / "file").exists()


def test_why_all_counts_every_waiting_job_once(run):
    answers = run("--demo", "why", "--all", "--json").json
    waiting = sum(batch["idle"] + batch["held"] for batch in run("--demo", "jobs", "--json").json)
    assert sum(answer["count"] for answer in answers) == waiting
    assert {"job", "schedd", "outlook", "findings", "unchecked"} <= answers[0].keys()


@pytest.mark.parametrize("form", [[], ["--markdown"], ["--brief"]])
def test_a_routed_jobs_links_are_printed_once(run, form):
    scenario = "route-pending-in-slurm"
    printed = run("--from", capture_of(scenario), "why", job_of(scenario), *form).out
    assert printed.count("astro to batch slurm") == 1


def test_a_job_that_is_not_waiting_is_headed_by_its_status(run):
    assert "\nRUNNING " in run("--from", capture_of("route-healthy"), "why", job_of("route-healthy")).out


def test_a_constraint_chooses_among_routes(run):
    assert [
        row["name"] for row in run("--demo", "routes", "-constraint", "WaitingJobs > 0", "-json").json
    ] == ["atlas"]


def test_a_constraint_on_what_a_capture_lacks_is_not_taken_for_an_answer(run):
    assert "the capture holds no Cmd" in run("--demo", "jobs", "-constraint", 'Cmd == "x"').err


@pytest.mark.parametrize("command", ["jobs --why", "groups", "machines", "why --all", "holds"])
def test_output_fits_a_terminal_and_is_coloured_only_there(command):
    written = on_terminal("--demo", *command.split())
    assert "\x1b[" in written
    assert max(map(cell_len, re.sub(r"\x1b\[\d*m", "", written).splitlines())) <= 80


def test_no_color_is_honoured():
    assert "\x1b" not in on_terminal("--demo", "jobs", env={"NO_COLOR": "1"})


def test_a_closed_pipe_ends_the_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    assert process("--demo", "slots", stdout=writing).stderr == ""
    os.close(writing)


def test_a_full_disk_is_named():
    full = os.open("/dev/full", os.O_WRONLY)
    done = process("--demo", "slots", stdout=full)
    os.close(full)
    assert (done.returncode, done.stderr) == (
        1,
        "poolwatch: cannot write the output: No space left on device\n",
    )


def test_a_locale_without_bars_is_no_failure():
    assert process("--demo", "groups", env={"PYTHONIOENCODING": "ascii"}).returncode == 0


def test_a_listing_loads_neither_the_console_nor_the_analysis():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", POOLWATCH, "--demo", "jobs"], capture_output=True
    )
    assert done.returncode == 0
    assert not re.findall(rb"\b(?:textual|rich|poolwatch\.core\.diagnosis\.why)$", done.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("typed", "offered"), [("sched", "schedds"), ("why --mark", "--markdown"), ("--pool ma", "main")]
)
def test_bash_completes_commands_options_and_named_pools(user_file, typed, offered):
    user_file.write_text('[pools.main]\ncollectors = ["cm.example.org"]')
    script = f"""eval "$(poolwatch completion bash)"
        COMP_WORDS=(poolwatch {typed}); COMP_CWORD={len(typed.split())}
        _poolwatch_completion poolwatch; echo "${{COMPREPLY[@]}}" """
    path = {"PATH": f"{POOLWATCH.parent}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=os.environ | path, text=True).split() == [
        offered
    ]
