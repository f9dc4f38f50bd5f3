"""Answers, faults and their lines of explanation, as text."""

import shlex
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from poolwatch.cli.output import show_json, show_lines, terminal_width
from poolwatch.cli.paint import bar_text, paint
from poolwatch.core.diagnosis.results import Answer, Fault, Fix, Outlook, Overview
from poolwatch.core.export.wording import MARKS, answer_word, arithmetic, fix_place, fix_proof, job_facts
from poolwatch.core.listings.listing import Listing
from poolwatch.core.listings.page import Tone
from poolwatch.core.listings.tones import OUTLOOK_TONES
from poolwatch.core.report import Bar, Line, Mark, Section
from poolwatch.core.text import duration, listed, number, plural, printable, short_name, size

_MARK_TONES = {Mark.PASS: Tone.GOOD, Mark.FAIL: Tone.BAD, Mark.UNCHECKED: Tone.WARNING, Mark.NONE: Tone.PLAIN}
_WIDEST_LABEL = 28
_UNDER_OUTLOOK = " " * 9


def show_sections(sections: Sequence[Section], as_json: bool) -> None:
    if as_json:
        show_json(sections)
    else:
        show_lines(section_lines(sections))


def answer_lines(answer: Answer) -> Iterator[str]:
    """The sentence first, then what to do, then the arithmetic."""
    yield from wrapped(job_facts(answer), f"Job {printable(answer.job)}  ", bold=True)
    yield ""
    yield from _headline(answer_word(answer), answer.outlook, answer.summary)
    for place, finding in enumerate(answer.findings):
        yield ""
        yield paint(f"{'Behind it' if place else 'Cause'}: {finding.cause}", bold=True)
        if finding.summary != answer.summary:
            yield from wrapped(finding.summary, "  ")
        yield from _grounds(finding.evidence, finding.fixes)
    yield from section_lines(arithmetic(answer))
    yield from unchecked_lines(answer.unchecked)


def overview_lines(pool: str, overview: Overview) -> Iterator[str]:
    yield ""
    jobs = f"{number(overview.running)} running, {number(overview.idle)} idle, {number(overview.held)} held"
    yield from wrapped(f"{plural(overview.machines, 'machine')} · {jobs}", f"{printable(pool)}  ", bold=True)
    for label, used, total, words in (
        ("Cores", overview.cores_used, overview.cores, number),
        ("Memory", overview.memory_used, overview.memory, size),
        ("GPUs", overview.gpus_used, overview.gpus, number),
    ):
        if total:
            bar = paint(bar_text(Bar(used, total)), Tone.RUNNING)
            yield f"  {label:7}{bar} {words(used)} of {words(total)}"
    for each in overview.causes:
        facts = (
            f"{plural(each.jobs, 'job')} · {plural(each.cores, 'core')} · oldest {duration(each.oldest_wait)}"
        )
        yield ""
        yield from _headline(each.outlook, each.outlook, f"{each.cause} · {facts}")
        yield from wrapped(each.summary, _UNDER_OUTLOOK)
        for text in (listed(map(short_name, each.owners)), f"poolwatch why {shlex.quote(each.example)}"):
            yield from (paint(line, Tone.MUTED) for line in wrapped(text, _UNDER_OUTLOOK))
    if not overview.causes:
        yield from ("", "No idle or held job was found.")
    yield from section_lines([Section("Unused cores", overview.unused)])
    yield from unchecked_lines(overview.unchecked)


def hold_lines(holds: Listing[Any]) -> Iterator[str]:
    """Reasons and mends are sentences, too long for a table."""
    records: list[dict[str, Any]] = holds.records()
    for row, hold in zip(holds.rows, records, strict=True):
        jobs = f"{plural(hold['jobs'], 'job')} of {listed(map(short_name, hold['submitters']))}"
        title = f"{hold['name']} (code {hold['code']}): {jobs}" + (
            f" in {hold['pool']}" if "pool" in hold else ""
        )
        yield from section_lines([Section(title, holds.detail(row))])


def fault_lines(fault: Fault) -> Iterator[str]:
    tone = Tone.BAD if fault.severity == "critical" else Tone.WARNING
    yield ""
    yield paint(f"{fault.severity.upper()}: {fault.check}", tone, bold=True)
    yield from wrapped(fault.summary, "  ")
    yield from _grounds(fault.evidence, fault.fixes)


def unchecked_lines(unchecked: Sequence[str]) -> Iterator[str]:
    return section_lines(
        [Section("Not checked", tuple(Line(text, mark=Mark.UNCHECKED) for text in unchecked))]
    )


def section_lines(sections: Iterable[Section]) -> Iterator[str]:
    """Each section that has lines, after a blank line."""
    for section in sections:
        if section.lines:
            yield ""
            yield paint(printable(section.title), bold=True)
            yield from aligned(section.lines)


def aligned(lines: Sequence[Line]) -> Iterator[str]:
    labels = ["  " * line.depth + printable(line.label) for line in lines if line.label]
    width = max((len(label) for label in labels if len(label) <= _WIDEST_LABEL), default=0)
    for line in lines:
        yield from _line(line, width)


def wrapped(text: str, lead: str, tone: Tone = Tone.PLAIN, bold: bool = False) -> Iterator[str]:
    """The text, hanging from a painted lead. In a pipe it stays on one line, for grep."""
    text, width = printable(text), terminal_width()
    parts = textwrap.wrap(text, max(20, width - len(lead)), break_on_hyphens=False) if width else [text]
    first, *rest = parts or [""]
    yield (paint(lead, tone, bold) + first).rstrip()
    yield from (" " * len(lead) + part for part in rest)


def _headline(word: str, outlook: Outlook, text: str) -> Iterator[str]:
    return wrapped(text, f"{word.upper():8} ", OUTLOOK_TONES[outlook], bold=True)


def _line(line: Line, label_width: int) -> Iterator[str]:
    indent, text = "  " * line.depth, line.text
    label = f"{printable(line.label):{max(0, label_width - len(indent))}}  " if line.label else ""
    if len(label) > _WIDEST_LABEL + 2:
        label, text = "", f"{line.label}  {text}"
    bar = f"{bar_text(line.bar)} " if line.bar else ""
    mark = "" if line.heading and line.mark is Mark.NONE else f"{MARKS[line.mark]} "
    for part in wrapped(text, f"  {indent}{mark}{label}{bar}", _MARK_TONES[line.mark]):
        yield paint(part, bold=line.heading)


def _grounds(evidence: Sequence[str], fixes: Sequence[Fix]) -> Iterator[str]:
    for text in evidence:
        yield from wrapped(text, "  · ")
    for fix in fixes:
        yield from wrapped(f"{fix.text} ({fix_proof(fix)})", f"  Fix ({fix.who})  ", Tone.GOOD)
        if fix.command:
            yield paint(f"    {fix_place(fix)}:", Tone.MUTED)
            # Never wrapped, so that it can be copied.
            yield from (f"      {printable(part)}" for part in fix.command.split("\n"))
