"""What the commands about workers share. The core is imported late, so that `--help` stays quick."""

import functools
import sys
from typing import TYPE_CHECKING, Any

import click

from poolwatch.cli.options import Callback
from poolwatch.cli.output import say, show_json, show_lines
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.settings import Options
from poolwatch.core.text import listed, printable

if TYPE_CHECKING:
    from poolwatch.core.actions.outcome import Outcome

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
queue_option = click.option("--queue", metavar="NAME", default="", help="A queue of the queueconfig.")


def config_options(command: Callback) -> Callback:
    """Put under `pool_options`. Passes the loaded `Config` after the `Options`."""

    @functools.wraps(command)
    def with_config(
        options: Options, queueconfig: str | None, cfg: str | None, cric: str | None, **rest: Any
    ) -> Any:
        from poolwatch.core.submission.queueconfig import Config, load_config

        if options.recorded:
            raise PoolwatchError("workers are not recorded in a capture or the demo")
        if not (path := queueconfig or options.queueconfig) and (cfg or cric):
            raise click.UsageError("--cfg and --cric need --queueconfig FILE.")
        return command(options, load_config(path, cfg=cfg, cric=cric) if path else Config(), **rest)

    for name, text in (
        ("--cric", "CRIC's JSON dump. Default: cric.json beside the queueconfig."),
        ("--cfg", "Harvester's settings. Default: panda_harvester.cfg beside the queueconfig."),
        ("--queueconfig", "Harvester's queueconfig."),
    ):
        with_config = click.option(name, type=click.Path(), metavar="FILE", help=text)(with_config)
    return with_config


def confirm(
    title: str, yes: bool, targets: tuple[str, ...] = (), consequence: str = "", typed: int | None = None
) -> None:
    """Return only if the operator agrees."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise click.UsageError(f"{printable(title)}? There is no terminal to ask at: add --yes.")
    for line in filter(None, [listed(targets, 20), consequence]):
        click.echo(printable(line), err=True)
    if typed is None:
        click.confirm(f"{printable(title)}?", abort=True, err=True)
    elif click.prompt(f"{printable(title)}? Type {typed} to go on", err=True).strip() != str(typed):
        raise click.Abort


def show_outcome(title: str, outcome: "Outcome", as_json: bool) -> None:
    """Exits with 1 unless all succeeded."""
    if as_json:
        show_json(outcome)
    else:
        show_lines([printable(f"{title}: {outcome.summary}")])
    for detail in outcome.details:
        say(f"worker {detail}")
    if not outcome.complete:
        raise SystemExit(1)
