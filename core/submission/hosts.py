"""The schedds that a queue submits to, and how a batch is shared among them."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from random import Random
from typing import Annotated, Any

from msgspec import Meta, Struct

from poolwatch.core.actions.daemons import schedd_names
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.child import call
from poolwatch.core.settings import Options, PoolAddress
from poolwatch.core.submission.attributes import Monitoring, OneOrMore, Submitter
from poolwatch.core.submission.files import read_json, typed, without_nulls
from poolwatch.core.submission.queueconfig import Config, with_hostname
from poolwatch.core.submission.worker import Host

_COLLECTOR_TIMEOUT = 20.0


class _Entry(Struct):
    pool: str | None = None
    weight: Annotated[int, Meta(ge=1, le=10**9)] = 1


def read_hosts(path: Path) -> dict[Host, int]:
    """A condorHostConfig: each schedd and its weight."""
    weights = {}
    for name, given in typed(read_json(path), dict[str, Any], str(path)).items():
        lowered = {
            key.lower(): value for key, value in typed(given, dict[str, Any], f"{path}, {name}").items()
        }
        entry = typed(without_nulls(lowered), _Entry, f"{path}, {name}")
        weights[Host(name, entry.pool or "")] = entry.weight
    if not weights:
        raise PoolwatchError(
            f'{path} lists no schedd: write {{"NAME": {{"pool": "HOST:PORT", "weight": 1}}}}'
        )
    return weights


def queue_hosts(config: Config, submitter: Submitter, default: Host) -> dict[Host, int]:
    if submitter.condor_host_config:
        return read_hosts(config.locate(submitter.condor_host_config))
    rows = side_by_side(condorSchedd=submitter.condor_schedd, condorPool=submitter.condor_pool)
    hosts = [Host(*(with_hostname(text, submitter.use_fqdn) for text in row)) for row in rows]
    return {default if host == Host() else host: 1 for host in hosts}


def default_host(options: Options) -> Host:
    """Where workers go if their queue names no schedd."""
    pool = options.pools[0]
    return Host("".join(pool.schedds[:1]), ",".join(pool.collectors))


def hosts_in_view(config: Config, options: Options, queues: Iterable[str]) -> tuple[list[Host], list[str]]:
    """The schedds of those queues or, with no queueconfig, of the pools; and each failure to find some."""
    hosts: list[Host] = []
    troubles: list[str] = []
    submitters = [config.queues[name].attributes.submitter for name in queues if config.governs(name)]
    lookups: list[Callable[[], Iterable[Host]]] = [
        partial(queue_hosts, config, each, default_host(options)) for each in submitters
    ]
    for lookup in lookups if config.path else [partial(_schedds_of, pool) for pool in options.pools]:
        try:
            hosts += lookup()
        except PoolwatchError as error:
            troubles.append(str(error))
    return list(dict.fromkeys(hosts)), list(dict.fromkeys(troubles))


def _schedds_of(address: PoolAddress) -> list[Host]:
    pool = ",".join(address.collectors)
    if address.schedds:
        return [Host(name, pool) for name in address.schedds]
    return [Host(name, pool) for name in call(partial(schedd_names, pool), _COLLECTOR_TIMEOUT)]


def extra_hosts(config: Config, monitoring: Monitoring) -> set[Host]:
    """Those that event checks look at whether or not a worker was sent there."""
    named = {Host.parse(text) for text in monitoring.submission_hosts}
    return named.union(*(read_hosts(config.locate(path)) for path in monitoring.host_files))


def side_by_side(**attributes: OneOrMore) -> list[tuple[str, ...]]:
    """Pair lists by position. A single value goes with every item of the others."""
    columns = {
        name: [value] if isinstance(value, str) else value or [""] for name, value in attributes.items()
    }
    length = max(map(len, columns.values()))
    if any(len(column) not in (1, length) for column in columns.values()):
        sizes = ", ".join(f"{name} has {len(column)}" for name, column in columns.items() if len(column) > 1)
        raise PoolwatchError(f"lists that pair by position must be equally long, but {sizes}")
    return list(zip(*(column * (length // len(column)) for column in columns.values()), strict=True))


def draw_hosts(weights: Mapping[Host, int], count: int, least_bulk: int, random: Random) -> list[Host]:
    """A schedd for each worker. A batch of up to `least_bulk` goes to one schedd."""
    draws = min(math.ceil(count / least_bulk), sum(weights.values()))
    return random.choices(random.sample(list(weights), draws, counts=weights.values()), k=count)
