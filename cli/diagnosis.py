"""`poolwatch why`."""

import click
import msgspec

from poolwatch.cli.asking import ask_all, ask_one
from poolwatch.cli.options import job_argument, json_option, pool_options
from poolwatch.cli.output import show_json, show_lines
from poolwatch.cli.report import answer_lines, overview_lines, show_sections
from poolwatch.core.diagnosis import why as diagnosis
from poolwatch.core.settings import Options


@click.command()
@job_argument(required=False)
@click.option("--all", "-all", "every", is_flag=True, help="All idle and held jobs, by cause.")
@click.option("--machine", metavar="NAME", help="Why this machine is unused, and who could run there.")
@click.option("--brief", is_flag=True, help="Leave out a job's breakdowns.")
@click.option("--markdown", is_flag=True, help="Print a job's answer as Markdown, for a ticket.")
@json_option
@pool_options
def why(
    options: Options,
    job: str | None,
    every: bool,
    machine: str | None,
    brief: bool,
    markdown: bool,
    as_json: bool,
) -> None:
    """Say why a job is idle, and what would start it.

    JOB is 12.0, 12 or SCHEDD#12.0.
    """
    if sum(map(bool, (job, every, machine))) != 1:
        raise click.UsageError("Give one of JOB, --all and --machine NAME.")
    if markdown and (as_json or not job):
        raise click.UsageError("--markdown needs a JOB, and cannot be used with --json.")
    if job:
        _why_job(options, job, brief, markdown, as_json)
    elif machine:
        _why_unused(options, machine, as_json)
    else:
        _why_all(options, as_json)


def _why_job(options: Options, job: str, brief: bool, markdown: bool, as_json: bool) -> None:
    answer, read_at = ask_one(options, lambda snapshot: (diagnosis.why(snapshot, job), snapshot.now))
    if brief:
        answer = msgspec.structs.replace(answer, breakdowns=())
    if as_json:
        show_json(answer)
    elif markdown:
        from poolwatch.core.export.markdown import answer_markdown

        show_lines(answer_markdown(answer, read_at).splitlines())
    else:
        show_lines(answer_lines(answer))


def _why_unused(options: Options, machine: str, as_json: bool) -> None:
    from poolwatch.core.diagnosis.unused import why_unused
    from poolwatch.core.listings.slots import full_machine_name

    sections = ask_one(options, lambda snapshot: why_unused(snapshot, full_machine_name(snapshot, machine)))
    show_sections(sections, as_json)


def _why_all(options: Options, as_json: bool) -> None:
    from poolwatch.core.diagnosis.overview import overview

    if as_json:
        with ask_all(options, diagnosis.why_all) as answers:
            show_json(
                [{**msgspec.to_builtins(each), "pool": pool} for pool in answers for each in answers[pool]]
            )
    else:
        with ask_all(options, overview) as overviews:
            show_lines(line for pool, each in overviews.items() for line in overview_lines(pool, each))
