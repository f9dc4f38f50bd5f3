"""Applying a user's ClassAd constraint to ads that are already here."""

from collections.abc import Iterable

from poolwatch.core.listings.page import Note, Scope
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import canonical, evaluate, is_true, names_in, references
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.text import listed


def needed(scope: Scope) -> frozenset[str]:
    """The attributes to ask for. Raises PoolwatchError if the constraint is malformed."""
    return names_in(canonical(scope.constraint)) if scope.constraint else frozenset()


def meets(snapshot: Snapshot, scope: Scope, ad: Ad) -> bool:
    return not scope.constraint or is_true(evaluate(canonical(scope.constraint), ad, now=snapshot.now))


def not_kept(snapshot: Snapshot, scope: Scope, ads: Iterable[Ad]) -> tuple[Note, ...]:
    """A capture drops most attributes, so an empty result there must not pass for an answer."""
    if not (snapshot.recorded and scope.constraint):
        return ()
    kept = {"currenttime"}.union(*ads)
    absent = [name for _, name in references(canonical(scope.constraint)) if name.lower() not in kept]
    return (Note(f"the capture holds no {listed(absent)}, which reads as undefined"),) if absent else ()
