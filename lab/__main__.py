"""`python -m lab`: the lab by hand."""

import os
import signal
import subprocess
import sys

import click

from lab import programs
from lab.pool import LabPool, start_pool
from lab.scenario import stage


@click.group()
@click.option("--htcondor", type=click.Choice(list(programs.DEBIAN_SUITES)), help="Default: the one on PATH.")
def main(htcondor: str | None) -> None:
    """Real HTCondor daemons on loopback, gone when the command ends."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        programs.use_htcondor(htcondor)
    except programs.Unavailable as lack:
        raise click.ClickException(str(lack)) from lack


def _visit(pool: LabPool, command: tuple[str, ...], env: dict[str, str]) -> None:
    """Run the command as a client of the pool or, given none, keep the pool up until interrupted."""
    if command:
        sys.exit(subprocess.call(command, env=os.environ | env))
    click.echo("export " + " ".join(f"{name}={value}" for name, value in env.items()))
    click.echo(f"The pool is up in {pool.folder}. Ctrl-C or `kill {os.getpid()}` stops it.", err=True)
    signal.pause()


@main.command()
@click.option("--config", default="", help="Lines of HTCondor configuration.")
@click.argument("command", nargs=-1)
def pool(config: str, command: tuple[str, ...]) -> None:
    """An empty pool. COMMAND, after --, sees CONDOR_CONFIG."""
    with start_pool(config) as started:
        _visit(started, command, started.env())


@main.command()
@click.argument("name")
@click.argument("command", nargs=-1)
def scenario(name: str, command: tuple[str, ...]) -> None:
    """One scenario. COMMAND, after --, sees CONDOR_CONFIG and JOB."""
    with stage(name) as staged:
        _visit(staged.pool, command, staged.pool.env(staged.host) | {"JOB": staged.job})


if __name__ == "__main__":
    main()
