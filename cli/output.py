"""Writing to the terminal or a pipe. Text is made printable here, whoever wrote it."""

import json
import shutil
import sys
from collections.abc import Iterable
from typing import Any

import click
import msgspec

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.listing import Listing
from poolwatch.core.text import printable


def show_listing(listing: Listing[Any], as_json: bool) -> None:
    """Print the rows, and its notes on stderr."""
    for note in listing.notes:
        say(note.text)
    if as_json:
        show_json(listing.records())
    elif listing.rows:
        from poolwatch.cli.table import table_lines

        show_lines(table_lines(listing, terminal_width()))
    else:
        say(f"no {listing.noun}")


def show_json(value: object) -> None:
    """Print Structs, dataclasses or plain data. All ASCII, so exact and yet harmless to a terminal."""
    _write(json.dumps(msgspec.to_builtins(value), indent=2 if sys.stdout.isatty() else None))


def show_lines(lines: Iterable[str]) -> None:
    """Print lines that are already printable, and perhaps painted."""
    _write("\n".join(lines))


def say(message: str) -> None:
    """Print a message on stderr."""
    for line in f"poolwatch: {message}".split("\n"):
        click.echo(printable(line), err=True)


def terminal_width() -> int | None:
    """None for a pipe or a file, where nothing is cut or dropped."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def _write(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:
        raise  # click ends quietly, as `| head` expects
    except OSError as error:
        raise PoolwatchError(f"cannot write the output: {error.strerror}") from None
