"""Quota arithmetic, against figures that a real negotiator logged."""

import pytest

from poolwatch.core.negotiation.allocation import allocate, room_under
from poolwatch.core.negotiation.groups import Tree, quotas
from poolwatch.core.pool.knobs import Knobs
from poolwatch.core.pool.query import Reading


def tree_of(text):
    pairs = (line.split(" = ") for line in text.strip().splitlines())
    return Tree(Knobs({name.strip().lower(): value for name, value in pairs}, Reading()))


def by_name(amounts):
    return {group.name: amount for group, amount in amounts.items()}


def test_surplus_is_shared_from_the_bottom_up_and_a_refusing_parent_caps_it():
    tree = tree_of("""
        GROUP_NAMES = a a.x a.y b c
        GROUP_ACCEPT_SURPLUS = true
        GROUP_ACCEPT_SURPLUS_a = false
        GROUP_QUOTA_a = 40
        GROUP_QUOTA_DYNAMIC_a.x = 0.5
        GROUP_QUOTA_DYNAMIC_a.y = 0.25
        GROUP_QUOTA_DYNAMIC_b = 0.5
        GROUP_QUOTA_DYNAMIC_c = 0.25""")
    demand = {group: {"a.x": 50, "a.y": 4, "b": 60, "c": 20}.get(group.name, 0) for group in tree}
    usage = {group: group.name == "a.y" for group in tree}

    handed = quotas(tree.root, 100, oversubscribe=True)
    given = allocate(tree.root, handed, demand, whole=False)

    own = {group.name: quota.own for group, quota in handed.items()}
    assert own == {"<none>": 15, "a": 40, "a.x": 20, "a.y": 10, "b": 30, "c": 15}
    assert by_name(given) == pytest.approx({"<none>": 0, "a": 0, "a.x": 50, "a.y": 4, "b": 56, "c": 20})
    assert room_under(tree.by_name["a"], handed, usage) == 39


@pytest.mark.parametrize(("oversubscribe", "each"), [(True, 84), (False, 36)])
def test_static_quotas_shrink_to_the_pool_only_if_told_to(oversubscribe, each):
    tree = tree_of("GROUP_NAMES = a b\nGROUP_QUOTA_a = 84\nGROUP_QUOTA_b = 84")

    handed = quotas(tree.root, 72, oversubscribe)

    assert [handed[group].own for group in tree.root.children] == pytest.approx([each, each])


@pytest.mark.parametrize(
    ("submitter", "group"),
    [
        ("A.X.ann@example.org", "a.x"),
        ("a.unknown.ann@example.org", "a"),
        ("a@example.org", "<none>"),
        ("lost.y.ann@example.org", "<none>"),
    ],
)
def test_a_submitter_is_followed_down_the_tree_as_far_as_it_exists(submitter, group):
    assert tree_of("GROUP_NAMES = a a.x lost.y").group_of(submitter).name == group
