"""The folder that each worker gets, from the pattern in messenger.accessPoint."""

import re
from collections.abc import Mapping

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.submission.files import did_you_mean
from poolwatch.core.submission.hygiene import check_value

_FIELD = re.compile(r"\$\{([^}]*)\}|[{}]")
_DIGITS = re.compile(r"_workerID_(1?\d(?:\.1?\d)*)")
_MOST_DIGITS = 20


class AccessPoint(Struct, frozen=True):
    layout: str
    """A format string over the worker's id and its digits from the right."""

    @classmethod
    def parse(cls, pattern: str, fields: Mapping[str, str]) -> "AccessPoint":
        def convert(match: re.Match[str]) -> str:
            name = match[1]
            if name is None:
                return match[0] * 2
            if name == "workerID":
                return "{id}"
            if digits := _DIGITS.fullmatch(name):
                return "".join(f"{{digits[{place}]}}" for place in digits[1].split("."))
            if name not in fields:
                mend = did_you_mean(name, [*fields, "workerID"])
                raise PoolwatchError(f"key messenger.accessPoint: ${{{name}}} is no field of a worker{mend}")
            return fields[name].replace("{", "{{").replace("}", "}}")

        access_point = cls(_FIELD.sub(convert, pattern))
        if ".." in access_point.of(1).split("/")[len(pattern.partition("${")[0].split("/")) - 1 :]:
            raise PoolwatchError("key messenger.accessPoint: a field leads out of the folder with ..")
        check_value(access_point.of(1), "messenger.accessPoint", spaces=True)
        return access_point

    @property
    def private(self) -> bool:
        """Whether no two workers get the same folder."""
        return "{id}" in self.layout.replace("{{", "")

    def of(self, worker_id: int) -> str:
        return self.layout.format(id=worker_id, digits=str(worker_id).zfill(_MOST_DIGITS)[::-1])
