"""Another Harvester's workers, which can be looked at but never acted on, since no ledger holds them."""

from functools import partial

from msgspec.structs import replace

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import from_classads
from poolwatch.core.settings import Options
from poolwatch.core.submission import sending
from poolwatch.core.submission.hosts import hosts_in_view
from poolwatch.core.submission.observing import QUEUE_TIMEOUT
from poolwatch.core.submission.queueconfig import Config
from poolwatch.core.submission.sightings import PROJECTION, ClassAd, Sighting, ask_all, queued, worker_id
from poolwatch.core.submission.statuses import after
from poolwatch.core.submission.worker import Host, Worker

_MORE = ["QDate", "GridResource", "Iwd", "UserLog", "Out", "Err"]


def watch(harvester_id: str, config: Config, options: Options) -> tuple[list[Worker], list[str]]:
    """The workers whose jobs are in the schedds' queues, and a line for each schedd that did not answer."""
    hosts, troubles = hosts_in_view(config, options, filter(config.governs, config.queues))
    workers: dict[tuple[Host, str], Worker] = {}
    for host, answer in ask_all(
        {host: partial(_workers, host, harvester_id) for host in hosts}, QUEUE_TIMEOUT
    ):
        if isinstance(answer, PoolwatchError):
            troubles.append(f"{host}: cannot read its queue: {answer}")
        else:
            workers |= {(worker.host, worker.batch_id): worker for worker in answer}
    return sorted(workers.values(), key=lambda worker: worker.id), troubles


def _workers(host: Host, harvester_id: str) -> list[Worker]:
    host = sending.resolve(host)
    return [_worker(job, host, harvester_id) for job in queued(host, harvester_id, [*PROJECTION, *_MORE])]


def _worker(job: ClassAd, host: Host, harvester_id: str) -> Worker:
    (ad,) = from_classads([job])

    def path(name: str) -> str:
        value = ad.text(name)
        return value if value.startswith("/") or not value else f"{ad.text('Iwd')}/{value}"

    ce = ad.text("GridResource").rpartition(" ")[2]
    worker = Worker(worker_id(job), harvester_id, "", host.schedd, host.pool, ad.number("QDate"), ce)
    return after(
        replace(worker, log=path("UserLog"), output=path("Out"), error=path("Err")), Sighting.of(job)
    )
