"""The pool's GPUs, card by card, against what a job requires of them."""

from collections.abc import Iterator

import classad2

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Reason
from poolwatch.core.diagnosis.phrases import most_common, quoted, traced
from poolwatch.core.diagnosis.remedies import edit_job
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching import bits
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.structure import clauses, split_list
from poolwatch.core.matching.table import Table
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.pool.ad import from_classads
from poolwatch.core.pool.expression import references
from poolwatch.core.text import listed, number, plural


def _cards(table: Table, rows: int) -> Table:
    def work_out() -> Table:
        lists = (table.column("availablegpus")[row] or "" for row in bits.rows(rows))
        texts = [item for each in lists for item in split_list(each.strip("{} ")) if item.startswith("[")]
        return Table.of(from_classads(map(classad2.ClassAd, texts)), table.now)

    return table.remember(("cards", rows), work_out)


def thresholds(case: Case) -> str:
    """The job's own values that RequireGPUs reads, each after a semicolon."""
    read = (name for _, name in references(case.ad.expression("RequireGPUs")))
    return "".join(f"; {name} = {quoted(text)}" for name in read if (text := case.ad.expression(name)))


def unmet(case: Case, table: Table, rows: int, outlook: Outlook) -> Reason:
    """For slots that have enough GPUs, and not enough of the right sort."""
    cards, text = _cards(table, rows), case.ad.expression("RequireGPUs") or "true"
    whole = Clause.of(cards, text, Side.SLOT, case.subject, cards.everything)
    leaves, free = most_common(whole.culprits()), "" if table is case.offers.empty else " free"
    if not cards.size:
        summary = f"It needs a GPU with {quoted(text)}, and no machine describes its{free} cards."
    elif whole.passing:
        wanted = case.request.profile.needs.get("GPUs", 1)
        summary = (
            f"It needs {plural(wanted, 'GPU')} with {quoted(text)}, and no one machine has so many{free}."
        )
    else:
        summary = f"No{free} GPU has {quoted(leaves[0])}: {leaves[0].facts(2)}."

    def evidence() -> Iterator[str]:
        yield (
            f"RequireGPUs = {quoted(text, 300)}: "
            f"true of {number(whole.passing.bit_count())} of {cards.size}{free} cards"
        )
        yield from (traced(leaf) for leaf in leaves[:4])

    def fixes() -> Iterator[Fix]:
        kept = [node.text for node in clauses(text) if not whole.part(node).failing]
        dropped = listed(quoted(node.text, 50) for node in clauses(text) if node.text not in kept)
        if dropped:
            relaxed = " && ".join(f"({each})" for each in kept) or "true"
            yield edit_job(
                case, f"Drop {dropped}, if the program runs on these cards", {"RequireGPUs": relaxed}
            )

    return Reason(outlook, summary, evidence, fixes)
