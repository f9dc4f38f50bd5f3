"""Bring the demo pool up, and record it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from lab import captures
from lab.demo import site, workload
from lab.demo.workload import Batch
from lab.host import ACCOUNT
from lab.pool import LabPool, start_pool
from lab.programs import LAB

DEMO = LAB.parent / "core/pool/demo.capture"


@contextmanager
def demo_pool(*, with_slurm: bool) -> Iterator[LabPool]:
    hosts = site.HOSTS | ({"ce1": site.ENTRYPOINT} if with_slurm else {})
    with start_pool(site.CENTRAL_MANAGER, name=_full("cm")) as pool:
        if with_slurm:
            pool.start_slurm()
        pool.add_hosts({_full(name): config for name, config in hosts.items()})
        _run(pool, workload.FIRST)
        pool.run("condor_drain", "-graceful", "-reason", "kernel update", _full(site.DRAINED))
        _run(pool, workload.FINISHED)
        _lose_input(pool, workload.MISSING_INPUT)
        if with_slurm:
            _run(pool, workload.ROUTED[:1])
            _run(pool, workload.ROUTED[1:])
        _run(pool, workload.RUNNING)
        _run(pool, workload.STUCK)
        pool.await_cycles(2)
        yield pool


def record_demo() -> None:
    with demo_pool(with_slurm=True) as pool:
        pool.await_jobs('GridJobStatus == "IDLE"', 9, host=_full("ce1"))
        pool.await_jobs("HoldCopiedFromTargetJob", 2, host=_full("ce1"))
        renamed = {
            site.DOMAIN: "example.org",
            f'"{ACCOUNT.pw_name}@': '"grid@',
            f'"{ACCOUNT.pw_name}\\"': '"grid\\"',
            f"GridmanagerLog.{ACCOUNT.pw_name}": "GridmanagerLog.grid",
            f'"collector":"{pool.address}"': '"collector":"cm.example.org"',
        }
        captures.record(pool, DEMO, renamed)


def _full(host: str) -> str:
    return f"{host}.{site.DOMAIN}"


def _run(pool: LabPool, batches: Iterable[Batch]) -> None:
    clusters = [(batch, _submit(pool, batch)) for batch in batches]
    for batch, cluster in clusters:
        if batch.running:
            pool.await_jobs(
                f"ClusterId == {cluster} && JobStatus == 2", batch.running, host=_full(batch.schedd)
            )


def _submit(pool: LabPool, batch: Batch) -> str:
    """Queue the batch under its user's own name, backdated so that waits look like a real pool's."""
    group, _, user = batch.submitter.rpartition(".")
    then = int(time.time()) - 60 * batch.minutes
    first = pool.submit(
        f"MY.QDate = {then}",
        f"MY.EnteredCurrentStatus = {then}",
        f"accounting_group = {group}\naccounting_group_user = {user}" if group else "",
        count=batch.count,
        host=_full(batch.schedd),
        user=user,
        batch_name=batch.name,
        request_cpus=batch.cores,
        request_memory=batch.memory,
        request_disk="2GB",
        **{"arguments": 86400, **batch.commands},
    )
    return first.partition(".")[0]


def _lose_input(pool: LabPool, batch: Batch) -> None:
    host, genome = _full(batch.schedd), pool.work / "genome.fa"
    genome.touch()
    transfer = {"hold": True, "should_transfer_files": "YES", "transfer_input_files": genome.name}
    cluster = _submit(pool, replace(batch, commands=transfer))
    genome.unlink()
    pool.run("condor_release", cluster, host=host)
    pool.await_jobs("HoldReasonCode == 13", batch.count, host=host)
