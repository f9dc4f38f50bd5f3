import os
import pwd
import subprocess

import pytest

from lab.pool import POOLWATCH, Status
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.investigation.job_files import JobFile
from poolwatch.core.investigation.output import Output

ME = pwd.getpwuid(os.getuid()).pw_name


def test_only_a_plain_file_of_the_jobs_owner_is_opened(tmp_path):
    (tmp_path / "mine").write_text("text")
    (tmp_path / "link").symlink_to(tmp_path / "mine")
    os.mkfifo(tmp_path / "pipe")
    with JobFile(str(tmp_path / "link"), ME).opened() as stream:
        assert stream.read() == b"text"
    for name, owner in (("mine", "other"), ("link", "other"), ("pipe", ME), (".", ME)):
        refused = pytest.raises(PoolwatchError, match=f"not a plain file that {owner} owns")
        with refused, JobFile(str(tmp_path / name), owner).opened():
            pass


@pytest.mark.parametrize(
    ("earlier", "later", "added"),
    [
        (("aa", 2), ("aa", 2), ""),
        (("aa", 100), ("aa", 101), "a"),
        (("界", 3), ("界界", 6), "界"),
        (("ab", 2), ("yz", 500), "yz"),
        (("before", 6), ("new", 3), "new"),
        (("one", None), ("one two", None), " two"),
        (("x" * 5 + "y" * 1000, None), ("y" * 1000 + "z", None), "z"),
        (("one", None), ("one two", 7), " two"),
    ],
)
def test_following_shows_each_piece_once(earlier, later, added):
    assert Output("stdout", "", *later).since(Output("stdout", "", *earlier)) == added


@pytest.mark.live
def test_output_is_followed_until_the_job_ends(new_pool):
    pool = new_pool()
    script = pool.work / "talk"
    script.write_text("#!/bin/sh\necho one; until [ -e go ]; do sleep 0.2; done; echo two\n")
    script.chmod(0o755)
    job = pool.submit(executable=script, output="out", should_transfer_files="no")
    pool.await_status(job, Status.RUNNING)
    with subprocess.Popen([POOLWATCH, "output", "-f", job], stdout=subprocess.PIPE, text=True) as following:
        try:
            assert following.stdout.readline() == "one\n"
            (pool.work / "go").touch()
            assert (following.communicate(timeout=120)[0], following.returncode) == ("two\n", 0)
        finally:
            following.kill()
