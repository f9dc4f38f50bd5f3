"""`poolwatch capture`."""

from pathlib import Path

import click

from poolwatch.cli.asking import only_pool
from poolwatch.cli.options import pool_options
from poolwatch.cli.output import say
from poolwatch.core.export.survey import survey
from poolwatch.core.settings import Options


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@pool_options
def capture(options: Options, file: Path) -> None:
    """Save the pool's state, to open later with --from."""
    with only_pool(options) as pool:
        survey(pool)
        pool.save(file)
    say(f"saved {file}")
