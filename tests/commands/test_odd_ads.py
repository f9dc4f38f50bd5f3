"""Every command, on the demo's real ads with attributes missing, wrongly typed or hostile."""

import json
import random

import pytest
from msgspec.structs import replace

from poolwatch.core.pool import capture
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import quote
from poolwatch.core.pool.pool import DEMO
from poolwatch.core.pool.snapshot import Snapshot

ODD_VALUES = [
    *("undefined", "error", "true", "0", "-1", "2.5", "1e308", "9223372036854775807", 'real("NaN")'),
    *("{1, 2}", "[a = 1]", "Cpus + Memory", '""', '"12"', quote("[/b]界\x1b[2J\u202e\udcff\n(*")),
]
COMMANDS = [
    *("schedds", "submitters", "groups", "machines", "slots", "routes", "holds", "finished", "doctor"),
    *("jobs --why", "jobs --unfold --why", "why --all", "what-if --knob GROUP_ACCEPT_SURPLUS=true"),
]


def spoiled(seed):
    chance, demo = random.Random(seed), capture.load(DEMO)
    rate = chance.choice([0.01, 0.05, 0.2])

    def spoil(ad):
        twin = Ad(pair for pair in ad.items() if chance.random() > rate / 3)
        twin.update((name, chance.choice(ODD_VALUES)) for name in list(twin) if chance.random() < rate)
        twin.update(ad.only(["jobcount"]))  # No user or machine has a say in that.
        twin.spellings = ad.spellings
        return twin

    readings = {key: replace(each, ads=tuple(map(spoil, each.ads))) for key, each in demo.readings.items()}
    return Snapshot(demo.collector, readings, demo.now)


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(4, 100))]
)
def test_no_command_crashes_or_lets_an_escape_through(run, tmp_path, seed):
    path = tmp_path / "spoiled"
    capture.save(spoiled(seed), path)
    jobs = run("--from", path, "jobs", "--unfold", "--json", code=None).json
    some = [f"{job['schedd']}#{job['job']}" for job in random.Random(seed).sample(jobs, min(3, len(jobs)))]
    commands = [text.split() for text in COMMANDS] + [
        [name, job] for job in some for name in ("why", "timeline")
    ]
    for command in commands:
        ran = run("--from", path, *command, *["--json"] * (seed % 2), code=None)
        assert all(line.isprintable() for line in (ran.out + ran.err).split("\n"))
        if seed % 2 and ran.out:
            json.loads(ran.out, parse_constant=pytest.fail)
    run("--from", path, "capture", "--anonymize", tmp_path / "anonymous", code=None)
