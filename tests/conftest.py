"""Fixtures that start real daemons, and the rules for tests that need them."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache

import pytest

from lab import programs
from lab.pool import LabPool, start_pool
from lab.scenario import Staged, stage

SKIPPED_LIVE = "LIVE TESTS DID NOT RUN"

# No test may reach the developer's own pool or cluster.
os.environ["CONDOR_CONFIG"] = os.environ["SLURM_CONF"] = os.devnull


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--exhaustive", action="store_true", help="also run the tests that are too slow for CI")
    parser.addoption("--htcondor", choices=programs.DEBIAN_SUITES, help="the version of the live daemons")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not config.getoption("--exhaustive"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("exhaustive")])
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]


@cache
def _what_is_missing(version: str | None, slurm: bool) -> str | None:
    try:
        programs.use_htcondor(version)
        if slurm:
            programs.require_slurm()
    except programs.Unavailable as lack:
        return str(lack)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    slurm = item.get_closest_marker("slurm") is not None
    if not (slurm or item.get_closest_marker("live")):
        return
    if missing := _what_is_missing(item.config.getoption("--htcondor"), slurm):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"{SKIPPED_LIVE}: {missing}")


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reasons = [report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])]
    if live := [reason.partition(f"{SKIPPED_LIVE}: ")[2] for reason in reasons if SKIPPED_LIVE in reason]:
        terminalreporter.section(f"{len(live)} {SKIPPED_LIVE}", sep="!", red=True, bold=True)
        for reason in sorted(set(live)):
            terminalreporter.line(reason, red=True)


@pytest.fixture(scope="session", autouse=True)
def _private_user_folders(tmp_path_factory: pytest.TempPathFactory) -> None:
    """No test may read or write the developer's own settings and ledger."""
    for kind in ("CONFIG", "DATA", "STATE", "CACHE"):
        os.environ[f"XDG_{kind}_HOME"] = str(tmp_path_factory.mktemp(kind.lower()))


@pytest.fixture
def connect() -> Iterator[Callable[..., None]]:
    """`connect(pool, read_only=False)` makes this process and its children clients of that pool."""
    import htcondor2

    with pytest.MonkeyPatch.context() as patch:

        def connect_to(pool: LabPool, *, read_only: bool = False) -> None:
            patch.delenv("_CONDOR_SEC_CLAIMTOBE_USER", raising=False)
            for name, value in pool.env(read_only=read_only).items():
                patch.setenv(name, value)
            htcondor2.reload_config()

        yield connect_to
    htcondor2.reload_config()


@pytest.fixture
def new_pool(connect: Callable[..., None]) -> Iterator[Callable[..., LabPool]]:
    """`new_pool(config)` starts a pool for this test alone, and connects to it."""
    with ExitStack() as pools:

        def start(config: str = "") -> LabPool:
            pool = pools.enter_context(start_pool(config))
            connect(pool)
            return pool

        yield start


@pytest.fixture(scope="module")
def module_pool(request: pytest.FixtureRequest) -> Iterator[LabPool]:
    """One pool for a whole test file, configured by that file's POOL_CONFIG if it has one."""
    with start_pool(getattr(request.module, "POOL_CONFIG", "")) as pool:
        yield pool


@pytest.fixture
def lab_pool(module_pool: LabPool, connect: Callable[..., None]) -> LabPool:
    """The test file's shared pool, connected. Jobs of earlier tests are still there."""
    connect(module_pool)
    return module_pool


@pytest.fixture
def stage_scenario(connect: Callable[..., None]) -> Iterator[Callable[[str], Staged]]:
    """`stage_scenario(name)` brings a scenario up, and connects to it with READ access only."""
    with ExitStack() as scenarios:

        def start(name: str) -> Staged:
            staged = scenarios.enter_context(stage(name))
            connect(staged.pool, read_only=True)
            return staged

        yield start
