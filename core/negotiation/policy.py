"""A negotiator's settings, with the defaults that it does not list."""

from dataclasses import dataclass
from functools import cached_property

from poolwatch.core.negotiation.groups import ROOT, Tree
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import is_true, literal
from poolwatch.core.pool.knobs import Knobs
from poolwatch.core.pool.query import Reading

EXPRESSION_KNOBS = (
    "PREEMPTION_REQUIREMENTS",
    "PREEMPTION_RANK",
    "NEGOTIATOR_PRE_JOB_RANK",
    "NEGOTIATOR_POST_JOB_RANK",
    "NEGOTIATOR_SLOT_CONSTRAINT",
    "NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT",
    "SLOT_WEIGHT",
)


@dataclass(frozen=True, eq=False)
class Policy:
    knobs: Knobs

    @property
    def known(self) -> bool:
        """False if the negotiator would not say, so that all but the groups are defaults."""
        return not self.knobs.reading.absent

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.knobs)

    @cached_property
    def preempts(self) -> bool:
        return self.knobs.flag("NEGOTIATOR_CONSIDER_PREEMPTION", True)

    @cached_property
    def preempts_early(self) -> bool:
        return self.knobs.flag("NEGOTIATOR_CONSIDER_EARLY_PREEMPTION", False)

    @cached_property
    def joins_victims(self) -> bool:
        return self.knobs.flag("ALLOW_PSLOT_PREEMPTION", False)

    @cached_property
    def preemption_requirements(self) -> str:
        """Set to nothing, it permits every eviction."""
        return self.knobs.text("PREEMPTION_REQUIREMENTS", "true" if self.known else "false")

    @cached_property
    def never_evicts(self) -> bool:
        """The requirements are a plain false, as they are by default."""
        value = literal(self.preemption_requirements)
        return value is not None and not is_true(value)

    @cached_property
    def weighted(self) -> bool:
        return self.knobs.flag("NEGOTIATOR_USE_SLOT_WEIGHTS", True)

    @cached_property
    def slot_weight(self) -> str:
        if not self.weighted:
            return "1"
        forced = self.knobs.flag("FORCE_NEGOTIATOR_SLOT_WEIGHT", False)
        return self.knobs.text("SLOT_WEIGHT", "Cpus") if forced else "SlotWeight"

    @cached_property
    def oversubscribes(self) -> bool:
        return self.knobs.flag("NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION", True)

    @cached_property
    def strict(self) -> bool:
        return self.knobs.flag("NEGOTIATOR_STRICT_ENFORCE_QUOTA", True)

    @cached_property
    def ignores_priorities(self) -> bool:
        return self.knobs.flag("NEGOTIATOR_IGNORE_USER_PRIORITIES", False)

    @cached_property
    def no_time_for(self) -> list[str]:
        """The time limits that are set to 0."""
        kinds = ("SUBMITTER", "SCHEDD", "PIESPIN", "CYCLE")
        return [kind for kind in kinds if self.knobs.number(f"NEGOTIATOR_MAX_TIME_PER_{kind}", 1) <= 0]

    @cached_property
    def group_order(self) -> str:
        by_use = (
            f'AccountingGroup == "{ROOT}" ? 3e38 : GroupQuota > 0 ? GroupResourcesInUse / GroupQuota : 2e38'
        )
        return self.knobs.text("GROUP_SORT_EXPR", by_use)

    @property
    def shutdown_notice(self) -> float:
        """Slots that will shut down within so many seconds are left out of a cycle."""
        return max(0, self.knobs.number("NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD", 0))

    def constraint(self, kind: str) -> str:
        """`kind` is SLOT, SLOT_POOLSIZE, JOB or SUBMITTER."""
        return self.knobs.text(f"NEGOTIATOR_{kind}_CONSTRAINT", "true")


def published_knobs(accounts: list[Ad], reading: Reading) -> Knobs:
    """The group tree as the collector's accounting ads show it, for a negotiator that will not say."""
    groups = [ad for ad in accounts if ad.flag("IsAccountingGroup") and ad.text("Name") != ROOT]
    values = {"group_names": " ".join(ad.text("Name") for ad in groups)}
    for ad in groups:
        name, policy = ad.text("Name").lower(), ad.text("SurplusPolicy")
        values[f"group_quota_{name}"] = repr(ad.number("SubtreeQuota"))
        values[f"group_accept_surplus_{name}"] = str(policy == "byquota")
        values[f"group_autoregroup_{name}"] = str(policy == "regroup")
    return Knobs(values, reading)
