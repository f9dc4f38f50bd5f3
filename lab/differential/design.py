"""A random pool: its slots, its policy, the jobs that run, and the jobs that then arrive."""

from dataclasses import dataclass
from random import Random

_POLICIES = (
    "true",
    "RemoteUserPrio > SubmitterUserPrio * 1.2",
    "SubmitterGroupResourcesInUse < SubmitterGroupQuota && RemoteGroupResourcesInUse > RemoteGroupQuota",
    "(SubmitterGroupResourcesInUse < SubmitterGroupQuota && RemoteGroupResourcesInUse > RemoteGroupQuota)"
    " || (SubmitterGroup =?= RemoteGroup && RemoteUserPrio > SubmitterUserPrio)",
    "RemoteUserResourcesInUse > SubmitterUserResourcesInUse + 2",
)
_TREES = (
    (),
    ("a", "b"),
    ("a", "b", "c"),
    ("a", "a.x", "a.y", "b"),
    ("a", "a.x", "a.y", "b", "b.x", "c"),
    ("a", "a.x", "a.x.p", "a.x.q", "a.y", "b"),
)
_USERS = ("ann", "bob", "carol", "dave", "erin", "frank")

Batch = dict[str, object]
"""Submit commands, with `count`."""


@dataclass(frozen=True)
class Design:
    machine: list[str]
    policy: list[str]
    accounts: list[list[str]]
    """Arguments for condor_userprio."""
    running: list[Batch]
    arriving: list[Batch]


def design(seed: int) -> Design:
    dice = Random(seed)
    machine, cores = _machine(dice)
    groups = dice.choice(_TREES)
    users = _USERS[: dice.randint(2, len(_USERS))]
    submitters = [f"{dice.choice([*groups, *groups, ''])}.{user}".lstrip(".") for user in users]
    factors = dice.sample(range(1000, 9000, 250), len(submitters))
    accounts = []
    for name, factor in zip(submitters, factors, strict=True):
        accounts.append(["-setfactor", f"{name}@lab.test", str(factor)])
        if dice.random() < 0.3:
            accounts.append(
                [dice.choice(["-setceiling", "-setfloor"]), f"{name}@lab.test", str(dice.randint(1, 6))]
            )
    running = [_batch(dice, submitters, n) for n in range(dice.choice([0, 1, 1, 2, 3, 4]))]
    arriving = [_batch(dice, submitters, 10 + n) for n in range(dice.randint(3, 8))]
    return Design(machine, _policy(dice, groups, cores), accounts, running, arriving)


def _machine(dice: Random) -> tuple[list[str], int]:
    """No two slots have the same memory, since the negotiator breaks ties in an order of its own."""
    partitionable = dice.choice([0, 0.5, 1])
    kinds = [dice.random() < partitionable for _ in range(dice.randint(3, 10 - int(6 * partitionable)))]
    sizes = [dice.choice([4, 6, 8]) if divisible else dice.choice([1, 1, 2, 4]) for divisible in kinds]
    lines = [f"NUM_CPUS = {sum(sizes)}", "MEMORY = 200000"]
    for n, (divisible, size) in enumerate(zip(kinds, sizes, strict=True), 1):
        lines += [
            f"SLOT_TYPE_{n} = cpus={size}, memory={2048 * size + 8 * n}, disk=5%, swap=5%",
            f"SLOT_TYPE_{n}_PARTITIONABLE = {divisible}",
            f"NUM_SLOTS_TYPE_{n} = 1",
        ]
    if dice.random() < 0.25:
        lines.append("RANK = TARGET.Favoured =?= true")
    if dice.random() < 0.25:
        lines.append("START = SlotID != 2 || TARGET.RequestCpus > 1")
    if dice.random() < 0.15:
        lines.append("MAXJOBRETIREMENTTIME = SlotID == 1 ? 3600 : 0")
    return lines, sum(sizes)


def _policy(dice: Random, groups: tuple[str, ...], cores: int) -> list[str]:
    lines = [f"GROUP_NAMES = {' '.join(groups)}", f"LICENCE_LIMIT = {dice.randint(1, 5)}"]
    for name in groups:
        if dice.random() < 0.5:
            lines.append(f"GROUP_QUOTA_{name} = {dice.randint(0, cores * 2 // 3)}")
        else:
            lines.append(f"GROUP_QUOTA_DYNAMIC_{name} = {dice.randint(3, 70) / 100}")
        lines.append(f"GROUP_ACCEPT_SURPLUS_{name} = {dice.random() < 0.55}")
        lines.append(f"GROUP_AUTOREGROUP_{name} = {dice.random() < 0.08}")
    lines.append(f"PREEMPTION_REQUIREMENTS = {dice.choice(_POLICIES) if dice.random() < 0.6 else 'false'}")
    chances = {
        "NEGOTIATOR_CONSIDER_PREEMPTION": 0.8,
        "ALLOW_PSLOT_PREEMPTION": 0.4,
        "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": 0.6,
        "NEGOTIATOR_STRICT_ENFORCE_QUOTA": 0.85,
        "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION": 0.15,
    }
    lines += [f"{knob} = {dice.random() < chance}" for knob, chance in chances.items()]
    if dice.random() < 0.1:
        lines.append("GROUP_QUOTA_ROUND_ROBIN_RATE = 2")
    return lines


def _batch(dice: Random, submitters: list[str], serial: int) -> Batch:
    group, _, user = dice.choice(submitters).rpartition(".")
    batch: Batch = {
        "count": dice.randint(1, 6),
        "accounting_group_user": user,
        "request_cpus": dice.choice([1, 1, 1, 2, 2, 4]),
        # Each batch is an autocluster of its own, so that the log names it in its matches.
        "request_memory": dice.choice([128, 1024, 1024, 3072]) + 128 * serial * (serial < 10),
        "request_disk": 1000 + serial,
        "priority": dice.choice([0, 0, 1]),
        "My.Favoured": dice.random() < 0.3,
    }
    if group:
        batch["accounting_group"] = group
    if dice.random() < 0.2:
        batch["concurrency_limits"] = dice.choice(["licence", "licence:2"])
    return batch
