"""The pools' totals: for the trends, and for the Overview before its analysis is done."""

from collections import Counter
from collections.abc import Iterable

from poolwatch.core.diagnosis.results import Overview
from poolwatch.core.listings.page import Scope
from poolwatch.core.listings.rollup import rolled_up
from poolwatch.core.listings.selection import counted_as, select_sets
from poolwatch.core.pool.slots import Machine, Slot
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.tui.engine.protocol import Sample


def totals(snapshot: Snapshot) -> Sample:
    """Until the analysis has read the pool in full, from readings that take a fraction of the time."""
    sets, _ = select_sets(snapshot, Scope())
    if not (reading := rolled_up(snapshot)):
        from poolwatch.core.diagnosis import overview

        return summed([overview.totals(snapshot)])
    jobs: Counter[str] = Counter()
    for like, count in sets.items():
        jobs[counted_as(like.status)] += count
    pool = Machine("", list(map(Slot, reading.ads)), [])
    whole = {name: pool.total(name) for name in ("Cpus", "Memory", "GPUs")}
    used = {name: total - pool.free(name) for name, total in whole.items()}
    return Sample(
        cores=whole["Cpus"],
        cores_used=used["Cpus"],
        memory=whole["Memory"],
        memory_used=used["Memory"],
        gpus=whole["GPUs"],
        gpus_used=used["GPUs"],
        running=jobs["running"],
        idle=jobs["idle"],
        held=jobs["held"],
    )


def summed(parts: Iterable[Overview | Sample]) -> Sample:
    figures = ([getattr(part, name) for name in Sample.__struct_fields__] for part in parts)
    return Sample(*map(sum, zip(*figures, strict=True)))
