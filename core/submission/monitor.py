"""Follow workers to their end, and enforce the queues' timeouts."""

import time
from collections.abc import Collection, Iterable

from msgspec import Struct

from poolwatch.core.actions.gate import Gate
from poolwatch.core.submission import ending
from poolwatch.core.submission.ledger import Ledger
from poolwatch.core.submission.observing import Survey, observe, rules_for
from poolwatch.core.submission.queueconfig import Config
from poolwatch.core.submission.statuses import Ending, overdue
from poolwatch.core.submission.worker import FILE_QUEUE, Host, Status, Worker


class Round(Struct, frozen=True):
    """What one check found."""

    changed: tuple[Worker, ...] = ()
    troubles: tuple[str, ...] = ()
    """Schedds that did not answer, and removals that did not work. Their workers are unchanged."""
    swept: int = 0


def in_charge(config: Config, worker: Worker) -> bool:
    """Another queueconfig's workers are only observed, since its rules are not known here."""
    return config.governs(worker.queue) or worker.queue.startswith(FILE_QUEUE)


class Monitor:
    """With no gate, or a closed one, it only observes. Keep one alive to benefit from the cache."""

    def __init__(self, ledger: Ledger, config: Config | None = None, gate: Gate | None = None) -> None:
        self.ledger, self.config, self._gate = ledger, config or Config(), gate
        self._snapshots: dict[Host, tuple[float, set[int]]] = {}
        """When each schedd's queue was read, and the workers that were in it."""
        self._searched: dict[int, float] = {}

    def check(self, ids: Collection[int] | None = None) -> Round:
        """Check all live workers or, whatever the cache holds, those given."""
        now = time.time()
        if ids is None:
            workers = self._uncached(self.ledger.workers(live=True), now)
        else:
            workers = self.ledger.find(ids)
        survey = observe(self.ledger, self.config, workers, lambda worker: self._search_is_due(worker, now))
        self._searched |= {worker.id: now for worker in survey.absent if worker.id in survey.searched}
        self._remember(survey, now)
        troubles = self._enforce(self._gate, survey) if self._gate and not self._gate.refusal() else []
        for ended in survey.changed:
            if not survey.changed[ended].lost or not survey.changed[ended].live:
                self._searched.pop(ended, None)
        return Round(tuple(survey.changed.values()), (*_lines(survey.troubles), *troubles))

    def _lifetime(self, queue: str) -> float:
        """For how long a snapshot serves a queue's workers."""
        checks = self.config.cfg.monitor
        if not self.config.governs(queue):
            return 0
        rules = self.config.queues[queue].attributes.monitor
        enabled = checks.plugin_cache_enable if rules.cache_enable is None else rules.cache_enable
        intervals = (
            rules.cache_refresh_interval,
            checks.plugin_cache_refresh_interval,
            checks.check_interval,
        )
        return next(each for each in intervals if each is not None) if enabled else 0

    def _uncached(self, workers: list[Worker], now: float) -> list[Worker]:
        """The ledger already says what a snapshot showed, so the workers in a fresh one are left alone."""
        lifetimes = {queue: self._lifetime(queue) for queue in {worker.queue for worker in workers}}

        def cached(worker: Worker) -> bool:
            taken, seen = self._snapshots.get(worker.host, (0, set()))
            return now - taken < lifetimes[worker.queue] and worker.id in seen

        return [worker for worker in workers if not (lifetimes[worker.queue] and cached(worker))]

    def _remember(self, survey: Survey, now: float) -> None:
        lifetimes = {queue: self._lifetime(queue) for queue in {worker.queue for worker, _ in survey.queued}}
        for worker, _ in survey.queued:
            if lifetime := lifetimes[worker.queue]:
                if now - self._snapshots.get(worker.host, (0,))[0] >= lifetime:
                    self._snapshots[worker.host] = (now, set())
                self._snapshots[worker.host][1].add(worker.id)

    def _search_is_due(self, worker: Worker, now: float) -> bool:
        """One absent job makes the schedd read its whole history, so the pauses between searches double."""
        last = self._searched.get(worker.id)
        if last is None or not worker.lost:
            return True
        deadline = worker.lost + self.config.cfg.monitor.check_timeout
        return now - last >= max(1, last - worker.lost) or last <= deadline < now

    def _enforce(self, gate: Gate, survey: Survey) -> list[str]:
        config, checks, now = self.config, self.config.cfg.monitor, time.time()
        doomed = [
            (worker, verdict)
            for worker, job in survey.queued
            if (verdict := overdue(worker, job, rules_for(config, worker), checks, now))
            and config.governs(worker.queue)
        ]
        outcome = ending.remove(gate, self.ledger, survey, doomed)
        hopeless = [
            worker
            for worker in survey.absent
            if in_charge(config, worker) and self._hopeless(worker, survey, now)
        ]
        ending.end(
            self.ledger, survey, hopeless, Ending(Status.CANCELLED, "given up: no trace of its job was found")
        )
        spooled = [worker for worker in self.ledger.awaiting_retrieval() if in_charge(config, worker)]
        unfetched = ending.retrieve(gate, self.ledger, (w for w in spooled if w.host not in survey.troubles))
        return [*(f"cannot remove worker {detail}" for detail in outcome.details), *_lines(unfetched)]

    def _hopeless(self, worker: Worker, survey: Survey, now: float) -> bool:
        """The schedd has just said that the job is not in its queue, so there is nothing to remove."""
        rules = rules_for(self.config, worker)
        if worker.id not in survey.searched and rules.use_condor_history:
            return False
        return bool(worker.lost) and (
            rules.cancel_unknown or now - worker.lost >= self.config.cfg.monitor.check_timeout
        )


def _lines(troubles: dict[Host, str]) -> Iterable[str]:
    return (f"{host}: {trouble}" for host, trouble in troubles.items())
