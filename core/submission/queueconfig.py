"""A queueconfig with the files beside it: its queues, each filled in from its template queue."""

import os
import socket
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.submission import attributes
from poolwatch.core.submission.attributes import SUBMITTER_NAME, Attributes
from poolwatch.core.submission.cfg import Cfg, read_cfg
from poolwatch.core.submission.cric import BUILT_IN_TYPES, Catalogue, ResourceType, read_resource_types
from poolwatch.core.submission.files import did_you_mean, read_json, spellings, typed, without_nulls

CFG_NAME, CRIC_NAME, RESOURCE_TYPES_NAME = "panda_harvester.cfg", "cric.json", "resource_types.json"

_PLUGINS = ("submitter", "monitor", "sweeper", "messenger", "workerMaker")
_OLD_NAMES = {"useAtlasCRIC": "useCRIC", "useAtlasAGIS": "useCRIC", "useAtlasGridCE": "useCRICGridCE"}
_SPELLINGS = {name.lower(): name for name in ("common", *_OLD_NAMES)} | spellings(
    Attributes,
    attributes.Submitter,
    attributes.Monitoring,
    attributes.Sweeper,
    attributes.Messenger,
    attributes.WorkerMaker,
)

Entry = dict[str, Any]


class Queue(Struct, frozen=True):
    name: str
    attributes: Attributes = Attributes()
    state: str = "online"
    """Or offline, template, unsupported or broken."""
    problem: str = ""
    """Why nothing can be submitted to it."""

    @property
    def site(self) -> str:
        return self.name.partition("/")[0]

    @property
    def resource_type(self) -> str:
        return self.name.partition("/")[2]


@dataclass(frozen=True)
class Config:
    """`Config()` stands for no queueconfig at all."""

    path: Path | None = None
    queues: dict[str, Queue] = field(default_factory=dict)
    cfg: Cfg = field(default_factory=Cfg)
    catalogue: Catalogue = field(default_factory=Catalogue)
    resource_types: dict[str, ResourceType] = field(default_factory=BUILT_IN_TYPES.copy)

    def queue(self, name: str) -> Queue:
        """A queue that can be submitted to. Raises PoolwatchError for any other."""
        if name not in self.queues:
            raise PoolwatchError(f"{self.path} has no queue {name}{did_you_mean(name, self.queues)}")
        if problem := self.queues[name].problem:
            raise PoolwatchError(problem)
        return self.queues[name]

    def governs(self, queue: str) -> bool:
        """Whether this file has rules for that queue's workers."""
        return queue in self.queues and self.queues[queue].state in ("online", "offline")

    def locate(self, path: str) -> Path:
        """A path from a queueconfig, where a relative one starts at that file's folder."""
        return (self.path.parent if self.path else Path.cwd()) / os.path.expanduser(path)  # noqa: PTH111


def load_config(
    queueconfig: Path | str, *, cfg: Path | str | None = None, cric: Path | str | None = None
) -> Config:
    """Read a queueconfig. By default, Harvester's cfg and the CRIC dump are the files beside it, if any.

    A fault in one entry disables that queue alone.
    """
    path = Path(queueconfig).absolute()
    table = typed(read_json(path), dict[str, Any], str(path))

    def companion(given: Path | str | None, name: str) -> Path | None:
        beside = path.with_name(name)
        return Path(given) if given else beside if beside.exists() else None

    cfg_path, types_path = companion(cfg, CFG_NAME), companion(None, RESOURCE_TYPES_NAME)
    catalogue = Catalogue(companion(cric, CRIC_NAME))
    entries = {name: _respelled(entry) for name, entry in table.items() if isinstance(entry, dict)}
    templates = {name: entry for name, entry in entries.items() if _is_template(name, entry)}
    for name, template in catalogue.template_names().items():
        if template in templates:
            entries.setdefault(name, {"templateQueueName": template})
    if not entries:
        raise PoolwatchError(f'{path} has no queues: write {{"NAME": {{"submitter": {{…}}}}}}')
    return Config(
        path,
        {name: _queue(name, entry, templates, f"{path}, queue {name}") for name, entry in entries.items()},
        read_cfg(cfg_path) if cfg_path else Cfg(),
        catalogue,
        read_resource_types(types_path) if types_path else BUILT_IN_TYPES,
    )


def with_hostname(text: str, full: bool) -> str:
    """Fill in $hostname and ${hostname}."""
    if "hostname" not in text:
        return text
    name = socket.getfqdn() if full else socket.gethostname().partition(".")[0]
    return text.replace("${hostname}", name).replace("$hostname", name)


def _queue(name: str, entry: Entry, templates: dict[str, Entry], where: str) -> Queue:
    if name in templates:
        return Queue(name, state="template", problem=f"{where}: it is a template for other queues")
    parent = str(entry.get("templateQueueName") or "")
    if parent and parent not in templates:
        problem = f"{where}, key templateQueueName: there is no template queue {parent}"
        return Queue(name, state="broken", problem=problem + did_you_mean(parent, templates))
    try:
        merged = _inherit(entry, templates.get(parent, {}), where)
        if (plugin := merged["submitter"].get("name", SUBMITTER_NAME)) != SUBMITTER_NAME:
            return Queue(
                name, state="unsupported", problem=f"{where}: it uses {plugin}, not {SUBMITTER_NAME}"
            )
        settings = typed(merged, Attributes, f"{where} (from {parent})" if parent else where)
    except PoolwatchError as error:
        return Queue(name, state="broken", problem=str(error))
    if settings.offline:
        return Queue(name, settings, "offline", f"{where}: its queueStatus is offline")
    return Queue(name, settings)


def _inherit(entry: Entry, template: Entry, where: str) -> Entry:
    merged = template | entry
    for section in ("common", *_PLUGINS):
        inherited, own = (
            typed(each.get(section) or {}, Entry, f"{where}, {section}") for each in (template, entry)
        )
        merged[section] = inherited | own
    common = {key: value for key, value in merged["common"].items() if key not in ("module", "name")}
    for section in _PLUGINS:
        merged[section] = common | merged[section]
    merged = without_nulls(merged)
    for old, new in _OLD_NAMES.items():
        if old in merged["submitter"]:
            merged["submitter"].setdefault(new, merged["submitter"][old])
    return merged


def _is_template(name: str, entry: Entry) -> bool:
    return str(entry.get("isTemplateQueue")).lower() == "true" or name.endswith("_TEMPLATE")


def _respelled(entry: Entry, depth: int = 2) -> Entry:
    return {
        _SPELLINGS.get(key.lower(), key): _respelled(value, 1)
        if depth > 1 and isinstance(value, dict)
        else value
        for key, value in entry.items()
    }
