"""A plan in words, for the operator to judge before anything is queued."""

from collections import Counter
from itertools import accumulate

from poolwatch.core.report import Line, Mark, Section
from poolwatch.core.submission.batch import Batch
from poolwatch.core.submission.plan import Plan
from poolwatch.core.text import number


def summary_lines(plan: Plan) -> list[Line]:
    """Where the workers go, and what is worth a second look."""
    ces: Counter[str] = Counter()
    for batch in plan.batches:
        ces[batch.lot.ce.name] += batch.count
    return [
        *(Line(f"{number(count)} to {host}", "Schedd") for host, count in plan.hosts.items()),
        *(Line(f"{number(count)} to {ce}", "CE") for ce, count in ces.items() if ce),
        *(Line(warning, "Note", Mark.UNCHECKED) for warning in plan.warnings),
    ]


def values(batch: Batch, worker_id: int) -> list[dict[str, str | None]]:
    """Each placeholder that the template uses, with that worker's value and its source."""
    row = batch.rows([worker_id])[0]
    return [
        {"name": name, "value": value.text and batch.fill(value.text, row), "source": value.source}
        for name, value in batch.values.items()
    ]


def values_section(batch: Batch, worker_id: int) -> Section:
    lines = (
        Line(f"{'(empty)' if each['value'] == '' else each['value']}  ← {each['source']}", str(each["name"]))
        for each in values(batch, worker_id)
    )
    return Section("Values", tuple(lines))


def record(plan: Plan) -> dict[str, object]:
    """For the JSON. Each batch shows its first worker."""
    firsts = accumulate((batch.count for batch in plan.batches), initial=plan.first_id)
    batches = [
        {
            "count": batch.count,
            "submission_host": batch.lot.host.submission_host,
            "ce": batch.lot.ce.name or None,
            "template": batch.source,
            "rendered": batch.rendered(first),
            "values": values(batch, first),
        }
        for batch, first in zip(plan.batches, firsts, strict=False)
    ]
    return {
        "queue": plan.queue,
        "count": plan.count,
        "batches": batches,
        "problems": plan.problems,
        "warnings": plan.warnings,
    }
