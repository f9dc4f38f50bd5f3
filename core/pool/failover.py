"""Choosing among a pool's collectors."""

from functools import partial
from typing import Any

from poolwatch.core.errors import PoolwatchError, Timeout
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.child import call

_PATIENCE = (1, 6)
"""Seconds that each collector gets in the first round, and in the second."""


def answering_collector(collectors: str) -> Any:
    """The first of a list that answers. The bindings would wait a minute for one that hangs."""
    addresses = collectors.replace(",", " ").split()
    if len(addresses) < 2:
        return htcondor.Collector(collectors)
    failures: dict[str, PoolwatchError] = {}
    for patience in _PATIENCE:
        for address in addresses:
            try:
                call(partial(_probe, address), patience)
            except PoolwatchError as error:
                failures[address] = error
            else:
                return htcondor.Collector(address)
        addresses = [address for address in addresses if isinstance(failures[address], Timeout)]
    raise PoolwatchError("; ".join(f"{address}: {error}" for address, error in failures.items()))


def _probe(address: str) -> None:
    htcondor.Collector(address).query(htcondor.AdType.Collector, "false")
