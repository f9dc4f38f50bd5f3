"""The tree of accounting groups, and the quota that each is handed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from poolwatch.core.pool.knobs import Knobs

ROOT = "<none>"


@dataclass(frozen=True, eq=False)
class Group:
    name: str
    parent: "Group | None" = None
    configured: float | None = None
    static: bool = False
    accepts_surplus: bool = True
    autoregroup: bool = False
    children: list["Group"] = field(default_factory=list)

    @cached_property
    def path(self) -> list["Group"]:
        """Itself, then its ancestors up to the root."""
        return [self, *self.parent.path] if self.parent else [self]

    @cached_property
    def subtree(self) -> list["Group"]:
        return [self, *(group for child in self.children for group in child.subtree)]

    @property
    def quota_knob(self) -> str:
        dynamic = self.configured is not None and not self.static
        return f"GROUP_QUOTA_DYNAMIC_{self.name}" if dynamic else f"GROUP_QUOTA_{self.name}"

    @property
    def surplus_knob(self) -> str:
        return f"GROUP_ACCEPT_SURPLUS_{self.name}"


class Tree:
    def __init__(self, knobs: Knobs) -> None:
        self.root = Group(ROOT)
        self.by_name = {ROOT: self.root}
        """By lower-case name."""
        self._assigned: dict[str, Group] = {}
        self.orphans: list[str] = []
        """Listed in GROUP_NAMES without their parent, so that the negotiator ignores them."""
        for name in sorted(knobs.words("GROUP_NAMES"), key=str.lower):
            parent = self.by_name.get(name.lower().rpartition(".")[0] or ROOT)
            if parent is None:
                self.orphans.append(name)
            elif name.lower() not in self.by_name:
                self.by_name[name.lower()] = group = _configured(name, parent, knobs)
                parent.children.append(group)
        self.autoregroup = knobs.flag("GROUP_AUTOREGROUP", False) or any(g.autoregroup for g in self)
        self.any_surplus = knobs.flag("GROUP_ACCEPT_SURPLUS", False) or any(
            group.accepts_surplus for group in self if group.parent
        )

    def __iter__(self) -> Iterator[Group]:
        return iter(self.root.subtree)

    def __bool__(self) -> bool:
        return bool(self.root.children)

    def group_of(self, submitter: str) -> Group:
        """Drop the domain and the user, then follow the rest down the tree as far as it exists."""
        if submitter not in self._assigned:
            name = submitter.lower().rpartition("@")[0].rpartition(".")[0]
            while name and name not in self.by_name:
                name = name.rpartition(".")[0]
            self._assigned[submitter] = self.by_name.get(name, self.root)
        return self._assigned[submitter]


def _configured(name: str, parent: Group, knobs: Knobs) -> Group:
    static, dynamic = knobs.number(f"GROUP_QUOTA_{name}", -1), knobs.number(f"GROUP_QUOTA_DYNAMIC_{name}", -1)
    return Group(
        name,
        parent,
        configured=next((quota for quota in (static, dynamic) if quota >= 0), None),
        static=static >= 0,
        accepts_surplus=knobs.flag(f"GROUP_ACCEPT_SURPLUS_{name}", knobs.flag("GROUP_ACCEPT_SURPLUS", False)),
        autoregroup=knobs.flag(f"GROUP_AUTOREGROUP_{name}", knobs.flag("GROUP_AUTOREGROUP", False)),
    )


class Quota(NamedTuple):
    own: float
    """For the group's own submitters: the negotiator's EffectiveQuota."""
    subtree: float


def quotas(group: Group, handed: float, oversubscribe: bool) -> dict[Group, Quota]:
    """Hand a quota down the tree: static children first, then fractions of what is left."""
    if handed <= 0:
        return dict.fromkeys(group.subtree, Quota(0, 0))
    static = sum(child.configured or 0 for child in group.children if child.static)
    fractions = sum(child.configured or 0 for child in group.children if not child.static)
    for_static = static if oversubscribe else min(static, handed)
    scales = {True: for_static / (static or 1), False: max(0, handed - for_static) / max(1, fractions)}
    shares = {child: (child.configured or 0) * scales[child.static] for child in group.children}
    own = handed if oversubscribe and group.parent else max(0, handed - sum(shares.values()))
    found = {group: Quota(own, handed)}
    for child, share in shares.items():
        found |= quotas(child, share, oversubscribe)
    return found
