"""The diagnosis as a whole process, beside HTCondor's analyser."""

from collections.abc import Iterator

from benchmarks.frame import Bench, Comparison
from lab.pool import POOLWATCH

_MOST_PAIRS = 10**10
"""Of jobs and slots. Past this, the analyser would take hours over the whole queue."""


def measure(bench: Bench) -> Iterator[Comparison]:
    feasible = bench.shape.jobs * bench.shape.slots <= _MOST_PAIRS
    peer = bench.peer("-all", "-better-analyze:summary") if feasible else ()
    yield Comparison("why --all", bench.cost(POOLWATCH, "why", "--all"), *peer)
    yield Comparison("why --all --json", bench.cost(POOLWATCH, "why", "--all", "--json"), *peer)
    analyser = bench.cost("condor_q", "-better-analyze", bench.job.partition("#")[2])
    yield Comparison(
        "why JOB", bench.cost(POOLWATCH, "why", bench.job), "condor_q -better-analyze JOB", analyser
    )
