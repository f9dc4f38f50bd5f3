"""Reading the operator's files. Every error names the file and the line or key."""

import difflib
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from poolwatch.core.errors import PoolwatchError

T = TypeVar("T")

_MENDS = {
    r"expected int( \| null)?,": "a whole number, with no unit",
    r"expected float,": "a number, with no unit",
    r"expected bool": "true or false",
    r"expected str": "it in double quotes",
}


def read_text(path: Path, most_megabytes: int = 1) -> str:
    limit = most_megabytes << 20
    try:
        with path.open(encoding="utf-8-sig") as stream:
            text = stream.read(limit + 1)
    except OSError as error:
        raise PoolwatchError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise PoolwatchError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    if len(text) > limit:
        raise PoolwatchError(f"{path} is larger than {most_megabytes} MB: is it the right file?")
    return text


def read_json(path: Path) -> Any:
    return parse_json(read_text(path, 64), str(path))


def parse_json(text: str, where: str) -> Any:
    """Keys and values lose their outer spaces. Of repeated keys the last wins."""
    try:
        return _trimmed(json.loads(text))
    except json.JSONDecodeError as error:
        raise PoolwatchError(f"{where}, line {error.lineno}: not valid JSON: {_json_mend(error)}") from None
    except (RecursionError, ValueError):
        raise PoolwatchError(f"{where}: the JSON is nested too deeply, or a number is too long") from None


def typed(data: object, kind: type[T], where: str) -> T:
    """Check and convert. A number or boolean may be in quotes."""
    try:
        return msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$")
        place = f", key {key.strip('.`')}" if key else ""
        problem = (problem[0].lower() + problem[1:]).replace("`", "")
        mend = next((f": write {text}" for start, text in _MENDS.items() if re.match(start, problem)), "")
        raise PoolwatchError(f"{where}{place}: {problem}{mend}") from None


def without_nulls(table: dict[str, Any]) -> dict[str, Any]:
    """Null means the default."""
    return {
        key: without_nulls(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if value is not None
    }


def spellings(*kinds: type[msgspec.Struct]) -> dict[str, str]:
    """Their keys, by the lower case. In other letter case a key would pass for unknown, and be ignored."""
    return {name.lower(): name for kind in kinds for name in kind.__struct_encode_fields__}


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of a message, or nothing if no name is close."""
    names = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.65)
    return f"; did you mean {names[close[0]]}?" if close else ""


def _trimmed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key.strip(): _trimmed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_trimmed(item) for item in value]
    return value.strip() if isinstance(value, str) else value


def _json_mend(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not error.doc.strip():
        return "the file is empty"
    if re.match(r",\s*[]}]", before[-1:] + after) or re.match(r",\s*[]}]", after):
        return "remove the comma before the closing bracket"
    if after.startswith(("#", "//", "/*")):
        return "remove the comment"
    if not after.strip():
        return "it ends early; a closing bracket may be missing"
    if error.msg.startswith("Expecting ','"):
        return "a comma is missing before this"
    if error.msg.startswith(("Expecting value", "Expecting property")):
        return "text needs straight double quotes; true, false and null are in lower case"
    return error.msg.lower().removesuffix(" at")
