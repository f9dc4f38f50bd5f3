"""A question for a daemon, and what came back."""

import math
from collections.abc import Sequence
from typing import ClassVar

from msgspec import Struct

from poolwatch.core.pool.ad import Ad


class Query(Struct, frozen=True, kw_only=True):
    """Subclasses say what to ask and how. Whatever the answer is, it comes back as ads."""

    timeout: ClassVar[float] = 20
    interval: ClassVar[float] = math.inf
    """Read it again this often, if that is sooner than the pool's own interval."""
    saved: ClassVar[bool] = True
    """False for evidence that may hold secrets, which is then left out of captures."""

    attributes: frozenset[str] = frozenset()
    """Lower-case names that are wanted on top of those the query always reads."""

    @property
    def key(self) -> str:
        """Names the evidence in snapshots and captures, so it holds no address and never changes."""
        raise NotImplementedError

    def fetch(self) -> list[Ad]:
        """Runs in a child process. Whatever it raises becomes the reading's error."""
        raise NotImplementedError

    def widen(self, earlier: "Reading") -> list[Ad]:
        """Fetch when an earlier reading lacks only some attributes."""
        return self.fetch()

    def also_read(self, ads: Sequence[Ad]) -> frozenset[str]:
        """The attributes that a fetch read unasked, which saves widening it later."""
        return frozenset()


class Reading(Struct, frozen=True, eq=False):
    """With an error, the ads are the last good ones, and `read_at` is their time or 0."""

    ads: tuple[Ad, ...] = ()
    read_at: float = 0
    error: str = ""
    attributes: frozenset[str] = frozenset()
    pending: bool = False
    """Nothing has failed yet, but the asker would wait no longer."""

    @property
    def absent(self) -> bool:
        """Never read. That is not the same as empty."""
        return not self.read_at

    @property
    def stale(self) -> bool:
        return bool(self.error and self.read_at)


def names(text: str) -> frozenset[str]:
    """A projection, from attribute names separated by spaces."""
    return frozenset(text.split())
