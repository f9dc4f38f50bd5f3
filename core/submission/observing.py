"""Bring the ledger up to date with the schedds. This reads pools, and never writes to one."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.submission import sightings
from poolwatch.core.submission.attributes import Monitoring
from poolwatch.core.submission.ledger import Ledger
from poolwatch.core.submission.queueconfig import Config
from poolwatch.core.submission.sightings import Sighting, ask_all
from poolwatch.core.submission.statuses import after
from poolwatch.core.submission.worker import Host, Status, Worker

QUEUE_TIMEOUT, HISTORY_TIMEOUT = 20.0, 120.0
LOST = "unknown: its job is in neither the queue nor the history"
GONE = "unknown: its job has left the queue, and useCondorHistory is off"
_DEFAULT_RULES = Monitoring()


@dataclass
class Survey:
    """What one look at the schedds showed. A worker whose schedd did not answer is only under `troubles`."""

    changed: dict[int, Worker] = field(default_factory=dict)
    queued: list[tuple[Worker, Sighting]] = field(default_factory=list)
    """Live workers, as they were before, with their jobs."""
    absent: list[Worker] = field(default_factory=list)
    """Live workers whose jobs are certainly not in the queue."""
    searched: set[int] = field(default_factory=set)
    """Workers for which the history was read to its end."""
    troubles: dict[Host, str] = field(default_factory=dict)

    def record(self, ledger: Ledger, workers: Iterable[Worker]) -> None:
        news = {worker.id: worker for worker in workers}
        ledger.advance(news.values())
        self.changed |= news


def rules_for(config: Config, worker: Worker) -> Monitoring:
    queue = config.queues.get(worker.queue)
    return queue.attributes.monitor if queue else _DEFAULT_RULES


def by_host(workers: Iterable[Worker]) -> dict[Host, list[Worker]]:
    groups: dict[tuple[str, str], list[Worker]] = {}
    for worker in workers:
        groups.setdefault((worker.schedd, worker.pool), []).append(worker)
    return {Host(*key): group for key, group in groups.items()}


def observe(
    ledger: Ledger,
    config: Config,
    workers: Sequence[Worker],
    worth_searching: Callable[[Worker], bool] = lambda worker: True,
    abandoned: set[int] | None = None,
) -> Survey:
    """Query each schedd's queue once, then its history for the jobs that have left.

    A pending worker is passed over while it may still be on its way. Once its sender is gone, an answer
    is final: a schedd serves no query until it has committed or dropped the submission that it is in.
    """
    abandoned = ledger.abandoned() if abandoned is None else abandoned
    groups = by_host(w for w in workers if w.live and (w.status is not Status.PENDING or w.id in abandoned))
    survey, departed = Survey(), dict[Host, list[Worker]]()
    calls = {
        host: partial(sightings.in_queue, host, ledger.harvester_id, _ids(group))
        for host, group in groups.items()
    }
    for host, answer in ask_all(calls, QUEUE_TIMEOUT):
        if isinstance(answer, PoolwatchError):
            survey.troubles[host] = f"cannot read its queue: {answer}"
            ledger.note_contact(host, survey.troubles[host])
            continue
        absent = _take_sightings(ledger, config, survey, groups[host], answer)
        unsought = [w for w in absent if w.batch_id and not rules_for(config, w).use_condor_history]
        survey.record(ledger, (replace(w, lost=time.time(), reason=GONE) for w in unsought if not w.lost))
        sought = {w.id for w in absent if worth_searching(w)} - {w.id for w in unsought}
        survey.absent += absent
        if sought:
            departed[host] = [worker for worker in absent if worker.id in sought]
        else:
            ledger.note_contact(host, "")
    _search_history(ledger, config, survey, departed)
    survey.absent = [now for w in survey.absent if (now := survey.changed.get(w.id, w)).live]
    return survey


def _search_history(
    ledger: Ledger, config: Config, survey: Survey, departed: dict[Host, list[Worker]]
) -> None:
    def search(host: Host) -> tuple[dict[int, Sighting], float]:
        """The jobs found, and a time since which the history is known to be whole."""
        found = sightings.in_history(host, ledger.harvester_id, _ids(departed[host]))
        untraced = {w.created for w in departed[host] if not (w.batch_id or w.lost or w.id in found)}
        reached = (moment for moment in sorted(untraced) if sightings.history_reaches(host, moment))
        return found, next(reached, math.inf)

    for host, answer in ask_all({host: partial(search, host) for host in departed}, HISTORY_TIMEOUT):
        if isinstance(answer, PoolwatchError):
            survey.troubles[host] = f"cannot read its history: {answer}"
        else:
            found, whole_since = answer
            group = departed[host]
            survey.record(ledger, (_from_history(w, found[w.id], config) for w in group if w.id in found))
            survey.record(
                ledger, (_untraced(w, whole_since) for w in group if w.id not in found and not w.lost)
            )
            survey.searched |= {worker.id for worker in group}
        ledger.note_contact(host, survey.troubles.get(host, ""))


def _take_sightings(
    ledger: Ledger, config: Config, survey: Survey, workers: list[Worker], found: dict[int, Sighting]
) -> list[Worker]:
    """Returns the workers that were not seen."""
    news, absent = [], []
    for worker in workers:
        if (job := found.get(worker.id)) is None:
            absent.append(worker)
            continue
        now = after(worker, job, rules_for(config, worker).payload_type)
        if now != worker:
            news.append(now)
        if now.live:
            survey.queued.append((worker, job))
    survey.record(ledger, news)
    return absent


def _from_history(worker: Worker, job: Sighting, config: Config) -> Worker:
    now = after(worker, job, rules_for(config, worker).payload_type)
    if now.live:  # such as a job that was forced out of the queue
        return replace(
            now, status=Status.CANCELLED, reason="its job left the queue unfinished", ended=time.time()
        )
    return now


def _untraced(worker: Worker, whole_since: float) -> Worker:
    if worker.batch_id:
        return replace(worker, lost=time.time(), reason=LOST)
    if worker.created < whole_since:
        return replace(worker, lost=time.time(), reason="unknown: the history no longer reaches back to it")
    reason = worker.reason or "its submitter was stopped before the schedd had queued it"
    return replace(worker, status=Status.MISSED, reason=reason, ended=time.time())


def _ids(workers: Iterable[Worker]) -> dict[int, str]:
    return {worker.id: worker.batch_id for worker in workers}
