"""What each view shows. Modules are imported as they are needed, so that the first screen is quick."""

import dataclasses
import pkgutil
from collections import Counter
from typing import Any

from msgspec.structs import replace

from poolwatch.core.diagnosis.results import Answer, Checkup
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings import catalog
from poolwatch.core.listings.causes import cause_listing
from poolwatch.core.listings.listing import Listing
from poolwatch.core.listings.merge import answered, merged
from poolwatch.core.listings.page import Target
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Line
from poolwatch.core.settings import Options
from poolwatch.tui.engine.protocol import Dashboard, Sample
from poolwatch.tui.engine.reader import Reader
from poolwatch.tui.engine.totals import summed, totals
from poolwatch.tui.places import OVERVIEW

# View -> a function of the options and a scope that lists something kept on this machine.
LOCAL = {
    "audit": "tui.engine.audit:writes",
    "queues": "tui.workers.views:queues",
    "workers": "tui.workers.views:workers",
}
DRAFTED = catalog.WITH_CAUSES | {"overview"}


def look(reader: Reader, options: Options, target: Target, draft: bool) -> tuple[Any, Listing[Any] | None]:
    """What to send for a view, and the listing to shelve if it has one."""
    view, scope = target.view, target.scope
    if view == "overview":
        return _dashboard(reader, draft)
    if view == "doctor":
        return _checkups(reader), None
    if view in LOCAL:
        return None, pkgutil.resolve_name(f"poolwatch.{LOCAL[view]}")(options, scope)
    if view in catalog.LISTINGS:
        listings = reader.each(lambda snapshot: catalog.build(snapshot, target, not draft), scope.pool)
        return None, _in_pool(merged(listings), scope.pool)
    return reader.one(lambda snapshot: _report(snapshot, options, target), scope.pool), None


def listing_of(snapshot: Snapshot, target: Target) -> Listing[Any]:
    """One pool's rows of a table, with no more analysis than it takes to choose them."""
    return catalog.build(
        snapshot, replace(target, view="causes") if target.view == "overview" else target, False
    )


def all_totals(reader: Reader) -> Sample:
    return summed(answered(reader.each(totals)).values())


def _report(snapshot: Snapshot, options: Options, target: Target) -> Any:
    if target.view == "why":
        return _answer(snapshot, target)
    if target.view == "unused":
        from poolwatch.core.diagnosis.unused import why_unused

        return why_unused(snapshot, target.scope.machine)
    from poolwatch.core.investigation.reports import report

    return report(snapshot, target, options.read_only)


def _answer(snapshot: Snapshot, target: Target) -> Answer:
    """A job that is not waiting has no gates, so its timeline and its use stand in their place."""
    from poolwatch.core.diagnosis.why import why

    answer = why(snapshot, target.scope.keys[0])
    if answer.gates or answer.findings:
        return answer
    from poolwatch.core.investigation.reports import report

    try:
        past = report(snapshot, replace(target, view="timeline"))
    except PoolwatchError as error:
        return replace(answer, unchecked=(*answer.unchecked, f"its timeline: {error}"))
    return replace(answer, breakdowns=(*answer.breakdowns, *past))


def _in_pool(listing: Listing[Any], pool: str) -> Listing[Any]:
    """A drill-down stays in the pool where it began."""

    def target(row: Any) -> Target | None:
        found = listing.target(row)
        return found and replace(found, scope=replace(found.scope, pool=pool))

    return dataclasses.replace(listing, target=target) if pool else listing


def _dashboard(reader: Reader, draft: bool) -> tuple[Dashboard, Listing[Any]]:
    if draft:
        return Dashboard(all_totals(reader)), cause_listing(())
    from poolwatch.core.diagnosis.overview import overview

    overviews = answered(reader.each(overview))
    waiting: Counter[str] = Counter()
    unused: list[Line] = []
    for pool, each in overviews.items():
        for total in each.causes:
            waiting[total.outlook] += total.jobs
        unused += [Line(pool, heading=True)] * bool(reader.several and each.unused) + list(each.unused)
    causes = merged(reader.each(lambda snapshot: listing_of(snapshot, OVERVIEW)))
    return Dashboard(summed(overviews.values()), dict(waiting), tuple(unused)), causes


def _checkups(reader: Reader) -> dict[str, Checkup]:
    from poolwatch.core.diagnosis.doctor import doctor

    outcomes = reader.each(doctor)
    checkups = answered(outcomes)
    return {pool: checkups.get(pool, Checkup((), (str(each),))) for pool, each in outcomes.items()}
