"""Queues, CEs and workers as tables, for the console, the text and the JSON alike."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from poolwatch.core.listings.columns import age_column
from poolwatch.core.listings.listing import Column, Listing, amount
from poolwatch.core.listings.page import Cut, Note, Tone
from poolwatch.core.report import Line
from poolwatch.core.submission.ledger import Ledger, Outage
from poolwatch.core.submission.queueconfig import Config, Queue
from poolwatch.core.submission.worker import FILE_QUEUE, Host, Status, Worker
from poolwatch.core.text import date, duration, number

TONES = {
    Status.PENDING: Tone.WARNING,
    Status.SUBMITTED: Tone.IDLE,
    Status.IDLE: Tone.IDLE,
    Status.RUNNING: Tone.RUNNING,
    Status.FINISHED: Tone.GOOD,
    Status.FAILED: Tone.BAD,
    Status.CANCELLED: Tone.PLAIN,
    Status.MISSED: Tone.BAD,
}
_COUNT_TITLES = dict(zip(Status, ("Pend", "Sub", "Idle", "Run", "Done", "Fail", "Canc", "Miss"), strict=True))
_STATE_TONES = {"online": Tone.GOOD, "broken": Tone.BAD}


class QueueRow(Struct, frozen=True):
    queue: Queue
    counts: Counter[Status]
    ce: str | None = None
    """None for the whole queue."""

    @property
    def id(self) -> str:
        return self.queue.name if self.ce is None else f"{self.queue.name} {self.ce}"


def queue_listing(ledger: Ledger, config: Config) -> Listing[QueueRow]:
    """Each queue, usable ones first, and beneath it each CE that has workers."""
    ces: dict[str, dict[str, Counter[Status]]] = {}
    for (name, ce), counts in ledger.tally().items():
        ces.setdefault(name, {})[ce] = counts
    others = [Queue(name, state="file" if name.startswith(FILE_QUEUE) else "elsewhere") for name in ces]
    queues = {queue.name: queue for queue in config.queues.values() if queue.state != "template"}
    rows = []
    for queue in sorted(
        ({q.name: q for q in others} | queues).values(), key=lambda q: (q.state != "online", q.name)
    ):
        own = ces.get(queue.name, {})
        rows.append(QueueRow(queue, sum(own.values(), Counter())))
        rows += [QueueRow(queue, counts, ce) for ce, counts in sorted(own.items()) if ce]
    stale = ledger.troubled()
    return Listing(
        "queues",
        _queue_columns(ces),
        rows,
        id=lambda row: row.id,
        detail=_queue_lines,
        notes=_notes(stale),
    )


def worker_listing(ledger: Ledger, workers: Sequence[Worker]) -> Listing[Worker]:
    stale = ledger.troubled()
    return Listing(
        "workers",
        _worker_columns(stale, workers),
        workers,
        id=lambda worker: str(worker.id),
        stale=lambda worker: worker.live and worker.host in stale,
        detail=worker_lines,
        notes=_notes(stale),
    )


def watched_listing(workers: Sequence[Worker], troubles: Iterable[str]) -> Listing[Worker]:
    notes = tuple(Note(trouble, Tone.BAD) for trouble in troubles)
    return Listing(
        "workers", _worker_columns({}, workers), workers, id=lambda worker: worker.job, notes=notes
    )


def worker_lines(worker: Worker) -> tuple[Line, ...]:
    """All that is known of one worker, the most wanted first."""
    facts = {
        "Status": f"{worker.status}: {worker.reason}" if worker.reason else worker.status.value,
    }
    for name, log in (("Output", worker.output), ("Error", worker.error), ("Log", worker.log)):
        facts |= {name: worker.path_of(log), f"{name} URL": worker.url_of(log)}
    facts |= {
        "Submit file": worker.submit_file,
        "Queue": worker.queue,
        "Job": worker.batch_id,
        "Schedd": str(worker.host),
        "CE": worker.ce,
        "PanDA jobs": worker.panda_ids,
        "Created": date(worker.created),
        "Started": date(worker.started) if worker.started else "",
        "Ended": date(worker.ended) if worker.ended else "",
    }
    return tuple(Line(text, label) for label, text in facts.items() if text)


def _queue_lines(row: QueueRow) -> tuple[Line, ...]:
    counts = ", ".join(f"{number(row.counts[status])} {status}" for status in Status if row.counts[status])
    facts = {
        "Workers": counts or "none",
        "Closed": row.queue.problem.partition(f"queue {row.queue.name}")[2].lstrip(":, "),
    }
    return tuple(Line(text, label) for label, text in facts.items() if text)


def _notes(stale: Mapping[Host, Outage]) -> tuple[Note, ...]:
    return tuple(
        Note(f"stale for {duration(time.time() - outage.since)}: {host}: {outage.trouble}", Tone.BAD)
        for host, outage in stale.items()
    )


def _queue_columns(ces: Mapping[str, Mapping[str, Counter[Status]]]) -> list[Column[QueueRow]]:
    def count(status: Status) -> Column[QueueRow]:
        rare = status in (Status.PENDING, Status.IDLE, Status.MISSED)
        used = any(counts[status] for own in ces.values() for counts in own.values())
        title = _COUNT_TITLES[status] if used or not rare else ""
        return amount(status, title, lambda row: row.counts[status], tone=TONES[status])

    def mode(row: QueueRow) -> str | None:
        known = row.ce is None and row.queue.state in ("online", "offline")
        return ("pull" if row.queue.attributes.pulls else "push") if known else None

    return [
        Column(
            "name",
            "Queue, CE",
            lambda row: row.ce or row.queue.name,
            indent=lambda row: bool(row.ce),
            width=14,
        ),
        Column("queue", "", lambda row: row.queue.name),
        Column("ce", "", lambda row: row.ce),
        Column(
            "state",
            "State",
            lambda row: "" if row.ce else row.queue.state,
            tone=lambda row: _STATE_TONES.get(row.queue.state, Tone.MUTED),
        ),
        Column("mode", "Mode", mode, drop=2),
        *map(count, Status),
        amount(
            "max_workers",
            "Max",
            lambda row: (not row.ce and row.queue.attributes.max_workers) or None,
            drop=3,
        ),
        Column("problem", "", lambda row: row.queue.problem or None),
    ]


def _worker_columns(stale: Mapping[Host, Outage], workers: Sequence[Worker]) -> list[Column[Worker]]:
    def shown(title: str, values: Iterable[str], least: int) -> str:
        return title if len(set(values) - {""}) >= least else ""

    def log(key: str) -> list[Column[Worker]]:
        return [
            Column(
                key,
                "Output" * (key == "output"),
                lambda w: w.path_of(getattr(w, key)) or None,
                width=24,
                drop=6,
            ),
            Column(f"{key}_url", "", lambda w: w.url_of(getattr(w, key)) or None),
        ]

    return [
        amount("id", "Worker", lambda w: w.id, str),
        Column(
            "queue",
            shown("Queue", (w.queue for w in workers), 2),
            lambda w: w.queue or None,
            width=10,
            drop=2,
        ),
        Column("status", "Status", lambda w: w.status.value, tone=lambda w: TONES[w.status]),
        Column("schedd", "Schedd", lambda w: w.schedd or None, width=9, drop=1, cut=Cut.DOMAIN),
        Column("batch_id", "Job", lambda w: w.batch_id or None),
        Column(
            "ce",
            shown("CE", (w.ce for w in workers), 1),
            lambda w: w.ce or None,
            width=10,
            drop=3,
            cut=Cut.DOMAIN,
        ),
        age_column("age", "Age", lambda w: w.created, time.time(), drop=4),
        Column("reason", "Reason", lambda w: w.reason or None, width=20),
        *log("log"),
        *log("output"),
        *log("error"),
        Column("stale", "", lambda w: w.live and w.host in stale),
        Column("harvester_id", "", lambda w: w.harvester_id),
        Column("pool", "", lambda w: w.pool or None),
        Column("submission_host", "", lambda w: w.host.submission_host),
        Column("access_point", "", lambda w: w.access_point or None),
        Column("submit_file", "", lambda w: w.submit_file or None),
        Column("created", "", lambda w: w.created),
        Column("started", "", lambda w: w.started or None),
        Column("ended", "", lambda w: w.ended or None),
        Column("swept", "", lambda w: w.swept or None),
    ]
