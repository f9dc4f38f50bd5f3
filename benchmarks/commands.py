"""Every other command that reads a pool, as a whole process, beside the HTCondor tool that comes closest."""

from collections.abc import Iterator

from benchmarks.frame import Bench, Comparison
from benchmarks.shapes import GROUPS
from lab.pool import POOLWATCH

_DOCTOR_EXIT_CODES = (0, 1, 2)


def measure(bench: Bench) -> Iterator[Comparison]:
    def alone(*arguments: str, exit_codes: tuple[int, ...] = (0,)) -> Comparison:
        name = " ".join(arguments).replace(bench.job, "JOB")
        return Comparison(name, bench.cost(POOLWATCH, *arguments, exit_codes=exit_codes))

    def beside(ours: Comparison, *peer: str) -> Comparison:
        return Comparison(ours.name, ours.ours, " ".join(peer), bench.cost(*peer))

    def beside_queue(ours: Comparison, *arguments: str) -> Comparison:
        return Comparison(ours.name, ours.ours, *bench.peer(*arguments))

    yield beside_queue(alone("jobs"), "-all")
    yield beside_queue(alone("jobs", "--unfold"), "-all", "-nobatch")
    yield beside_queue(alone("holds"), "-all", "-hold")
    yield beside(alone("schedds"), "condor_status", "-schedd")
    yield beside(alone("submitters"), "condor_userprio", "-allusers", "-all")
    yield beside(alone("groups"), "condor_userprio", "-allusers", "-quotas")
    yield beside(alone("machines"), "condor_status", "-compact")
    yield beside(alone("slots"), "condor_status")
    yield beside(alone("finished"), "condor_history", "-limit", "200")
    yield alone("routes")
    yield alone("doctor", exit_codes=_DOCTOR_EXIT_CODES)
    yield alone("what-if", "--knob", f"GROUP_ACCEPT_SURPLUS_{GROUPS[1]}=true")
    yield alone("timeline", bench.job)
    yield alone("use", bench.job)
    yield alone("ping")
    yield alone("capture", "pool.capture")
    yield alone("capture", "--anonymize", "anonymous.capture")
    yield alone("--from", "pool.capture", "jobs")
    yield alone("--from", "pool.capture", "why", "--all")
    yield beside(alone("--version"), "condor_version")
