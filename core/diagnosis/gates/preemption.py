"""Why no running job is evicted for this one, on a pool whose policy does evict."""

from collections.abc import Iterator

from poolwatch.core.diagnosis import job_edits
from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason
from poolwatch.core.diagnosis.clock import holds_after
from poolwatch.core.diagnosis.contest import Contest
from poolwatch.core.diagnosis.demands import Demand, formulas
from poolwatch.core.diagnosis.gates.fair_share import lower_factor
from poolwatch.core.diagnosis.phrases import amounts_of, bare_amount, holders, quoted, traced
from poolwatch.core.diagnosis.remedies import pool_command, set_negotiator, set_startds, unreplayable
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.matching import bits
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.structure import clauses
from poolwatch.core.matching.tracing import Clause, describe
from poolwatch.core.negotiation.offers import of_slots, slots_where
from poolwatch.core.text import date, duration, listed, number, plural, short_name

_MOST_TIMED_CLAIMS = 2000


def _applies(case: Case) -> bool:
    meant_to = case.forecast.preemption.possible or not case.policy.never_evicts
    return case.waits and not case.free and meant_to and bool(Contest.of(case).claims)


GATE = Gate("Preemption", applies=_applies)
WON = Gate("Preemption")
"""For a job that is matched already."""


def _with_joining(case: Case, settings: dict[str, str]) -> dict[str, str]:
    """A change of policy is no use alone if every victim is too small."""
    contest = Contest.of(case)
    small = not case.policy.joins_victims and not contest.makes_room(contest.others, joined=False)
    return {**settings, "ALLOW_PSLOT_PREEMPTION": "true"} if small else settings


def _evictor(contest: Contest) -> str:
    return "The machines' RANK" if contest.claims & contest.rights.ranks_higher else "The policy"


def promised(case: Case, claims: int, opening: str) -> Reason:
    offers = case.offers
    soonest = -(of_slots(offers.held, "0 - MY.RetirementTimeRemaining").order.largest(claims) or 0)
    where, column = (
        listed(offers.machines(offers.homes_of(claims))),
        offers.now.column("maxjobretirementtime"),
    )
    promises = [text for text in column.texts if text and column.equal_to(text) & offers.homes_of(claims)]
    text = "Promise no retirement time to any job on those machines, so that an eviction need not wait"
    fix = set_startds(
        case, text, offers.homes_of(claims), "MAXJOBRETIREMENTTIME = 0", {"RetirementTimeRemaining": "0"}
    )
    return Reason(
        Outlook.WAITING,
        f"{opening}, but running jobs are promised retirement time on {where}: "
        f"{duration(soonest)} more, unless a job ends sooner.",
        lambda: [
            "RetirementTimeRemaining "
            f"{describe(of_slots(offers.held, 'MY.RetirementTimeRemaining').tally(claims))} s",
            *(f"MAXJOBRETIREMENTTIME = {quoted(text, 200)}" for text in promises[:2]),
            f"NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = {str(case.policy.preempts_early).lower()}",
        ],
        lambda: [unreplayable(fix) if case.won else fix],
    )


@WON.cause("retirement-blocks-preemption")
def victim_leaving(case: Case) -> Reason:
    slot = case.offers.claims[bits.first(case.won)]
    opening = f"It has won {slot.name} from {short_name(slot.submitter)}"
    if not case.won & case.offers.vacating:
        return promised(case, case.won, opening)
    began, most = slot.own.number("EnteredCurrentState"), slot.ad.number("MachineMaxVacateTime")
    left = f", which may take {duration(began + most - case.snapshot.now)} more" if most else ""
    command = pool_command(case, "condor_vacate", "-fast", "-name", slot.name)
    return Reason(
        Outlook.WAITING,
        f"{opening}, and waits for that job to vacate it{left}.",
        lambda: [
            f"That job was told to leave at {date(began)}, and is killed after MachineMaxVacateTime"
            + f" = {number(most)} s" * bool(most)
        ],
        lambda: [Fix("Kill that job now, which loses what it has not saved", "admin", command)],
    )


@GATE.cause("retirement-blocks-preemption")
def retirement(case: Case) -> Reason | None:
    contest, joined = Contest.of(case), case.policy.joins_victims
    retiring = contest.evictable & case.offers.retiring
    if not retiring or not case.policy.preempts or not contest.makes_room(contest.evictable, joined=joined):
        return None
    if contest.makes_room(contest.evictable & ~retiring, joined=joined):
        return None
    return promised(
        case, retiring, f"{_evictor(contest)} would let it evict from {holders(case.offers, retiring)}"
    )


def _ranked_as_high(case: Case) -> Iterator[str]:
    contest = Contest.of(case)
    if contest.claims & contest.rights.ranks_higher and (equals := contest.claims & ~contest.evictable):
        rank = Clause.of(case.offers.held, "MY.Rank", Side.SLOT, case.subject, equals)
        texts = listed(quoted(part) for part in rank.parts())
        yield f"RANK = {texts} likes the jobs of {holders(case.offers, equals)} at least as well as this one"


@GATE.cause("preemption-victims-too-small")
def victims_too_small(case: Case) -> Reason | None:
    contest, offers, joined = Contest.of(case), case.offers, case.policy.joins_victims
    if (
        not case.policy.preempts
        or not contest.evictable
        or contest.makes_room(contest.evictable, joined=joined)
    ):
        return None
    needs = case.request.profile.needs
    largest = {
        name: of_slots(offers.held, f"MY.{name}").order.largest(contest.evictable) or 0 for name in needs
    }
    # Each resource may be had in some slot, and all of them in none.
    short = [name for name in needs if largest[name] < needs[name]][:1]
    wanted = {name: needs[name] for name in short} or {
        name: need
        for name, need in needs.items()
        if slots_where(offers.held, f"MY.{name} < {need}") & contest.evictable
    }
    if joined:
        spared = holders(offers, contest.claims & ~contest.evictable)
        why = "even together they free too little on any one machine"
        why += f", and it spares {spared}" if spared else ""
    else:
        lacks = f"more than {bare_amount(short[0], largest[short[0]])}" if short else "all of that"
        why = (
            f"none of those slots has {lacks}, "
            "and without ALLOW_PSLOT_PREEMPTION none is ever joined to another or to what is free"
        )

    def fixes() -> Iterator[Fix]:
        if not joined:
            yield set_negotiator(
                case.policy,
                "Let the negotiator evict several jobs for one",
                {"ALLOW_PSLOT_PREEMPTION": "true"},
            )
        yield from job_edits.ask_for_less(case, case.usable)

    return Reason(
        Outlook.WAITING,
        f"It needs {amounts_of(wanted or needs)}. "
        f"{_evictor(contest)} would evict {holders(offers, contest.evictable)}, but {why}.",
        lambda: [
            *(
                f"Request{name} = {number(need)}; the largest evictable slot has {number(largest[name])}"
                for name, need in wanted.items()
            ),
            f"ALLOW_PSLOT_PREEMPTION = {str(joined).lower()}",
            *_ranked_as_high(case),
        ],
        fixes,
    )


@GATE.cause("preemption-policy-false")
def switched_off(case: Case) -> Reason | None:
    contest = Contest.of(case)
    if case.policy.preempts or not contest.evictable:
        return None
    knob = case.policy.knobs.set_as("NEGOTIATOR_CONSIDER_PREEMPTION")
    return Reason(
        Outlook.WAITING,
        f"{_evictor(contest)} would evict {holders(case.offers, contest.evictable)}, "
        "but NEGOTIATOR_CONSIDER_PREEMPTION is false.",
        lambda: [f"{knob} = false", f"PREEMPTION_REQUIREMENTS = {quoted(contest.policy, 300)}"],
        lambda: [
            set_negotiator(
                case.policy,
                "Switch preemption on",
                _with_joining(case, {"NEGOTIATOR_CONSIDER_PREEMPTION": "true"}),
            )
        ],
    )


@GATE.cause("preemption-policy-false")
def rank_protects(case: Case) -> Reason | None:
    contest, offers = Contest.of(case), case.offers
    if contest.evictable or not (claims := contest.shielded_by_rank):
        return None
    rank = Clause.of(offers.held, "MY.Rank", Side.SLOT, case.subject, claims)
    theirs = describe(of_slots(offers.held, "MY.CurrentRank").tally(claims))
    texts = listed(quoted(part) for part in rank.parts()) or "a constant"
    return Reason(
        Outlook.WAITING,
        f"The policy would evict {holders(offers, claims)}, but the machines' RANK prefers those jobs, "
        "and priority never beats rank.",
        lambda: [f"RANK is {texts}", f"Rank for this job {describe(rank.values())}; CurrentRank {theirs}"],
        lambda: [Fix("Change RANK on those machines, so that it likes this job as well", "machine owner")],
    )


def _no_slot_has(name: Clause) -> bool:
    key = name.node.name
    ours = (
        name.node.scope != "target" and key not in name.job.ad and not key.startswith(("remote", "submitt"))
    )
    return ours and key != "currenttime" and name.table.column(key).missing


@GATE.cause("preemption-policy-false")
def policy_false(case: Case) -> Reason | None:
    contest, policy = Contest.of(case), case.policy
    if policy.never_evicts or not policy.preempts or not contest.others or contest.policy.passing:
        return None
    if contest.evictable or contest.lost_on_fair_share:
        return None
    leaves = contest.failing_terms
    quotas = sum(case.model.quotas[group].subtree for group in policy.tree.root.children)
    size = case.model.supply.size_for_groups
    oversubscribed = quotas > size and any("remotegroupquota" in leaf.attributes for leaf in leaves)

    def evidence() -> Iterator[str]:
        yield f"PREEMPTION_REQUIREMENTS = {quoted(contest.policy, 400)}"
        yield from (f"On {plural(leaf.among.bit_count(), 'claim')}, {traced(leaf)}" for leaf in leaves[:4])
        yield from formulas(leaves[:4])
        if case.offers.held.size < _MOST_TIMED_CLAIMS and (wait := holds_after(contest.policy)):
            yield f"As time passes, the policy comes true for one of those claims in {duration(wait)}"
        for name in [name for leaf in leaves for name in leaf.names() if _no_slot_has(name)][:1]:
            yield (
                f"No slot has {name.node.spelling}. "
                "A running job's attribute reaches its slot only by STARTD_JOB_ATTRS"
            )
        if oversubscribed:
            yield (
                f"The quotas add up to {number(quotas)} on a pool of {number(size)}. "
                "They are not scaled down, "
                "because NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION is true"
            )

    def fixes() -> Iterator[Fix | list[Fix]]:
        if contest.outranked:
            yield lower_factor(case, contest.holders[:1])
        if oversubscribed:
            settings = {"NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": "false"}
            yield set_negotiator(
                case.policy, "Scale the quotas down to the pool", _with_joining(case, settings)
            )
        whole = contest.policy
        terms = [whole.part(node) for node in clauses(whole.node.text)]
        kept = [f"({term.node.text})" for term in terms if term.passing]
        dropped = listed(quoted(term) for term in terms if not term.passing)
        if kept:  # A policy with no terms left would have jobs evict each other for ever.
            settings = {"PREEMPTION_REQUIREMENTS": " && ".join(kept)}
            yield set_negotiator(
                case.policy, f"Drop {dropped} from the policy", _with_joining(case, settings)
            )

    summary = (
        f"The machines that would take it are in use by {holders(case.offers, contest.others)}, and "
        f"PREEMPTION_REQUIREMENTS spares them: "
        f"it needs {Demand.of(contest.policy, leaves[0]).against_facts(2)}."
    )
    return Reason(Outlook.WAITING, summary, evidence, fixes)
