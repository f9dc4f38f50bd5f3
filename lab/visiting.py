"""What the lab's and the benchmarks' command lines share."""

import os
import signal
import subprocess
import sys

import click

from lab import programs
from lab.pool import LabPool


def _prepare(_context: click.Context, _option: click.Parameter, version: str | None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` stops the pools too
    try:
        programs.use_htcondor(version)
    except programs.Unavailable as lack:
        raise click.ClickException(str(lack)) from lack


choose_htcondor = click.option(
    "--htcondor",
    type=click.Choice(list(programs.DEBIAN_SUITES)),
    callback=_prepare,
    expose_value=False,
    help="Default: the one on PATH, else Debian's 25.14.",
)


def visit(pool: LabPool, command: tuple[str, ...], env: dict[str, str]) -> None:
    """Run the command as a client of the pool or, given none, keep the pool up until interrupted."""
    env = env | pool.slurm_env()
    if command:
        sys.exit(subprocess.call(command, env=os.environ | env))
    click.echo("export " + " ".join(f"{name}={value}" for name, value in env.items()))
    click.echo(f"The pool is up in {pool.folder}. Ctrl-C or `kill {os.getpid()}` stops it.", err=True)
    signal.pause()
