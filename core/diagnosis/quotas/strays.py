"""Settings for a group that does not exist, which the negotiator ignores in silence."""

import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from poolwatch.core.negotiation.groups import Group
from poolwatch.core.negotiation.policy import Policy

_GROUP_KNOB = re.compile(r"group_(?:quota_dynamic|quota|accept_surplus|autoregroup)_(.+)")
_NOT_GROUPS = ("max_allocation_rounds", "round_robin_rate")


class Stray(NamedTuple):
    text: str
    near: Group | None


def strays(policy: Policy) -> Iterator[Stray]:
    groups = policy.tree.by_name
    known = {*groups, *map(str.lower, policy.tree.orphans), *_NOT_GROUPS}
    for knob in sorted(policy.knobs.values):
        if (match := _GROUP_KNOB.fullmatch(knob)) and match[1] not in known:
            name = match[1]
            lacking_its_parent = [each for each in groups if each.endswith(f".{name}")]
            near = [*lacking_its_parent, *difflib.get_close_matches(name, groups, 1, 0.8)]
            text = f"{knob.removesuffix(name).upper()}{name} has no effect, since GROUP_NAMES lacks {name}"
            yield Stray(text, groups[near[0]] if near else None)
