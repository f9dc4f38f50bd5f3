"""All that one negotiator's next cycle depends on."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from poolwatch.core.matching import bits
from poolwatch.core.matching.evaluation import holds
from poolwatch.core.matching.reach import Side, Subject
from poolwatch.core.matching.table import Table
from poolwatch.core.memory import Memory
from poolwatch.core.negotiation import bidders
from poolwatch.core.negotiation.access import AccessPoint
from poolwatch.core.negotiation.accounts import Account, Accounts
from poolwatch.core.negotiation.bidders import Backlog, Bidder, Key
from poolwatch.core.negotiation.groups import Group, Quota, quotas
from poolwatch.core.negotiation.offers import Fit, Offers, slots_where
from poolwatch.core.negotiation.policy import Policy
from poolwatch.core.negotiation.requests import Profile, Profiles, Request
from poolwatch.core.negotiation.supply import Supply
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.expression import Value, quote
from poolwatch.core.pool.jobs import JobSet
from poolwatch.core.pool.query import Reading, names

SUBMITTER_ATTRIBUTES = names("""SubmitterUserPrio SubmittorPrio SubmitterUserResourcesInUse SubmitterGroup
    SubmitterGroupQuota SubmitterGroupResourcesInUse SubmitterNegotiatingGroup SubmitterAutoregroup""")
HOLDER_ATTRIBUTES = names("""RemoteUserPrio RemoteUserResourcesInUse RemoteUserFloor RemoteGroup
    RemoteGroupQuota RemoteGroupResourcesInUse""")
"""No published ad has either set. The negotiator adds them to the job and to a claimed slot."""
SHUTDOWN_ATTRIBUTES = names("daemonshutdown daemonshutdownfast")


@dataclass(frozen=True, eq=False)
class Negotiator:
    ad: Ad
    """Its own if it answered, else the collector's. Empty if the pool has no negotiator."""
    reading: Reading
    policy: Policy
    accounts: Mapping[str, Account]

    @property
    def name(self) -> str:
        return self.ad.text("Name")

    @cached_property
    def credits_victims_at_once(self) -> bool:
        """23.9 lowers a victim's usage as it makes the match. 25.14 leaves that to the next cycle."""
        return (0,) < Daemon.of(self.ad).release < (24, 0)


@dataclass(frozen=True, eq=False)
class Model(Memory):
    """Make a changed one with `dataclasses.replace`. It shares all that was worked out from the rest."""

    negotiator: Negotiator
    offers: Offers
    points: Mapping[str, AccessPoint]
    profiles: Profiles
    requests: Mapping[JobSet, Request]
    backlogs: Mapping[Key, Backlog]
    slot_attributes: frozenset[str]
    """Those beyond the usual that some expression reads."""
    vacated: int = 0
    """The slots to take for empty."""
    _fitting: dict[Request, int] = field(default_factory=dict, init=False)
    _subjects: dict[tuple[Profile, str], Subject] = field(default_factory=dict, init=False)

    @cached_property
    def policy(self) -> Policy:
        return self.negotiator.policy

    @cached_property
    def accounts(self) -> Accounts:
        return Accounts(self.negotiator.accounts, self.policy)

    @cached_property
    def supply(self) -> Supply:
        return Supply.of(self.offers, self.policy)

    @cached_property
    def expiring(self) -> int:
        """The slots that the negotiator expects to shut down. It moves CurrentTime on, but not time()."""
        table, rows = self.offers.now, 0
        then = str(int(table.now + self.policy.shutdown_notice))
        for column in map(table.column, SHUTDOWN_ATTRIBUTES) if self.policy.shutdown_notice else ():
            for text in column.expressions:
                rows |= column.equal_to(text) & slots_where(
                    table, re.sub(r"(?i)\b(my\.)?currenttime\b", then, text)
                )
        return rows

    @cached_property
    def considered(self) -> int:
        """The slots that take part in a cycle."""
        return self.supply.visible & ~self.expiring

    @cached_property
    def bidders(self) -> list[Bidder]:
        return bidders.bidders(self.backlogs.values(), self.points, self.policy)

    @cached_property
    def quotas(self) -> dict[Group, Quota]:
        return quotas(self.policy.tree.root, self.supply.size_for_groups, self.policy.oversubscribes)

    def own_quota(self, group: Group) -> float:
        """As policy expressions see it. Under autoregroup the root has the whole pool."""
        whole = group.parent is None and self.policy.tree.autoregroup
        return self.supply.size_for_groups if whole else self.quotas[group].own

    @cached_property
    def demand(self) -> Mapping[Group, float]:
        return self.by_group([(bidder.name, bidder.demand) for bidder in self.bidders])

    @cached_property
    def group_usage(self) -> Mapping[Group, float]:
        return self.by_group(list(self.supply.usage.items()))

    def by_group(self, amounts: list[tuple[str, float]]) -> dict[Group, float]:
        totals = defaultdict(float, dict.fromkeys(self.policy.tree, 0.0))
        for name, amount in amounts:
            totals[self.policy.tree.group_of(name)] += amount
        return dict(totals)

    def request(self, job: JobSet) -> Request:
        """Of any job, whether or not it is among those waiting."""
        known = self.requests.get(job)
        return known or Request(job, self.profiles.of_edited(job.ad, self.points[job.schedd].veto(job)))

    def submitter_values(
        self, name: str, usage: Mapping[str, float], group_usage: Mapping[Group, float], turn_of: Group
    ) -> dict[str, str]:
        """What the negotiator adds to a submitter's jobs."""
        tree, priority = self.policy.tree, self.accounts[name].priority
        values: dict[str, Value] = {
            "submitteruserprio": priority,
            "submittorprio": priority,
            "submitteruserresourcesinuse": float(usage.get(name, 0)),
            "submitternegotiatinggroup": turn_of.name,
            "submitterautoregroup": tree.autoregroup and turn_of is tree.root,
        }
        if tree:
            group = tree.group_of(name)
            values["submittergroup"] = group.name
            values["submittergroupquota"] = float(self.own_quota(group))
            values["submittergroupresourcesinuse"] = float(group_usage[group])
        return {attribute: quote(value) for attribute, value in values.items()}

    @cached_property
    def _requirements_read_submitters(self) -> bool:
        return not self.profiles.names.isdisjoint(map(str.lower, SUBMITTER_ATTRIBUTES))

    def subject(self, request: Request) -> Subject:
        if not self._requirements_read_submitters:
            return request.profile.subject
        key = request.profile, (name := request.job.submitter)
        if key not in self._subjects:
            group = self.policy.tree.group_of(name)
            values = self.submitter_values(name, self.supply.usage, self.group_usage, group)
            self._subjects[key] = request.profile.subject.with_values(values)
        return self._subjects[key]

    def fit(self, request: Request) -> Fit:
        return self.offers.fit(self.subject(request))

    @cached_property
    def won(self) -> dict[Request, list[int]]:
        """The claims that jobs are matched to and waiting for. Slots do not say which job: take the first."""
        found: dict[Request, list[int]] = {}
        left = dict(self.offers.won)
        for request in (each for bidder in self.bidders if bidder.name in left for each in bidder.requests):
            name = request.job.submitter
            fitting = left[name] & self.offers.claims_on(self.fit(request).empty)
            if claims := list(bits.rows(fitting))[: request.job.count]:
                found[request] = claims
                left[name] &= ~bits.from_rows(claims, self.offers.held.size)
        return found

    def permitted(self, request: Request, table: Table) -> int:
        """The rows on which the schedd's start policy lets the job be matched."""
        veto = request.profile.veto
        return holds(table, veto, Side.JOB, self.subject(request)) if veto else table.everything

    def fitting(self, request: Request) -> int:
        """The slots that the job could be matched to as they are."""
        if request not in self._fitting:
            self._fitting[request] = self._allowed(request, self.fit(request).now, self.offers.now)
        return self._fitting[request]

    def fitting_when_empty(self, request: Request) -> int:
        return self._allowed(request, self.fit(request).empty & ~self.offers.draining, self.offers.empty)

    def _allowed(self, request: Request, rows: int, table: Table) -> int:
        return rows and rows & self.permitted(request, table) & self.open_to(request.job.schedd)

    def open_to(self, schedd: str) -> int:
        """All slots but the partitionable ones that another schedd has claimed whole."""
        now = self.offers.now
        if now.column("remotescheddname").missing:
            return now.everything
        return now.everything & ~slots_where(
            now, f"MY.PartitionableSlot && MY.RemoteScheddName != {quote(schedd)}"
        )
