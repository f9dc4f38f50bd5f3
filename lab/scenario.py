"""Jobs that are stuck on real daemons for a known reason. scenarios/README.md describes a folder."""

import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab.pool import LabPool, Status, start_pool
from lab.programs import LAB
from lab.waiting import wait_for

SCENARIOS = LAB / "scenarios"
# A job also shows as running while it queues for its files, and for the moment before a failed start.
TRULY_RUNNING = "JobStatus == 2 && TransferringInput isnt true && time() - EnteredCurrentStatus > 3"


@dataclass(frozen=True)
class Scenario:
    name: str
    story: str
    cause: str | None = None
    mentions: Sequence[str] = ()
    healthy: bool = False
    started: str | None = None
    only_on: str | None = None

    @property
    def folder(self) -> Path:
        return SCENARIOS / self.name

    @property
    def needs_slurm(self) -> bool:
        return "start_slurm" in self.read("setup")

    def read(self, part: str) -> str:
        return (self.folder / part).read_text()


@dataclass(frozen=True)
class Staged:
    """A scenario whose pool is up and whose job is stuck."""

    scenario: Scenario
    pool: LabPool
    job: str
    host: str | None
    """Where the job was submitted, if not on the first host."""

    def started(self) -> bool:
        cluster, proc = self.job.split(".")
        the_job = self.scenario.started or f"ClusterId == {cluster} && ProcId == {proc}"
        running = self.pool.jobs(f"({the_job}) && {TRULY_RUNNING}", host=self.host)
        return bool(running) or self.pool.status(self.job, host=self.host) == Status.COMPLETED

    def await_started(self) -> None:
        wait_for(self.started, f"job {self.job} of {self.scenario.name} to start", pause=1)

    def fix(self) -> None:
        self.pool.shell(self.scenario.read("fix"), host=self.host, JOB=self.job)


def load(name: str) -> Scenario:
    return Scenario(name, **tomllib.loads((SCENARIOS / name / "truth.toml").read_text()))


def every_scenario() -> list[Scenario]:
    return [load(truth.parent.name) for truth in sorted(SCENARIOS.glob("*/truth.toml"))]


@contextmanager
def stage(name: str) -> Iterator[Staged]:
    scenario = load(name)
    with start_pool(scenario.read("config")) as pool:
        extra_hosts = sorted(scenario.folder.glob("hosts/*"))
        for config in extra_hosts:
            pool.add_host(config.name, config.read_text(), wait=False)
        for config in extra_hosts:
            pool.await_advertised(config.name)
        host, _, job = pool.shell(scenario.read("setup")).splitlines()[-1].rpartition("#")
        yield Staged(scenario, pool, job, host or None)
