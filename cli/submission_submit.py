"""`poolwatch submit`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from poolwatch.cli.options import json_option, pool_options
from poolwatch.cli.output import say, show_json, show_lines
from poolwatch.cli.submission_options import config_options, confirm, queue_option, yes_option
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.settings import Options
from poolwatch.core.text import printable

if TYPE_CHECKING:
    from poolwatch.core.submission.plan import Plan
    from poolwatch.core.submission.queueconfig import Config


def _assignments(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    parts = [text.partition("=") for text in given]
    if bad := [name for name, sign, _ in parts if not (sign and name.strip().isidentifier())]:
        raise click.BadParameter(f"write NAME=VALUE, not {bad[0]!r}")
    return {name.strip(): value for name, _, value in parts}


@click.command()
@click.argument("file", required=False, type=click.Path())
@queue_option
@click.option("--count", "-n", type=click.IntRange(min=1), metavar="N", help="How many workers. Default: 1.")
@click.option(
    "--set",
    "values",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_assignments,
    help="Fill a placeholder. Repeatable.",
)
@click.option("--cores", type=click.IntRange(min=1), metavar="N", help="For each worker, in place of CRIC's.")
@click.option("--memory", type=click.IntRange(min=1), metavar="MB", help="Likewise.")
@click.option("--disk", type=click.IntRange(min=0), metavar="MB", help="Likewise.")
@click.option("--walltime", type=click.IntRange(min=0), metavar="SECONDS", help="Likewise.")
@click.option(
    "--resource-type", default="", metavar="TYPE", help="Such as SCORE or MCORE, on a unified queue."
)
@click.option("--job-type", default="", metavar="LABEL", help="Such as managed or user.")
@click.option(
    "--job-file", "job_files", multiple=True, type=click.Path(), help="A PUSH worker's jobs. Repeatable."
)
@click.option("--dry-run", is_flag=True, help="Print the submit file, and ask no daemon.")
@yes_option
@json_option
@pool_options
@config_options
def submit(
    options: Options,
    config: "Config",
    file: str | None,
    queue: str,
    count: int | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Submit workers to a queue, or from a submit file.

    FILE is a plain submit file, or a template whose {placeholders} --set fills.
    """
    from poolwatch.cli.report import aligned
    from poolwatch.core.actions.gate import Gate
    from poolwatch.core.submission import submitter
    from poolwatch.core.submission.hosts import default_host
    from poolwatch.core.submission.ledger import Ledger
    from poolwatch.core.submission.listings import worker_listing
    from poolwatch.core.submission.plan import plan_file, plan_queue
    from poolwatch.core.submission.preview import summary_lines
    from poolwatch.core.submission.resources import Choices

    if bool(file) == bool(queue) or bool(queue) != bool(config.path):
        raise click.UsageError("Give either FILE, or --queueconfig FILE with --queue NAME.")
    if len(options.pools) > 1 or len(options.pools[0].schedds) > 1:
        raise click.UsageError("Workers go to one default schedd: give one --pool and one --name.")
    gate, choices, host = Gate.of(options), Choices(**chosen), default_host(options)
    if not dry_run:
        gate.require_open()
    with Ledger(create=not dry_run) as ledger:
        if file:
            plan = plan_file(file, ledger, choices, count, host=host)
        else:
            plan = plan_queue(config, queue, count or len(choices.job_files) or 1, ledger, choices, host=host)
        if dry_run:
            _show_plan(plan, as_json)
            return
        plan.require_sound()
        for line in aligned(summary_lines(plan)):
            click.echo(line, err=True)
        confirm(plan.title, yes)
        quiet = plan.count <= submitter.WORKERS_PER_CALL or not sys.stderr.isatty()
        with click.progressbar(length=plan.count, show_pos=True, file=sys.stderr, hidden=quiet) as bar:
            try:
                workers = submitter.submit(gate, ledger, plan, lambda done: bar.update(done - bar.pos))
            except KeyboardInterrupt:
                raise PoolwatchError(
                    "interrupted: the workers sent so far stay queued; see `poolwatch workers` before you "
                    "submit again"
                ) from None
        outcome = submitter.outcome_of(workers)
        if as_json:
            show_json(worker_listing(ledger, workers).records())
        elif outcome.succeeded:
            show_lines(map(printable, submitter.queued_lines(workers)))
    if not outcome.complete:
        say("\n  ".join([f"{plan.title}: {outcome.summary}", *outcome.details]))
        raise SystemExit(1)


def _show_plan(plan: "Plan", as_json: bool) -> None:
    """The first worker's file alone goes to stdout, so that it can be piped."""
    from poolwatch.cli.report import section_lines
    from poolwatch.core.report import Section
    from poolwatch.core.submission import preview

    if as_json:
        show_json(preview.record(plan))
        return
    first = plan.batches[0]
    show_lines(printable(line.expandtabs()) for line in first.rendered(plan.first_id).split("\n")[:-1])
    sections = [
        preview.values_section(first, plan.first_id),
        Section("Files", plan.checks),
        Section(plan.title, tuple(preview.summary_lines(plan))),
    ]
    for line in section_lines(sections):
        click.echo(line, err=True)
    say(
        "this was a dry run"
        + ("; a real one would be refused, for the files marked above" if plan.problems else "")
    )
