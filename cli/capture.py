"""`poolwatch capture`."""

from pathlib import Path

import click

from poolwatch.cli.asking import only_pool
from poolwatch.cli.options import pool_options
from poolwatch.cli.output import say
from poolwatch.core.export.survey import gaps, survey
from poolwatch.core.pool.capture import save
from poolwatch.core.settings import Options


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@click.option(
    "--anonymize", is_flag=True, help="Replace all names and drop free text, so that it can be posted."
)
@pool_options
def capture(options: Options, file: Path, anonymize: bool) -> None:
    """Save the pool's state, to open later with --from.

    It holds every schedd, since they all bear on the answers.
    """
    with only_pool(options) as pool:
        survey(pool)
        snapshot = pool.saveable()
    remarks = gaps(snapshot)
    if anonymize:
        from poolwatch.core.export.anonymize import anonymized

        snapshot, changes = anonymized(snapshot)
        remarks += [f"changed by anonymizing: {change}" for change in changes] or ["no diagnosis has changed"]
    save(snapshot, file)
    for remark in (*remarks, f"saved {file}"):
        say(remark)
