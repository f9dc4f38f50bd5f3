"""`poolwatch queues`, `workers`, `monitor` and `sweep`."""

import contextlib
from typing import TYPE_CHECKING

import click

from poolwatch.cli.options import Seconds, json_option, pool_options
from poolwatch.cli.output import say, show_json, show_lines, show_listing
from poolwatch.cli.submission_options import config_options, confirm, queue_option, show_outcome, yes_option
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.settings import Options
from poolwatch.core.submission.worker import Status, Worker
from poolwatch.core.text import listed, plural, printable

if TYPE_CHECKING:
    from poolwatch.core.submission.ledger import Ledger
    from poolwatch.core.submission.monitor import Round
    from poolwatch.core.submission.queueconfig import Config

_NONE_DUE = "no worker is due; --all sweeps every final one"

ids_argument = click.argument("ids", metavar="[WORKER]...", nargs=-1, type=click.IntRange(1, 2**63 - 1))


@click.command()
@json_option
@pool_options
@config_options
def queues(options: Options, config: "Config", as_json: bool) -> None:
    """List the queues, with their workers by status and CE."""
    from poolwatch.core.submission.ledger import Ledger
    from poolwatch.core.submission.listings import queue_listing

    with Ledger(create=False) as ledger:
        show_listing(queue_listing(ledger, config), as_json)
    for queue in config.queues.values():
        if queue.state == "broken":
            say(queue.problem)


@click.command()
@ids_argument
@queue_option
@click.option("--status", type=click.Choice([*Status], case_sensitive=False), help="Only with this status.")
@click.option("--swept", is_flag=True, help="Also those that were swept in the last 30 days.")
@click.option("--harvester-id", metavar="ID", help="Instead, another Harvester's jobs that are queued now.")
@json_option
@pool_options
@config_options
def workers(
    options: Options,
    config: "Config",
    ids: tuple[int, ...],
    queue: str,
    status: Status | None,
    swept: bool,
    harvester_id: str | None,
    as_json: bool,
) -> None:
    """List the workers, after asking their schedds.

    Named workers are shown in full. No timeout is enforced.
    """
    from poolwatch.cli.report import section_lines
    from poolwatch.core.report import Section
    from poolwatch.core.submission import listings, watching
    from poolwatch.core.submission.ledger import Ledger
    from poolwatch.core.submission.monitor import Monitor

    with Ledger(create=False) as ledger:
        if harvester_id:
            found, troubles = watching.watch(harvester_id, config, options)
            found = [worker for worker in found if not ids or worker.id in ids]
        else:
            _require_queue(config, ledger, queue)
            troubles = list(Monitor(ledger, config).check(ids or None).troubles)
            found = ledger.find(ids) if ids else ledger.workers(queue=queue, swept=swept)
        if strangers := sorted(set(ids) - {worker.id for worker in found}):
            raise PoolwatchError(f"there is no worker {strangers[0]}")
        found = [worker for worker in found if status in (None, worker.status)]
        listing = (
            listings.watched_listing(found, troubles)
            if harvester_id
            else listings.worker_listing(ledger, found)
        )
    if ids and not as_json:
        sections = [Section(f"Worker {worker.id}", listings.worker_lines(worker)) for worker in found]
        show_lines(section_lines(sections))
        for note in listing.notes:
            say(note.text)
    else:
        show_listing(listing, as_json)
    if troubles:
        raise SystemExit(1)


@click.command()
@click.option("--follow", "-f", is_flag=True, help="Keep running until interrupted.")
@click.option("--until-done", is_flag=True, help="Keep running until no worker is live.")
@click.option(
    "--interval",
    type=Seconds(),
    metavar="SECONDS",
    help="Time between checks. Default: the cfg's checkInterval, else 300.",
)
@click.option("--sweep", "sweeping", is_flag=True, help="Also sweep the workers that are due.")
@json_option
@pool_options
@config_options
def monitor(
    options: Options,
    config: "Config",
    follow: bool,
    until_done: bool,
    interval: float | None,
    sweeping: bool,
    as_json: bool,
) -> None:
    """Check the workers, and enforce the queues' timeouts.

    Prints each worker that changed; with --json, an array for each check.
    """
    from poolwatch.core.actions.gate import Gate
    from poolwatch.core.submission import following
    from poolwatch.core.submission.ledger import Ledger

    gate = Gate.of(options)
    if refusal := gate.refusal():
        say(f"only observing, with no timeout enforced: {refusal}")
    with Ledger(create=not refusal) as ledger, contextlib.suppress(KeyboardInterrupt):
        if not refusal:
            _mention_others(config, ledger.workers(live=True), "only observing")
        for found in following.follow(ledger, config, gate, interval=interval, sweep=sweeping):
            _show_round(ledger, found, as_json)
            if not follow and not (until_done and ledger.workers(live=True)):
                live = len(ledger.workers(live=True))
                say(f"{plural(len(found.changed), 'worker')} changed at the last check; {live:,} live")
                raise SystemExit(1 if found.troubles else 0)


@click.command()
@ids_argument
@queue_option
@click.option("--kill", "killing", is_flag=True, help="Instead, remove the jobs of live workers.")
@click.option(
    "--all", "everything", is_flag=True, help="Every final worker, due or not; with --kill, every live one."
)
@click.option("--dry-run", is_flag=True, help="List the workers, and do nothing.")
@yes_option
@json_option
@pool_options
@config_options
def sweep(
    options: Options,
    config: "Config",
    ids: tuple[int, ...],
    queue: str,
    killing: bool,
    everything: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Clean up after final workers, or kill live ones.

    With no worker named, clean those that have been kept for the cfg's keepFinished, keepFailed,
    keepCancelled or keepMissed hours.
    """
    from poolwatch.core.actions.gate import Gate
    from poolwatch.core.actions.outcome import Outcome
    from poolwatch.core.submission import sweeper
    from poolwatch.core.submission.ledger import Ledger
    from poolwatch.core.submission.listings import worker_listing
    from poolwatch.core.submission.monitor import in_charge

    if ids and (queue or everything):
        raise click.UsageError("Name workers, or give --queue or --all, but not both.")
    if killing and not (ids or queue or everything):
        raise click.UsageError("--kill needs workers, --queue NAME or --all.")
    gate = Gate.of(options)
    if not dry_run:
        gate.require_open()
    with Ledger(create=False) as ledger:
        _require_queue(config, ledger, queue)
        if killing:
            chosen = [w for w in ledger.workers(queue=queue, live=True) if queue or in_charge(config, w)]
        else:
            chosen = sweeper.due(ledger, config, queue=queue, early=everything)
        targets = sorted(set(ids)) or [worker.id for worker in chosen]
        if not ids and not (killing and queue):
            _mention_others(
                config, [w for w in ledger.workers(queue=queue) if w.live == killing], "passing over"
            )
        if dry_run:
            show_listing(worker_listing(ledger, ledger.find(targets)), as_json)
            return
        asked = (sweeper.describe_kill if killing else sweeper.describe_sweep)(targets)
        outcome = Outcome()
        if targets:
            confirm(asked.title, yes, asked.targets, asked.consequence, asked.typed_count)
            outcome = (sweeper.kill if killing else sweeper.sweep)(gate, ledger, config, targets)
    if targets or as_json:
        show_outcome(asked.title, outcome, as_json)
    else:
        say(f"no worker to {'kill' if killing else 'sweep'}" if killing or everything else _NONE_DUE)


def _mention_others(config: "Config", found: list[Worker], treatment: str) -> None:
    from poolwatch.core.submission.monitor import in_charge

    if others := [worker for worker in found if not in_charge(config, worker)]:
        names = listed(dict.fromkeys(worker.queue for worker in others))
        say(f"{treatment} {plural(len(others), 'worker')} of {names}, whose --queueconfig was not given")


def _require_queue(config: "Config", ledger: "Ledger", queue: str) -> None:
    from poolwatch.core.submission.files import did_you_mean

    known = {*config.queues, *(name for name, _ in ledger.tally())}
    if queue and queue not in known:
        raise PoolwatchError(f"there is no queue {queue}{did_you_mean(queue, known)}")


def _show_round(ledger: "Ledger", found: "Round", as_json: bool) -> None:
    from poolwatch.core.submission.listings import worker_listing

    if as_json:
        show_json(worker_listing(ledger, found.changed).records())
    elif found.changed:
        show_lines(
            printable(f"worker {w.id}  {w.queue}  {w.job or '-'}  {w.status}  {w.reason}".rstrip())
            for w in found.changed
        )
    for trouble in found.troubles:
        say(trouble)
    if found.swept:
        say(f"swept {plural(found.swept, 'worker')}")
