"""The settings of a router and of the gridmanager, as a daemon on their host reports them."""

import re

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.daemons import Daemon
from poolwatch.core.pool.knobs import Knobs, remote_value
from poolwatch.core.pool.query import Query
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.routing.old_syntax import is_old_syntax
from poolwatch.core.routing.secrets import route_without_secrets
from poolwatch.core.routing.this_host import run

EXPANDED = "expanded."
"""Before a route's knob: its text with macros filled in. If that is absent, so is the text as written."""

_TRANSFORM = r"JOB_ROUTER_(ROUTE_(?!NAMES$)|TRANSFORM_).*"
_ROUTES = re.compile(rf"{_TRANSFORM}|JOB_ROUTER_(ENTRIES|DEFAULTS)")
_PRESENCE_ONLY = re.compile(r"JOB_ROUTER_ENTRIES_(FILE|CMD)")
_PLAIN = re.compile(
    r"""JOB_ROUTER_(NAME|LOG|MAX_JOBS|POLLING_PERIOD|ROUND_ROBIN_SELECTION|SOURCE_JOB_CONSTRAINT|SCHEDD[12]_.*
        |ROUTE_NAMES|(PRE|POST)_ROUTE_TRANSFORM_NAMES|DEFAULT_MAX_.*|USE_DEPRECATED_ROUTER_ENTRIES)
    | GRIDMANAGER(_LOG|_MAX_SUBMITTED_JOBS_PER_RESOURCE.*)? | BATCH_GAHP | BLAHPD_LOCATION
    | MAX_JOB_MIRROR_UPDATE_LAG | SCHEDD_JOB_QUEUE_LOG_FLUSH_DELAY | UPDATE_INTERVAL | COLLECTOR_HOST
    | SUBMIT_REQUIREMENT_.* | SCHEDD_NAME | REAL_UID | USERNAME""",
    re.VERBOSE,
)


class Settings(Query, frozen=True):
    timeout = 10
    daemon: Daemon

    @property
    def key(self) -> str:
        return f"routing knobs|{self.daemon.name}"

    def fetch(self) -> list[Ad]:
        location, values = self.daemon.location(), {}
        # A setting for one daemon is listed as DAEMON.X. Asked for X, a daemon picks the form that binds it.
        for name in sorted({key.upper().rpartition(".")[2] for key in htcondor.RemoteParam(location)}):
            wanted = any(pattern.fullmatch(name) for pattern in (_PLAIN, _ROUTES, _PRESENCE_ONLY))
            if not wanted or not (value := remote_value(location, name)):
                continue
            if _PLAIN.fullmatch(name):
                values[name] = value
            elif _PRESENCE_ONLY.fullmatch(name):
                values[name] = "set"
            else:
                values[name] = route_without_secrets(value)
                if not is_old_syntax(value) and (written := self._as_written(name)):
                    values[EXPANDED + name], values[name] = values[name], route_without_secrets(written)
        return [Ad.of(**values)]

    def _as_written(self, name: str) -> str:
        """The bindings expand macros, which corrupts a transform. Only HTCondor's tool gets the true text."""
        try:
            return run("condor_config_val", "-address", self.daemon.address, "-raw", name)
        except PoolwatchError:
            return ""


@derived
def settings(snapshot: Snapshot, daemon: Daemon) -> Knobs:
    reading = snapshot.read(Settings(daemon))
    return Knobs({name: ad.text(name) for ad in reading.ads for name in ad}, reading)
