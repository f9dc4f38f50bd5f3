"""From quota and demand to what each group is allocated, and to the limit that it negotiates under.

A limit is cut to an integer, so a last bit can cost a core: the arithmetic keeps the negotiator's order.
"""

import math
from collections.abc import Mapping, Sequence

from poolwatch.core.negotiation.groups import Group, Quota

Amounts = Mapping[Group, float]


def allocate(root: Group, quotas: Mapping[Group, Quota], demand: Amounts, whole: bool) -> dict[Group, float]:
    """Each takes its demand up to its quota, and the rest is shared out from the bottom up.

    With `whole`, slots cannot be split, so the fractions are pooled and dealt out in the same way.
    """
    given = {group: min(demand[group], quotas[group].own) for group in root.subtree}
    unmet = {group: demand[group] - given[group] for group in root.subtree}

    def wanted(group: Group) -> float:
        return sum((wanted(child) for child in group.children if child.accepts_surplus), unmet[group])

    def share_out(group: Group, surplus: float, dealing: bool) -> float:
        takers = [child for child in group.children if child.accepts_surplus]
        wants = [*map(wanted, takers), unmet[group]]
        weights = [*(quotas[child].subtree for child in takers), quotas[group].own]
        grants, surplus = _deal(surplus, wants) if dealing else _divide(surplus, wants, weights)
        for child, grant in zip(takers, grants, strict=False):
            share_out(child, grant, dealing)
        given[group] += grants[-1]
        unmet[group] -= grants[-1]
        return surplus

    def settle(group: Group) -> float:
        spare = quotas[group].own - given[group]
        return share_out(group, sum(map(settle, group.children), spare), False)

    def pool_fractions(group: Group) -> float:
        fraction, given[group] = math.modf(given[group])
        unmet[group] = round(unmet[group] + fraction)
        return share_out(group, sum(map(pool_fractions, group.children), fraction), True)

    settle(root)
    if whole:
        pool_fractions(root)
    return given


def _divide(surplus: float, wants: Sequence[float], weights: Sequence[float]) -> tuple[list[float], float]:
    """In proportion to the weights and capped by the wants; then evenly, for those of no weight."""
    if surplus >= sum(wants):
        return list(wants), surplus - sum(wants)
    grants, rest = [0.0] * len(wants), list(wants)
    for claims in (weights, [1.0] * len(wants)):
        while surplus > 0 and (total := sum(c for c, want in zip(claims, rest, strict=True) if want > 0)):
            offers = [surplus * (claim / total) for claim in claims]
            capped = any(0 < want < offer for want, offer in zip(rest, offers, strict=True))
            taken = list(map(min, offers, rest))
            for index, amount in enumerate(taken):
                grants[index] += amount
                rest[index] -= amount
            surplus = max(0, surplus - sum(taken)) if capped else 0
    return grants, surplus


def _deal(surplus: float, wants: Sequence[float]) -> tuple[list[float], float]:
    """One slot each in turn. The negotiator begins with whoever waited longest, which it does not publish."""
    grants = [0.0] * len(wants)
    while surplus >= 1 and (short := [index for index, want in enumerate(wants) if grants[index] < want]):
        for index in short[: int(surplus)]:
            grants[index] += 1
            surplus -= 1
    return grants, surplus


def room_under(group: Group, quotas: Mapping[Group, Quota], usage: Amounts) -> float:
    """What a subtree may yet take before its cap. One that accepts surplus has no cap."""
    if group.accepts_surplus:
        return math.inf
    cap = (group.configured or 0) if group.static else quotas[group].subtree
    return max(0, cap - sum(usage.get(member, 0) for member in group.subtree))
