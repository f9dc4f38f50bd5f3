"""What a submission will do, worked out in full before anything is written or sent."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from random import Random

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.report import Line, Mark
from poolwatch.core.submission.attributes import Attributes
from poolwatch.core.submission.batch import Batch
from poolwatch.core.submission.ces import Ce, Load, configured_ces, cric_ces, shares
from poolwatch.core.submission.cric import Record
from poolwatch.core.submission.file_checks import check_files
from poolwatch.core.submission.files import did_you_mean, typed
from poolwatch.core.submission.hosts import draw_hosts, queue_hosts
from poolwatch.core.submission.job_file import JobFile, read_job_file
from poolwatch.core.submission.ledger import Ledger
from poolwatch.core.submission.placeholders import Lot, Sources
from poolwatch.core.submission.queueconfig import Config, Queue
from poolwatch.core.submission.rendering import render, render_plain
from poolwatch.core.submission.resources import Choices
from poolwatch.core.submission.template import Template, read_template
from poolwatch.core.submission.worker import FILE_QUEUE, Host
from poolwatch.core.text import number, plural

MOST_WORKERS = 100_000
_NO_CHOICES, _LOCAL = Choices(), Host()


class Plan(Struct, frozen=True):
    queue: str
    limits: Attributes
    harvester_id: str
    first_id: int
    """The id that the first worker gets, unless another submission comes between."""
    batches: tuple[Batch, ...]
    checks: tuple[Line, ...]
    """The files that the jobs need. `submit` refuses a plan in which one failed."""
    warnings: tuple[str, ...] = ()

    @property
    def count(self) -> int:
        return sum(batch.count for batch in self.batches)

    @property
    def hosts(self) -> Counter[Host]:
        return Counter(batch.lot.host for batch in self.batches for _ in range(batch.count))

    @property
    def problems(self) -> list[str]:
        return [f"{line.label.lower()}: {line.text}" for line in self.checks if line.mark is Mark.FAIL]

    def require_sound(self) -> None:
        if problems := self.problems:
            raise PoolwatchError("\n  ".join(["nothing was queued:", *problems]))

    @property
    def title(self) -> str:
        name = self.queue.removeprefix(FILE_QUEUE)
        return f"Submit {plural(self.count, 'worker')} {'to' if name == self.queue else 'from'} {name}"


def plan_queue(
    config: Config,
    name: str,
    count: int,
    ledger: Ledger,
    choices: Choices = _NO_CHOICES,
    *,
    host: Host = _LOCAL,
    random: Random | None = None,
) -> Plan:
    """Plan up to `count` workers, as the queue's limits allow. `host` serves if the queue names no schedd."""
    queue, random = config.queue(name), random or Random()
    _check_count(count)
    room, limit = queue.attributes.room(*ledger.occupancy(name))
    if room < 1:
        raise PoolwatchError(f"queue {name} has no room for another worker: {limit}")
    allowed = int(min(count, room))
    warnings = [f"only {number(allowed)} of the {number(count)} workers fit: {limit}"] * (allowed < count)
    record = site_record(config, queue)
    job_files = _job_files(queue, choices.job_files, count)
    try:
        lots = _draw(config, queue, record, ledger, host, job_files[:allowed], random)
    except PoolwatchError as error:
        raise PoolwatchError(f"{config.path}, queue {name}: {error}") from None
    return plan_lots(config, queue, Counter(lots), ledger, choices, warnings)


def plan_lots(
    config: Config,
    queue: Queue,
    lots: Counter[Lot],
    ledger: Ledger,
    choices: Choices,
    warnings: Sequence[str] = (),
) -> Plan:
    """Plan workers whose schedds and CEs are already chosen."""
    record = site_record(config, queue)
    kind = queue.resource_type or choices.resource_type
    if kind and record and record.unified and kind not in config.resource_types:
        mend = did_you_mean(kind, config.resource_types) or ": define it in resource_types.json"
        raise PoolwatchError(f"there is no resource type {kind}{mend}")
    harvester_id, hour, template_at = ledger.harvester_id, _log_subdir(), cache(read_template)
    batches, notes = [], list(warnings)
    for lot, count in lots.items():
        template = template_at(_template_path(config, queue, lot.ce))
        batch, more = render(
            template, Sources(config, queue, record, choices, harvester_id, hour, lot), count
        )
        if lot.job_file and batch.access_point and not batch.access_point.private:
            raise PoolwatchError(f"queue {queue.name}: job files need ${{workerID}} in messenger.accessPoint")
        batches.append(batch)
        notes += more
    return _checked(queue, batches, ledger, notes)


def plan_file(
    path: Path | str,
    ledger: Ledger,
    choices: Choices = _NO_CHOICES,
    count: int | None = None,
    *,
    host: Host = _LOCAL,
) -> Plan:
    """Plan the jobs of a plain submit file, or `count` workers from a template with no queueconfig."""
    return plan_template(read_template(Path(path), may_be_plain=True), ledger, choices, count, host)


def plan_template(
    template: Template, ledger: Ledger, choices: Choices, count: int | None, host: Host
) -> Plan:
    queue = Queue(FILE_QUEUE + Path(template.path).name)
    _check_count(1 if count is None else count)
    if choices.job_files:
        raise PoolwatchError("job files need a PUSH queue: give --queueconfig and --queue")
    if not template.plain:
        sources = Sources(Config(), queue, None, choices, ledger.harvester_id, _log_subdir(), Lot(host))
        batch, warnings = render(template, sources, count or 1)
        return _checked(queue, [batch], ledger, warnings)
    if choices != Choices(values=choices.values):
        raise PoolwatchError(f"{template.path} has no placeholders, so resources cannot be given: edit it")
    batch = render_plain(template, Lot(host), ledger.harvester_id, choices.values, count)
    _check_count(batch.count)
    return _checked(queue, [batch], ledger, [])


def site_record(config: Config, queue: Queue) -> Record | None:
    return config.catalogue.record(queue.site) if queue.attributes.submitter.reads_cric else None


def usable_ces(queue: Queue, record: Record | None) -> list[Ce]:
    if not queue.attributes.submitter.use_cric_grid_ce:
        return configured_ces(queue.attributes.submitter)
    if record is None:
        raise PoolwatchError(
            f"its CEs come from CRIC, but there is no record of {queue.site}: give --cric FILE"
        )
    if not (ces := cric_ces(record)):
        raise PoolwatchError("CRIC lists no ACTIVE arc-ce, htcondor-ce or cream-ce for it")
    return ces


def _check_count(count: int) -> None:
    if not 1 <= count <= MOST_WORKERS:
        raise PoolwatchError(f"one submission takes 1 to {MOST_WORKERS:,} workers, not {count:,}")


def _log_subdir() -> str:
    return time.strftime("%y-%m-%d_%H", time.gmtime())


def _checked(queue: Queue, batches: Sequence[Batch], ledger: Ledger, warnings: Iterable[str]) -> Plan:
    first_id = ledger.next_id()
    checks = dict.fromkeys(line for batch in batches for line in check_files(batch, first_id))
    notes = tuple(dict.fromkeys(warnings))
    return Plan(
        queue.name, queue.attributes, ledger.harvester_id, first_id, tuple(batches), tuple(checks), notes
    )


def _job_files(queue: Queue, paths: Sequence[str], count: int) -> Sequence[JobFile | None]:
    """One for each worker."""
    if not paths:
        return [None] * count
    map_type, files = queue.attributes.map_type, [read_job_file(Path(path)) for path in paths]
    if queue.attributes.pulls:
        raise PoolwatchError(f"the pilots of queue {queue.name} fetch their own work: drop --job-file")
    if map_type != "ManyToOne" and (crowded := [each.path for each in files if len(each.jobs) > 1]):
        raise PoolwatchError(f"{crowded[0]} holds several jobs, but the queue's mapType is {map_type}")
    if map_type == "OneToMany" and len(files) == 1:
        return files * count
    if len(files) != count:
        raise PoolwatchError(f"{map_type} takes a job file for each worker, not {len(files)} for {count}")
    ids = Counter(job.id for each in files for job in each.jobs)
    if map_type != "OneToMany" and (twice := [job for job, times in ids.items() if times > 1]):
        raise PoolwatchError(f"PanDA job {twice[0]} is given twice, and would run twice")
    return files


def _draw(
    config: Config,
    queue: Queue,
    record: Record | None,
    ledger: Ledger,
    default: Host,
    job_files: Sequence[JobFile | None],
    random: Random,
) -> list[Lot]:
    attributes, count = queue.attributes, len(job_files)
    submitter, ces = attributes.submitter, usable_ces(queue, record)
    hosts = draw_hosts(
        queue_hosts(config, submitter, default), count, submitter.min_bulk_to_randomized_schedd, random
    )
    weights = None
    if record and submitter.use_cric_grid_ce:
        percent = typed(record.param("ce_fairshare_percent") or 50, float, "CRIC's ce_fairshare_percent")
        loads, limit = ledger.loads(queue.name), attributes.waiting_limit(ledger.occupancy(queue.name)[1])
        fair, slave = min(max(percent / 100, 0), 1), attributes.run_mode == "slave"
        weights = shares([loads.get(ce.name, Load()) for ce in ces], count, limit, fair, slave)
    chances = attributes.prod_source_label_random_weights_permille
    labels = random.choices(
        [*chances, "managed"], [*chances.values(), max(0, 1000 - sum(chances.values()))], k=count
    )
    luck = submitter.rc_pilot_random_weight_permille / 1000
    return [
        Lot(host, ce, (job_file and job_file.label) or label, random.random() < luck, job_file)
        for host, ce, label, job_file in zip(
            hosts, random.choices(ces, weights, k=count), labels, job_files, strict=True
        )
    ]


def _template_path(config: Config, queue: Queue, ce: Ce) -> Path:
    submitter = queue.attributes.submitter
    if submitter.template_file:
        return config.locate(submitter.template_file)
    if not (submitter.ce_template_dir and submitter.use_cric_grid_ce):
        raise PoolwatchError(
            f"{config.path}, queue {queue.name}: "
            "set submitter.templateFile, or CEtemplateDir with useCRICGridCE"
        )
    usual = config.locate(submitter.ce_template_dir) / f"{ce.flavour.lower()}.sdf"
    older = usual.with_name("arc-ce_arc.sdf")
    return older if ce.is_arc and not os.access(usual, os.F_OK) and os.access(older, os.F_OK) else usual
