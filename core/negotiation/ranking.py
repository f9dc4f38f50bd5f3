"""The negotiator's order of preference among the slots that a job could have."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from operator import or_

from poolwatch.core.matching import bits
from poolwatch.core.matching.evaluation import reads, values
from poolwatch.core.matching.outcomes import Values, is_number
from poolwatch.core.matching.reach import Side, Subject
from poolwatch.core.matching.structure import Node, parse
from poolwatch.core.matching.table import Table
from poolwatch.core.negotiation.policy import Policy
from poolwatch.core.pool.expression import evaluate

Score = tuple[float, ...]
Criterion = tuple[Node, Side, float]
"""An expression, whose it is, and what counts if it gives no number."""

_MOST_PREFIXES = 512
_WORST = float("-inf")


def criteria(policy: Policy, job: Subject, evicting: bool) -> list[Criterion]:
    def knob(name: str) -> Criterion:
        return parse(policy.knobs.text(name, "undefined")), Side.SLOT, _WORST

    own = parse(job.ad.get("rank", "0")), Side.JOB, 0.0
    found = [knob("NEGOTIATOR_PRE_JOB_RANK"), own, knob("NEGOTIATOR_POST_JOB_RANK")]
    return [*found, knob("PREEMPTION_RANK")] if evicting else found


class Ranking:
    """Rows from best to worst, with the sets of their prefixes, so that the best of any set is a search."""

    def __init__(self, columns: Sequence[tuple[Values, float]]) -> None:
        self.scores: list[Score] = list(
            zip(*(each.exact_numbers(default) for each, default in columns), strict=True)
        )
        self._order = sorted(range(len(self.scores)), key=self.scores.__getitem__, reverse=True)
        size = len(self._order)
        self._step = max(8, size // _MOST_PREFIXES)
        chunks = (
            bits.from_rows(self._order[start : start + self._step], size)
            for start in range(0, size, self._step)
        )
        self._prefixes = list(accumulate(chunks, or_))

    @classmethod
    def of(cls, table: Table, job: Subject, by: Sequence[Criterion]) -> "Ranking":
        columns = tuple((values(table, node, side, job), default) for node, side, default in by)
        found: Ranking = table.shared.get(columns) or table.shared.setdefault(columns, cls(columns))
        return found

    def best(self, rows: int) -> int:
        chunk = bisect_right(self._prefixes, 0, key=rows.__and__)
        present, start = rows & self._prefixes[chunk], chunk * self._step
        return next(row for row in self._order[start : start + self._step] if present >> row & 1)


def score(table: Table, row: int, changes: Mapping[str, str], job: Subject, by: Sequence[Criterion]) -> Score:
    """Of one slot, as it would be with some attributes changed."""
    read = {name for node, side, _ in by for name in reads(table, node, side, job).slot}
    slot = {name: text for name in read if (text := changes.get(name) or table.column(name)[row])}
    found = []
    for node, side, default in by:
        my, target = (slot, job.ad) if side is Side.SLOT else (job.ad, slot)
        value = evaluate(node.text, my, target, table.now)
        found.append(value if isinstance(value, int | float) and is_number(value) else default)
    return tuple(found)
