"""A diagnosis as Markdown, for a ticket. Text from the pool is escaped, so it stays text."""

import re
from collections.abc import Iterable, Iterator

from poolwatch.core.diagnosis.results import Answer, Fix
from poolwatch.core.export.wording import MARKS, answer_word, arithmetic, fix_place, fix_proof, job_facts
from poolwatch.core.report import Line, Section
from poolwatch.core.text import date, printable

# What is markup anywhere, and what is markup only at the start of a line.
_MARKUP = re.compile(r"[\\`*\[\]<>&|~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= |$)")


def answer_markdown(answer: Answer, read_at: float | None = None) -> str:
    return "\n\n".join(filter(None, _blocks(answer, read_at))) + "\n"


def _blocks(answer: Answer, read_at: float | None) -> Iterator[str]:
    yield f"# Job {_escaped(answer.job)}: {answer_word(answer)}"
    yield _escaped(job_facts(answer) + (f" · as of {date(read_at)}" if read_at else ""))
    if not answer.findings:
        yield _escaped(answer.summary)
    for place, finding in enumerate(answer.findings):
        yield f"## {'Behind it' if place else 'Cause'}: {_escaped(finding.cause)}"
        yield _escaped(finding.summary)
        yield _list(map(Line, finding.evidence))
        for fix in finding.fixes:
            yield from _fix(fix)
    for section in (Section("Not checked", tuple(map(Line, answer.unchecked))), *arithmetic(answer)):
        if section.lines:
            yield f"## {_escaped(section.title)}"
            yield _list(section.lines)


def _fix(fix: Fix) -> Iterator[str]:
    yield f"**Fix ({fix.who}):** {_escaped(fix.text)} ({_escaped(fix_proof(fix))})"
    if fix.command:
        command = "\n".join(map(printable, fix.command.split("\n")))
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
        yield f"{fix_place(fix)}:\n\n{fence}\n{command}\n{fence}"


def _list(lines: Iterable[Line]) -> str:
    items, depth = [], -1
    for line in lines:
        words = ": ".join(_escaped(part) for part in (line.label, line.text) if part.strip())
        if words:
            depth = min(line.depth, depth + 1)  # a deeper step would start a code block
            item = f"{MARKS[line.mark]} {f'**{words}**' if line.heading else words}".lstrip()
            items.append(f"{'  ' * depth}- {item}")
    return "\n".join(items)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text).strip())
