"""The claims that stand in the job's way, by holder, and what protects each."""

from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.contest import Contest
from poolwatch.core.diagnosis.phrases import holders, machine_link, most_common, quoted
from poolwatch.core.matching import bits
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.report import Line, Mark
from poolwatch.core.text import number, plural, short_name

_MOST_HOLDERS = 15


def _victims(case: Case) -> int:
    return bits.from_rows(case.start.match.victims, case.offers.held.size) if case.start else 0


def headline(case: Case) -> str:
    if not case.usable:
        return f"not reached: {'its slots are not on offer' if case.able else 'no machine would take it'}"
    contest = Contest.of(case)
    if case.won:
        return "it has won a slot, whose job has yet to leave"
    if victims := _victims(case):
        return f"the replay evicts {holders(case.offers, victims)}"
    if not contest.claims:
        return "nothing runs on the machines that would take it"
    busy = plural(contest.claims.bit_count(), "claim")
    if not case.policy.preempts:
        return f"{busy} there; preemption is switched off"
    return (
        f"{busy} there; policy or rank gives way on "
        f"{number(contest.evictable.bit_count()) if contest.evictable else 'none'}"
    )


def _protections(case: Case, claims: int) -> Iterator[tuple[int, str]]:
    """Each claim under the first thing that protects it."""
    contest, offers, policy = Contest.of(case), case.offers, case.policy
    for heir, won in offers.won.items():
        yield claims & won, f"already promised to {short_name(str(heir))}"
        claims &= ~won
    spared = claims & ~contest.evictable
    yield spared & contest.own, "its owner's own, which priority never evicts"
    ranked = Clause.of(
        offers.held, "MY.Rank >= MY.CurrentRank", Side.SLOT, case.subject, spared & contest.shielded_by_rank
    )
    yield ranked.among, f"RANK prefers the running job: {ranked.facts()}"
    refused = spared & ~contest.own & ~contest.shielded_by_rank
    if policy.never_evicts:
        yield refused, "PREEMPTION_REQUIREMENTS is false"
    elif refused:
        for leaf in most_common(contest.policy.on(refused).culprits())[:4]:
            yield leaf.among, f"{quoted(leaf, 120)} fails: {leaf.facts()}"
    allowed = claims & contest.evictable
    if not policy.preempts:
        yield allowed, "NEGOTIATOR_CONSIDER_PREEMPTION is false"
        return
    yield allowed & offers.retiring, "retirement time is left"
    alone = allowed & ~offers.retiring & ~case.forecast.preemption.joined
    yield alone and alone & ~case.fit.held, "too small alone, and ALLOW_PSLOT_PREEMPTION is false"


def lines(case: Case) -> Iterator[Line]:
    contest, offers, policy = Contest.of(case), case.offers, case.policy
    yield Line("The policy", heading=True)
    yield Line(f"PREEMPTION_REQUIREMENTS = {quoted(policy.preemption_requirements, 600)}")
    switches = {
        "NEGOTIATOR_CONSIDER_PREEMPTION": policy.preempts,
        "ALLOW_PSLOT_PREEMPTION": policy.joins_victims,
        "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION": policy.preempts_early,
    }
    yield from (Line(f"{knob} = {str(value).lower()}") for knob, value in switches.items())
    if victims := _victims(case):
        yield Line("What the next cycles should do", heading=True)
        for claim in bits.rows(victims):
            slot = offers.claims[claim]
            text = f"is evicted from {slot.name}, freeing {plural(slot.own.number('Cpus'), 'core')}"
            yield Line(
                text,
                short_name(slot.submitter),
                Mark.PASS,
                link=machine_link(offers, 1 << offers.homes[claim]),
            )
    yield Line("Who holds the machines that would take it", heading=True)
    held = [
        (str(name), claims) for name, rows in offers.by_occupant.items() if (claims := rows & contest.claims)
    ]
    held.sort(key=lambda each: (not each[1] & contest.evictable, -each[1].bit_count()))
    for name, claims in held[:_MOST_HOLDERS]:
        yield from _holder(case, name, claims)
    if len(held) > _MOST_HOLDERS:
        yield Line(f"and {plural(len(held) - _MOST_HOLDERS, 'more holder')}")
    if not held:
        yield Line("Nobody." if case.usable else "No slot that would take it is on offer.")


def _holder(case: Case, name: str, claims: int) -> Iterator[Line]:
    contest, offers = Contest.of(case), case.offers
    protections = [(rows, text) for rows, text in _protections(case, claims) if rows]
    exposed = claims
    for rows, _ in protections:
        exposed &= ~rows
    text = (
        f"{plural(claims.bit_count(), 'slot')}, "
        f"of which {number(exposed.bit_count()) if exposed else 'none'} can be evicted for it"
    )
    yield Line(text, short_name(name), Mark.of(exposed), link=machine_link(offers, offers.homes_of(claims)))
    yield from (Line(f"{number(rows.bit_count())}: {text}", depth=1) for rows, text in protections)
    if by_rank := exposed & contest.rights.ranks_higher:
        yield Line(f"{number(by_rank.bit_count())}: RANK prefers this job", depth=1)
    if by_policy := exposed & ~by_rank:
        yield Line(
            f"{number(by_policy.bit_count())}: the policy is true: {contest.policy.on(by_policy).facts(8)}",
            depth=1,
        )
