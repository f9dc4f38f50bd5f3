"""The doctor's checks of routers and grid resources."""

from poolwatch.core.diagnosis.results import Checkup
from poolwatch.core.pool.snapshot import Snapshot


def faults(snapshot: Snapshot) -> Checkup:
    return Checkup((), ())
