"""Sort and filter a listing, and cut out the rows around those on screen."""

from typing import Any

from rich.cells import cell_len

from poolwatch.core.listings.listing import Listing
from poolwatch.tui.engine.protocol import Leaf, Window

_SCREENS_AROUND = 2


class Pager:
    def __init__(self, listing: Listing[Any]) -> None:
        self.listing = self._arranged = listing
        self._arrangement = ("", "", False)

    def turn(self, window: Window) -> Leaf:
        listing = self._arrange(window)
        cursor = _follow(listing, window)
        top = min(window.top + cursor - window.cursor, len(listing.rows) - window.height)
        start = max(0, top - _SCREENS_AROUND * window.height)
        page = listing.page(start, (2 * _SCREENS_AROUND + 1) * window.height, cell_len)
        return Leaf(page, cursor, len(self.listing.rows))

    def _arrange(self, window: Window) -> Listing[Any]:
        arrangement = (window.text, window.sort, window.descending)
        if arrangement != self._arrangement:
            listing = self.listing.filtered(window.text)
            if any(column.key == window.sort for column in listing.columns):
                listing = listing.sorted(window.sort, window.descending)
            self._arrangement, self._arranged = arrangement, listing
        return self._arranged


def _follow(listing: Listing[Any], window: Window) -> int:
    nearest = max(0, min(window.cursor, len(listing.rows) - 1))
    if window.cursor_id is None or not listing.rows or listing.id(listing.rows[nearest]) == window.cursor_id:
        return nearest
    found = listing.index(window.cursor_id)
    return nearest if found is None else found
