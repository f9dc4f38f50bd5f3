"""What is read of a real daemon's configuration."""

import pytest

from poolwatch.core.pool.daemons import all_schedds
from poolwatch.core.pool.knobs import Configuration
from poolwatch.core.pool.pool import Pool

pytestmark = pytest.mark.live

TRANSFORM = r"""
DAEMON_LIST = MASTER COLLECTOR SCHEDD
JOB_TRANSFORM_NAMES = Site
JOB_TRANSFORM_Site @=end
  key = hush
  SET Environment "REQUESTS_CA=hush"
  SET RequestToken "hush"
  SET SiteKey "a\"hush"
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
        'SET SiteKey "..."',
        'EVALSET MaxRuntime Flavour == "..." ? 60 : 3600',
        'SET Requirements TARGET.Site == "north"',
    ]
