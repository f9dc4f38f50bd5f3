"""Seeded random routing tables and jobs, with the mistakes that administrators make."""

from random import Random

SENTINEL = "0last"
"""A route that only a batch's last job takes. No other route's error can hide it, since it sorts first."""

_NAMES = ["astro", "Bio", "cms", "dune", "Local_Slurm", "gpu", "long", "zeta", "a1", "B2"]
_PROJECTS = ['"astro"', '"Astro"', '"bio"', '"cms.prod"', '"uscms"', "7", 'strcat("bi", "o")']
_ATTRIBUTES = {
    "Project": _PROJECTS,
    "Cores": ["1", "2", "8", "8.5", '"8"', "RequestMemory / 1000"],
    "Urgent": ["true", "false", "1", "0", '"yes"'],
    "RequestMemory": ["100", "2000", "4000", "6000"],
    "Sites": ['"a,b"', '"b"', '""'],
}


def random_jobs(random: Random, count: int, choices: dict[str, list[str]] = _ATTRIBUTES) -> list[str]:
    """Submit commands that give each of so many jobs one of the values for each attribute, or none."""
    lines = []
    for name, values in choices.items():
        lines += [f"v_{name}_{job} = {random.choice([*values, 'undefined'])}" for job in range(count)]
        lines.append(f"MY.{name} = $(v_{name}_$(Process))")
    return lines


def random_config(random: Random, reads_old_syntax: bool) -> str:
    names = random.sample(_NAMES, random.randint(1, 7))
    old = {name for name in names if random.random() < random.choice([0, 0.3, 1])}
    constraint = random.choice(["", "", "TARGET.RequestMemory < 5000", "Urgent isnt false"])
    lines = [
        "SMALL = 0",
        "JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES = true",
        f"JOB_ROUTER_SOURCE_JOB_CONSTRAINT = {constraint and f'TARGET.IsLast =?= true || ({constraint})'}",
        f"JOB_ROUTER_DEFAULTS = [ TargetUniverse = 5; {random.choice(['', '', '', 'MaxJobs = 0;'])} ]",
    ]
    entries = [_old_route(random, name) for name in names if name in old]
    if reads_old_syntax and random.random() < 0.4:
        entries += [_old_route(random, name) for name in names if name not in old]
        entries.append(f'[ Name = "{SENTINEL}"; Requirements = TARGET.IsLast =?= true; MaxJobs = 9; ]')
    else:
        listed = [name for name in names if random.random() < 0.9] + ["nowhere"] * (random.random() < 0.2)
        lines.append(f"JOB_ROUTER_ROUTE_NAMES = {' '.join([SENTINEL, *listed])}")
        lines.append(
            _block(f"JOB_ROUTER_ROUTE_{SENTINEL}", ["UNIVERSE vanilla", "REQUIREMENTS IsLast =?= true"])
        )
        lines += [_block(f"JOB_ROUTER_ROUTE_{name}", _route(random)) for name in names if name not in old]
    return "\n".join([*lines, _block("JOB_ROUTER_ENTRIES", entries), ""])


def _block(knob: str, lines: list[str]) -> str:
    return "\n".join([f"{knob} @=end", *lines, "@end"]) if lines else ""


def _route(random: Random) -> list[str]:
    requirements = _expression(random, random.choice(["", "", "", "", "", "TARGET.", "MY."]))
    statement = random.choices(
        [
            f"REQUIREMENTS {requirements}",
            f"  requirements   {requirements} && \\\n true",
            f"REQUIREMENTS false\nREQUIREMENTS {requirements}",
            f"Requirements = {requirements}",
            f"REQUIREMENTS {requirements} && Cores > $(SMALL)",
            f"REQUIREMENTS {requirements} &&",
            f"REQUIREMENTS {requirements}\nSETT Colour 1",
            f"REQUIREMENTS {requirements}\nTRANSFORM\nREQUIREMENTS false",
        ],
        [20, 2, 2, 1, 1, 1, 1, 1],
    )[0]
    limit = random.choices(
        [
            "# no limit",
            "MaxJobs = 0",
            "maxjobs = -1",
            "MaxIdleJobs = $(SMALL)",
            "n = 0\nMaxJobs = $(n)",
            "MaxIdleJobs = -1",
        ],
        [12, 1, 1, 1, 1, 2],
    )[0]
    return [random.choice(["UNIVERSE vanilla", "TargetUniverse = 5"]), limit, 'SET Colour "red"', statement]


def _old_route(random: Random, name: str) -> str:
    requirements = _expression(random, random.choice(["TARGET.", "target.", ""]))
    if random.random() < 0.2:
        requirements += " && TARGET.RequestMemory <= Most"
    limit = random.choice(["", "", "MaxJobs = 99;", "MaxJobs = 99;", "MaxIdleJobs = 0;"])
    return f'[ Name = "{name}"; Most = 4000; Requirements = {requirements}; {limit} set_Colour = "red"; ]'


def _expression(random: Random, scope: str, depth: int = 2) -> str:
    if depth and random.random() < 0.5:
        left, right = (_expression(random, scope, depth - 1) for _ in range(2))
        return random.choice([f"{left} && {right}", f"({left} || {right})", f"!({left})"])
    return random.choice(
        [
            f"{scope}Project {random.choice(['=?=', '=?=', '==', '=!='])} {random.choice(_PROJECTS)}",
            f'regexp("{random.choice(["^cms", "cms", "o$"])}", {scope}Project)',
            f"{scope}Cores {random.choice(['<', '>=', 'is'])} {random.choice([2, 8])}",
            f"{scope}RequestMemory {random.choice(['<=', '>'])} {random.choice([2000, 4000])}",
            f"{scope}Urgent",
            f"({scope}Urgent ?: false)",
            f'stringListMember("b", {scope}Sites)',
            f"isUndefined({scope}Sites)",
        ]
    )
