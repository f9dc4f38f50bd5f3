"""Fair share: the job could run, and others come first, be they its owner's own jobs or other people's."""

from collections.abc import Iterator

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.cause import Gate, Reason
from poolwatch.core.diagnosis.contest import Contest
from poolwatch.core.diagnosis.phrases import holders, machines, traced
from poolwatch.core.diagnosis.remedies import edit_job, set_account
from poolwatch.core.diagnosis.results import Fix, Outlook
from poolwatch.core.diagnosis.rivalry import below_floor, better_placed, own_ahead, takers
from poolwatch.core.negotiation.accounts import Account
from poolwatch.core.negotiation.requests import PRIORITIES
from poolwatch.core.text import listed, number, plural, short_name

GATE = Gate("Fair share", applies=lambda case: case.waits and (case.origin or case).request.offered)
LAST_RESORT = Gate("Fair share", applies=GATE.applies)
"""For a job that no other gate accounts for."""

_MARGIN = 1.25


def share_of(case: Case, name: str) -> str:
    due = case.forecast.next.cycle.auction.slices.get(name)
    return f"{number(round(100 * due.share, 1))}%" if due else "none"


def factor_of(account: Account) -> str:
    """The negotiator keeps seven digits of it."""
    return number(float(f"{account.factor:.7g}"))


def _standing(case: Case, name: str) -> str:
    account = case.model.accounts[name]
    return (
        f"{short_name(name)}: "
        f"effective priority {number(round(account.priority))} (factor {factor_of(account)}), "
        f"share {share_of(case, name)}, usage {number(case.model.supply.usage.get(name, 0))}"
    )


@GATE.cause("behind-own-jobs")
def behind_own_jobs(case: Case) -> Reason | None:
    ahead, name = own_ahead(case), case.job.submitter
    preferred = [
        each for each in ahead if each.order[: len(PRIORITIES)] < case.request.order[: len(PRIORITIES)]
    ]
    # Older jobs of the same priority matter only if they take slots that this one could have had.
    if not preferred and not (
        (ahead or case.place)
        and name in takers(case)
        and not case.forecast.room_left(case.request) & case.free
    ):
        return None
    count = sum(each.job.count for each in preferred or ahead) + (0 if preferred else case.place)
    mine, best = (
        case.ad.integer("JobPrio"),
        max((each.job.ad.integer("JobPrio") for each in ahead), default=0),
    )
    why = (
        f"their JobPrio of {number(best)} beats its {number(mine)}"
        if best > mine
        else "they come earlier in the queue"
    )

    def evidence() -> Iterator[str]:
        for each in ahead[:3]:
            yield (
                f"Ahead: {plural(each.job.count, 'job')} from {each.job.id}, "
                f"JobPrio {each.job.ad.integer('JobPrio')}"
            )

    return Reason(
        Outlook.WAITING,
        f"{short_name(name)} has {plural(count, 'other job')} for the same machines that go first: {why}.",
        evidence,
        lambda: [
            edit_job(case, "Put it first among its owner's jobs", {"JobPrio": str(max(best, mine) + 1)})
        ],
    )


def lower_factor(case: Case, rivals: list[str]) -> list[Fix]:
    """To the usual one, or else far enough to come before all these."""
    accounts, name = case.model.accounts, case.job.submitter
    usual = int(case.policy.knobs.number("DEFAULT_PRIO_FACTOR", 1000))
    enough = int(min(accounts[rival].priority for rival in rivals) / _MARGIN / accounts[name].real_priority)
    factors = sorted({each for each in (usual, enough) if 1 <= each < accounts[name].factor}, reverse=True)
    text = f"Lower the priority factor of {short_name(name)} to"
    return [set_account(case, f"{text} {number(factor)}", "factor", factor) for factor in factors]


def _outranked(
    case: Case, rivals: list[str], summary: str, more: list[str], *, policy_compares: bool = False
) -> Reason:
    accounts, name = case.model.accounts, case.job.submitter
    nice = case.ad.flag("NiceUser") or name.startswith("nice-user.")
    summary += " It was submitted with nice_user, which asks to come after everybody else." * nice

    def fixes() -> Iterator[Fix | list[Fix]]:
        if nice:
            yield Fix("Submit it again without nice_user", "user")
        # With no worse a factor, it is usage that sets them apart, which is fair share at work.
        elif policy_compares or accounts[name].factor > min(accounts[rival].factor for rival in rivals):
            yield lower_factor(case, rivals)

    def evidence() -> Iterator[str]:
        yield from (_standing(case, each) for each in [name, *rivals[:3]])
        yield from more

    return Reason(Outlook.WAITING, summary, evidence, fixes if rivals else tuple)


def _against(case: Case, rival: str) -> str:
    if below_floor(case, rival):
        floor = number(case.model.accounts[rival].floor)
        return f"{short_name(rival)} uses less than a floor of {floor}, and so is served before all others"
    mine, theirs = (number(round(case.model.accounts[name].priority)) for name in (case.job.submitter, rival))
    return (
        f"{short_name(case.job.submitter)}'s effective priority is {mine} and "
        f"{short_name(rival)}'s is {theirs} (lower is better)"
    )


@GATE.cause("outranked-by-fair-share")
def outranked_by_holders(case: Case) -> Reason | None:
    if case.free or case.policy.never_evicts or not case.policy.preempts:
        return None
    contest = Contest.of(case)
    if contest.evictable or not contest.lost_on_fair_share:
        return None
    rivals = contest.holders
    summary = (
        f"{_against(case, rivals[0])}, so PREEMPTION_REQUIREMENTS evicts none of the running jobs for it."
    )
    terms = [traced(leaf) for leaf in contest.failing_terms[:2]]
    return _outranked(
        case,
        rivals[:1],
        summary,
        [f"In use by {holders(case.offers, contest.others)}", *terms],
        policy_compares=True,
    )


@GATE.cause("outranked-by-fair-share")
def outranked_by_bidders(case: Case) -> Reason | None:
    name, slices, usage = case.job.submitter, case.forecast.next.cycle.auction.slices, case.model.supply.usage
    if case.free:
        rivals = [rival for rival, _ in takers(case).most_common() if rival != name]
        if not rivals or case.forecast.room_left(case.request) & case.free:
            return None
        outcome = (
            f"The {machines(case.offers, case.free)} with room for it "
            f"will go to {listed(map(short_name, rivals))}"
        )
        same = case.policy.tree.group_of(rivals[0]) is case.group
        return _outranked(
            case,
            rivals,
            f"{outcome}: {_against(case, rivals[0]) if same else 'that group has its turn first'}.",
            [],
        )
    # When a slot frees up, the first in line whose share is not used up takes it.
    due = {rival: slices[rival].share * slices[rival].pie for rival in better_placed(case) if rival in slices}
    rivals = [
        rival
        for rival, share in due.items()
        if below_floor(case, rival) or usage.get(rival, 0) - case.weight < share
    ]
    accounts = case.model.accounts
    if not rivals or (
        accounts[name].priority < _MARGIN * accounts[rivals[0]].priority and not below_floor(case, rivals[0])
    ):
        return None
    summary = f"What frees up goes first to {listed(map(short_name, rivals))}: {_against(case, rivals[0])}."
    return _outranked(case, rivals, summary, [])


@LAST_RESORT.cause("outranked-by-fair-share")
def share_used_up(case: Case) -> Reason:
    name, supply = case.job.submitter, case.model.supply
    due = case.forecast.next.cycle.auction.slices.get(name)
    used = f"{short_name(name)} uses {number(supply.usage.get(name, 0))}"
    if due is None or case.forecast.next.started:
        summary = f"Others take the slots that it could use in the next cycles; {used}."
    else:
        summary = (
            f"{used} of a fair share of {number(due.share * due.pie)}, too much to be offered another slot."
        )
    constraint = case.policy.constraint("SLOT_POOLSIZE")
    more = [
        f"NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT = {constraint} makes the pool count as {number(supply.size)}"
    ]
    return _outranked(
        case,
        [rival for rival in takers(case) if rival != name],
        summary,
        more if constraint != "true" else [],
    )
