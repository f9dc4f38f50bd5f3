"""Ads for thousands of busy machines, each a variation on a real startd's own."""

import random
from collections.abc import Iterator

from benchmarks.shapes import DOMAIN, DYNAMIC_SLOTS_PER_MACHINE, GROUPS, Shape

Ad = dict[str, object]
"""Each value is the text of an expression."""

CORES = 64
START = "NodeHealthy && (TARGET.MaxRuntime ?: 0) <= LongestJob"


def machine(shape: Shape, number: int, partitionable: Ad, dynamic: Ad) -> Iterator[Ad]:
    """One partitionable slot and its dynamic slots. One machine in five has cores left."""
    chance = random.Random(number)
    host = f"node{number:05}.{DOMAIN}"
    memory = chance.choice((128, 256, 512)) * 1024 - number * shape.irregular
    disk = 900_000_000 - 1_000 * number * shape.irregular
    shared = {
        "Machine": f'"{host}"',
        "OpSysAndVer": chance.choice(('"AlmaLinux9"', '"AlmaLinux9"', '"Ubuntu24"')),
        "Site": (site := chance.choice(('"north"', '"east"', '"south"'))),
        "HasCvmfs": chance.random() < 0.9,
        "HasInfiniband": site == '"north"',
        "NodeHealthy": chance.random() < 0.98,
        "LongestJob": chance.choice((24, 72, 72)) * 3600,
        "KFlops": 1_500_000,
        "Start": _long_start(chance) if shape.irregular else START,
        "TotalCpus": CORES,
        "TotalMemory": memory,
        "TotalDisk": disk,
    }
    widths = [4] * DYNAMIC_SLOTS_PER_MACHINE if number % 5 == 4 else [8] * 7 + [4] * 2
    claims = [_claim(shape, host, index, cores, chance) for index, cores in enumerate(widths, 1)]
    yield from (dynamic | shared | claim for claim in claims)
    totals = {"Cpus": CORES, "Memory": memory, "Disk": disk}
    children = ("Name", "Cpus", "Memory", "Disk", "AccountingGroup", "RemoteUser", "RemoteOwner")
    yield (
        partitionable
        | shared
        | {"Name": f'"slot1@{host}"', "NumDynamicSlots": len(claims)}
        | {f"TotalSlot{name}": total for name, total in totals.items()}
        | {name: total - sum(claim[name] for claim in claims) for name, total in totals.items()}
        | {f"Child{name}": "{" + ",".join(str(claim[name]) for claim in claims) + "}" for name in children}
    )


def _claim(shape: Shape, host: str, index: int, cores: int, chance: random.Random) -> Ad:
    group, user = shape.submitter(chance.randrange(shape.submitters))
    resources = {"Cpus": cores, "Memory": cores * 1_500, "Disk": 10_000_000}
    return {
        "Name": f'"slot1_{index}@{host}"',
        "DSlotId": index,
        "AccountingGroup": f'"{group}.{user}@{DOMAIN}"',
        "RemoteUser": f'"{user}@{DOMAIN}"',
        "RemoteOwner": f'"{user}@{DOMAIN}"',
        "GlobalJobId": f'"elsewhere.{DOMAIN}#{chance.randrange(10**7)}.0#0"',
        **resources,
        **{f"TotalSlot{name}": amount for name, amount in resources.items()},
    }


def _long_start(chance: random.Random) -> str:
    """Sixty terms, in one of twenty variants."""
    variant = random.Random(chance.randrange(20))
    welcome = " || ".join(f'TARGET.AcctGroup =?= "{group}"' for group in variant.sample(GROUPS, 18))
    banned = " && ".join(f'TARGET.Owner =!= "former{variant.randrange(1000)}"' for _ in range(40))
    return f"{START} && ({welcome}) && {banned}"
