"""Whether a job would start, before it exists.

The bindings cannot make a job's ad without queueing it, so the part that matchmaking reads is made here.
"""

import math
import re

from poolwatch.core.actions.audit import account
from poolwatch.core.diagnosis.results import Outlook
from poolwatch.core.diagnosis.why import would_start
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.child import call
from poolwatch.core.pool.expression import canonical, quote
from poolwatch.core.pool.jobs import Universe
from poolwatch.core.pool.pool import Pool
from poolwatch.core.report import Line, Mark
from poolwatch.core.submission import sending
from poolwatch.core.submission.batch import Batch, Commands
from poolwatch.core.submission.observing import QUEUE_TIMEOUT

_LABEL = "Would start"
_UNIVERSES = {"vanilla": Universe.VANILLA, "parallel": Universe.PARALLEL}
_SIZE = re.compile(r"(\d+\.?\d*)\s*(?:([kmgt])i?b?)?", re.IGNORECASE)
_UNITS = {"Memory": "m", "Disk": "k"}
_DEFAULT_REQUESTS = {"Cpus": "1", "Memory": "128", "Disk": "1048576"}
_NOT_MODELLED = re.compile(r"docker_image|container_image|require_\w+|gpus_\w+|deferral_time|cron_\w+")
_MARKS = {Outlook.STARTING: Mark.PASS, Outlook.BLOCKED: Mark.FAIL}


def forecast(batch: Batch, worker_id: int) -> Line:
    """What the pool of the batch's schedd would do with its first job."""
    commands = next(batch.commands([worker_id]))
    if commands.universe == "grid":
        return Line("a grid job runs at its CE, whose pool cannot be seen from here", _LABEL, Mark.UNCHECKED)
    if commands.flag("hold"):
        return Line("not until it is released: the file says hold = true", _LABEL, Mark.UNCHECKED)
    unknown = [key for key in commands.keys if _NOT_MODELLED.fullmatch(key)]
    if commands.universe not in _UNIVERSES or unknown:
        what = unknown[0] if unknown else f"the {commands.universe} universe"
        return Line(f"not foreseen for {what}: ask why once it is queued", _LABEL, Mark.UNCHECKED)
    try:
        ad, host = job_ad(commands), call(lambda: sending.resolve(batch.lot.host), QUEUE_TIMEOUT)
        with Pool.live(host.pool) as pool:
            answer = pool.ask(lambda snapshot: would_start(snapshot, host.schedd, ad))
    except PoolwatchError as error:
        return Line(f"cannot tell: {error}", _LABEL, Mark.UNCHECKED)
    return Line(f"{answer.outlook}: {answer.summary}", _LABEL, _MARKS.get(answer.outlook, Mark.UNCHECKED))


def job_ad(commands: Commands) -> Ad:
    """As condor_submit would make it, but without the schedd's transforms."""
    requests = _requests(commands)
    owner = str(htcondor.param.get("SEC_CLAIMTOBE_USER") or account())
    texts = {
        "JobUniverse": str(_UNIVERSES[commands.universe].value),
        "Owner": quote(owner),
        "User": quote(f"{owner}@{htcondor.param.get('UID_DOMAIN')}"),
        "FileSystemDomain": quote(str(htcondor.param.get("FILESYSTEM_DOMAIN"))),
        "JobPrio": commands.get("priority", "prio") or "0",
        "Rank": commands.get("rank") or "0.0",
        "MinHosts": commands.get("machine_count") or "1",
        "MaxHosts": commands.get("machine_count") or "1",
        "Requirements": _requirements(commands, requests),
        **{f"Request{name}": amount for name, amount in requests.items()},
    }
    if group := commands.get("accounting_group"):
        user = commands.get("accounting_group_user") or owner
        texts |= {"AcctGroup": quote(group), "AccountingGroup": quote(f"{group}.{user}")}
    if limits := commands.get("concurrency_limits"):
        texts["ConcurrencyLimits"] = quote(limits.lower())
    return Ad.of_expressions({name: canonical(text) for name, text in (texts | commands.custom()).items()})


def _requests(commands: Commands) -> dict[str, str]:
    requests = dict(_DEFAULT_REQUESTS)
    for key in commands.keys:
        if match := re.fullmatch(r"request_(\w+)|request(cpus|memory|disk|gpus)", key):
            name, amount = (match[1] or match[2]).capitalize(), commands.get(key)
            if name in _UNITS and (size := _SIZE.fullmatch(amount)):
                steps = "kmgt".index((size[2] or _UNITS[name]).lower()) - "kmgt".index(_UNITS[name])
                amount = str(math.ceil(float(size[1]) * 1024**steps))
            if amount:
                requests[name] = amount
    return requests


def _requirements(commands: Commands, requests: dict[str, str]) -> str:
    """HTCondor adds a clause for each machine attribute that the author's own expression does not mention."""
    own = commands.get("requirements")
    mentioned = set(re.findall(r"\w+", re.sub(r'"[^"]*"', "", own.lower())))
    shared, transfer = "TARGET.FileSystemDomain == MY.FileSystemDomain", "TARGET.HasFileTransfer"
    files = {"yes": transfer, "no": shared}.get(
        commands.get("should_transfer_files", "shouldtransferfiles").lower()
    )
    added = {
        "arch": f"TARGET.Arch == {quote(str(htcondor.param.get('ARCH')))}",
        "opsys": f"TARGET.OpSys == {quote(str(htcondor.param.get('OPSYS')))}",
        **{
            name.lower(): f"TARGET.{name} >= Request{name}"
            for name, amount in requests.items()
            if amount != "0"
        },
        "filesystemdomain" if files == shared else "hasfiletransfer": files or f"({shared}) || ({transfer})",
    }
    mentioned -= {"memory"}
    mentioned |= {"opsys" for name in mentioned if name.startswith("opsys")}
    clauses = [own, str(htcondor.param.get("APPEND_REQUIREMENTS", ""))]
    clauses += [clause for name, clause in added.items() if name not in mentioned]
    return " && ".join(f"({clause})" for clause in clauses if clause)
