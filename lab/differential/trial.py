"""One trial: freeze the negotiator, queue jobs, predict its next cycle, let it run, and read its log."""

import os
import re
import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from lab.differential.design import Design, design
from lab.pool import LabPool, start_pool
from lab.programs import htcondor_version
from lab.waiting import wait_for
from poolwatch.core.negotiation.loading import forecasts, negotiators
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.pool import Pool
from poolwatch.core.pool.snapshot import Snapshot

# Priorities stand still, and claims end with their jobs, so that the pool holds still while it is read.
_STEADY = (
    "NEGOTIATOR_DEBUG = D_FULLDEBUG D_MATCH\nMAX_NEGOTIATOR_LOG = "
    "0\nPRIORITY_HALFLIFE = 1e12\nCLAIM_WORKLIFE = 0"
)
_BEGINS, _ENDS = "Started Negotiation Cycle", "Finished Negotiation Cycle"


@dataclass(frozen=True)
class Outcome:
    allocations: list[dict[str, float]]
    """For each round, by group."""
    limits: list[list[tuple[str, float]]]
    """For each round, in the order of the turns."""
    matches: Counter[int]
    """By cluster."""


@dataclass(frozen=True)
class Trial:
    seed: int
    clusters: list[int]
    predicted: Outcome
    real: Outcome

    @property
    def quotas_agree(self) -> bool:
        return (self.predicted.allocations, self.predicted.limits) == (
            self.real.allocations,
            self.real.limits,
        )

    @property
    def sets_agreeing(self) -> int:
        return sum(
            bool(self.predicted.matches[each]) == bool(self.real.matches[each]) for each in self.clusters
        )

    @property
    def counts_agreeing(self) -> int:
        return sum(self.predicted.matches[each] == self.real.matches[each] for each in self.clusters)


def run(seed: int, keep: Path | None = None) -> Trial:
    """With `keep`, the capture and the cycle's log are left in that folder."""
    try:
        return _attempt(seed, keep)
    except TimeoutError:  # A job that is removed just as its claim is made leaves that claim idle for long.
        return _attempt(seed, keep)


def _attempt(seed: int, keep: Path | None) -> Trial:
    plan = design(seed)
    with start_pool("\n".join([_STEADY, *plan.machine])) as lab, _client_of(lab):
        _settle(lab, plan)
        with Pool.live() as first:
            first.ask(negotiators)
        _freeze(lab)
        clusters = [int(lab.submit(**batch).partition(".")[0]) for batch in plan.arriving]
        _await_demand(lab)
        of_negotiator = {
            key: reading for key, reading in first.snapshot.readings.items() if "negotiator" in key
        }
        with Pool(Snapshot(first.snapshot.collector, of_negotiator, time.time())) as pool:
            predicted = pool.ask(predict)
        log = _next_cycle(lab)
        if keep:
            pool.save(keep / f"{seed}.capture")
            (keep / f"{seed}.log").write_text(log)
        return Trial(seed, clusters, predicted, read_log(log))


@contextmanager
def _client_of(lab: LabPool) -> Iterator[None]:
    with patch.dict(os.environ, lab.env()):
        htcondor.reload_config()
        yield
    htcondor.reload_config()


def _settle(lab: LabPool, plan: Design) -> None:
    """Fill the pool under the stock policy, then put the one to be tested in force."""
    wait_for(
        lambda: len(lab.slots()) >= sum(line.startswith("NUM_SLOTS") for line in plan.machine), "all slots"
    )
    if htcondor_version() == "23.9":  # It charges a claim to a group only if it knew the group by then.
        lab.reconfigure(f"{plan.policy[0]}\nGROUP_ACCEPT_SURPLUS = true")
    for batch in plan.running:
        lab.submit(**batch)
    if plan.running:
        lab.await_cycles(3)
        lab.run("condor_rm", "-constraint", "JobStatus == 1", check=False)
    # Else the schedd races the cycle, and may start a job in a slot's leftovers between two rounds.
    lab.reconfigure(
        "\n".join([*plan.policy, "CLAIM_PARTITIONABLE_LEFTOVERS = false", "GROUP_ACCEPT_SURPLUS = false"])
    )
    for arguments in plan.accounts:
        lab.run("condor_userprio", *arguments)
    lab.await_cycles(2)

    def at_rest() -> bool:
        jobs, claimed = lab.jobs(), lab.slots('State != "Unclaimed"')
        return all(job["JobStatus"] == 2 for job in jobs) and [slot["Activity"] for slot in claimed] == [
            "Busy"
        ] * len(jobs)

    wait_for(at_rest, "every claim to run a job")


def _freeze(lab: LabPool) -> None:
    def between_cycles() -> bool:
        lab.signal("negotiator", signal.SIGSTOP)
        time.sleep(0.1)
        log = lab.host().log("NegotiatorLog")
        if log.rfind(_ENDS) > log.rfind(_BEGINS):
            return True
        lab.signal("negotiator", signal.SIGCONT)
        return False

    wait_for(between_cycles, "a pause between two cycles")


def _await_demand(lab: LabPool) -> None:
    queued = Counter(job["JobStatus"] for job in lab.jobs())

    def advertised() -> bool:
        counts = lab.run("condor_status", "-submitters", "-af", "IdleJobs", "RunningJobs").split()
        return (sum(map(int, counts[::2])), sum(map(int, counts[1::2]))) == (queued[1], queued[2])

    wait_for(advertised, "the submitter ads to count every job")


def _next_cycle(lab: LabPool) -> str:
    before = len(lab.host().log("NegotiatorLog"))
    lab.signal("negotiator", signal.SIGCONT)
    return wait_for(
        lambda: "".join(lab.host().log("NegotiatorLog")[before:].split(_ENDS)[:-1][:1]), "a cycle"
    )


def _as_logged(value: float) -> float:
    return round(float(f"{value:g}"), 4)


def predict(snapshot: Snapshot) -> Outcome:
    cycle = forecasts(snapshot)[0].next.cycle
    return Outcome(
        [
            {group.name: _as_logged(given) for group, given in each.allocations.items()}
            for each in cycle.rounds
        ],
        [[(grant.group.name, _as_logged(grant.limit)) for grant in each.grants] for each in cycle.rounds],
        Counter(match.request.job.cluster for match in cycle.auction.matches),
    )


def read_log(log: str) -> Outcome:
    rounds = log.split("group quotas: allocation round")[1:]
    allocated = r"group quotas: group= (\S+)  quota= \S+  requested= \S+  allocated= (\S+)"
    limited = r"Group (\S+) - BEGIN NEGOTIATION with a quota limit of (\S+)"

    def figures(pattern: str, text: str) -> list[tuple[str, float]]:
        """A limit of nan hands out nothing."""
        return [
            (name, 0 if "nan" in value else _as_logged(float(value)))
            for name, value in re.findall(pattern, text)
        ]

    return Outcome(
        [dict(figures(allocated, text)) for text in rounds],
        [figures(limited, text) for text in rounds],
        Counter(map(int, re.findall(r" Matched (\d+)\.\d+ ", log))),
    )
