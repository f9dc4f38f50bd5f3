"""What the console and the engine say to each other."""

from typing import Any

from msgspec import Struct

from poolwatch.core.diagnosis.results import Comparison, Lever
from poolwatch.core.listings.page import Note, Page, Target
from poolwatch.core.pool.changes import Change
from poolwatch.core.report import Line


class Look(Struct, frozen=True):
    """A view. A listing stays in the engine, to be fetched by `Turn`; anything else is sent whole."""

    target: Target
    hasty: bool = False
    """Whether to send a draft first, where one can be had without the analysis."""


class RawAd(Struct, frozen=True):
    """The ad behind one row of a listing or, with no row named, behind its first."""

    target: Target
    row_id: str | None = None


class WhatIf(Struct, frozen=True):
    """Answered with a `Trial`. The target is a job's `why`, or a view of a group."""

    target: Target
    changes: tuple[Change, ...] = ()


class Subjects(Struct, frozen=True):
    """What an action on these rows would be for. Answered with a `Selection` for each pool."""

    target: Target
    row_ids: frozenset[str] | None
    """None for all of them."""
    text: str = ""


class LikeJobs(Struct, frozen=True):
    """Answered with the ids of the jobs that are like this one."""

    pool: str
    job: str


class FindJob(Struct, frozen=True):
    """Answered with the target to open for an id such as 12.0, which several schedds may have."""

    job: str


class CheckConstraint(Struct, frozen=True):
    """Fails unless the text is a ClassAd expression."""

    text: str


class Totals(Struct, frozen=True):
    """Answered with a `Sample`. The engine asks this of itself."""


Question = Look | RawAd | WhatIf | Subjects | LikeJobs | FindJob | CheckConstraint | Totals


class Ask(Struct, frozen=True):
    ticket: int
    question: Question


class Watch(Struct, frozen=True):
    """Answer this now and whenever the pools change, in place of what was watched before."""

    ticket: int
    question: Question | None


class Window(Struct, frozen=True):
    """What a table is showing, and how it wants the rows."""

    top: int
    height: int
    cursor: int
    cursor_id: str | None
    text: str = ""
    sort: str = ""
    descending: bool = False


class Leaf(Struct, frozen=True):
    page: Page
    cursor: int
    """Where the cursor's row is now or, if it has gone, the nearest place to where it was."""
    unfiltered: int


class Turn(Struct, frozen=True):
    """Answered at once with a `Leaf`, however busy the analysis is."""

    ticket: int
    target: Target
    window: Window


class Refresh(Struct, frozen=True):
    pass


class Pause(Struct, frozen=True):
    paused: bool


class Update(Struct, frozen=True):
    """An answer, or a failure, or (with neither) word that the answer is still awaited."""

    ticket: int = 0
    value: Any = None
    failure: str = ""
    notes: tuple[Note, ...] = ()
    read_at: float | None = None
    stale: bool = False
    """Whether a daemon that it rests on has stopped answering."""
    final: bool = True
    """False for a quick first answer that a fuller one will follow."""


class Shelved(Struct, frozen=True):
    """There is a new listing to fetch pages of."""


class Sample(Struct, frozen=True):
    """The pools' totals at one refresh. Also sent unasked, for the trends."""

    cores: float = 0
    cores_used: float = 0
    memory: float = 0
    memory_used: float = 0
    gpus: float = 0
    gpus_used: float = 0
    running: int = 0
    idle: int = 0
    held: int = 0


class Dashboard(Struct, frozen=True):
    """The Overview. Its causes are shelved as a listing too."""

    totals: Sample
    waiting: dict[str, int] | None = None
    """Idle and held jobs by their outlook. None until they have been analysed."""
    unused: tuple[Line, ...] = ()


class Trial(Struct, frozen=True):
    levers: tuple[Lever, ...]
    comparison: Comparison | None


class Selection(Struct, frozen=True):
    pool: str
    kind: str
    keys: tuple[str, ...]
    rows: int
    """How many of the rows asked for were found."""
