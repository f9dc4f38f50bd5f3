"""Phrases that the text and the Markdown of a diagnosis share."""

from poolwatch.core.diagnosis.results import Answer, Fix, Outlook
from poolwatch.core.report import Mark, Section
from poolwatch.core.text import duration, number

MARKS = {Mark.PASS: "✓", Mark.FAIL: "✗", Mark.UNCHECKED: "?", Mark.NONE: " "}


def answer_word(answer: Answer) -> str:
    """What to call an answer: its outlook or, for a job that is not waiting, its status."""
    return answer.status if answer.outlook is Outlook.NOT_IDLE else answer.outlook


def arithmetic(answer: Answer) -> list[Section]:
    """The gates and breakdowns for one page, where a gate that a breakdown repeats would be read twice."""
    repeated = {(line.label, line.text) for section in answer.breakdowns for line in section.lines}
    gates = tuple(line for line in answer.gates if (line.label, line.text) not in repeated)
    return [Section("Gates", gates), *answer.breakdowns]


def job_facts(answer: Answer) -> str:
    """ann on ap1 · idle 2 h 14 min · one of 340 like jobs."""
    facts = [
        " on ".join(filter(None, [answer.submitter, answer.schedd])),
        f"{answer.status} {duration(answer.waited)}" if answer.waited else answer.status,
        f"one of {number(answer.count)} like jobs" if answer.count > 1 else "",
    ]
    return " · ".join(filter(None, facts))


def fix_proof(fix: Fix) -> str:
    if fix.verified:
        return f"verified: {fix.effect}" if fix.effect else "verified"
    return f"not verified: {fix.effect}" if fix.effect else "not verified"


def fix_place(fix: Fix) -> str:
    """Where the fix's command goes."""
    return f"In the {fix.daemon.replace('_', ' ')}'s configuration" if fix.daemon else "Run"
