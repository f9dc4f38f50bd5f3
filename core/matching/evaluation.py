"""Evaluate an expression between one job and every slot, at a cost that grows with neither.

Each leaf is evaluated by classad2 once per distinct combination of the values that it reads.
The results are kept as bit sets and combined by the expression's structure.
"""

from dataclasses import dataclass, field
from functools import cached_property

from poolwatch.core.matching import bits
from poolwatch.core.matching.outcomes import NOWHERE, Truth, Values, is_number
from poolwatch.core.matching.reach import UNSHAPED, Reach, Side, Subject, reach
from poolwatch.core.matching.structure import Kind, Node, parse
from poolwatch.core.matching.table import Column, Partition, Table
from poolwatch.core.pool.expression import Special, Value, compute, evaluate, literal, quote

_FEW = 12
"""Up to this many classes, evaluating each is cheaper than anything clever."""
_MOST_VARIANTS = 32
_MOST_REMEMBERED = 4096
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}

_JobValues = tuple[str | None, ...]


@dataclass(eq=False)
class _Plan:
    """An expression bound to the columns that it reads, with its results by the job values it read."""

    table: Table
    reach: Reach
    columns: dict[str, Column]
    truths: dict[_JobValues, Truth] = field(default_factory=dict)
    values: dict[_JobValues, Values] = field(default_factory=dict)

    @cached_property
    def partition(self) -> Partition:
        return self.table.joint(self.columns.values())

    @cached_property
    def varied(self) -> bool:
        return any(column.partition.count > _FEW for column in self.columns.values())

    def slot_ad(self, row: int) -> tuple[tuple[str, str], ...]:
        return tuple((name, text) for name, column in self.columns.items() if (text := column[row]))

    def job_ad(self, job: Subject) -> tuple[tuple[str, str], ...]:
        return tuple((name, job.ad[name]) for name in self.reach.job if name in job.ad)


def _plan(table: Table, node: Node, side: Side, job: Subject) -> _Plan:
    plan: _Plan | None = table.own.get((node, side, job.shape))
    if plan is None:
        read = reach(table, node, side, job)
        columns = {name: column for name in read.slot if not (column := table.column(name)).missing}
        key = (node, side, read, *columns.values())
        plan = table.shared.get(key) or table.shared.setdefault(key, _Plan(table, read, columns))
        if UNSHAPED.isdisjoint(read.job):
            table.own[node, side, job.shape] = plan
    return plan


def reads(table: Table, node: Node, side: Side, job: Subject) -> Reach:
    return _plan(table, node, side, job).reach


def holds(table: Table, text: str, side: Side, job: Subject) -> int:
    """The rows on which the expression is true."""
    return truth(table, parse(text), side, job).true


def truth(table: Table, node: Node, side: Side, job: Subject) -> Truth:
    plan = _plan(table, node, side, job)
    key = tuple(map(job.ad.get, plan.reach.job))
    found = plan.truths.get(key)
    if found is None:
        found = None if plan.reach.whole else _from_parts(table, node, side, job, plan)
        found = found or values(table, node, side, job).truth()
        if len(plan.truths) >= _MOST_REMEMBERED:
            plan.truths.clear()
        plan.truths[key] = found
    return found


def values(table: Table, node: Node, side: Side, job: Subject) -> Values:
    plan = _plan(table, node, side, job)
    key = tuple(map(job.ad.get, plan.reach.job))
    found = plan.values.get(key)
    if found is None:
        found = _plain_column(node, side, job, plan) or Values(
            plan.partition, [_compute(plan, node, side, job, row) for row in plan.partition.examples]
        )
        if len(plan.values) >= _MOST_REMEMBERED:
            plan.values.clear()
        plan.values[key] = found
    return found


def value_at(table: Table, node: Node, side: Side, job: Subject, row: int) -> Value:
    return _compute(_plan(table, node, side, job), node, side, job, row)


def definitions(table: Table, node: Node, side: Side, job: Subject) -> list[tuple[int, Node, Side]] | None:
    """What a name stands for, on which rows, and whose that is. None if there are too many variants."""
    owner = side.of(node.scope)
    if owner is Side.JOB and (node.name in job.ad or node.scope):
        return [(table.everything, parse(job.ad.get(node.name, "undefined")), Side.JOB)]
    column = table.column(node.name)
    if len(column.texts) > _MOST_VARIANTS:
        return None
    # A bare name that the slot lacks is looked up in the job.
    fallback = job.ad.get(node.name, "undefined") if not node.scope else "undefined"
    return [
        (
            column.partition.where(each == code for each in range(len(column.texts))),
            parse(text or fallback),
            Side.SLOT if text else Side.JOB,
        )
        for code, text in enumerate(column.texts)
    ]


def _compute(plan: _Plan, node: Node, side: Side, job: Subject, row: int) -> Value:
    ads = plan.job_ad(job), plan.slot_ad(row)
    my, target = ads if side is Side.JOB else reversed(ads)
    return compute(node.text, my, target, plan.table.now)


def _plain_column(node: Node, side: Side, job: Subject, plan: _Plan) -> Values | None:
    """The name of an attribute that holds only literals needs no evaluating."""
    column = plan.columns.get(node.name) if node.kind is Kind.NAME else None
    if column is None or column.expressions or any(name in job.ad for name in plan.reach.job):
        return None
    decoded = [literal(text or "undefined") for text in column.texts]
    return Values(column.partition, [Special.ERROR if value is None else value for value in decoded])


def _from_parts(table: Table, node: Node, side: Side, job: Subject, plan: _Plan) -> Truth | None:
    def part(index: int) -> Truth:
        return truth(table, node.parts[index], side, job)

    match node.kind:
        case Kind.AND | Kind.OR:
            result = part(0)
            for index in range(1, len(node.parts)):
                result = result & part(index) if node.kind is Kind.AND else result | part(index)
            return result
        case Kind.NOT if node.parts[0].kind in (Kind.AND, Kind.OR, Kind.COMPARISON):
            return ~part(0)
        case Kind.CHOICE:
            test = part(0)
            return part(1).on(test.true, part(2).on(test.false, Truth(0, 0, test.undefined)))
        case Kind.NAME if variants := definitions(table, node, side, job):
            result = NOWHERE
            for rows, definition, owner in variants:
                result = truth(table, definition, owner, job).on(rows, result)
            return result
        case Kind.COMPARISON if plan.varied:
            return _compare(table, node, side, job)
    return None


def _compare(table: Table, node: Node, side: Side, job: Subject) -> Truth | None:
    """Compare a side that differs from slot to slot with one that hardly does, without visiting each."""
    left, right = node.parts
    operator = node.operator
    if not _plan(table, left, side, job).varied:
        left, right, operator = right, left, _MIRRORED.get(operator, operator)
    if _plan(table, right, side, job).varied:
        return None
    many, few = values(table, left, side, job), values(table, right, side, job)
    if Special.COMPOUND in many.specials:
        return None
    result = NOWHERE
    for code, bound in enumerate(few.values):
        outcome = _against(many, operator, bound, table)
        if outcome is None:
            return None
        result = outcome.on(few.partition.where(each == code for each in range(len(few.values))), result)
    return result


def _against(many: Values, operator: str, bound: Value, table: Table) -> Truth | None:
    def judged(value: Value, rows: int, so_far: Truth) -> Truth:
        verdict = evaluate(f"{quote(value)} {operator} {quote(bound)}", {})
        return Truth.of(verdict, rows).on(rows, so_far)

    if operator in _MIRRORED and isinstance(bound, int | float) and is_number(bound):
        decided = many.order.numeric
        below = many.order.below(bound, or_equal=operator in ("<=", ">"))
        result = Truth(below, decided ^ below, 0) if "<" in operator else Truth(decided ^ below, below, 0)
    elif operator not in _MIRRORED and isinstance(bound, str):
        decided, result = many.strings, NOWHERE
        similar = many.by_text.get(bound.lower(), [])
        for value in {many[row] for row in similar}:
            result = judged(
                value, bits.from_rows((r for r in similar if many[r] == value), table.size), result
            )
        if others := decided & ~bits.from_rows(similar, table.size):
            result = judged(many[bits.first(others)], others, result)
    else:
        return None
    for special, rows in many.specials.items():
        result, decided = judged(special, rows, result), decided | rows
    return result if decided == table.everything else None
