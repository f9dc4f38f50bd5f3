"""The `poolwatch` command. Each subcommand is imported only when it is used."""

import gc
import io
import pkgutil
import sys
from typing import cast

import click

from poolwatch.cli.options import console_options, pool_options
from poolwatch.cli.output import say
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.settings import Options

# Name -> "module:command" within poolwatch.cli, under the heading that the help gives it.
SECTIONS = {
    "Diagnose": {
        "why": "diagnosis:why",
        "doctor": "doctor:doctor",
        "what-if": "what_if:what_if",
    },
    "List": {
        "schedds": "listings:schedds",
        "submitters": "listings:submitters",
        "groups": "listings:groups",
        "machines": "listings:machines",
        "slots": "listings:slots",
        "jobs": "listings:jobs",
        "routes": "listings:routes",
    },
    "Investigate": {
        "holds": "listings:holds",
        "finished": "listings:finished",
        "timeline": "investigation:timeline",
        "use": "investigation:use",
        "output": "investigation:output",
        "trail": "investigation:trail",
        "capture": "capture:capture",
    },
    "Submit": {
        "ping": "submission_ping:ping",
        "queues": "submission:queues",
        "submit": "submission_submit:submit",
        "monitor": "submission:monitor",
        "workers": "submission:workers",
        "sweep": "submission:sweep",
    },
    "Set up": {
        "completion": "completion:completion",
    },
}
COMMANDS = {name: place for section in SECTIONS.values() for name, place in section.items()}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return cast(click.Command, pkgutil.resolve_name(f"poolwatch.cli.{COMMANDS[cmd_name]}"))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{name:10}", each.get_short_help_str(64)) for name, each in commands.items() if each]
                )


@click.group(
    "poolwatch",
    cls=LazyGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "-help", "--help"]},
)
@pool_options
@console_options
@click.version_option(package_name="poolwatch", message="%(prog)s %(version)s")
def poolwatch(options: Options) -> None:
    """Watch an HTCondor pool, and learn why a job is idle.

    With no command, open the console. The pool options work before or after any command.
    """
    if click.get_current_context().invoked_subcommand is None:
        from poolwatch.tui.launch import open_console

        open_console(options)


def main() -> None:
    gc.set_threshold(50_000)  # At the default, a tenth of the start-up goes on scanning what is loaded.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a locale that lacks the bars and marks
    try:
        poolwatch(prog_name="poolwatch")
    except PoolwatchError as error:
        say(str(error))
        sys.exit(1)
    finally:
        gc.freeze()  # Spares the exit a last scan of every ad.
