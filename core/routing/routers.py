"""The pool's job routers."""

from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.snapshot import Snapshot


def route_attributes(snapshot: Snapshot, schedd: Daemon) -> frozenset[str]:
    return frozenset()
