"""A parallel job as the dedicated scheduler sees it."""

from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.gates.parallel import refusals, view
from poolwatch.core.diagnosis.phrases import holders, machine_link, traced
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.negotiation.offers import of_slots
from poolwatch.core.report import Line, Link, Mark
from poolwatch.core.text import number, plural


def headline(case: Case) -> str:
    seen = view(case)
    claimed = number(seen.waiting_claims.bit_count())
    return (
        f"needs {plural(seen.needed, 'node')}: {number(seen.capacity)} willing, "
        f"{claimed} claimed, {number(seen.free_nodes)} free"
    )


def lines(case: Case) -> Iterator[Line]:
    seen, offers = view(case), case.offers
    yield Line(f"The slots' DedicatedScheduler, against {seen.name}", heading=True)
    names = of_slots(offers.now, "MY.DedicatedScheduler")
    for name, count in names.tally(offers.now.everything)[:8]:
        rows = names.equal_to(name)
        text = str(name) if name else "none: not dedicated"
        yield Line(text, number(count), Mark.of(rows & seen.slots), link=machine_link(offers, rows))

    within = ", all in one ParallelSchedulingGroup" if seen.confined else ""
    yield Line(f"Nodes: the job needs {number(seen.needed)} at once{within}", heading=True)
    for text, rows in (
        ("meet the job's Requirements, which is all that the scheduler tests", seen.counted),
        ("would take the job", seen.willing),
    ):
        nodes = seen.nodes(offers.empty, rows)
        yield Line(
            text + " (in the best group)" * seen.confined,
            number(nodes),
            Mark.of(nodes >= seen.needed),
            link=machine_link(offers, rows),
        )
    for leaf in refusals(case)[:4]:
        yield Line(f"on {plural(leaf.among.bit_count(), 'slot')}, {traced(leaf)}", depth=1)
    yield Line("are free", number(seen.free_nodes))
    claims = {
        "are claimed, and wait idle for the rest": seen.waiting_claims,
        "run other parallel jobs": seen.parallel_claims,
        "run serial jobs that RANK would evict": seen.outranked_claims,
        "run serial jobs that stay": seen.serial_claims & ~seen.outranked_claims,
    }
    for text, rows in claims.items():
        if rows:
            link = machine_link(offers, offers.homes_of(rows))
            yield Line(f"{text}: {holders(offers, rows)}", number(rows.bit_count()), link=link)
    if seen.serial_claims:
        rank = Clause.of(offers.held, "MY.Rank > MY.CurrentRank", Side.SLOT, case.subject, seen.serial_claims)
        yield Line(rank.facts(), depth=1)

    yield Line("The queue ahead" + ("" if seen.in_order else ", which need not go first"), heading=True)
    for other in seen.ahead[:10]:
        job = other.request.job
        text = f"needs {plural(other.needed, 'node')}, with {number(other.within_reach)} within reach"
        yield Line(text, job.id, Mark.of(other.within_reach >= other.needed), link=Link("jobs", (job.key,)))
    if not seen.ahead:
        yield Line("No parallel job is ahead of it.")
