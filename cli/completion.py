"""`poolwatch completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from poolwatch.cli.options import pool_options
from poolwatch.core.settings import Options

SHELLS = {shell.name: shell for shell in (BashComplete, ZshComplete, FishComplete)}


@click.command()
@click.argument("shell", type=click.Choice(list(SHELLS)))
@pool_options
def completion(options: Options, shell: str) -> None:
    """Print the script that completes commands in a shell.

    For bash, put this in ~/.bashrc: eval "$(poolwatch completion bash)"
    """
    root = click.get_current_context().find_root().command
    click.echo(SHELLS[shell](root, {}, "poolwatch", "_POOLWATCH_COMPLETE").source())
