"""Writing to the terminal or a pipe. Text is made printable here, whoever wrote it."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable
from typing import Any

import click
import msgspec

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.listing import Listing
from poolwatch.core.text import printable

Drawing = Callable[[Listing[Any]], Iterable[str]]


def show_listing(listing: Listing[Any], as_json: bool, draw: Drawing | None = None) -> None:
    """Print the rows, as a table unless `draw` is given, and the notes on stderr."""
    try:
        if as_json:
            show_json(listing.records())
        elif listing.rows:
            from poolwatch.cli.table import table_lines

            show_lines(draw(listing) if draw else table_lines(listing, terminal_width()))
        elif listing.complete:
            say(f"no {listing.noun}")
    finally:  # Last, so that they do not scroll away.
        for note in listing.notes:
            say(note.text)


def show_json(value: object) -> None:
    """Print Structs, dataclasses or plain data. All ASCII, so exact and yet harmless to a terminal."""
    plain, indent = msgspec.to_builtins(value), 2 if sys.stdout.isatty() else None
    try:
        text = json.dumps(plain, indent=indent, allow_nan=False)
    except ValueError:  # JSON has no infinity and no NaN, so they become null.
        text = json.dumps(json.loads(json.dumps(plain), parse_constant=lambda _: None), indent=indent)
    _write(text + "\n")


def show_lines(lines: Iterable[str]) -> None:
    """Print lines that are already printable, and perhaps painted."""
    _write("\n".join(lines).lstrip("\n") + "\n")


def show_text(text: str) -> None:
    """Print someone else's text, in which only line ends and tabs keep their meaning."""
    _write(re.sub(r"[^\n\t]+", lambda run: printable(run[0]), text.replace("\r\n", "\n")))


def say(message: str) -> None:
    """Print a message on stderr."""
    for line in f"poolwatch: {message}".split("\n"):
        click.echo(printable(line), err=True)


def terminal_width() -> int | None:
    """None for a pipe or a file, where nothing is cut or dropped."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def _write(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        raise  # click ends quietly, as `| head` expects
    except OSError as error:
        raise PoolwatchError(f"cannot write the output: {error.strerror}") from None
