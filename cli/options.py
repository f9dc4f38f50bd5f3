"""The options that commands share."""

import functools
import math
from collections.abc import Callable
from typing import Any, get_args

import click

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.settings import LONGEST_INTERVAL, SHORTEST_INTERVAL, Theme, choose, load_settings
from poolwatch.core.text import printable

Callback = Callable[..., Any]

json_option = click.option("--json", "-json", "as_json", is_flag=True, help="Print JSON.")


class Seconds(click.FloatRange):
    """From a second to a day. click's own range lets nan through, with which a loop would never sleep."""

    name = "number"

    def __init__(self) -> None:
        super().__init__(SHORTEST_INTERVAL, LONGEST_INTERVAL)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(seconds := super().convert(value, param, ctx)):
            self.fail(f"{value!r} is not a valid number.", param, ctx)
        return seconds


def checked_by(check: Callable[[str], object]) -> Callback:
    """A click callback that turns the core's complaint about a value into wrong usage."""

    def callback(context: click.Context, parameter: click.Parameter, given: Any) -> Any:
        try:
            for text in (given,) if isinstance(given, str) else given or ():
                check(text)
        except PoolwatchError as error:
            raise click.BadParameter(printable(str(error))) from None
        return given

    return callback


def job_argument(required: bool = True) -> Callable[[Callback], Callback]:
    # This loads the bindings, which the console's process can do without.
    from poolwatch.core.pool.jobs import JobId

    return click.argument("job", required=required, callback=checked_by(JobId.parse))


def pool_options(command: Callback) -> Callback:
    """Give a command the options that choose a pool, and pass it the `Options` as its first argument."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> Any:
        given = _given(click.get_current_context())
        _check(given)
        return command(choose(**given), **arguments)

    return decorated(
        with_options,
        _shared(
            "--pool",
            "-pool",
            "pools",
            multiple=True,
            metavar="HOST[:PORT]",
            shell_complete=_named_pools,
            help="A collector, collectors parted by commas, or a pool from the settings. Repeatable.",
        ),
        _shared(
            "--name",
            "-name",
            "schedds",
            multiple=True,
            metavar="SCHEDD",
            help="Only this schedd. Repeatable.",
        ),
        _shared(
            "--from", "capture", type=click.Path(readable=False), metavar="CAPTURE", help="Read a capture."
        ),
        _shared("--demo", is_flag=True, help="Read the recorded demo pool."),
        _shared("--read-only", is_flag=True, help="Refuse every change to a pool."),
    )


def console_options(command: Callback) -> Callback:
    return decorated(
        command,
        _shared("--queueconfig", type=click.Path(), metavar="FILE", help="Fill the Workers pane."),
        _shared("--manage", is_flag=True, help="Monitor and sweep those workers while the console is open."),
        _shared("--theme", type=click.Choice(get_args(Theme), case_sensitive=False), help="The colours."),
        _shared("--interval", type=Seconds(), metavar="SECONDS", help="Time between refreshes."),
    )


def decorated(command: Callback, *options: Callable[[Callback], Callback]) -> Callback:
    for option in reversed(options):
        command = option(command)
    return command


def _shared(*names: str, **settings: Any) -> Callable[[Callback], Callback]:
    """An option whose values before and after the command's name are gathered in one place."""
    return click.option(*names, expose_value=False, callback=_remember, **settings)


def _given(context: click.Context) -> dict[str, Any]:
    given: dict[str, Any] = context.meta.setdefault("poolwatch.given", {})
    return given


def _remember(context: click.Context, option: click.Parameter, value: Any) -> None:
    given, name = _given(context), str(option.name)
    if option.multiple:
        given[name] = (*given.get(name, ()), *value)
    elif value not in (None, False):
        given[name] = value


def _check(given: dict[str, Any]) -> None:
    sources = {"--pool": given["pools"], "--from": "capture" in given, "--demo": "demo" in given}
    chosen = [option for option, value in sources.items() if value]
    if len(chosen) > 1:
        raise click.UsageError(f"{' and '.join(chosen)} cannot be used together.")
    if "manage" in given and "queueconfig" not in given:
        raise click.UsageError("--manage needs --queueconfig FILE.")


def _named_pools(context: click.Context, option: click.Parameter, typed: str) -> list[str]:
    try:
        return [name for name in load_settings().pools if name.startswith(typed)]
    except PoolwatchError:
        return []
