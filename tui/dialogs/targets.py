"""The targets of a write, folded so that hundreds of jobs can be checked at a glance."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from poolwatch.core.report import Line
from poolwatch.core.text import listed

_JOB = re.compile(r"(.+)#(\d+)\.(\d+)")
_MOST_NAMED = 200


def target_lines(targets: Sequence[str]) -> list[Line]:
    """Jobs get a line for each schedd, with runs of ids as 12.0–12.99."""
    jobs = [match for match in map(_JOB.fullmatch, targets) if match]
    if len(jobs) < len(targets):
        return [Line(listed(targets, _MOST_NAMED))]
    by_schedd: dict[str, list[tuple[int, int]]] = {}
    for job in jobs:
        by_schedd.setdefault(job[1], []).append((int(job[2]), int(job[3])))
    return [Line(listed(_runs(ids), _MOST_NAMED), schedd) for schedd, ids in by_schedd.items()]


def _runs(ids: list[tuple[int, int]]) -> Iterator[str]:
    for (cluster, _), run in groupby(enumerate(sorted(ids)), lambda each: (each[1][0], each[1][1] - each[0])):
        first, *rest = (proc for _, (_, proc) in run)
        yield f"{cluster}.{first}–{cluster}.{rest[-1]}" if rest else f"{cluster}.{first}"
