"""The tables of queues and workers. These run in the engine, and read only files."""

import dataclasses
from functools import lru_cache
from pathlib import Path

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.listing import Listing
from poolwatch.core.listings.page import Scope, Target
from poolwatch.core.pool.bindings import configured_collector
from poolwatch.core.settings import Options
from poolwatch.core.submission import queueconfig
from poolwatch.core.submission.ledger import Ledger
from poolwatch.core.submission.listings import QueueRow, queue_listing, worker_listing
from poolwatch.core.submission.queueconfig import Config
from poolwatch.core.submission.worker import WAITING, Worker
from poolwatch.tui.workers.places import FAR_ANSWER, queue_and_ce, workers_of

_COMPANIONS = (queueconfig.CFG_NAME, queueconfig.CRIC_NAME, queueconfig.RESOURCE_TYPES_NAME)


def queues(options: Options, scope: Scope) -> Listing[QueueRow]:
    config = config_of(options)
    with Ledger(create=False) as ledger:
        listing = queue_listing(ledger, config)
    return dataclasses.replace(listing, target=lambda row: workers_of(row.queue.name, row.ce or ""))


def workers(options: Options, scope: Scope) -> Listing[Worker]:
    """Newest first."""
    queue, ce = queue_and_ce(scope)
    with Ledger(create=False) as ledger:
        found = [worker for worker in reversed(ledger.workers(queue=queue)) if ce in ("", worker.ce)]
        listing = worker_listing(ledger, found)
    on_show = {",".join(pool.collectors) or configured_collector(): pool.name for pool in options.pools}

    def why(worker: Worker) -> Target | None:
        if worker.status not in WAITING or not worker.job:
            return None
        if worker.pool in on_show and not options.schedds:
            return Target("why", Scope(pool=on_show[worker.pool], keys=(worker.job,)), worker.batch_id)
        return Target(FAR_ANSWER, Scope(pool=worker.pool, keys=(worker.job,)), worker.batch_id)

    return dataclasses.replace(listing, target=why)


def config_of(options: Options) -> Config:
    """Read again only when a file has changed."""
    if options.recorded:
        raise PoolwatchError("workers are not recorded in a capture or the demo")
    if not options.queueconfig:
        return Config()
    path = Path(options.queueconfig).absolute()
    return _loaded(path, tuple(map(_changed, (path, *map(path.with_name, _COMPANIONS)))))


@lru_cache(maxsize=1)
def _loaded(path: Path, versions: tuple[int, ...]) -> Config:
    return queueconfig.load_config(path)


def _changed(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
