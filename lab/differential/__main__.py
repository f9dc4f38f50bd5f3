"""`python -m lab.differential`: run many trials and print how far the replay agrees."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import click

from lab.differential import trial
from lab.visiting import choose_htcondor


@click.command()
@choose_htcondor
@click.option("--first", default=1, show_default=True, help="The first seed.")
@click.option("--pools", default=150, show_default=True)
@click.option("--at-once", default=6, show_default=True, help="How many pools run side by side.")
@click.option("--keep", type=click.Path(exists=True, path_type=Path), help="A folder for captures and logs.")
def main(first: int, pools: int, at_once: int, keep: Path | None) -> None:
    """Predict one cycle of each seeded random pool, and compare with the negotiator's log."""
    trials = []
    with ProcessPoolExecutor(at_once) as processes:
        for done in processes.map(partial(trial.run, keep=keep), range(first, first + pools)):
            trials.append(done)
            if not done.quotas_agree or done.counts_agreeing < len(done.clusters):
                click.echo(f"seed {done.seed}\n  predicted {done.predicted}\n  real      {done.real}")
    grouped = [each for each in trials if each.real.allocations]
    quotas, sets = sum(each.quotas_agree for each in grouped), sum(len(each.clusters) for each in trials)
    matched, counted = (
        sum(each.sets_agreeing for each in trials),
        sum(each.counts_agreeing for each in trials),
    )
    click.echo(f"{len(trials)} pools, {sum(each.real.matches.total() for each in trials)} matches")
    click.echo(f"allocations and limits agree in {quotas} of the {len(grouped)} pools with groups")
    click.echo(f"whether a set is matched: {matched} of {sets} ({matched / sets:.1%}); how often: {counted}")
    sys.exit(quotas < len(grouped) or matched < 0.99 * sets)


if __name__ == "__main__":
    main()
