"""CRIC's description of a PanDA queue, and the resource types of unified queues."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from poolwatch.core.submission.attributes import Count
from poolwatch.core.submission.files import read_json, typed, without_nulls

_STRIPPED_FROM_PARAMS = str.maketrans("", "", ";$~`")


class Gateway(Struct, frozen=True, rename=lambda name: f"ce_{name}"):
    """A CE as CRIC lists it."""

    endpoint: str | None = None
    state: str | None = None
    flavour: str | None = None
    version: str | int | float | None = None
    jobmanager: str | None = None
    queue_name: str | None = None


class Record(Struct, frozen=True):
    nickname: str = ""
    panda_site: str | None = None
    corecount: Count = 1
    maxrss: Count = 1
    maxwdir: Count = 1
    maxtime: Count = 1
    capability: str = ""
    type: str = ""
    catchall: str = ""
    resource_type: str = ""
    pilot_version: str | int = "current"
    python_version: str | int | float = "3"
    special_par: str = ""
    gateways: list[Gateway] = field(default=[], name="queues")
    params: dict[str, Any] = {}

    @property
    def unified(self) -> bool:
        return self.capability == "ucore"

    def flagged(self, flag: str) -> bool:
        return flag in map(str.strip, self.catchall.split(","))

    def param(self, name: str) -> str:
        return str(self.params.get(name, "")).translate(_STRIPPED_FROM_PARAMS)


class ResourceType(Struct, frozen=True):
    resource_name: str
    maxcore: Annotated[int, Meta(ge=1)] | None = None
    maxrampercore: Count | None = None


BUILT_IN_TYPES = {"SCORE": ResourceType("SCORE", maxcore=1), "MCORE": ResourceType("MCORE")}


class Catalogue:
    """A CRIC dump. Records are checked as they are used, so that one site's bad entry harms no other."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._records = typed(read_json(path), dict[str, dict[str, Any]], str(path)) if path else {}
        self._keys = {
            str(record[alias]): key
            for alias in ("nickname", "panda_resource")
            for key, record in self._records.items()
            if record.get(alias)
        }

    def record(self, name: str) -> Record | None:
        key = self._keys.get(name, name)
        if key not in self._records:
            return None
        return typed({"nickname": key} | without_nulls(self._records[key]), Record, f"{self.path}, {key}")

    def template_names(self) -> dict[str, str]:
        """For each PanDA queue, the template queue that serves it if it has no entry of its own."""
        return {
            str(record.get("panda_resource") or key): str(
                record.get("harvester_template")
                or f"{record.get('type')}.{record.get('workflow')}".replace("unified.", "production.", 1)
            )
            for key, record in self._records.items()
        }


def read_resource_types(path: Path) -> dict[str, ResourceType]:
    types = typed(read_json(path), list[ResourceType], str(path))
    return BUILT_IN_TYPES | {each.resource_name: each for each in types}
