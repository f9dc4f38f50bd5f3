"""Event checks: a light query that finds the workers whose jobs have lately changed or vanished."""

import time
from functools import partial

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.submission.hosts import extra_hosts
from poolwatch.core.submission.ledger import Ledger
from poolwatch.core.submission.observing import QUEUE_TIMEOUT, by_host
from poolwatch.core.submission.queueconfig import Config
from poolwatch.core.submission.sightings import ages, ask_all
from poolwatch.core.submission.worker import Host


class Events:
    def __init__(self, ledger: Ledger, config: Config) -> None:
        self._ledger, self._checks = ledger, config.cfg.monitor
        sections = [
            *self._checks.event_based_plugins,
            *(q.attributes.monitor for q in config.queues.values()),
        ]
        self._extra_hosts = set[Host]().union(*(extra_hosts(config, section) for section in sections))
        self._waiting: dict[int, float] = {}
        """Workers to check, and when each was noticed."""

    def collect(self) -> list[str]:
        """Look for new events. Returns a line for each schedd that did not answer."""
        groups, troubles = by_host(self._ledger.workers(live=True)), []
        live = {worker.id for group in groups.values() for worker in group}
        calls = {
            host: partial(ages, host, self._ledger.harvester_id) for host in {*groups, *self._extra_hosts}
        }
        for host, found in ask_all(calls, QUEUE_TIMEOUT):
            if isinstance(found, PoolwatchError):
                troubles.append(f"{host}: cannot read its queue: {found}")
                continue
            window = self._checks.event_based_time_window
            recent = [worker for worker, age in found.items() if age <= window and worker in live]
            vanished = [
                worker.id for worker in groups.get(host, ()) if worker.id not in found and not worker.lost
            ]
            for worker in (*vanished, *recent):
                self._waiting.setdefault(worker, time.time())
        return troubles

    def take(self) -> list[int]:
        """The workers to check now: the oldest events first, less those that have expired."""
        oldest = time.time() - self._checks.event_based_event_lifetime
        fresh = [(worker, noticed) for worker, noticed in self._waiting.items() if noticed >= oldest]
        most = self._checks.event_based_check_max_events
        self._waiting = dict(fresh[most:])
        return [worker for worker, _ in fresh[:most]]
