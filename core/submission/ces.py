"""The CEs that a queue can use, and the share of new workers that each should get."""

import math
import re
from collections.abc import Sequence

from msgspec import Struct

from poolwatch.core.submission.attributes import Submitter
from poolwatch.core.submission.cric import Record
from poolwatch.core.submission.hosts import side_by_side

_PORTS = {"arc-ce": 443, "htcondor-ce": 9619, "cream-ce": 8443}
_GRIDFTP_PORT = "2811"
_LEAST_WEIGHT = 2**-10
_ENDPOINT = re.compile(r"(?:\w+://)?(?P<host>\[[^]]*\]|[^:/]*)(?::(?P<port>\d+))?(?P<path>.*)", re.DOTALL)


class Ce(Struct, frozen=True):
    """`Ce()` stands for none."""

    hostname: str = ""
    endpoint: str = ""
    queue_name: str = ""
    flavour: str = ""
    jobmanager: str = ""
    version: str = ""

    @property
    def name(self) -> str:
        return self.endpoint or self.hostname

    @property
    def is_arc(self) -> bool:
        return self.flavour.lower() == "arc-ce"


class Load(Struct, frozen=True):
    """One queue's workers at one CE. The last three count only those old enough to judge the CE by."""

    waiting: int = 0
    running: int = 0
    old_waiting: int = 0
    old_running: int = 0
    old_finished: int = 0


def configured_ces(submitter: Submitter) -> list[Ce]:
    rows = side_by_side(
        ceHostname=submitter.ce_hostname,
        ceEndpoint=submitter.ce_endpoint,
        ceQueueName=submitter.ce_queue_name,
    )
    return [Ce(hostname or _split(endpoint)["host"], endpoint, queue) for hostname, endpoint, queue in rows]


def cric_ces(record: Record) -> list[Ce]:
    """The active CEs of a flavour that HTCondor has been able to submit to."""
    ces: dict[str, Ce] = {}
    for gateway in record.gateways:
        flavour = gateway.flavour or ""
        if not gateway.endpoint or (gateway.state or "").upper() != "ACTIVE" or flavour.lower() not in _PORTS:
            continue
        endpoint, queue = _normal_endpoint(gateway.endpoint, flavour.lower()), gateway.queue_name or ""
        if endpoint not in ces or queue.lower() != "default":
            details = (flavour, gateway.jobmanager or "", str(gateway.version or ""))
            ces[endpoint] = Ce(_split(endpoint)["host"], endpoint, queue, *details)
    return list(ces.values())


def shares(loads: Sequence[Load], new: int, waiting_limit: float, fair: float, slave: bool) -> list[float]:
    """Each CE's chance of getting a new worker. `fair` is the part, 0 to 1, that ignores past results."""
    waiting = sum(load.waiting for load in loads)
    target = new + (min(waiting, waiting_limit) if slave or waiting_limit == math.inf else waiting_limit)
    bases = _bases(loads, fair)
    weights = []
    for load, base in zip(loads, bases, strict=True):
        weight = max(target * base / sum(bases) - load.waiting, _LEAST_WEIGHT)
        if not load.running:
            weight /= 1 + math.log1p(load.waiting) ** 2
        weights.append(0 if load.waiting > waiting_limit else weight)
    total = sum(weights)
    return [weight / total if total else 1 / len(loads) for weight in weights]


def _bases(loads: Sequence[Load], fair: float) -> list[float]:
    def throughput(group: Sequence[Load]) -> float:
        stuck = sum(load.old_waiting for load in group)
        return math.log1p(stuck + sum(load.old_running + load.old_finished for load in group)) - math.log1p(
            stuck
        )

    if not (overall := throughput(loads)):
        return [1 / len(loads)] * len(loads)
    earned = min(fair, 1 - fair)
    slots = [load.old_running + load.old_finished + load.running for load in loads]
    return [
        fair / len(loads) + earned * throughput([load]) / overall + (1 - fair - earned) * held / sum(slots)
        for load, held in zip(loads, slots, strict=True)
    ]


def _normal_endpoint(endpoint: str, flavour: str) -> str:
    parts = _split(endpoint)
    if flavour != "arc-ce" and parts["port"]:
        return endpoint
    port = _PORTS[flavour] if parts["port"] in (None, _GRIDFTP_PORT) else parts["port"]
    return f"{parts['host']}:{port}{parts['path']}"


def _split(endpoint: str) -> re.Match[str]:
    parts = _ENDPOINT.match(endpoint)
    assert parts, "every part of the pattern is optional"
    return parts
