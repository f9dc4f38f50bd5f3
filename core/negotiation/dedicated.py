"""The dedicated scheduler's view of a parallel job: its slots, the nodes needed, and the queue ahead."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import compress
from operator import or_

from poolwatch.core.matching import bits
from poolwatch.core.matching.evaluation import holds
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.table import Table
from poolwatch.core.negotiation.model import Model
from poolwatch.core.negotiation.offers import amounts, of_slots, slots_where
from poolwatch.core.negotiation.requests import Request
from poolwatch.core.pool.expression import quote
from poolwatch.core.pool.jobs import Status, Universe


@dataclass(frozen=True, eq=False)
class Dedicated:
    model: Model
    procs: tuple[Request, ...]
    """They start together or not at all."""
    partial: bool = False
    """The cluster has other procs, which ask for another kind of node."""

    @classmethod
    def of(cls, model: Model, request: Request) -> "Dedicated":
        """The whole cluster or, if one kind of its nodes is harder to find, the procs of that kind."""
        job = request.job
        others = (each for each in _idle(model, job.schedd) if each.job.cluster == job.cluster)
        procs = (request, *(each for each in others if each.job.id != job.id))
        kinds = dict.fromkeys(each.profile for each in procs)
        parts = [cls(model, tuple(each for each in procs if each.profile is kind), True) for kind in kinds]
        short = [part for part in parts if part.within_reach < part.needed] if len(parts) > 1 else []
        return min(
            [cls(model, procs), *short], key=lambda view: (view.capacity >= view.needed, not view.partial)
        )

    @property
    def request(self) -> Request:
        return self.procs[0]

    def _for_any_proc(self, rows: Callable[[Request], int]) -> int:
        return reduce(or_, map(rows, self.procs))

    @cached_property
    def name(self) -> str:
        return self.request.job.ad.text("Scheduler") or f"DedicatedScheduler@{self.request.job.schedd}"

    @cached_property
    def slots(self) -> int:
        """Those that name it."""
        return slots_where(self.model.offers.now, f"MY.DedicatedScheduler == {quote(self.name)}")

    @cached_property
    def needed(self) -> int:
        return sum(proc.job.count * proc.job.ad.integer("MaxHosts", 1) for proc in self.procs)

    @cached_property
    def capacity(self) -> int:
        """The nodes that it could have if nothing else ran."""
        return self.nodes(self.model.offers.empty, self.willing)

    @property
    def confined(self) -> bool:
        """All its nodes must be in one ParallelSchedulingGroup."""
        return self.request.job.ad.flag("WantParallelSchedulingGroups")

    def nodes(self, table: Table, rows: int) -> int:
        """How many of the job's nodes these rows of `now` or `empty` hold at once."""
        if not self.confined:
            return self.nodes_anywhere(table, rows)
        groups = of_slots(table, "MY.ParallelSchedulingGroup")
        named = compress(groups.partition.members, groups.values)
        return max((self.nodes_anywhere(table, rows & members) for members in named), default=0)

    def nodes_anywhere(self, table: Table, rows: int) -> int:
        partitionable, sizes = self.model.offers.partitionable, [proc.profile.needs for proc in self.procs]

        def held_by(row: int) -> int:
            each = (min(amounts(table, name)[row] // need for name, need in size.items()) for size in sizes)
            return int(max(1, *each)) if partitionable >> row & 1 else 1

        return sum(map(held_by, bits.rows(rows)))

    @cached_property
    def counted(self) -> int:
        """The slots that the scheduler believes it can use: it tests the job's Requirements, never START."""
        return self.slots & self._for_any_proc(
            lambda proc: self.model.fit(proc).suited(self.model.offers.empty)
        )

    @cached_property
    def willing(self) -> int:
        offers = self.model.offers
        fitting = self._for_any_proc(lambda proc: self.model.fit(proc).empty)
        return self.slots & fitting & ~offers.offline & ~offers.draining

    @cached_property
    def _claims(self) -> int:
        return self.model.offers.claims_on(self.willing)

    @cached_property
    def _idle_claims(self) -> int:
        return self._claims & slots_where(self.model.offers.held, 'MY.Activity == "Idle"')

    @cached_property
    def waiting_claims(self) -> int:
        """Claimed, idle and large enough for a node: it holds these until it has enough."""

        def large_enough(proc: Request) -> int:
            sizes = (f"MY.{name} >= {need}" for name, need in proc.profile.needs.items())
            return slots_where(self.model.offers.held, " && ".join(sizes))

        return self._idle_claims & self._for_any_proc(large_enough)

    @cached_property
    def parallel_claims(self) -> int:
        running = slots_where(self.model.offers.held, f"MY.JobUniverse == {Universe.PARALLEL}")
        return (self._claims & running | self._idle_claims) & ~self.waiting_claims

    @cached_property
    def serial_claims(self) -> int:
        return self._claims & ~self.waiting_claims & ~self.parallel_claims

    @cached_property
    def outranked_claims(self) -> int:
        """Serial jobs that RANK evicts for it. It never asks for a part of a partitionable slot."""
        offers = self.model.offers
        higher = holds(offers.held, "MY.Rank > MY.CurrentRank", Side.SLOT, self.model.subject(self.request))
        return self.serial_claims & higher & ~offers.carved if self.model.policy.preempts else 0

    @cached_property
    def free_nodes(self) -> int:
        offers = self.model.offers
        fitting = self._for_any_proc(lambda proc: self.model.fit(proc).now)
        return self.nodes(offers.now, self.willing & offers.unclaimed & fitting)

    @cached_property
    def within_reach(self) -> int:
        """The nodes that it has, or can have in the next cycles."""
        evictable = self.outranked_claims & ~self.model.offers.retiring
        return self.waiting_claims.bit_count() + self.free_nodes + evictable.bit_count()

    @cached_property
    def ahead(self) -> list["Dedicated"]:
        """The earlier parallel clusters that it believes could run one day, and so waits for."""
        job = self.request.job
        earlier = {
            other.job.cluster: other
            for other in sorted(_idle(self.model, job.schedd), key=lambda each: each.order, reverse=True)
            if other.order < self.request.order and other.job.cluster != job.cluster
        }
        views = [Dedicated.of(self.model, other) for other in reversed(earlier.values())]
        return [view for view in views if view.needed <= view.nodes(self.model.offers.empty, view.counted)]

    @property
    def in_order(self) -> bool:
        return self.model.points[self.request.job.schedd].knobs.flag("DEDICATED_SCHEDULER_USE_FIFO", True)


def _idle(model: Model, schedd: str) -> list[Request]:
    wanted = (schedd, Universe.PARALLEL, Status.IDLE)
    return model.remember(
        wanted,
        lambda: [
            each for job, each in model.requests.items() if (job.schedd, job.universe, job.status) == wanted
        ],
    )
