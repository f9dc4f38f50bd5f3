"""The commands that look into one job's past and output."""

import time

import click

from poolwatch.cli.asking import ask_one, only_pool
from poolwatch.cli.options import job_argument, json_option, pool_options
from poolwatch.cli.output import say, show_json, show_lines, show_text
from poolwatch.cli.report import section_lines, show_sections
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.investigation.output import FOLLOW_SECONDS, Output, StreamName
from poolwatch.core.investigation.output import output as read_output
from poolwatch.core.investigation.reports import report, timeline_section, use_section
from poolwatch.core.investigation.timeline import timeline as read_timeline
from poolwatch.core.investigation.use import use as read_use
from poolwatch.core.listings.page import Scope, Target
from poolwatch.core.pool.pool import Pool
from poolwatch.core.settings import Options


@click.command()
@job_argument()
@json_option
@pool_options
def timeline(options: Options, job: str, as_json: bool) -> None:
    """Show what has happened to a job, queued or finished."""
    found = ask_one(options, lambda snapshot: read_timeline(snapshot, job))
    if as_json:
        show_json(found)
    else:
        show_lines(section_lines([timeline_section(found)]))


@click.command()
@job_argument()
@json_option
@pool_options
def use(options: Options, job: str, as_json: bool) -> None:
    """Show what a job uses against what it asked for."""
    found = ask_one(options, lambda snapshot: read_use(snapshot, job))
    if as_json:
        show_json(found)
    else:
        show_lines(section_lines([use_section(found)]))


@click.command()
@job_argument()
@click.option("--stderr", "-stderr", is_flag=True, help="Its standard error instead.")
@click.option("--follow", "-follow", "-f", is_flag=True, help="Go on until the job ends.")
@json_option
@pool_options
def output(options: Options, job: str, stderr: bool, follow: bool, as_json: bool) -> None:
    """Show the end of a job's output."""
    if follow and as_json:
        raise click.UsageError("--follow and --json cannot be used together.")
    stream: StreamName = "stderr" if stderr else "stdout"
    with only_pool(options) as pool:

        def read() -> Output:
            return pool.ask(lambda snapshot: read_output(snapshot, job, stream, options.read_only))

        shown, latest = Output(stream), read()
        while follow and not latest.finished:
            if latest.problem and latest.problem != shown.problem:
                say(latest.problem)
            show_text(latest.since(shown))
            shown = latest
            _wait_for_more(pool)
            latest = read()
    if latest.problem:
        raise PoolwatchError(latest.problem)
    if as_json:
        show_json(latest)
    else:
        show_text(latest.since(shown))


@click.command()
@job_argument()
@click.option("--script", is_flag=True, help="Show the batch script that it was submitted with.")
@json_option
@pool_options
def trail(options: Options, job: str, script: bool, as_json: bool) -> None:
    """Follow a routed or grid job to where it runs."""
    target = Target("script" if script else "trail", Scope(keys=(job,)))
    show_sections(ask_one(options, lambda snapshot: report(snapshot, target)), as_json)


def _wait_for_more(pool: Pool) -> None:
    time.sleep(FOLLOW_SECONDS)
    pool.refresh()
    pool.settle()
