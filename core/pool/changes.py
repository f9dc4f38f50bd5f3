"""Changes that can be tried on a snapshot: the stuff of fixes and of what-if."""

from typing import Literal

from msgspec import Struct


class EditJob(Struct, frozen=True, tag=True):
    """Set an attribute of a job, and of the like jobs in its cluster, to a ClassAd expression."""

    job: str
    """As SCHEDD#12.0."""
    attribute: str
    expression: str


class SetKnob(Struct, frozen=True, tag=True):
    """Set a configuration value of the negotiator or, if one is named, of a schedd."""

    name: str
    value: str
    schedd: str = ""


class SetAccount(Struct, frozen=True, tag=True):
    """Set a submitter's priority factor, ceiling or floor."""

    submitter: str
    field: Literal["factor", "ceiling", "floor"]
    value: float


class EditSlots(Struct, frozen=True, tag=True):
    """Set an attribute of these slots, and of the dynamic slots carved from them."""

    slots: tuple[str, ...]
    attribute: str
    expression: str


class Vacate(Struct, frozen=True, tag=True):
    """Empty these slots, as a drain does."""

    slots: tuple[str, ...]


class RemoveJob(Struct, frozen=True, tag=True):
    """Take a job and the like jobs in its cluster out of the competition, as a hold does."""

    job: str


class ReleaseJob(Struct, frozen=True, tag=True):
    """Make a held job, and the like jobs in its cluster, idle."""

    job: str


Change = EditJob | SetKnob | SetAccount | EditSlots | Vacate | RemoveJob | ReleaseJob
