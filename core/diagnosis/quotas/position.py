"""Where a job's group stands in the replay, and which node of the tree binds it."""

from dataclasses import dataclass
from functools import cached_property

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.negotiation.allocation import room_under
from poolwatch.core.negotiation.forecast import Forecast
from poolwatch.core.negotiation.groups import Group
from poolwatch.core.negotiation.standings import GroupStanding, group_standing
from poolwatch.core.text import plural

ROUNDS = "GROUP_QUOTA_MAX_ALLOCATION_ROUNDS"


@dataclass(frozen=True, eq=False)
class Position:
    """A group's, in the replay. It is the same for all the group's jobs."""

    forecast: Forecast
    group: Group

    @classmethod
    def of(cls, case: Case) -> "Position":
        return case.forecast.remember((cls, case.group), lambda: cls(case.forecast, case.group))

    def standing(self, group: Group | None = None) -> GroupStanding:
        return group_standing(self.forecast, group or self.group)

    @cached_property
    def usage(self) -> float:
        return self.forecast.opening.group_usage[self.group]

    @cached_property
    def limit(self) -> float:
        """The highest of the next cycle, before it is cut to an integer."""
        return max((grant.limit for grant in self.forecast.next.cycle.grants(self.group)), default=0)

    @cached_property
    def closed(self) -> bool:
        """No free slot can be had from the start."""
        return not self.group.autoregroup and int(self.limit) <= self.usage

    @cached_property
    def fills_up(self) -> bool:
        """It has room now, but the jobs that start first leave less than a slot's worth."""
        cycle = self.forecast.last.cycle
        limit = max((int(grant.limit) for grant in cycle.grants(self.group)), default=0)
        room = limit - self.forecast.last.closing.group_usage[self.group]
        return not self.group.autoregroup and (room <= 0 or room < self.forecast.model.supply.lightest)

    @cached_property
    def binding(self) -> Group:
        """The nearest node that refuses surplus and has less than a core to give, else the group itself."""
        model, market = (
            self.forecast.model,
            self.forecast.opening if self.closed else self.forecast.last.closing,
        )
        full = (each for each in self.group.path if room_under(each, model.quotas, market.group_usage) < 1)
        refusing = (each for each in self.group.path if not each.accepts_surplus)
        return next(full, None) or next(refusing, self.group)


def unit(case: Case, amount: float) -> str:
    cores = case.offers.now.column("slotweight").texts == ["Cpus"] and case.policy.slot_weight == "SlotWeight"
    return plural(amount, "core" if cores else "slot" if not case.policy.weighted else "weighted core")


def hoarders(case: Case) -> list[Group]:
    """The groups that are still allotted more than they take when the last round of allocation ends."""
    step = case.forecast.last
    allotted, usage = step.cycle.rounds[-1].allocations, step.closing.group_usage
    open_to_it = case.free and all(group.accepts_surplus for group in case.group.path if group.parent)
    others = (group for group in case.policy.tree if open_to_it and group is not case.group)
    return [group for group in others if allotted[group] - usage[group] >= case.weight]
