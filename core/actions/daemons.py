"""Find the daemon that a write is for, and learn what it takes us for. These run in child processes."""

from typing import Any

import classad2

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.bindings import configured_collector, htcondor

_LOCATION = ["Name", "MyAddress", "CondorVersion"]


def locate_schedd(pool: str, name: str) -> Any:
    """The schedd's ad. With neither pool nor name, it is this host's own schedd."""
    if not pool and not name:
        if local := _local_schedd():
            return local
        raise PoolwatchError("no schedd runs on this machine: name one, and its pool")
    if name and pool in ("", configured_collector()) and (local := _local_schedd()) and local["Name"] == name:
        return local
    constraint = f"Name == {classad2.quote(name)}" if name else "true"
    ads = _locate(pool, htcondor.AdType.Schedd, constraint, f"schedd {name}".strip())
    if not name and len(ads) > 1:
        raise PoolwatchError(f"the pool {pool} has {len(ads)} schedds: name one")
    return ads[0]


def schedd_names(pool: str) -> list[str]:
    if not pool and not configured_collector():
        raise PoolwatchError("no HTCondor pool is configured here: name one with --pool HOST")
    return sorted(str(ad["Name"]) for ad in _locate(pool, htcondor.AdType.Schedd, "true", "schedds"))


def _local_schedd() -> Any:
    """From its address file, which is current after a restart and needs no collector."""
    try:
        return htcondor.Collector().locate(htcondor.DaemonType.Schedd)
    except htcondor.HTCondorException:
        return None


def locate_negotiator(pool: str) -> Any:
    ads = _locate(pool, htcondor.AdType.Negotiator, "true", "negotiator")
    if len(ads) > 1:
        raise PoolwatchError(f"the pool has {len(ads)} negotiators: use condor_userprio -name")
    return ads[0]


def locate_startds(pool: str, machine: str) -> list[Any]:
    """One ad for each startd on the machine, which is named by its host or by one of its slots."""
    quoted = classad2.quote(machine)
    constraint = f"Machine == {quoted} || Name == {quoted}"
    slots = _locate(pool, htcondor.AdType.Startd, constraint, f"machine {machine}")
    return list({slot["MyAddress"]: slot for slot in slots}.values())


def _locate(pool: str, kind: Any, constraint: str, what: str) -> list[Any]:
    collector = f"the collector {pool}".strip()
    try:
        ads: list[Any] = htcondor.Collector(pool or None).query(kind, constraint, _LOCATION)
    except htcondor.HTCondorException as error:
        raise PoolwatchError(f"cannot ask {collector} for the {what}: {error}") from None
    if not ads:
        raise PoolwatchError(f"{collector} knows no {what}")
    return ads


def ping(daemon: Any, level: str) -> Any:
    """The terms of a session at that level of access. Raises HTCondorException if there is none."""
    demands = (htcondor.param.get(f"SEC_{scope}_AUTHENTICATION") for scope in ("CLIENT", "DEFAULT"))
    if str(next(filter(None, demands), "")).upper() == "REQUIRED":
        return htcondor.ping(daemon, level)
    # Real writes always authenticate. A ping that did not would be judged as somebody else.
    htcondor.param["SEC_CLIENT_AUTHENTICATION"] = "PREFERRED"
    try:
        return htcondor.ping(daemon, level)
    except htcondor.HTCondorException:
        if level != "READ":
            raise
    # Queries need not, so a client that has no way to authenticate may still read.
    htcondor.param["SEC_CLIENT_AUTHENTICATION"] = "OPTIONAL"
    return htcondor.ping(daemon, level)


def identity(daemon: Any, level: str) -> str:
    """The name that the daemon maps us to. Raises if it denies us that level of access."""
    try:
        reply = ping(daemon, level)
    except htcondor.HTCondorException:
        pass
    else:
        if reply.get("AuthorizationSucceeded"):
            return str(reply.get("MyRemoteUserName"))
    try:
        name = ping(daemon, "READ").get("MyRemoteUserName")
    except htcondor.HTCondorException:
        raise PoolwatchError(f"{daemon['Name']} is down, or refuses us even READ access") from None
    raise PoolwatchError(f"{daemon['Name']} denies {level} access to {name}")
