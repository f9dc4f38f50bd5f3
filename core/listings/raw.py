"""The ads behind rows that came from the collector."""

from poolwatch.core.listings.constraint import meets, needed, not_kept
from poolwatch.core.listings.page import Note, Scope
from poolwatch.core.pool.ad import Ad, from_classads
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.daemons import daemons
from poolwatch.core.pool.expression import quote
from poolwatch.core.pool.failover import answering_collector
from poolwatch.core.pool.query import Query
from poolwatch.core.pool.snapshot import Snapshot


class WholeDaemonAd(Query, frozen=True):
    saved = False
    collector: str
    constraint: str

    @property
    def key(self) -> str:
        return f"whole ad|{self.constraint}"

    def fetch(self) -> list[Ad]:
        return from_classads(answering_collector(self.collector).query(htcondor.AdType.Any, self.constraint))


def daemon_ad(snapshot: Snapshot, part: Ad) -> dict[str, str]:
    """All of the ad that `part` was projected from, or just `part` if the rest cannot be had."""
    terms = [
        f"{name} == {quote(part.text(name))}" for name in ("MyType", "Name", "ScheddName") if part.text(name)
    ]
    whole = snapshot.read(WholeDaemonAd(snapshot.collector, " && ".join(terms) or "false")).ads
    return dict((whole[0] if whole else part).spelled())


def account_ad(snapshot: Snapshot, name: str) -> dict[str, str] | None:
    """A group's or submitter's Accounting ad, or failing that its Submitter ad."""
    known = daemons(snapshot)
    named = (ad for ad in known.accounts + known.submitters if ad.text("Name").lower() == name.lower())
    return next((daemon_ad(snapshot, ad) for ad in named), None)


def accounts_meeting(snapshot: Snapshot, scope: Scope) -> tuple[set[str] | None, tuple[Note, ...]]:
    """The lower-case names with an Accounting or Submitter ad that meets the constraint, if there is one."""
    if not scope.constraint:
        return None, ()
    known = daemons(snapshot, needed(scope))
    ads = known.accounts + known.submitters
    return {ad.text("Name").lower() for ad in ads if meets(snapshot, scope, ad)}, not_kept(
        snapshot, scope, ads
    )
