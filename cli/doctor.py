"""`poolwatch doctor`, which speaks and exits as a monitoring plugin does."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import click
from msgspec.structs import replace

from poolwatch.cli.asking import ask_each
from poolwatch.cli.options import json_option, pool_options
from poolwatch.cli.output import say, show_json, show_lines
from poolwatch.cli.report import fault_lines, unchecked_lines
from poolwatch.core.diagnosis.doctor import doctor as examine
from poolwatch.core.diagnosis.results import Checkup, Fault
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.settings import Options
from poolwatch.core.text import listed, plural


class Health(IntEnum):
    OK = 0
    WARNING = 1
    CRITICAL = 2
    UNKNOWN = 3


@contextmanager
def _failing_as_unknown() -> Iterator[None]:
    """To a monitor, the usual 1 and 2 would mean that faults were found."""
    try:
        yield
    except click.UsageError as error:
        error.show()
        raise SystemExit(Health.UNKNOWN) from None
    except PoolwatchError as error:
        say(str(error))
        raise SystemExit(Health.UNKNOWN) from None


class _Plugin(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _failing_as_unknown():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _failing_as_unknown():
            return super().invoke(ctx)


@click.command(cls=_Plugin)
@json_option
@pool_options
def doctor(options: Options, as_json: bool) -> None:
    """Look for faults in the pool's policy and daemons.

    Exits 0 if there are none, 1 for warnings, 2 for a critical one, and 3 if it could not tell.
    """
    checkup = _combined(ask_each(options, examine))
    health = _health(checkup)
    if as_json:
        show_json({"status": health.name.lower(), "faults": checkup.faults, "unchecked": checkup.unchecked})
    else:
        faults = (line for fault in checkup.faults for line in fault_lines(fault))
        show_lines([f"{health.name}: {_tally(checkup)}", *faults, *unchecked_lines(checkup.unchecked)])
    raise SystemExit(health)


def _combined(outcomes: dict[str, Checkup | PoolwatchError]) -> Checkup:
    faults: list[Fault] = []
    unchecked: list[str] = []
    for pool, outcome in outcomes.items():
        prefix = f"{pool}: " if len(outcomes) > 1 else ""
        checkup = outcome if isinstance(outcome, Checkup) else Checkup((), (str(outcome),))
        faults += [replace(fault, summary=prefix + fault.summary) for fault in checkup.faults]
        unchecked += [prefix + text for text in checkup.unchecked]
    return Checkup(tuple(faults), tuple(unchecked))


def _health(checkup: Checkup) -> Health:
    nothing_found = Health.UNKNOWN if checkup.unchecked else Health.OK
    return max((Health[fault.severity.upper()] for fault in checkup.faults), default=nothing_found)


def _tally(checkup: Checkup) -> str:
    critical = sum(fault.severity == "critical" for fault in checkup.faults)
    counts = {"critical fault": critical, "warning": len(checkup.faults) - critical}
    found = listed(plural(count, noun) for noun, count in counts.items() if count) or "no faults found"
    return found + (", but not everything could be checked" if checkup.unchecked else "")
