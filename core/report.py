"""Lines of explanation, which the console, the text, the JSON and Markdown all render alike."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct


class Mark(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNCHECKED = "unchecked"
    NONE = "none"

    @classmethod
    def of(cls, passed: object) -> "Mark":
        return cls.PASS if passed else cls.FAIL


class Bar(Struct, frozen=True):
    """An amount drawn against its limit, which it may exceed."""

    value: float
    limit: float


class Link(Struct, frozen=True):
    """What a line counts, so that Enter can open it.

    Keys are machine names, `SCHEDD#12.0` ids, full submitter names, or the names of groups, schedds
    or routes. A `section` link names another section of the same report by its title.
    """

    kind: Literal["machines", "jobs", "submitters", "groups", "schedds", "routes", "section"]
    keys: tuple[str, ...]


class Line(Struct, frozen=True, omit_defaults=True):
    """Drawn as: indent, mark, label, bar, text. Labels line up within a section; text wraps."""

    text: str
    label: str = ""
    mark: Mark = Mark.NONE
    depth: int = 0
    bar: Bar | None = None
    link: Link | None = None
    heading: bool = False


class Section(Struct, frozen=True):
    title: str
    lines: tuple[Line, ...]
