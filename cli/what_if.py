"""`poolwatch what-if`."""

import math
from typing import Any

import click

from poolwatch.cli.asking import ask_one
from poolwatch.cli.options import Callback, checked_by, job_argument, json_option, pool_options
from poolwatch.cli.output import show_json, show_lines
from poolwatch.cli.report import section_lines, wrapped
from poolwatch.core.diagnosis import what_if as replay
from poolwatch.core.diagnosis.finding_jobs import find
from poolwatch.core.diagnosis.results import Comparison
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.selection import is_submitter
from poolwatch.core.negotiation import standings
from poolwatch.core.pool.changes import Change, EditJob, SetAccount, SetKnob
from poolwatch.core.pool.expression import canonical
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.settings import Options
from poolwatch.core.text import listed


def _halves(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise PoolwatchError(f"write {text!r} as NAME=VALUE")
    return name.strip(), value.strip()


def _amount(text: str) -> tuple[str, float]:
    name, value = _halves(text)
    try:
        if 0 <= float(value) < math.inf:
            return name, float(value)
    except ValueError:
        pass
    raise PoolwatchError(f"{value!r} is not a number from 0 up")


def _edit(text: str) -> tuple[str, str]:
    name, value = _halves(text)
    return name, canonical(value)


def _change(name: str, metavar: str, check: Any, words: str) -> Callback:
    return click.option(name, multiple=True, metavar=metavar, callback=checked_by(check), help=words)


@click.command("what-if")
@job_argument(required=False)
@_change("--edit", "ATTRIBUTE=EXPR", _edit, "Change JOB and the jobs like it.")
@_change("--knob", "KNOB=VALUE", _halves, "Change the negotiator's configuration.")
@_change("--factor", "SUBMITTER=N", _amount, "Change a priority factor.")
@_change("--ceiling", "SUBMITTER=N", _amount, "Change a ceiling.")
@_change("--floor", "SUBMITTER=N", _amount, "Change a floor.")
@json_option
@pool_options
def what_if(options: Options, job: str | None, as_json: bool, **given: tuple[str, ...]) -> None:
    """Replay the next cycle with changes. No daemon is changed.

    Says who would start, lose cores or be evicted, and what becomes of JOB. Each option is repeatable.
    """
    if not any(given.values()):
        raise click.UsageError("Give something to change, such as --knob GROUP_QUOTA_group_a=100.")
    if given["edit"] and not job:
        raise click.UsageError("--edit needs a JOB.")

    def compare(snapshot: Snapshot) -> Comparison:
        key = find(snapshot, job).key if job else ""
        changes: list[Change] = [EditJob(key, *_edit(text)) for text in given["edit"]]
        changes += [SetKnob(*_halves(text)) for text in given["knob"]]
        for field in ("factor", "ceiling", "floor"):
            for name, value in map(_amount, given[field]):
                changes.append(SetAccount(_one_submitter(snapshot, name), field, value))
        return replay.what_if(snapshot, tuple(changes), key)

    comparison = ask_one(options, compare)
    if as_json:
        show_json(comparison)
    else:
        show_lines([*wrapped(comparison.summary, ""), *section_lines(comparison.sections)])


def _one_submitter(snapshot: Snapshot, name: str) -> str:
    found = [each.name for each in standings.submitters(snapshot) if is_submitter(name, each.name)]
    if not found:
        raise PoolwatchError(f"the pool has no submitter {name}")
    if len(found) > 1:
        raise PoolwatchError(f"{name} may be {listed(found, 8)}: give the whole name")
    return found[0]
