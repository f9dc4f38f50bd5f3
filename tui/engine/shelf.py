"""The listing on screen. It stays in the engine, which hands out its pages."""

from typing import Any

from poolwatch.core.listings.listing import Listing
from poolwatch.core.listings.page import Target
from poolwatch.tui.engine.pager import Pager
from poolwatch.tui.engine.protocol import Leaf, Window


class Shelf:
    """One thread fills it while another turns pages, so its content is replaced in one step."""

    def __init__(self) -> None:
        self._held: dict[Target, Pager] = {}

    def put(self, target: Target, listing: Listing[Any]) -> None:
        self._held = {target: Pager(listing)}

    def turn(self, target: Target, window: Window) -> Leaf | None:
        """None if another listing has taken this one's place."""
        pager = self._held.get(target)
        return pager.turn(window) if pager else None

    def shown(self, target: Target, text: str) -> set[str]:
        """The ids of the rows that the filter lets through."""
        pager = self._held.get(target)
        return set(map(pager.listing.id, pager.listing.filtered(text).rows)) if pager else set()
