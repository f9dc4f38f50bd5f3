"""Priority and share: who is ahead, and how fast the line moves."""

from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.gates.fair_share import factor_of, share_of
from poolwatch.core.diagnosis.rivalry import better_placed, own_ahead
from poolwatch.core.negotiation.offers import slots_where
from poolwatch.core.report import Bar, Line, Link
from poolwatch.core.text import number, plural, short_name

_MOST_RIVALS = 12
_MOST_SETS = 200
_RECENT = 3600


def headline(case: Case) -> str:
    name = case.job.submitter
    priority = number(round(case.model.accounts[name].priority))
    if name not in case.forecast.next.cycle.auction.slices:
        return f"priority {priority}; has no turn in the next cycle"
    ahead = plural(len(rivals), "submitter") if (rivals := better_placed(case)) else "nobody"
    return f"priority {priority}, share {share_of(case, name)}, {ahead} ahead"


def _standing(case: Case, name: str) -> Line:
    account, usage = case.model.accounts[name], case.model.supply.usage.get(name, 0)
    due = case.forecast.next.cycle.auction.slices.get(name)
    owed = due.share * due.pie if due else 0
    share = f"share {share_of(case, name)}: uses {number(usage)} of {number(round(owed, 1))}"
    text = f"priority {number(round(account.priority))}, {share if due else 'no turn in the next cycle'}"
    return Line(text, short_name(name), bar=Bar(usage, owed), link=Link("submitters", (name,)))


def lines(case: Case) -> Iterator[Line]:
    name, rivals = case.job.submitter, better_placed(case)
    account = case.model.accounts[name]
    yield Line(
        "Who wants the same machines, in the order of their turns. Lower priority is better", heading=True
    )
    yield from (_standing(case, rival) for rival in rivals[:_MOST_RIVALS])
    if more := rivals[_MOST_RIVALS:]:
        yield Line(f"and {number(len(more))} more", link=Link("submitters", tuple(more)))
    yield _standing(case, name)
    floor = f"; floor {number(account.floor)}" if account.floor else ""
    yield Line(f"real priority {number(account.real_priority)} × factor {factor_of(account)}{floor}", depth=1)

    yield Line(f"In {short_name(name)}'s own queue", heading=True)
    ahead = own_ahead(case)
    count = sum(each.job.count for each in ahead) + case.place
    link = Link("jobs", tuple(each.job.key for each in ahead[:_MOST_SETS])) if ahead else None
    text = f"{number(count + 1)} among the jobs for these machines, at JobPrio {case.ad.integer('JobPrio')}"
    yield Line(text, "Place", link=link)
    offers = case.offers
    recent = slots_where(
        offers.held, f"MY.TotalJobRunTime < {_RECENT} || MY.EnteredCurrentState > time() - {_RECENT}"
    )
    started = (recent & ~offers.vacating & offers.by_occupant.get(name, 0)).bit_count()
    text = f"{plural(started, 'running job')} of {short_name(name)} began in the last hour"
    yield Line(text, "Rate")
