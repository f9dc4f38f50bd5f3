"""A submit file or template, checked before HTCondor's parser sees it, since that can run commands."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from string import Formatter

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.submission.files import read_text
from poolwatch.core.text import shortened

PER_WORKER = frozenset({"workerID", "accessPoint", "sdfPath", "gtag"})
CUSTOM_LINES = "customSubmitAttributes"

_ASSIGNMENT = re.compile(r"([+-]?[\w.-]+)\s*=\s*(.*)")
_QUEUE = re.compile(r"queue\b\s*(.*)", re.IGNORECASE)
_DIRECTIVE = re.compile(r"(if|elif|else|endif|use|error|warning)\b.*", re.IGNORECASE)
_INCLUDE = re.compile(r"\s*@?include\b[^=:]*:", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"(?<!\$)\{[A-Za-z_]\w*\}")
"""Doubled braces count too, or the file would turn plain and keep both pairs."""
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")
_LATE_MATERIALIZATION = ("max_materialize", "max_idle", "materialize_max_idle", "jobmaterializelimit")


class Statement(Struct, frozen=True):
    line: int
    key: str
    """In lower case, with `my.` for `+`. Empty for what is no assignment."""
    value: str
    names: tuple[str, ...]
    """The placeholders in it."""


class Template(Struct, frozen=True):
    path: str
    body: str
    """All before the queue statement, as a format string."""
    statements: tuple[Statement, ...]
    queue: str
    """What follows the word `queue`, with any list of items."""
    queue_line: int
    plain: bool
    """It has no placeholders, and its braces are its own."""

    @property
    def names(self) -> dict[str, int]:
        """Each placeholder, and the first line that uses it."""
        return {name: each.line for each in reversed(self.statements) for name in each.names}

    def last(self, key: str) -> Statement | None:
        return next((each for each in reversed(self.statements) if each.key == key), None)

    def fill(self, values: Mapping[str, str]) -> str:
        return self.body.format_map(values)

    def error(self, line: int, problem: str) -> PoolwatchError:
        return PoolwatchError(f"{self.path}, line {line}: {problem}")


def read_template(path: Path, *, may_be_plain: bool = False) -> Template:
    lines = [
        (number, line.rstrip())
        for number, line in enumerate(read_text(path).split("\n"), 1)
        if not line.startswith("#")
    ]
    plain = may_be_plain and not any(_PLACEHOLDER.search(line) for _, line in lines if not _is_comment(line))
    statements: list[Statement] = []
    body: list[str] = []
    number = 0
    try:
        for number, line in lines:  # noqa: B007
            _refuse_unsafe(line)
        for number, parts in _logical_lines(lines):
            text = "".join(part.strip().removesuffix("\\") for part in parts if not _is_comment(part))
            if not _ASSIGNMENT.fullmatch(text) and (queue := _QUEUE.fullmatch(text)):
                rest = [line for later, line in lines if later >= number + len(parts) and line.strip()]
                arguments = _queue_arguments(
                    queue[1], [line for line in rest if not _is_comment(line)], plain
                )
                return Template(str(path), "".join(body), tuple(statements), arguments, number, plain)
            if text:
                statements.append(_statement(number, text, plain))
            body += [f"{_escaped(part) if plain or _is_comment(part) else part}\n" for part in parts]
    except ValueError as error:
        raise PoolwatchError(f"{path}, line {number}: {error}") from None
    raise PoolwatchError(f"{path} has no queue statement: end it with `queue 1`")


def _logical_lines(lines: list[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
    """Lines gathered with their continuations, under the number of the first."""
    start, parts = 0, list[str]()
    for number, line in lines:
        if not parts:
            start = number
        # Versions of HTCondor disagree on whether a comment can be continued.
        parts.append(line.rstrip("\\ \t") if _is_comment(line) else line)
        if not parts[-1].endswith("\\") and not (_is_comment(line) and len(parts) > 1):
            yield start, parts
            parts = []
    if parts:
        yield start, parts


def _refuse_unsafe(line: str) -> None:
    if _INCLUDE.match(line):
        raise ValueError("include is refused, since it can run commands: paste the lines in")
    if control := _CONTROL.search(line):
        raise ValueError(f"remove the control character {control[0]!r}")


def _statement(line: int, text: str, plain: bool) -> Statement:
    if assignment := _ASSIGNMENT.fullmatch(text):
        key, value = assignment[1].lower().replace("+", "my."), assignment[2]
        if key in _LATE_MATERIALIZATION:
            raise ValueError(f"remove {key}: a worker's job must be in the queue from the start")
        return Statement(line, key, value, () if plain else _names(value))
    if not _DIRECTIVE.fullmatch(text) and (plain or text != f"{{{CUSTOM_LINES}}}"):
        raise ValueError(f"{shortened(text, 50)!r} is no submit command: write key = value, on one line")
    names = () if plain else _names(text)
    if varying := PER_WORKER.intersection(names):
        raise ValueError(f"{{{min(varying)}}} can be used only after the = of a command")
    return Statement(line, "", text, names)


def _names(text: str) -> tuple[str, ...]:
    try:
        fields = [field[1:] for field in Formatter().parse(text) if field[1] is not None]
    except ValueError:
        raise ValueError("a stray brace: write {{ or }} for a literal one") from None
    for name, style, conversion in fields:
        if not str(name).isidentifier() or style or conversion:
            raise ValueError(f"{{{name}…}} is no plain placeholder: write {{{{ and }}}} for literal braces")
    return tuple(str(name) for name, _, _ in fields)


def _queue_arguments(arguments: str, rest: list[str], plain: bool) -> str:
    if plain and arguments.endswith("(") and rest and rest[-1].strip() == ")":
        if not any(line.strip().startswith(")") for line in rest[:-1]):
            return "\n".join([arguments, *rest])
    elif not rest:
        if plain or arguments in ("", "1"):
            return arguments
        raise ValueError("a worker is one job: with {placeholders}, write `queue 1` and give --count")
    raise ValueError("there must be one queue statement, with nothing after it")


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
