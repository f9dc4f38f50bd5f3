"""Reports as plain text, for assertions."""

from collections.abc import Iterable

from poolwatch.core.report import Mark, Section

_MARKS = {Mark.PASS: "✓", Mark.FAIL: "✗", Mark.UNCHECKED: "?", Mark.NONE: ""}


def words(sections: Iterable[Section]) -> str:
    """Each line as its mark, label and text."""
    lines = (line for section in sections for line in section.lines)
    return "\n".join(" ".join(filter(None, [_MARKS[line.mark], line.label, line.text])) for line in lines)
