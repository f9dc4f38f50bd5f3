"""The pool's GPUs, card by card, against what a job requires of them."""

import re
from collections.abc import Iterator

import classad2

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Reason
from poolwatch.core.diagnosis.job_edits import shrink_until
from poolwatch.core.diagnosis.phrases import holders, most_common, quoted, traced
from poolwatch.core.diagnosis.remedies import edit_job
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching import bits
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.structure import clauses, split_list
from poolwatch.core.matching.table import Table
from poolwatch.core.matching.tracing import Clause, smallest_conflict
from poolwatch.core.negotiation.offers import of_slots, slots_where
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


def as_card_property(case: Case, name: str) -> str:
    """What the cards call it, for a name such as CUDACapability that slots had before there were cards."""
    bare = re.sub(r"(?i)^(cuda\d*|gpus?_?)", "", name)
    cards = _cards(case.offers.empty, case.offers.empty.everything)
    return bare if "GPUs" in case.request.profile.needs and not cards.column(bare.lower()).missing else ""


def some_free(case: Case, rows: int) -> bool:
    """Whether any card that suits the job is free on these slots."""
    cards = _cards(case.offers.now, rows)
    return bool(
        Clause.of(cards, case.ad.expression("RequireGPUs"), Side.SLOT, case.subject, cards.everything).passing
    )


def unmet(case: Case, table: Table, rows: int, outlook: Outlook) -> Reason:
    """For slots that have enough GPUs, and not enough of the right sort."""
    cards, text = _cards(table, rows), case.ad.expression("RequireGPUs") or "true"
    whole = Clause.of(cards, text, Side.SLOT, case.subject, cards.everything)
    terms, free = [whole.part(node) for node in clauses(text)], "" if table is case.offers.empty else " free"
    conflict = [terms[at] for at in smallest_conflict([term.passing for term in terms], cards.everything)]
    if not cards.size:
        summary = f"It needs a GPU with {quoted(text)}, and no machine describes its{free} cards."
    elif not conflict:
        wanted = plural(case.request.profile.needs.get("GPUs", 1), "GPU")
        summary = f"It needs {wanted} with {quoted(text)}, and no one machine has so many{free}."
    elif len(conflict) == 1:
        summary = f"No{free} GPU has {quoted(conflict[0])}: {conflict[0].facts(2)}."
    else:
        summary = (
            f"Some{free} GPU has each of {listed(map(quoted, conflict), 4)}, but none has them together."
        )

    def evidence() -> Iterator[str]:
        passing = number(whole.passing.bit_count())
        yield f"RequireGPUs = {quoted(text, 300)}: true of {passing} of {cards.size}{free} cards"
        for leaf in most_common(whole.culprits())[:4]:
            yield f"On {plural(leaf.among.bit_count(), 'card')}{_models(leaf)}, {traced(leaf)}"
        if free and (
            busy := case.offers.claims_on(case.usable) & slots_where(case.offers.held, "MY.GPUs > 0")
        ):
            yield f"Where the right cards are, GPUs are in use by {holders(case.offers, busy)}"

    def fixes() -> Iterator[Fix]:
        """Fewer cards and, for each sort of card, the terms that it fails."""
        if cards.size and not conflict:
            yield from shrink_until(
                case, lambda name, most: name == "GPUs" and case.fit_if_asking(name, most).on(table)
            )
        failed = {tuple(term for term in terms if term.failing >> card & 1) for card in range(cards.size)}
        for dropped in sorted(filter(None, failed), key=lambda each: (len(each), each[0].text))[:2]:
            relaxed = " && ".join(f"({term.node.text})" for term in terms if term not in dropped) or "true"
            advice = f"Drop {listed(quoted(term, 50) for term in dropped)}, if the program runs on such cards"
            yield edit_job(case, advice, {"RequireGPUs": relaxed})

    return Reason(outlook, summary, evidence, fixes)


def _models(leaf: Clause) -> str:
    names = listed(str(name) for name, _ in of_slots(leaf.table, "MY.DeviceName").tally(leaf.among) if name)
    return f" ({names})" if names else ""
