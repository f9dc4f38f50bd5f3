"""`python -m benchmarks.jobs SHAPE CLUSTER...`: queue these clusters in the configured schedd."""

import random
import sys
from collections.abc import Iterable

import htcondor2

from benchmarks.shapes import SHAPES, Shape

_SOUND = (
    "true",
    "HasCvmfs",
    'OpSysAndVer == "AlmaLinux9"',
    'HasCvmfs && Site != "south"',
    'stringListMember(Site, "north,east") && KFlops > 1000',
)
_FAULTY = ("HasCvmsf", 'OpSysAndVer == "CentOS6"', 'HasInfiniband && Site == "south"')


def fill(shape: Shape, clusters: Iterable[int]) -> None:
    schedd = htcondor2.Schedd()
    for number in clusters:
        schedd.submit(htcondor2.Submit(_cluster(shape, number)), count=shape.jobs_per_cluster)


def _cluster(shape: Shape, number: int) -> str:
    request = number % shape.distinct_requests
    chance = random.Random(request)
    group, user = shape.submitter(number // shape.schedds)
    # One request in twenty is too large for any machine, and one in twenty asks for what none has.
    memory = (2_000_000 if request % 20 == 7 else 1_000) + 8 * request
    return f"""
executable = /analysis/task{number}
transfer_executable = false
should_transfer_files = YES
batch_name = task{number}
accounting_group = {group}
accounting_group_user = {user}
request_cpus = {chance.choice((1, 1, 2, 4, 8, 16))}
request_memory = {memory}
request_disk = {chance.choice((1, 10, 50))}GB
requirements = {chance.choice(_FAULTY if request % 20 == 3 else _SOUND)}
MY.MaxRuntime = {chance.choice((1, 8, 24, 72)) * 3600}
"""


if __name__ == "__main__":
    fill(SHAPES[sys.argv[1]], map(int, sys.argv[2:]))
