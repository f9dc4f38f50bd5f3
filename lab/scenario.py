"""Jobs that are stuck on real daemons for a known reason. scenarios/README.md describes a folder."""

import time
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab.pool import LabPool, Status, start_pool
from lab.programs import LAB
from lab.waiting import wait_for

SCENARIOS = LAB / "scenarios"
# HTCondor's tools refuse a -name without a dot in it.
FIRST_HOST = "head.lab.test"
# A job also shows as running while it queues for its files, and for the moment before a failed start.
TRULY_RUNNING = "JobStatus == 2 && TransferringInput isnt true && time() - EnteredCurrentStatus > 3"
PATIENCE = 8
"""Seconds, or four negotiation cycles."""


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

    def runs_on(self, version: str) -> bool:
        return self.only_on in (None, version)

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

    def key(self) -> str:
        """The job as poolwatch takes it: with its schedd's name, if the pool has several."""
        if self.host is None:
            return self.job
        named = self.pool.run("condor_config_val", "SCHEDD_NAME", host=self.host, check=False).strip()
        return f"{named or self.host}#{self.job}"

    def started(self) -> bool:
        cluster, proc = self.job.split(".")
        the_job = self.scenario.started or f"ClusterId == {cluster} && ProcId == {proc}"
        running = self.pool.jobs(f"({the_job}) && {TRULY_RUNNING}", host=self.host)
        return bool(running) or self.pool.status(self.job, host=self.host) == Status.COMPLETED

    def await_started(self) -> None:
        wait_for(self.started, f"job {self.job} of {self.scenario.name} to start", pause=1)

    def assert_stuck(self) -> None:
        time.sleep(PATIENCE)
        assert not self.started(), f"job {self.job} of {self.scenario.name} started without a fix"

    def fix(self) -> None:
        self.pool.shell(self.scenario.read("fix"), host=self.host, JOB=self.job)


def load(name: str) -> Scenario:
    return Scenario(name, **tomllib.loads((SCENARIOS / name / "truth.toml").read_text()))


def every_scenario() -> list[Scenario]:
    return [load(truth.parent.name) for truth in sorted(SCENARIOS.glob("*/truth.toml"))]


@contextmanager
def stage(name: str) -> Iterator[Staged]:
    scenario = load(name)
    with start_pool(scenario.read("config"), name=FIRST_HOST) as pool:
        pool.add_hosts(
            {config.name: config.read_text() for config in sorted(scenario.folder.glob("hosts/*"))}
        )
        host, _, job = pool.shell(scenario.read("setup")).splitlines()[-1].rpartition("#")
        yield Staged(scenario, pool, job, host or None)


def prove(name: str) -> None:
    """What makes a scenario trustworthy: its job stays stuck, and starts once the stated cause is removed."""
    with stage(name) as staged:
        if staged.scenario.cause:
            staged.assert_stuck()
            staged.fix()
        staged.await_started()
