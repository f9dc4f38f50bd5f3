"""Putting a command's question to the pools that the options name."""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import click

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.pools import open_pools
from poolwatch.core.pool.pool import Pool
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.settings import Options
from poolwatch.core.text import listed

T = TypeVar("T")


def ask_each(options: Options, question: Callable[[Snapshot], T]) -> dict[str, T | PoolwatchError]:
    """Each pool's answer or failure, by its name."""
    gc.disable()  # A command builds many ads, makes no cycles of them, and is soon over.
    outcomes: dict[str, T | PoolwatchError] = {}
    with ExitStack() as stack:
        pools = {name: stack.enter_context(pool) for name, pool in open_pools(options).items()}
        for name, pool in pools.items():
            try:
                outcomes[name] = pool.ask(question)
            except PoolwatchError as error:
                outcomes[name] = error
    return outcomes


def ask_one(options: Options, question: Callable[[Snapshot], T]) -> T:
    """The answer of the one pool that has one, as for a question about a job."""
    outcomes = ask_each(options, question)
    answers = _answers(outcomes)
    if len(answers) > 1:
        raise PoolwatchError(f"pools {listed(answers, 8)} all have it; choose one with --pool")
    if not answers:
        raise PoolwatchError(_failures(outcomes))
    return next(iter(answers.values()))


@contextmanager
def ask_all(options: Options, question: Callable[[Snapshot], T]) -> Iterator[dict[str, T]]:
    """The answers that there are. If a pool gave none, the command fails after the block."""
    outcomes = ask_each(options, question)
    if answers := _answers(outcomes):
        yield answers
    if len(answers) < len(outcomes):
        raise PoolwatchError(_failures(outcomes))


def _answers(outcomes: dict[str, T | PoolwatchError]) -> dict[str, T]:
    return {name: each for name, each in outcomes.items() if not isinstance(each, PoolwatchError)}


def _failures(outcomes: dict[str, T | PoolwatchError]) -> str:
    failed = {name: each for name, each in outcomes.items() if isinstance(each, PoolwatchError)}
    return "\n".join(
        f"{name}: {error}" if len(outcomes) > 1 else str(error) for name, error in failed.items()
    )


@contextmanager
def only_pool(options: Options) -> Iterator[Pool]:
    first, *others = open_pools(options).values()
    if others:
        raise click.UsageError("This command takes one pool; choose it with --pool.")
    with first:
        yield first
