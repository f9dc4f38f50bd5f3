"""What the negotiator's accountant holds on each submitter."""

import math
from collections.abc import Iterable, Mapping

from msgspec import Struct

from poolwatch.core.negotiation.policy import Policy
from poolwatch.core.pool.ad import Ad

BEST_PRIORITY = 0.5


class Account(Struct, frozen=True):
    real_priority: float
    factor: float
    ceiling: float = math.inf
    floor: float = 0

    @property
    def priority(self) -> float:
        """The effective priority. Lower is better."""
        return self.real_priority * self.factor


def read_accounts(ads: Iterable[Ad]) -> dict[str, Account]:
    """Of two ads for one name, the later wins."""
    accounts = {}
    for ad in ads:
        factor, ceiling = ad.number("PriorityFactor"), ad.number("Ceiling", -1)
        if factor > 0 and not ad.flag("IsAccountingGroup"):
            real = max(BEST_PRIORITY, ad.number("Priority") / factor)
            ceiling = math.inf if ceiling < 0 else ceiling
            accounts[ad.text("Name")] = Account(real, factor, ceiling, max(0, ad.number("Floor")))
    return accounts


class Accounts(dict[str, Account]):
    """A name that the accountant has not seen gets what the accountant would give it."""

    def __init__(self, known: Mapping[str, Account], policy: Policy) -> None:
        super().__init__(known)
        self._policy = policy

    def __missing__(self, name: str) -> Account:
        knobs = self._policy.knobs
        factor = knobs.number("DEFAULT_PRIO_FACTOR", 1000)
        if name.startswith("nice-user."):
            factor = knobs.number("NICE_USER_PRIO_FACTOR", 1e10)
        factor = knobs.number(f"GROUP_PRIO_FACTOR_{self._policy.tree.group_of(name).name}", 0) or factor
        return self.setdefault(name, Account(BEST_PRIORITY, max(1, factor)))
