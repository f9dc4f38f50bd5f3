"""Every listing by name, for the console and the commands alike. Each is imported when first built."""

import pkgutil
from typing import Any

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.listing import Listing
from poolwatch.core.listings.page import Target
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.text import listed

# Name -> a function of a snapshot and a scope, within poolwatch.core.
LISTINGS = {
    "schedds": "listings.schedds:schedds",
    "submitters": "listings.submitters:submitters",
    "batches": "listings.batches:batches",
    "jobs": "listings.jobs:job_rows",
    "groups": "listings.groups:groups",
    "machines": "listings.machines:machines",
    "slots": "listings.slots:slots",
    "routes": "routing.listing:routes",
    "causes": "listings.causes:causes",
    "holds": "investigation.holds:holds",
    "finished": "investigation.finished:finished",
}
WITH_CAUSES = frozenset({"batches", "jobs"})


def build(snapshot: Snapshot, target: Target, causes: bool = True) -> Listing[Any]:
    """The listing that a target names. Without causes, jobs are listed with no analysis and so sooner."""
    if target.view not in LISTINGS:
        raise PoolwatchError(
            f"no listing is named {target.view}; there are {listed(LISTINGS, len(LISTINGS))}"
        )
    builder = pkgutil.resolve_name(f"poolwatch.core.{LISTINGS[target.view]}")
    choices = {"causes": causes} if target.view in WITH_CAUSES else {}
    listing: Listing[Any] = builder(snapshot, target.scope, **choices)
    return listing
