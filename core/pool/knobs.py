"""A daemon's configuration, as the daemon itself reports it."""

import math
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.expression import STRING, evaluate
from poolwatch.core.pool.query import Query, Reading
from poolwatch.core.pool.slots import PRIVATE, SECRET
from poolwatch.core.pool.snapshot import Snapshot, derived

_WANTED = {
    "negotiator": r"""GROUP_(NAMES|QUOTA|ACCEPT|AUTOREGROUP|SORT).* | PREEMPTION_.* | ALLOW_PSLOT_PREEMPTION
        | NEGOTIATOR_(INTERVAL|CYCLE_DELAY|UPDATE_INTERVAL|CONSIDER_.*|.*_CONSTRAINT|.*_JOB_RANK|MAX_TIME_.*
            |USE_.*|ALLOW_QUOTA_.*|STRICT_.*|IGNORE_.*|DEPTH_FIRST|TRIM_SHUTDOWN_THRESHOLD)
        | CONCURRENCY_LIMIT_DEFAULT.* | .*_LIMIT | (FORCE_NEGOTIATOR_)?SLOT_WEIGHT
        | (DEFAULT|NICE_USER|REMOTE)_PRIO_FACTOR | GROUP_PRIO_FACTOR_.* | PRIORITY_HALFLIFE
        | USE_GLOBAL_JOB_PRIOS""",
    "schedd": r"""START_VANILLA_UNIVERSE | CURB_MATCHMAKING | JOB_START_(DELAY|COUNT) | FLOCK_TO
        | FLOCK_COLLECTOR_HOSTS | MAX_JOBS_RUNNING | MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER | SCHEDD_INTERVAL
        | SYSTEM_PERIODIC_.* | SYSTEM_MAX_RELEASES | (REMOVE_)?SIGNIFICANT_ATTRIBUTES
        | MAX_NEXT_JOB_START_DELAY | MAX_MATERIALIZED_JOBS_PER_CLUSTER | MAX_JOBS_(PER_\w+|SUBMITTED)
        | SYSTEM_ON_VACATE_COOL_DOWN | APPEND_REQ.* | JOB_TRANSFORM_.* | CLAIM_PARTITIONABLE_LEFTOVERS
        | DEDICATED_SCHEDULER_USE_FIFO | SCHEDD_PREEMPTION_.* | (ALLOW|DENY)_NEGOTIATOR(_SCHEDD)?
        | SCHEDULER_UNIVERSE_COOL_DOWN_DURATION | SCHEDD_ALLOW_LATE_MATERIALIZE
        | MAX_CONCURRENT_(UP|DOWN)LOADS.* | DAEMON_LIST | RESERVED_SWAP | SHADOW_SIZE_ESTIMATE
        | UPDATE_INTERVAL | UNUSED_CLAIM_TIMEOUT | JOB_DEFAULT_REQUEST\w+
        | (IMMUTABLE|PROTECTED)_JOB_ATTRS | START_(LOCAL|SCHEDULER)_UNIVERSE
        | SCHEDD_ENABLE_PER_USER_MATCH_LIMITS""",
    "startd": """MODIFY_REQUEST_EXPR_.* | MUST_MODIFY_REQUEST_EXPRS | START | PREEMPT
        | (ALLOW|DENY)_DAEMON(_STARTD)?""",
}
_SECURITY = """SEC_(DEFAULT|CLIENT|DAEMON|NEGOTIATOR)_
    (AUTHENTICATION(_METHODS)?|ENCRYPTION|INTEGRITY|CRYPTO_METHODS)"""
_MATCHED = r"requirements|request\w+|concurrencylimits|acc\w*group"
_SETS = re.compile(r"(?i)\s*(?P<verb>(eval)?set|default)\s+(?P<name>\w+)(?P<value>.*)")
_SETS_IN_AN_AD = re.compile(
    rf'(?i){STRING}|(\b(?:(?:eval_)?set_(?:{_MATCHED})|requirements)\s*=(?:{STRING}|[^;"])*)'
)
_FIGURE = re.compile(r"(?i)\s*([\d.*() ]{1,20}|true|false)\s*")
_SET_AS = "SET AS "


def remote_value(location: Any, name: str) -> str:
    """RemoteParam would first list every name, and refuses to ask for one that is not listed."""
    value: str = htcondor.htcondor2_impl._remote_param_get(location._handle, name)
    return "" if value == "Not defined" else value.strip()


def _without_secrets(line: str) -> str:
    """A line of a transform may set a job's environment or a key, which must not end up in a capture."""
    if re.match(r"(?i)\s*requirements\s+[^=\s]", line):
        return line
    if not (sets := _SETS.match(line)):
        return "\n".join(filter(None, _SETS_IN_AN_AD.findall(line)))
    if sets["name"].lower() in PRIVATE or SECRET.fullmatch(sets["name"]):
        return ""
    if re.fullmatch(_MATCHED, sets["name"].lower()) or _FIGURE.fullmatch(sets["value"]):
        return line
    # What EVALSET was worked out from shows nowhere else. A formula that SET gives is in the job.
    worked_out = sets["verb"].lower() == "evalset"
    return re.sub(f"{STRING}?", '"..."', line) if worked_out else line[: sets.start("value")]


class Configuration(Query, frozen=True):
    """One ad, of the knobs that the analysis reads, as strings."""

    timeout = 10
    kind: str
    daemon: Daemon

    @property
    def key(self) -> str:
        return f"knobs|{self.kind}|{self.daemon.name}"

    def fetch(self) -> list[Ad]:
        location = self.daemon.location(self.kind)
        wanted = re.compile(f"{_WANTED[self.kind]} | {_SECURITY}", re.VERBOSE)
        listed = {key.upper() for key in htcondor.RemoteParam(location)}
        # NEGOTIATOR.X is listed under that name only. Asked for X, the daemon picks the form that binds it.
        prefixes = [f"{self.kind.upper()}.", f"{remote_value(location, 'LOCALNAME').upper()}."]
        values = {}
        for name in filter(wanted.fullmatch, listed | {key.partition(".")[2] for key in listed}):
            value = remote_value(location, name)
            if name.startswith("JOB_TRANSFORM_") and name != "JOB_TRANSFORM_NAMES":
                value = "\n".join(filter(None, map(_without_secrets, value.splitlines())))
            if value:
                values[name] = value
            for form in (prefix + name for prefix in prefixes if prefix + name in listed):
                values[_SET_AS + name] = form
        return [Ad.of(**values)]


class Knobs(Struct, frozen=True):
    """Names are case-blind. If `reading.absent`, every knob reads as its default: say so."""

    values: Mapping[str, str]
    reading: Reading

    def text(self, name: str, default: str = "") -> str:
        return self.values.get(name.lower(), default)

    def set_as(self, name: str) -> str:
        """The name under which a new value takes effect: NEGOTIATOR.X, if that is set, hides X."""
        return self.text(_SET_AS + name, name)

    def words(self, name: str) -> list[str]:
        return self.text(name).replace(",", " ").split()

    def number(self, name: str, default: float) -> float:
        value = evaluate(self.text(name, "undefined"), {})
        return value if isinstance(value, int | float) and math.isfinite(value) else default

    def flag(self, name: str, default: bool) -> bool:
        return bool(self.number(name, default))

    def with_value(self, name: str, value: str) -> "Knobs":
        others = {key: text for key, text in self.values.items() if key != name.lower()}
        return Knobs({**others, name.lower(): value} if value.strip() else others, self.reading)


@derived
def knobs(snapshot: Snapshot, kind: str, daemon: Daemon) -> Knobs:
    """`kind` is negotiator, schedd or startd."""
    reading = snapshot.read(Configuration(kind, daemon))
    return Knobs({name: ad.text(name) for ad in reading.ads for name in ad}, reading)
