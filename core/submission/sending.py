"""The calls that queue jobs. They run in child processes."""

import os
import re
from collections.abc import Sequence

from poolwatch.core.actions.daemons import locate_schedd
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.bindings import configured_collector, htcondor
from poolwatch.core.submission.batch import Batch
from poolwatch.core.submission.sightings import connect
from poolwatch.core.submission.worker import Host

_STDERR, _MOST_PRINTED = 2, 4000


def resolve(host: Host) -> Host:
    """The schedd by its own name and pool, which stay right whatever configuration a later reader has."""
    return Host(str(locate_schedd(host.pool, host.schedd)["Name"]), host.pool or configured_collector())


def send(host: Host, batch: Batch, ids: Sequence[int]) -> list[str]:
    """Queue the workers as one cluster, all or none, and return their jobs' ids."""
    schedd, description = connect(host), htcondor.Submit(batch.description(ids[0]))
    items = batch.rows(ids) if batch.access_point else batch.items
    options = {"itemdata": iter(items)} if items[0] else {}
    try:
        result = schedd.submit(description, count=len(ids) // len(items), spool=batch.spool, **options)
    except (htcondor.HTCondorException, ValueError, TypeError) as error:
        # HTCondor gives some of its reasons only on stderr, which in a child is a file.
        printed = re.findall(
            r"ERROR: .*", os.pread(_STDERR, _MOST_PRINTED, 0).decode(errors="replace"), re.DOTALL
        )
        raise htcondor.HTCondorException(" ".join(" ".join([str(error), *printed]).split())) from None
    if result.num_procs() != len(ids):
        raise PoolwatchError(f"the schedd made {result.num_procs()} jobs for {len(ids)} workers")
    if batch.spool:
        schedd.spool(result)
    return [f"{result.cluster()}.{result.first_proc() + index}" for index in range(len(ids))]
