"""`python -m lab`: the lab by hand."""

import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch

import click

from lab import captures, programs
from lab import scenario as scenarios
from lab.demo import build
from lab.pool import start_pool
from lab.visiting import choose_htcondor, visit


@click.group()
@choose_htcondor
def main() -> None:
    """Real HTCondor daemons on loopback, gone when the command ends."""


@main.command()
@click.option("--config", default="", help="Lines of HTCondor configuration.")
@click.argument("command", nargs=-1)
def pool(config: str, command: tuple[str, ...]) -> None:
    """An empty pool. COMMAND, after --, sees CONDOR_CONFIG."""
    with start_pool(config) as started:
        visit(started, command, started.env())


@main.command()
@click.argument("name")
@click.argument("command", nargs=-1)
def scenario(name: str, command: tuple[str, ...]) -> None:
    """One scenario. COMMAND, after --, sees CONDOR_CONFIG and JOB."""
    with scenarios.stage(name) as staged:
        visit(staged.pool, command, staged.pool.env(staged.host) | {"JOB": staged.key()})


@main.command()
@click.argument("command", nargs=-1)
def demo(command: tuple[str, ...]) -> None:
    """The demo's busy pool, live. COMMAND, after --, sees CONDOR_CONFIG."""
    click.echo("Starting twenty hosts and their jobs, which takes a minute or two...", err=True)
    with build.demo_pool(with_slurm=not programs.missing_slurm_programs()) as started:
        visit(started, command, started.env())


@main.command()
def record_demo() -> None:
    """Record the capture that `poolwatch --demo` opens. Needs Slurm."""
    programs.require_slurm()
    build.record_demo()


def _for_scenarios(action: Callable[[str], None], patterns: tuple[str, ...], at_once: int) -> None:
    def passes(name: str) -> bool:
        try:
            action(name)
        except Exception as error:
            click.echo(f"FAILED {name}: {''.join(traceback.format_exception_only(error))}")
            return False
        click.echo(f"ok     {name}")
        return True

    version = programs.htcondor_version()
    names = [
        each.name
        for each in scenarios.every_scenario()
        if each.runs_on(version) and any(fnmatch(each.name, pattern) for pattern in patterns or ["*"])
    ]
    if not names:
        raise click.UsageError(f"no scenario for HTCondor {version} matches {' '.join(patterns)}")
    with ThreadPoolExecutor(at_once) as threads:
        failed = list(threads.map(passes, names)).count(False)
    click.echo(f"{len(names) - failed} passed, {failed} failed")
    sys.exit(bool(failed))


_patterns = click.argument("patterns", nargs=-1)
_at_once = click.option("--at-once", default=6, show_default=True, help="How many pools run side by side.")


@main.command()
@_patterns
@_at_once
def prove(patterns: tuple[str, ...], at_once: int) -> None:
    """See that each scenario's job stays stuck until its fix. PATTERNS such as 'group-*' pick some."""
    _for_scenarios(scenarios.prove, patterns, at_once)


@main.command()
@_patterns
@_at_once
def record(patterns: tuple[str, ...], at_once: int) -> None:
    """Record each scenario in tests/captures. PATTERNS such as 'group-*' pick some."""
    _for_scenarios(captures.record_scenario, patterns, at_once)


@main.command()
def accuracy() -> None:
    """Print how poolwatch and `condor_q -better-analyze` do on the recorded scenarios."""
    from lab.accuracy import table  # Only this command loads poolwatch, and with it the bindings.

    click.echo("\n".join(table()))


if __name__ == "__main__":
    main()
