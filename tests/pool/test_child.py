import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from lab.waiting import wait_for
from poolwatch.core.errors import PoolwatchError, Timeout
from poolwatch.core.pool.child import Child, call


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_result_larger_than_a_pipe_comes_back_whole():
    assert call(lambda: b"x" * 5_000_000, 60) == b"x" * 5_000_000


def test_an_exception_becomes_an_error_with_its_words():
    with pytest.raises(PoolwatchError, match="division by zero"):
        call(lambda: 1 / 0, 60)


@pytest.mark.parametrize(
    ("crash", "named"), [(lambda: os.kill(os.getpid(), signal.SIGKILL), "Killed"), (lambda: os._exit(7), "7")]
)
def test_a_crash_is_named(crash, named):
    with pytest.raises(PoolwatchError, match=f"crashed: .*{named}"):
        call(crash, 60)


def test_a_late_call_is_killed():
    with pytest.raises(Timeout, match="no answer within"):
        call(lambda: time.sleep(600), 0.1)


def test_what_the_child_prints_stays_off_the_terminal(capfd):
    assert call(lambda: os.write(1, b"out") + os.write(2, b"err"), 60) == 6
    assert capfd.readouterr() == ("", "")


def test_a_program_that_the_child_runs_is_killed_with_it(tmp_path):
    note = tmp_path / "pid"
    note.touch()
    child = Child(lambda: subprocess.run(["sh", "-c", 'echo $$ > "$0"; exec sleep 600', note]), 600)
    program = int(wait_for(note.read_text, "the program to start", pause=0.02))
    child.kill()
    assert wait_for(lambda: is_gone(program), "the program to end", pause=0.02)


def test_a_child_dies_with_its_parent():
    script = """if True:
        import time
        from poolwatch.core.pool.child import Child
        print(Child(lambda: time.sleep(600), 600).pid, flush=True)
        time.sleep(600)"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        parent.kill()
    assert wait_for(lambda: is_gone(child), "the child to end", pause=0.02)
