"""The few keys of panda_harvester.cfg that bear on submitting, monitoring and sweeping."""

import configparser
import os
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.submission.attributes import Count, Monitoring, Positive
from poolwatch.core.submission.files import parse_json, read_text, spellings, typed

Hours = Annotated[float, Meta(ge=0)]


class Payload(Struct, frozen=True, rename="camel"):
    job_spec_file: str = ""
    job_spec_file_name: str = ""


class Checks(Struct, frozen=True, rename="camel"):
    """Times are in seconds."""

    check_interval: Positive = 300
    check_timeout: Count = 3600
    worker_queue_time_limit: Count = 172800
    plugin_cache_enable: bool = False
    plugin_cache_refresh_interval: Count | None = None
    event_based_enable: bool = False
    event_based_check_interval: Positive = 300
    event_based_time_window: Count = 450
    event_based_check_max_events: Positive = 500
    event_based_event_lifetime: Count = 1800
    event_based_plugins: list[Monitoring] = []


class Keeping(Struct, frozen=True, rename="camel"):
    keep_finished: Hours = 24
    keep_failed: Hours = 72
    keep_cancelled: Hours = 72
    keep_missed: Hours = 24


class Cfg(Struct, frozen=True):
    payload: Payload = field(default=Payload(), name="payload_interaction")
    monitor: Checks = Checks()
    sweeper: Keeping = Keeping()


def read_cfg(path: Path) -> Cfg:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(read_text(path), str(path))
    except configparser.ParsingError as error:
        line = getattr(error, "lineno", None) or error.errors[0][0]
        raise PoolwatchError(f"{path}, line {line}: write key = value, under a [section]") from None
    known = spellings(Payload, Checks, Keeping)
    sections: dict[str, dict[str, object]] = {
        name.strip().lower(): {
            known[key]: os.path.expandvars(text)
            for key, text in parser[name].items()
            if key in known and text not in ("", "None")
        }
        for name in parser.sections()
    }
    if plugins := sections.get("monitor", {}).get("eventBasedPlugins"):
        sections["monitor"]["eventBasedPlugins"] = parse_json(str(plugins), f"{path}, key eventBasedPlugins")
    return typed(sections, Cfg, str(path))
