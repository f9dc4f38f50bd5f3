"""One set of like jobs in one negotiator's pool: the evidence that every cause is judged on."""

from functools import cached_property

from poolwatch.core.matching import bits
from poolwatch.core.matching.reach import Side, Subject
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.negotiation.access import AccessPoint
from poolwatch.core.negotiation.forecast import Forecast, Start
from poolwatch.core.negotiation.groups import Group
from poolwatch.core.negotiation.offers import Fit
from poolwatch.core.negotiation.requests import Request, needs_a_slot
from poolwatch.core.pool.jobs import JobSet
from poolwatch.core.pool.snapshot import Snapshot

UNSUBMITTED = "new"
"""The id of a job that is only being considered."""


class Case:
    """The sets of slots are rows of `offers.slots`, each within the one before."""

    def __init__(
        self,
        snapshot: Snapshot,
        forecast: Forecast,
        job: JobSet,
        *,
        place: int = 0,
        job_id: str = "",
        origin: "Case | None" = None,
    ) -> None:
        self.snapshot = snapshot
        self.forecast = forecast
        self.job = job
        self.place = place
        """How many of the like jobs come before the one that was asked about."""
        self.id = job_id or job.id
        self.key = f"{job.schedd}#{self.id}"
        self.origin = origin
        """The case as it really is, if this one tries a change."""
        self.ad = job.ad
        self.model = forecast.model
        self.offers = self.model.offers
        self.policy = self.model.policy
        self.point: AccessPoint = self.model.points[job.schedd]

    @cached_property
    def request(self) -> Request:
        return self.model.request(self.job)

    @property
    def problem(self) -> str:
        return self.request.profile.problem if needs_a_slot(self.job) else ""

    @cached_property
    def subject(self) -> Subject:
        return self.model.subject(self.request)

    @cached_property
    def fit(self) -> Fit:
        return self.model.fit(self.request)

    @cached_property
    def group(self) -> Group:
        return self.policy.tree.group_of(self.job.submitter)

    @cached_property
    def since(self) -> float:
        return self.ad.number("EnteredCurrentStatus", self.snapshot.now)

    @cached_property
    def able(self) -> int:
        """Where the job and the slot accept each other, now or once it is empty."""
        return self.fit.empty | self.fit.now

    @property
    def fits_nowhere(self) -> bool:
        """The pool has slots, and none would do."""
        return not self.able and bool(self.offers.slots)

    @cached_property
    def working(self) -> int:
        return self.able & ~self.offers.offline & ~self.offers.draining

    @cached_property
    def usable(self) -> int:
        """Neither the negotiator nor the schedd rules them out."""
        return self.working & self.model.considered & self.model.permitted(self.request, self.offers.empty)

    @cached_property
    def free(self) -> int:
        """With room for the job now."""
        room = self.fit.now & self.offers.unclaimed | self.model.vacated
        return self.usable & room & self.model.open_to(self.job.schedd)

    def kept_from(self, rows: int) -> int:
        """Those of these ruled-out slots that matter: all, if no other would do, or else those with room."""
        rows &= self.working
        if not self.usable:
            return rows if rows == self.working else 0
        return rows & self.fit.now & self.offers.unclaimed if rows and not self.free and not self.start else 0

    @cached_property
    def won(self) -> int:
        """The claim that it is matched to, if it waits for another job to leave. A set of one."""
        claims = self.model.won.get(self.request, ())
        return 1 << claims[self.place] if self.place < len(claims) else 0

    @cached_property
    def start(self) -> Start | None:
        """When the replay starts it, were nothing at an earlier gate in its way."""
        return self.forecast.start_of(self.request, self.place) if self.usable else None

    @cached_property
    def waits(self) -> bool:
        """There are slots that it could use, and the replay gives it none."""
        return bool(self.usable) and self.start is None

    @cached_property
    def weight(self) -> float:
        """What one such job adds to its submitter's usage."""
        row = bits.first(self.free or self.usable)
        if row < 0:
            return self.request.profile.needs["Cpus"]
        if self.offers.partitionable >> row & 1:
            return self.model.supply.weight_of_cores(row, self.request.profile.needs["Cpus"])
        return self.model.supply.empty_weights[row]

    def fit_if_asking(self, resource: str, request: int) -> Fit:
        return self.offers.fit(self.subject.with_values({f"request{resource.lower()}": str(request)}))

    def slot_clause(self, text: str, among: int) -> Clause:
        """An expression of the slots, as they would be when empty."""
        return Clause.of(self.offers.empty, text, Side.SLOT, self.subject, among)
