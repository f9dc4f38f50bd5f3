"""The writes that end a worker: removing its job, and fetching spooled output."""

import time
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from poolwatch.core.actions.actions import ActOnJobs
from poolwatch.core.actions.gate import Gate
from poolwatch.core.actions.outcome import Outcome
from poolwatch.core.actions.perform import perform
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.child import call
from poolwatch.core.submission.ledger import Ledger
from poolwatch.core.submission.observing import Survey, by_host
from poolwatch.core.submission.sightings import among, connect, jobs_of
from poolwatch.core.submission.statuses import GAVE_UP, Ending
from poolwatch.core.submission.worker import Host, Status, Worker
from poolwatch.core.text import plural, shortened

_RETRIEVAL_TIMEOUT = 600.0


def end(ledger: Ledger, survey: Survey, workers: Iterable[Worker], ending: Ending) -> None:
    now = time.time()
    survey.record(
        ledger, (replace(w, status=ending.status, reason=ending.reason, ended=now) for w in workers)
    )


def remove(gate: Gate, ledger: Ledger, survey: Survey, doomed: Sequence[tuple[Worker, Ending]]) -> Outcome:
    """Remove jobs that the survey has just seen to be these workers'. Only a removal that worked counts.

    The outcome's targets are workers' ids.
    """
    endings = {worker.id: ending for worker, ending in doomed}
    total = Outcome()
    for host, group in by_host(survey.changed.get(worker.id, worker) for worker, _ in doomed).items():
        for status in sorted({endings[worker.id].status for worker in group}):
            workers = {worker.job: worker for worker in group if endings[worker.id].status is status}
            reasons = {endings[worker.id].reason for worker in workers.values()}
            reason = shortened(reasons.pop(), 300) if len(reasons) == 1 else "it waited too long"
            prefix = GAVE_UP if status is Status.FAILED else ""
            outcome = perform(gate, ActOnJobs("remove", tuple(workers), prefix + reason, host.pool))
            removed, now = [workers[job] for job in outcome.succeeded], time.time()
            survey.record(
                ledger, (replace(w, status=status, reason=endings[w.id].reason, ended=now) for w in removed)
            )
            total += Outcome(
                tuple(str(worker.id) for worker in removed),
                {str(workers[job].id): why for job, why in outcome.failed.items()},
                {str(workers[job].id): why for job, why in outcome.unknown.items()},
            )
    return total


def retrieve(gate: Gate, ledger: Ledger, workers: Iterable[Worker]) -> dict[Host, str]:
    """Fetch the output of spooled jobs, which lets them leave the queue. Returns what went wrong where."""
    troubles = {}
    for host, group in by_host(workers).items():
        title = f"Fetch the output of {plural(len(group), 'worker')}"
        try:
            with gate.write(title, (worker.job for worker in group), host.pool):
                call(partial(_retrieve, host, ledger.harvester_id, group), _RETRIEVAL_TIMEOUT)
        except PoolwatchError as error:
            troubles[host] = f"cannot fetch spooled output: {error}"
        else:
            ledger.note_retrieved(worker.id for worker in group)
    return troubles


def _retrieve(host: Host, harvester_id: str, workers: Sequence[Worker]) -> None:
    schedd = connect(host)
    constraint = f"JobStatus == 4 && {jobs_of(harvester_id)} && {among(worker.id for worker in workers)}"
    if schedd.query(constraint, ["ClusterId"], limit=1):
        for folder in {Path(log).parent for w in workers for log in (w.log, w.output, w.error) if log}:
            folder.mkdir(parents=True, exist_ok=True)
        schedd.retrieve(constraint)
