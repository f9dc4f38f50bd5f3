"""A capture taken from the console. It runs as an errand, so the panes go on refreshing."""

from pathlib import Path

from poolwatch.core.export.survey import save_capture
from poolwatch.core.listings.pools import open_pools
from poolwatch.core.settings import Options


def save_captures(options: Options) -> list[Path]:
    return [save_capture(pool) for pool in open_pools(options).values()]
