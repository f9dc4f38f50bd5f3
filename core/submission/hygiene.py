"""Values must stay values: none may add a command, a macro or an argument to a submit file."""

import re

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.expression import canonical
from poolwatch.core.submission.cric import Record
from poolwatch.core.text import printable, shortened

_CUSTOM_PREFIX = "jdl.plusattr."
_CUSTOM_KEY = re.compile(r"\w[\w.-]*", re.ASCII)
_CUSTOM_VALUE = re.compile(r'[A-Za-z0-9 |_.,=&()!?<>"-]+')
_HAZARDS = {
    "a quote": re.compile(r"[\"']"),
    "a final backslash": re.compile(r"\\\s*$"),
    "a macro": re.compile(r"\$\w*(\(|$)"),
}


def check_value(text: str, what: str, *, spaces: bool = False) -> None:
    found = [hazard for hazard, pattern in _HAZARDS.items() if pattern.search(text)]
    if printable(text) != text:
        found.append("a control character")
    if not spaces and re.search(r"\s", text.replace("\n", "")):
        found.append("a space")
    if found:
        raise PoolwatchError(
            f"{what} is {shortened(text)!r}, which holds {found[0]} and would change the submit file: "
            "take that out of the value"
        )


def custom_attributes(record: Record | None) -> tuple[str, list[str]]:
    """The `+key = value` lines that CRIC asks for, and a warning for each that is left out."""
    lines, warnings = [], []
    for name in record.params if record else ():
        if record and name.startswith(_CUSTOM_PREFIX):
            key, value = name.removeprefix(_CUSTOM_PREFIX), record.param(name)
            if _CUSTOM_KEY.fullmatch(key) and _CUSTOM_VALUE.fullmatch(value) and _parses(value):
                lines.append(f"+{key} = {value}")
            else:
                warnings.append(f"CRIC's {name} is left out: {shortened(value)!r} is not a safe attribute")
    return "\n".join(lines), warnings


def _parses(expression: str) -> bool:
    try:
        return bool(canonical(expression))
    except PoolwatchError:
        return False
