"""What the pane has done in processes of their own: every call to a daemon, and every write."""

import pickle
import time
from collections.abc import Callable, Collection, Iterator

from poolwatch.core.actions.actions import Description
from poolwatch.core.actions.gate import Gate
from poolwatch.core.actions.outcome import Outcome
from poolwatch.core.diagnosis.results import Answer
from poolwatch.core.listings.page import Scope
from poolwatch.core.pool.pool import Pool
from poolwatch.core.report import Line, Mark, Section
from poolwatch.core.settings import Options
from poolwatch.core.submission import following, preflight, preview, submitter, sweeper, watching
from poolwatch.core.submission.hosts import default_host, hosts_in_view
from poolwatch.core.submission.ledger import Ledger, ledger_path
from poolwatch.core.submission.monitor import Monitor
from poolwatch.core.submission.plan import Plan, plan_file, plan_queue
from poolwatch.core.submission.resources import Choices
from poolwatch.core.submission.worker import Host, Status
from poolwatch.core.text import number
from poolwatch.tui.workers import views
from poolwatch.tui.workers.orders import Draft, Order

_MOST_WATCHED = 2000


def keep_watch(options: Options, progress: Callable[[tuple[str, ...]], None]) -> None:
    """Never returns. Reports the troubles of each check, and takes up changes to the files."""
    while not ledger_path().exists():
        time.sleep(1)
    gate = Gate.of(options) if options.manage else None
    with Ledger() as ledger:
        while True:
            config = views.config_of(options)
            interval = min(options.interval, config.cfg.monitor.check_interval)
            for found in following.follow(ledger, config, gate, interval=interval, sweep=True):
                progress(found.troubles)
                if views.config_of(options) is not config:
                    break


def check(options: Options) -> None:
    with Ledger(create=False) as ledger:
        Monitor(ledger, views.config_of(options)).check()


def draft(options: Options, order: Order) -> Draft:
    Gate.of(options).require_open()
    choices, host = Choices(**order.choices), default_host(options)
    with Ledger() as ledger:
        if order.file:
            plan = plan_file(order.file, ledger, choices, order.count, host=host)
        else:
            count = order.count or len(choices.job_files) or 1
            plan = plan_queue(views.config_of(options), order.queue, count, ledger, choices, host=host)
    first = plan.batches[0]
    failed = [line for line in plan.checks if line.mark is Mark.FAIL]
    files = failed or [Line("all that can be checked from here are in place", "Files", Mark.PASS)]
    return Draft(
        plan.title,
        plan.count,
        (*preview.summary_lines(plan), *files),
        Section("File", tuple(map(Line, first.rendered(plan.first_id).expandtabs().splitlines()))),
        preview.values_section(first, plan.first_id),
        (Line("Files", heading=True), *plan.checks),
        not failed,
        pickle.dumps(plan),
    )


def vet(sealed: bytes, progress: Callable[[Section | Line], None]) -> None:
    """Reports the preflight of each of a plan's schedds, and then whether a job would start there."""
    from poolwatch.core.submission.job_ad import forecast

    plan: Plan = pickle.loads(sealed)
    for host, batch in {batch.lot.host: batch for batch in reversed(plan.batches)}.items():
        progress(section := preflight.check_schedd(host))
        if preflight.passed(section):
            progress(forecast(batch, plan.first_id))


def submit(gate: Gate, sealed: bytes, progress: Callable[[int], None]) -> tuple[Outcome, list[str]]:
    with Ledger() as ledger:
        workers = submitter.submit(gate, ledger, pickle.loads(sealed), progress)
    return submitter.outcome_of(workers), list(submitter.queued_lines(workers))


def choose(
    options: Options, scope: Scope, rows: Collection[str] | None, text: str, killing: bool
) -> Description:
    """What a kill or a sweep would touch among those rows, or among all, that the filter lets through."""
    shown = views.workers(options, scope).filtered(text).rows
    ids = sorted(w.id for w in shown if w.live == killing and (rows is None or str(w.id) in rows))
    return sweeper.describe_kill(ids) if killing else sweeper.describe_sweep(ids)


def end(options: Options, asked: Description, killing: bool) -> Outcome:
    with Ledger(create=False) as ledger:
        write = sweeper.kill if killing else sweeper.sweep
        return write(Gate.of(options), ledger, views.config_of(options), list(map(int, asked.targets)))


def run_preflight(
    options: Options, host: Host | None, queue: str, test_job: bool, progress: Callable[[Line], None]
) -> None:
    """Reports each line of the preflight of one schedd, or of a queue and its schedds."""
    config, gate = views.config_of(options) if queue else None, Gate.of(options)
    hosts = [host] if host else hosts_in_view(config, options, [queue])[0] if config else []

    def lines(ledger: Ledger) -> Iterator[Line]:
        for each in hosts:
            section = preflight.check_schedd(each, writing=not gate.refusal())
            yield from (Line(section.title, heading=True), *section.lines)
            if test_job and preflight.passed(section):
                yield from preflight.run_test_job(gate, ledger, each)
        if config:
            section = preflight.check_queue(config, queue, ledger, default_host(options))
            yield from (Line(section.title, heading=True), *section.lines)

    if test_job:
        gate.require_open()
    with Ledger(create=test_job) as ledger:
        for line in lines(ledger):
            progress(line)


def far_answer(collector: str, job: str) -> Answer:
    from poolwatch.core.diagnosis.why import why

    with Pool.live(collector) as pool:
        return pool.ask(lambda snapshot: why(snapshot, job))


def watch(options: Options, harvester_id: str) -> list[Section]:
    """Another Harvester's queued workers, a section for each status."""
    workers, troubles = watching.watch(harvester_id, views.config_of(options), options)
    sections = [Section("Not read", tuple(Line(trouble, mark=Mark.FAIL) for trouble in troubles))]
    for status in Status:
        alike = [worker for worker in workers if worker.status is status]
        lines = [
            Line("  ".join(filter(None, [w.job, w.ce, w.reason])), str(w.id)) for w in alike[:_MOST_WATCHED]
        ]
        lines += [Line(f"and {number(len(alike) - _MOST_WATCHED)} more")] * (len(alike) > _MOST_WATCHED)
        sections.append(Section(f"{status} {number(len(alike))}", tuple(lines)))
    return sections
