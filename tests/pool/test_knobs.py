"""What is read of a real daemon's configuration."""

import pytest

from poolwatch.core.pool.daemons import all_schedds
from poolwatch.core.pool.knobs import Configuration
from poolwatch.core.pool.pool import Pool

pytestmark = pytest.mark.live

TRANSFORM = r"""
DAEMON_LIST = MASTER COLLECTOR SCHEDD
JOB_TRANSFORM_NAMES = Site Old
JOB_TRANSFORM_Old = [ set_Environment = "KEY=hush; set_RequestCpus=hush"; set_RequestMemory = 1; ]
JOB_TRANSFORM_Site @=end
  key = hush
  SET Environment "REQUESTS_CA=hush"
  SET RequestToken "hush"
  SET SiteKey "a\"hush"
  SET Mirror https://user:hush@mirror.test/
  env = "KEY=hush GROUP=$(MY.AcctGroup)"
  EVALSET MaxRuntime Flavour == "hush" ? 60 : 3600
  SET Requirements TARGET.Site == "north"
@end
"""


def test_a_transform_keeps_only_the_strings_that_matching_reads(new_pool):
    new_pool(TRANSFORM)
    with Pool.live() as pool:
        [schedd] = pool.ask(all_schedds).values()

    [knobs] = Configuration("schedd", schedd).fetch()

    assert [line.strip() for line in knobs.text("JOB_TRANSFORM_Site").splitlines()] == [
        "SET SiteKey",
        "SET Mirror",
        'EVALSET MaxRuntime Flavour == "..." ? 60 : 3600',
        'SET Requirements TARGET.Site == "north"',
    ]
    assert knobs.text("JOB_TRANSFORM_Old") == "set_RequestMemory = 1"
