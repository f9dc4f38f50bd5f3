"""Kill live workers, and clean up after final ones."""

import shutil
import time
from collections.abc import Collection, Sequence
from pathlib import Path

from poolwatch.core.actions.actions import LARGE_REMOVAL, Description
from poolwatch.core.actions.gate import Gate
from poolwatch.core.actions.outcome import Outcome
from poolwatch.core.submission import ending
from poolwatch.core.submission.ledger import Ledger
from poolwatch.core.submission.monitor import in_charge
from poolwatch.core.submission.observing import observe
from poolwatch.core.submission.queueconfig import Config
from poolwatch.core.submission.statuses import Ending
from poolwatch.core.submission.worker import Status, Worker
from poolwatch.core.text import plural

_KILLED = Ending(Status.CANCELLED, "killed by the operator")
_NOT_OURS = "this ledger has no such worker"
_SPOOL_KEPT = 10 * 86400


def describe_kill(ids: Sequence[int]) -> Description:
    return Description(
        f"Kill {plural(len(ids), 'worker')}",
        "Their jobs are removed, running ones too. This cannot be undone.",
        tuple(map(str, ids)),
        len(ids) if len(ids) >= LARGE_REMOVAL else None,
    )


def describe_sweep(ids: Sequence[int]) -> Description:
    return Description(
        f"Sweep {plural(len(ids), 'worker')}",
        "The folders that were made for them are deleted, with all that is in them. Logs elsewhere stay.",
        tuple(map(str, ids)),
    )


def kill(gate: Gate, ledger: Ledger, config: Config, ids: Collection[int]) -> Outcome:
    """Remove the workers' jobs. One that has already ended needs nothing, and counts as done."""
    gate.require_open()
    workers = ledger.find(ids)
    survey = observe(ledger, config, workers)
    outcome = ending.remove(gate, ledger, survey, [(worker, _KILLED) for worker, _ in survey.queued])
    ending.end(ledger, survey, survey.absent, _KILLED)
    if outcome.failed:  # A job may have ended by itself meanwhile.
        observe(ledger, config, ledger.find(map(int, outcome.failed)))
    now = ledger.find(ids)
    failed = {
        str(worker.id): outcome.failed.get(str(worker.id))
        or (f"{worker.host}: {survey.troubles[worker.host]}" if worker.host in survey.troubles else "")
        or "it is still being submitted"
        for worker in now
        if worker.live and str(worker.id) not in outcome.unknown
    }
    return Outcome(
        tuple(str(w.id) for w in now if not w.live), failed | _strangers(ids, now), outcome.unknown
    )


def due(ledger: Ledger, config: Config, *, queue: str = "", early: bool = False) -> list[Worker]:
    """The final workers that have been kept long enough or, if `early`, all of them."""
    keeping, now = config.cfg.sweeper, time.time()
    return [
        worker
        for worker in ledger.workers(queue=queue)
        if not worker.live
        and in_charge(config, worker)
        and (early or now - worker.ended >= 3600 * getattr(keeping, f"keep_{worker.status}"))
    ]


def sweep(gate: Gate, ledger: Ledger, config: Config, ids: Collection[int]) -> Outcome:
    """Delete what was made for these final workers, and nothing else."""
    gate.require_open()
    workers = ledger.find(ids)
    failed = _strangers(ids, workers) | {
        str(w.id): f"it is {w.status}: kill it first" for w in workers if w.live
    }
    workers = [worker for worker in workers if not worker.live and not worker.swept]
    failed |= _fetch_output(gate, ledger, workers)
    workers = [worker for worker in workers if str(worker.id) not in failed]
    if not workers:
        return Outcome(failed=failed)
    going = {worker.id for worker in workers}
    staying = [worker for worker in ledger.workers() if worker.id not in going]
    folders_in_use = {folder for w in staying if w.access_point for folder in _with_parents(w.access_point)}
    jobs_in_use = {job for worker in staying for job in worker.panda_ids.split()}
    description = describe_sweep(sorted(going))
    with gate.write(description.title, description.targets) as receipt:
        for worker in workers:
            try:
                _clean_access_point(worker, folders_in_use)
                _clean_prepared_input(worker, config, jobs_in_use)
            except OSError as error:
                failed[str(worker.id)] = f"cannot delete {error.filename}: {error.strerror}"
        done = [worker.id for worker in workers if str(worker.id) not in failed]
        ledger.note_swept(done)
        outcome = Outcome(tuple(map(str, done)), failed)
        receipt.result = str(outcome)
    return outcome


def _fetch_output(gate: Gate, ledger: Ledger, workers: Sequence[Worker]) -> dict[str, str]:
    """Returns the workers whose output may still be at a schedd. Once swept, nothing would fetch it."""
    spooled = [w for w in workers if w.spooled and w.status in (Status.FINISHED, Status.FAILED)]
    troubles = ending.retrieve(gate, ledger, spooled)
    return {
        str(worker.id): f"{worker.host}: {troubles[worker.host]}"
        for worker in spooled
        if worker.host in troubles and time.time() - worker.ended < _SPOOL_KEPT
    }


def _clean_access_point(worker: Worker, in_use: Collection[str]) -> None:
    if not worker.access_point:
        return
    folder, marker = Path(worker.access_point), Path(worker.submit_file)
    # Our file shows that the folder is still the one that we made, and so it goes last.
    if not worker.owns_access_point or worker.access_point in in_use or folder.is_symlink():
        marker.unlink(missing_ok=True)
    elif marker.exists():
        for entry in folder.iterdir():
            if entry != marker:
                _delete(entry)
        shutil.rmtree(folder)
    elif folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()


def _clean_prepared_input(worker: Worker, config: Config, in_use: Collection[str]) -> None:
    queue = config.queues.get(worker.queue)
    if queue and (base := queue.attributes.sweeper.preparator_base_path):
        for job in worker.panda_ids.split():
            if job not in in_use:
                _delete(config.locate(base) / job)


def _delete(path: Path) -> None:
    """A link is removed, never followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _with_parents(path: str) -> list[str]:
    return [path, *(path[:end] for end, character in enumerate(path) if character == "/")]


def _strangers(ids: Collection[int], found: Sequence[Worker]) -> dict[str, str]:
    return dict.fromkeys(map(str, sorted(set(ids) - {worker.id for worker in found})), _NOT_OURS)
