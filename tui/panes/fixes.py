"""Findings, faults and their fixes as lines of a report."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import astuple

from poolwatch.core.diagnosis.results import Fix
from poolwatch.core.export.wording import fix_place, fix_proof
from poolwatch.core.report import Line, Mark
from poolwatch.widgets.report import Aside, Command

BLANK = Line("")


class Offer(Line, frozen=True):
    """The first line of a fix. The deeper lines after it belong to the fix too."""

    fix: Fix | None = None


def fix_lines(fixes: Iterable[Fix], depth: int = 0) -> Iterator[Line]:
    for fix in fixes:
        yield Offer(fix.text, label=f"Fix ({fix.who})", heading=True, depth=depth, fix=fix)
        if fix.daemon and fix.command:
            yield Aside(f"{fix_place(fix)}:", depth=depth + 1)
        yield from (Command(line, depth=depth + 1) for line in (fix.command or "").split("\n") if line)
        yield Aside(fix_proof(fix), mark=Mark.PASS if fix.verified else Mark.UNCHECKED, depth=depth + 1)


def unchecked_lines(unchecked: Sequence[str]) -> list[Line]:
    if not unchecked:
        return []
    return [
        BLANK,
        Line("Not checked", heading=True),
        *(Line(text, mark=Mark.UNCHECKED) for text in unchecked),
    ]


def fix_at(lines: Sequence[Line], index: int) -> Fix | None:
    """The fix that a line is part of."""
    for line in reversed(lines[: index + 1]):
        if isinstance(line, Offer):
            return line.fix
        if not isinstance(line, Aside | Command):
            break
    return None


def spaced(lines: Iterable[Line]) -> tuple[Line, ...]:
    """With a blank line above each heading but the first."""
    found: list[Line] = []
    for line in lines:
        if line.heading and not line.depth and found and found[-1] != BLANK:
            found.append(BLANK)
        found.append(line)
    return tuple(found)


def shaded(line: Line) -> Line:
    """In a breakdown, the lines that only give the figures behind another recede."""
    return Aside(*astuple(line)) if line.depth and not line.label and line.mark is Mark.NONE else line
