"""Grid jobs' ids, the commands for their site, and their logs."""

import pytest

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.routing.grid import GridJob
from poolwatch.core.routing.logs import parse_log
from poolwatch.core.routing.sbatch import dropped, options, partition_option
from poolwatch.core.routing.script import directives
from poolwatch.core.routing.slurm import reason_command
from poolwatch.core.routing.this_host import require_local


@pytest.mark.parametrize(
    ("resource", "grid_id", "remote_id", "command"),
    [
        ("batch slurm", "batch slurm box_1.0_5", "", None),
        ("batch slurm", "batch slurm box_1.0_5 slurm/20270103/41", "41", "squeue -j 41 -o '%i %P %T %r'"),
        ("batch slurm", "batch slurm box slurm/20270103/41@b", "41", "squeue -M b -j 41 -o '%i %P %T %r'"),
        (
            "batch slurm ann@login.test",
            "batch slurm box slurm/20270103/41",
            "41",
            "ssh ann@login.test 'squeue -j 41",
        ),
        ("batch slurm", "batch slurm box slurm/20270103/4;id", "4;id", "squeue -j '4;id' "),
        ("condor ce.test ce.test:9619", "condor ce.test ce.test:9619 77.0", "77.0", None),
        ("condor ce.test ce.test:9619", "condor ce.test ce.test:9619", "", None),
        ("arc ce.test", "arc ce.test abc", "abc", None),
    ],
)
def test_the_remote_id_is_read_from_grid_job_id(
    resource: str, grid_id: str, remote_id: str, command: str | None
) -> None:
    grid = GridJob.of(Ad.of(GridResource=resource, GridJobId=grid_id, JobStatus=1))

    assert grid.remote_id == remote_id
    assert command is None or reason_command(grid).startswith(command)


def test_the_last_partition_option_wins() -> None:
    ad = Ad.of(BatchQueue="a", Remote_Queue="b")

    assert partition_option(options(ad)) == ("b", "Remote_Queue")
    assert partition_option(options(ad.overlaid(Ad.of(BatchExtraSubmitArgs="--partition=c"))))[0] == "c"


def test_a_value_of_the_wrong_type_is_reported_as_dropped() -> None:
    ad = Ad.of_expressions({"BatchQueue": "long", "BatchRuntime": '"600"', "RequestMemory": "100"})

    assert sorted(dropped(ad)) == ["BatchQueue", "BatchRuntime"]


def test_options_after_the_first_command_do_not_count() -> None:
    assert directives("#!/bin/bash\n#SBATCH -p a\n\n#SBATCH -t 1\necho\n#SBATCH -p b") == ["-p a", "-t 1"]


def test_only_known_forms_of_log_line_are_kept() -> None:
    lines = parse_log(
        "01/03/27 01:43:29 (pid:7) (D_ALWAYS:2) JobRouter (src=1.0,dest=2.0,route=a): submitted job\r\n"
        "01/03/27 01:43:30.123 JobRouter failure (src=11.0,route=a): failed to submit job\n"
        "1798940611 [9] (2.0) blah_job_submit() failed: no\n"
        "01/03/27 01:43:32 [9] GAHP[10] <- 'BLAH_JOB_SUBMIT 2 [ Environment = \"hush\" ]'\n"
        "01/03/27 01:43:33 [9] (2.0) Environment = hush\n"
        "13/45/27 01:43:33 [9] Found job 3.0\n"
    )

    assert [(line.text("Job"), line.text("Text"), line.flag("Failure")) for line in lines] == [
        ("1.0", "submitted job", False),
        ("11.0", "failed to submit job", True),
        ("2.0", "blah_job_submit() failed: no", True),
    ]


def test_files_are_read_only_for_a_daemon_of_this_host() -> None:
    require_local(Daemon("here", "<127.0.0.1:9618?sock=schedd>", ""))
    for address in ("<192.0.2.1:9618>", "<[2001:db8::1]:9618>", ""):
        with pytest.raises(PoolwatchError, match="another host"):
            require_local(Daemon("there", address, ""))
