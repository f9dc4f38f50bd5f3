"""Carry out a plan, so that whatever happens each worker is one job or is known to be none.

A worker is recorded as pending before it is sent, and is never sent twice. If the answer is lost, the
schedd's queue and history settle it, now or at any later check.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace

from poolwatch.core.actions.gate import Gate
from poolwatch.core.actions.outcome import Outcome
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.child import call
from poolwatch.core.submission import ending, sending
from poolwatch.core.submission.batch import Batch
from poolwatch.core.submission.ledger import Ledger
from poolwatch.core.submission.observing import QUEUE_TIMEOUT, observe
from poolwatch.core.submission.plan import Plan
from poolwatch.core.submission.queueconfig import Config
from poolwatch.core.submission.sightings import ask_all
from poolwatch.core.submission.statuses import unspooled
from poolwatch.core.submission.worker import Host, Status, Worker

WORKERS_PER_CALL = 500
SEND_TIMEOUT, SPOOL_TIMEOUT = 120.0, 900.0

Progress = Callable[[int], None]


def submit(gate: Gate, ledger: Ledger, plan: Plan, progress: Progress | None = None) -> list[Worker]:
    """Returns every worker of the plan: submitted, missed or, if that is not yet known, pending.

    `progress` is told how many have been dealt with. Raises PoolwatchError only if nothing was queued,
    or if the ledger cannot be written.
    """
    gate.require_open()
    plan.require_sound()
    if not ledger.stored or plan.harvester_id != ledger.harvester_id:
        raise PoolwatchError("the plan was made for another ledger: plan again")
    with ledger.submitting():
        room, limit = plan.limits.room(*ledger.occupancy(plan.queue))
        if room < plan.count:
            raise PoolwatchError(f"nothing was queued, since the queue has filled up meanwhile: {limit}")
        with gate.write(plan.title, map(str, plan.hosts)) as receipt:
            workers = []
            for sent in _send_all(gate, ledger, plan):
                workers += sent
                if progress:
                    progress(len(workers))
            receipt.result = f"workers {workers[0].id} to {workers[-1].id}: {outcome_of(workers)}"
    return workers


def outcome_of(workers: Sequence[Worker]) -> Outcome:
    """Whether each was queued, by its id."""

    def left(worker: Worker) -> bool:
        return worker.status is Status.MISSED or (worker.spooled and worker.status is Status.FAILED)

    return Outcome(
        tuple(str(w.id) for w in workers if w.batch_id and not left(w)),
        {str(w.id): w.reason for w in workers if left(w)},
        {str(w.id): f"{w.reason}; the monitor will find out" for w in workers if w.status is Status.PENDING},
    )


def queued_lines(workers: Sequence[Worker]) -> Iterator[str]:
    """A line for each cluster that was queued."""
    for _, cluster in groupby(
        (w for w in workers if w.batch_id), lambda w: (w.host, w.batch_id.partition(".")[0])
    ):
        first, *rest = cluster
        if rest:
            yield f"workers {first.id} to {rest[-1].id} are jobs {first.job} to {rest[-1].batch_id}"
        else:
            yield f"worker {first.id} is job {first.job}"


def _send_all(gate: Gate, ledger: Ledger, plan: Plan) -> Iterator[list[Worker]]:
    located = dict(ask_all({host: partial(sending.resolve, host) for host in plan.hosts}, QUEUE_TIMEOUT))
    troubles = {host: str(answer) for host, answer in located.items() if isinstance(answer, PoolwatchError)}
    for batch in plan.batches:
        wanted, answer = batch.lot.host, located[batch.lot.host]
        host = answer if isinstance(answer, Host) else wanted
        step = _workers_per_call(batch)
        for start in range(0, batch.count, step):
            first = ledger.next_id()
            workers = _new_workers(plan, batch, host, range(first, first + min(step, batch.count - start)))
            if wanted in troubles:
                ledger.add(workers := _missed(workers, f"nothing was sent: {troubles[wanted]}"))
            else:
                ledger.add(workers)
                workers = _send(gate, ledger, batch, host, workers)
                if not all(worker.batch_id for worker in workers):
                    troubles[wanted] = f"an earlier call to {host} failed"
            yield workers


def _workers_per_call(batch: Batch) -> int:
    if not batch.access_point:
        return batch.count
    return 1 if next(batch.commands([1])).universe == "parallel" else WORKERS_PER_CALL


def _new_workers(plan: Plan, batch: Batch, host: Host, ids: Sequence[int]) -> list[Worker]:
    job_file, access_point = batch.lot.job_file, batch.access_point
    model = Worker(
        0,
        plan.harvester_id,
        plan.queue,
        host.schedd,
        host.pool,
        time.time(),
        batch.lot.ce.name,
        spooled=batch.spool,
        panda_ids=" ".join(str(job.id) for job in job_file.jobs) if job_file else "",
        log_url=batch.log_url,
    )
    private, workers = bool(access_point and access_point.private), []
    for each, (log, output, error) in zip(ids, batch.logs(ids), strict=True):
        folder = access_point.of(each) if access_point else ""
        owned = private and not os.path.lexists(folder)
        workers.append(
            replace(
                model,
                id=each,
                access_point=folder,
                owns_access_point=owned,
                log=log,
                output=output,
                error=error,
            )
        )
    return workers


def _send(gate: Gate, ledger: Ledger, batch: Batch, host: Host, workers: list[Worker]) -> list[Worker]:
    ids = [worker.id for worker in workers]
    try:
        _write_files(batch, workers)
    except OSError as error:
        ledger.advance(
            workers := _missed(workers, f"cannot write {error.filename or 'its files'}: {error.strerror}")
        )
        return workers
    try:
        jobs = call(partial(sending.send, host, batch, ids), SPOOL_TIMEOUT if batch.spool else SEND_TIMEOUT)
    except PoolwatchError as error:
        ledger.advance(workers := [replace(worker, reason=str(error)) for worker in workers])
        survey = observe(ledger, Config(), workers, abandoned=set(ids))
        stranded = [(worker, verdict) for worker, job in survey.queued if (verdict := unspooled(worker, job))]
        ending.remove(gate, ledger, survey, stranded)
        return ledger.find(ids)
    workers = [
        replace(w, status=Status.SUBMITTED, batch_id=job) for w, job in zip(workers, jobs, strict=True)
    ]
    ledger.advance(workers)
    return workers


def _write_files(batch: Batch, workers: Sequence[Worker]) -> None:
    if batch.log_folder:
        Path(batch.log_folder).mkdir(parents=True, exist_ok=True)
    for worker in workers:
        if folder := worker.access_point:
            os.makedirs(folder, exist_ok=not worker.owns_access_point)  # noqa: PTH103
            _create(worker.submit_file, batch.rendered(worker.id))
            if job_file := batch.lot.job_file:
                _create(f"{folder}/{batch.job_file_name}", job_file.text)


def _create(path: str, text: str) -> None:
    """Never over a file that is there, which may be another Harvester's."""
    with open(path, "xb", buffering=0) as stream:  # noqa: PTH123
        stream.write(text.encode())


def _missed(workers: Sequence[Worker], reason: str) -> list[Worker]:
    return [replace(worker, status=Status.MISSED, reason=reason, ended=time.time()) for worker in workers]
