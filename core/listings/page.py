"""A listing as plain data, ready to draw. These types can be sent between processes."""

from collections.abc import Callable, Sequence
from enum import Enum, StrEnum, auto

from msgspec import Struct

from poolwatch.core.report import Bar, Line

GAP = 2
"""Cells between two columns."""
BAR_WIDTH = 8
"""Cells that a bar takes. One space parts it from the cell's text, which follows it."""
VITAL = -1
"""The `drop` of the columns that are the last to go."""


class Tone(StrEnum):
    """What a colour would say. The text always says it too."""

    PLAIN = "plain"
    MUTED = "muted"
    IDLE = "idle"
    RUNNING = "running"
    GOOD = "good"
    WARNING = "warning"
    BAD = "bad"


class Cut(Enum):
    """What a text loses when its column is too narrow."""

    END = auto()
    DOMAIN = auto()
    """Its end, from the first dot: `node1…`."""
    GROUP = auto()
    """Its start, up to the last dot: `…ann`."""

    def to(self, text: str, width: int, measure: Callable[[str], int]) -> str:
        """At most `width` cells, as `measure` counts them."""
        if measure(text) <= width:
            return text
        if self is Cut.GROUP:
            return Cut.DOMAIN.to(text[::-1], width, measure)[::-1]
        kept = text[: 2 * width]
        while kept and measure(kept) >= width:
            kept = kept[:-1]
        return f"{kept.partition('.')[0] if self is Cut.DOMAIN else kept}…"


class Scope(Struct, frozen=True, omit_defaults=True):
    """Which part of the pools a view covers. Every field that is set narrows it."""

    pool: str = ""
    schedd: str = ""
    submitter: str = ""
    group: str = ""
    """This group and those below it."""
    batch: str = ""
    machine: str = ""
    route: str = ""
    status: str = ""
    cause: str = ""
    outlook: str = ""
    hold: str = ""
    """A hold reason with its varying parts folded."""
    keys: tuple[str, ...] = ()
    """Only these rows, named as in a report's `Link`."""
    constraint: str = ""
    """A ClassAd expression over the ads behind the rows."""


class Target(Struct, frozen=True, omit_defaults=True):
    """Something to open: a listing by its name in the catalog, or `why` for the job in `scope.keys`."""

    view: str
    scope: Scope = Scope()
    label: str = ""
    """Its breadcrumb."""


class Note(Struct, frozen=True):
    """Something that the reader must know to trust the rows, such as a daemon that did not answer."""

    text: str
    tone: Tone = Tone.WARNING


class Heading(Struct, frozen=True):
    key: str
    title: str
    right: bool
    """Aligned to the right, as numbers are."""
    least: int
    wanted: int
    drop: int
    cut: Cut = Cut.END


class Cell(Struct, frozen=True, array_like=True):
    text: str
    """Already printable, but not escaped for markup."""
    tone: Tone = Tone.PLAIN
    bar: Bar | None = None


class Row(Struct, frozen=True, array_like=True):
    id: str
    cells: tuple[Cell, ...]
    target: Target | None = None
    stale: bool = False
    detail: tuple[Line, ...] = ()


class Page(Struct, frozen=True):
    """Some consecutive rows of a listing."""

    headings: tuple[Heading, ...]
    rows: tuple[Row, ...]
    start: int
    total: int
    noun: str
    """What the rows are, in the plural."""


def filled(bar: Bar, width: int) -> int:
    """The cells of a bar to fill: all only at the limit, and none only at nothing."""
    return max(1, int(width * min(1, bar.value / bar.limit))) if bar.value > 0 and bar.limit > 0 else 0


def fit(headings: Sequence[Heading], room: int) -> dict[int, int]:
    """Choose the columns that fit in `room` cells: the index of each, in order, and its width."""
    widths = {index: heading.least for index, heading in enumerate(headings)}

    def spare() -> int:
        return room - sum(widths.values()) - GAP * (len(widths) - 1)

    # Once only essential columns are left, they too go from the right.
    for index in sorted(widths, key=lambda index: (headings[index].drop, index), reverse=True):
        if spare() < 0 and len(widths) > 1:
            del widths[index]
    cramped = sorted(widths, key=lambda index: headings[index].wanted - headings[index].least)
    for place, index in enumerate(cramped):
        share = spare() // (len(cramped) - place)
        widths[index] = max(1, min(headings[index].wanted, widths[index] + share))
    return widths
