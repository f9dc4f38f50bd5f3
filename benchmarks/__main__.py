"""`python -m benchmarks`: measure, or keep a large pool up for profiling."""

import importlib
import os
import platform

import click

from benchmarks import report
from benchmarks.frame import Bench
from benchmarks.pools import benchmark_pool
from benchmarks.shapes import SHAPES
from lab import programs
from lab.visiting import choose_htcondor, visit

# Each is a module here with `measure(bench)`, which yields Comparisons and Figures.
SUITES = ("why", "commands", "console", "submission")


@click.group()
@choose_htcondor
def main() -> None:
    """poolwatch beside HTCondor's own tools, on real daemons."""


@main.command()
@click.argument("shapes", nargs=-1, required=True, type=click.Choice(list(SHAPES)))
@click.option(
    "--suite", "suites", multiple=True, default=SUITES, type=click.Choice(SUITES), help="Default: all."
)
@click.option("--repeats", default=3, show_default=True, type=click.IntRange(1), help="Timed runs of each.")
def run(shapes: tuple[str, ...], suites: tuple[str, ...], repeats: int) -> None:
    """Build each pool in turn, and print what was measured on it as Markdown."""
    measures = [importlib.import_module(f"benchmarks.{suite}").measure for suite in suites]
    click.echo(
        f"HTCondor {programs.htcondor_version()}, Python {platform.python_version()},"
        f" {os.cpu_count()} {platform.machine()} cores, load {os.getloadavg()[0]:.1f} at the start"
    )
    for shape in map(SHAPES.__getitem__, shapes):
        click.echo(report.heading(shape))
        with benchmark_pool(shape) as pool:
            bench = Bench(pool, shape, repeats)
            for measure in measures:
                for result in measure(bench):
                    click.echo(report.row(result))


@main.command()
@click.argument("shape", type=click.Choice(list(SHAPES)))
@click.argument("command", nargs=-1)
def pool(shape: str, command: tuple[str, ...]) -> None:
    """One pool, to profile against. COMMAND, after --, sees CONDOR_CONFIG."""
    with benchmark_pool(SHAPES[shape]) as built:
        visit(built, command, built.env())


if __name__ == "__main__":
    main()
