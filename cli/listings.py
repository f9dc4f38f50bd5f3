"""The commands that print a listing."""

from typing import Any

import click

from poolwatch.cli.asking import ask_each, ask_one
from poolwatch.cli.options import Callback, checked_by, decorated, json_option, pool_options
from poolwatch.cli.output import Drawing, show_listing
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.catalog import build
from poolwatch.core.listings.merge import merged
from poolwatch.core.listings.page import Scope, Target
from poolwatch.core.pool.expression import canonical
from poolwatch.core.pool.jobs import JobId, Status
from poolwatch.core.settings import Options


def listing_command(command: Callback) -> click.Command:
    options = [
        click.option(
            "--constraint",
            "-constraint",
            "constraints",
            multiple=True,
            metavar="EXPR",
            callback=checked_by(canonical),
            help="Only where this ClassAd expression is true. Repeatable.",
        ),
        click.option(
            "--filter", "words", default="", metavar="WORDS", help="Only rows with each word and no !word."
        ),
        click.option(
            "--sort", metavar="[-]FIELD", help="Sort by a field of the JSON; with -, largest first."
        ),
        json_option,
    ]
    return click.command()(decorated(command, *options, pool_options))


def show(
    view: str,
    options: Options,
    *,
    constraints: tuple[str, ...],
    words: str,
    sort: str | None,
    as_json: bool,
    causes: bool = False,
    draw: Drawing | None = None,
    **narrowing: Any,
) -> None:
    """Print a listing, and exit 1 after it if some daemon's rows are missing."""
    constraint = " && ".join(f"({canonical(text)})" for text in constraints)
    target = Target(
        view, Scope(constraint=constraint, **{name: value for name, value in narrowing.items() if value})
    )
    listing = merged(ask_each(options, lambda snapshot: build(snapshot, target, causes))).filtered(words)
    if sort:
        try:
            listing = listing.sorted(sort.removeprefix("-"), descending=sort.startswith("-"))
        except PoolwatchError as error:
            raise click.BadParameter(str(error), param_hint="--sort") from None
    show_listing(listing, as_json, draw)
    if not listing.complete:
        raise SystemExit(1)


submitter_option = click.option("--submitter", "-submitter", metavar="NAME", help="Only this submitter's.")
group_option = click.option("--group", metavar="NAME", help="Only in this accounting group or below it.")


@listing_command
def schedds(options: Options, **choices: Any) -> None:
    """List the schedds, with their queues, limits and health."""
    show("schedds", options, **choices)


@listing_command
@group_option
def submitters(options: Options, **choices: Any) -> None:
    """List the submitters, with their jobs, usage and priority."""
    show("submitters", options, **choices)


@listing_command
def groups(options: Options, **choices: Any) -> None:
    """List the accounting groups, with quota, usage and demand."""
    show("groups", options, **choices)


@listing_command
@click.argument("keys", metavar="[MACHINE]...", nargs=-1)
@submitter_option
def machines(options: Options, **choices: Any) -> None:
    """List the machines, with what is free and who runs there."""
    show("machines", options, **choices)


@listing_command
@click.argument("keys", metavar="[MACHINE]...", nargs=-1)
@submitter_option
def slots(options: Options, **choices: Any) -> None:
    """List the slots of all machines, or of some."""
    show("slots", options, **choices)


@listing_command
@click.argument("keys", metavar="[JOB]...", nargs=-1, callback=checked_by(JobId.parse))
@click.option("--unfold", "-nobatch", is_flag=True, help="A row for each job, as when jobs are named.")
@click.option("--why", "causes", is_flag=True, help="Add the cause for idle and held jobs.")
@submitter_option
@group_option
@click.option("--batch", metavar="NAME", help="Only this batch.")
@click.option(
    "--status",
    type=click.Choice([status.name.lower() for status in Status if status], case_sensitive=False),
    metavar="STATUS",
    help="Only idle, running, held, ... jobs.",
)
@click.option("--cause", metavar="SLUG", help="Only jobs that this cause holds back.")
@click.option("--route", metavar="NAME", help="Only the copies that this route made.")
def jobs(options: Options, unfold: bool, **choices: Any) -> None:
    """List the jobs of all schedds, folded by batch."""
    show("jobs" if unfold or choices["keys"] else "batches", options, **choices)


@listing_command
@click.argument("name", required=False)
def routes(options: Options, name: str | None, **choices: Any) -> None:
    """List the Job Router's routes, or show one in full."""
    if name is None:
        show("routes", options, **choices)
    else:
        from poolwatch.cli.report import show_sections
        from poolwatch.core.routing.reports import route

        show_sections(
            ask_one(options, lambda snapshot: route(snapshot, Scope(route=name))), choices["as_json"]
        )


@listing_command
@submitter_option
def holds(options: Options, **choices: Any) -> None:
    """List held jobs by reason, with what each means and its mend."""
    from poolwatch.cli.report import hold_lines

    show("holds", options, draw=hold_lines, **choices)


@listing_command
@submitter_option
def finished(options: Options, **choices: Any) -> None:
    """List the jobs that left the queue most recently."""
    show("finished", options, **choices)
