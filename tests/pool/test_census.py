"""Counting a real queue while the daemons change it."""

import pytest

from lab.waiting import wait_for
from poolwatch.core.pool import census
from poolwatch.core.pool.daemons import all_schedds
from poolwatch.core.pool.pool import Pool

pytestmark = pytest.mark.live


@pytest.mark.parametrize("negotiated_midway", [False, True])
def test_jobs_that_no_negotiator_has_seen_are_told_apart_and_all_counted(
    new_pool, monkeypatch, negotiated_midway
):
    lab = new_pool("DAEMON_LIST = MASTER COLLECTOR SCHEDD")
    lab.submit(
        count=5, wanted="100 + $(Process) / 3", request_memory="$INT(wanted)", requirements="Memory < 0"
    )
    with Pool.live() as pool:
        [schedd] = pool.ask(all_schedds).values()
    group = census._group

    def group_and_let_the_pool_move_on(*arguments):
        found = group(*arguments)
        if negotiated_midway and len(lab.hosts) == 1:
            lab.add_host("cm.lab.test", "DAEMON_LIST = MASTER NEGOTIATOR STARTD")
            wait_for(lambda: lab.jobs("AutoClusterId >= 0"), "a cycle")
        return found

    monkeypatch.setattr(census, "_group", group_and_let_the_pool_move_on)

    sets = census.JobSets(schedd).fetch()

    assert [(ad.integer("RequestMemory"), ad.integer("JobCount")) for ad in sets] == [(100, 3), (101, 2)]
