"""`poolwatch ping`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from poolwatch.cli.options import Seconds, json_option, pool_options
from poolwatch.cli.output import show_json, show_lines
from poolwatch.cli.submission_options import config_options, confirm, queue_option, yes_option
from poolwatch.core.report import Section
from poolwatch.core.settings import Options
from poolwatch.core.text import plural

if TYPE_CHECKING:
    from poolwatch.core.submission.queueconfig import Config


@click.command()
@queue_option
@click.option("--test-job", is_flag=True, help="Also run a job that does nothing on each schedd.")
@click.option(
    "--wait", type=Seconds(), default=120, metavar="SECONDS", help="For the test job. Default: 120."
)
@yes_option
@json_option
@pool_options
@config_options
def ping(
    options: Options, config: "Config", queue: str, test_job: bool, wait: float, yes: bool, as_json: bool
) -> None:
    """Check that schedds and queues can be submitted to.

    The schedds are those of the queueconfig, else those of the pool. Exits with 1 if a step fails.
    """
    from poolwatch.cli.report import section_lines
    from poolwatch.core.actions.gate import Gate
    from poolwatch.core.submission import preflight
    from poolwatch.core.submission.hosts import default_host, hosts_in_view
    from poolwatch.core.submission.ledger import Ledger

    if queue and not config.path:
        raise click.UsageError("--queue needs --queueconfig FILE.")
    gate = Gate.of(options)
    if test_job:
        gate.require_open()
    names = (
        [queue]
        if queue
        else [name for name, each in config.queues.items() if each.state in ("online", "broken")]
    )
    hosts, troubles = hosts_in_view(config, options, names)
    if test_job:
        confirm(f"Submit a test job to {plural(len(hosts), 'schedd')}", yes, tuple(map(str, hosts)))

    def sections(ledger: Ledger) -> Iterator[Section]:
        if troubles and not config.path:
            yield preflight.unlocated(troubles)
        for host in hosts:
            section = preflight.check_schedd(host, writing=not gate.refusal())
            if test_job and preflight.passed(section):
                section = Section(
                    section.title, (*section.lines, *preflight.run_test_job(gate, ledger, host, wait))
                )
            yield section
        for name in names:
            yield preflight.check_queue(config, name, ledger, default_host(options))

    done: list[Section] = []
    with Ledger(create=test_job) as ledger:
        for section in sections(ledger):
            if not as_json:
                if done:
                    show_lines([""])
                show_lines(section_lines([section]))
            done.append(section)
    if as_json:
        show_json([preflight.record(section) for section in done])
    if not all(map(preflight.passed, done)):
        raise SystemExit(1)
