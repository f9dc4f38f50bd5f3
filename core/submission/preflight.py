"""Whether a schedd and a queue are fit to submit to. A failure names its step, and what to try."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from poolwatch.core.actions.daemons import locate_schedd, ping
from poolwatch.core.actions.gate import Gate
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.pool.child import call
from poolwatch.core.report import Line, Mark, Section
from poolwatch.core.submission.hosts import queue_hosts
from poolwatch.core.submission.ledger import Ledger
from poolwatch.core.submission.monitor import Monitor
from poolwatch.core.submission.observing import QUEUE_TIMEOUT
from poolwatch.core.submission.placeholders import Lot
from poolwatch.core.submission.plan import plan_lots, plan_template, site_record, usable_ces
from poolwatch.core.submission.queueconfig import Config
from poolwatch.core.submission.resources import Choices
from poolwatch.core.submission.submitter import submit
from poolwatch.core.submission.sweeper import kill, sweep
from poolwatch.core.submission.template import Template
from poolwatch.core.submission.worker import Host, Status, Worker
from poolwatch.core.text import duration, number, plural

TEST_JOB_PATIENCE = 120.0

_UNMAPPED = "unauthenticated@unmapped"
_TOTALS = ("Idle", "Running", "Held", "Completed", "Removed", "Suspended")
_TEST_JOB = """\
executable = /bin/true
transfer_executable = false
should_transfer_files = yes
transfer_output_files = ""
initialdir = /tmp
request_memory = 32
request_disk = 1024
batch_name = poolwatch preflight
periodic_remove = time() - QDate > {lifetime}
"""
_ADVICE = {
    "Locate": "check the schedd's name and the collector's address with condor_status -pool POOL -schedd",
    "READ": "check that it is running and reachable, and that its ALLOW_READ includes this machine",
    "WRITE": "ask for this identity in its ALLOW_WRITE, or get a token with condor_token_request",
    "Totals": "see its SchedLog; it may be overloaded",
}


def passed(section: Section) -> bool:
    return all(line.mark is not Mark.FAIL for line in section.lines)


def record(section: Section) -> dict[str, object]:
    """For the JSON. `passed` is null for a step that settled nothing."""
    steps: list[dict[str, object]] = []
    for line in section.lines:
        if line.label == "Try":
            steps[-1]["try"] = line.text
        else:
            outcome = {Mark.PASS: True, Mark.FAIL: False}.get(line.mark)
            steps.append({"step": line.label, "passed": outcome, "text": line.text, "try": None})
    return {"subject": section.title, "passed": passed(section), "steps": steps}


def check_schedd(host: Host, *, writing: bool = True, timeout: float = QUEUE_TIMEOUT) -> Section:
    """Locate it, ask for READ and WRITE access, and count its jobs. Nothing is changed."""
    steps: dict[str, Callable[[Any], str]] = {
        "Locate": _location,
        "READ": lambda schedd: _access(schedd, "READ"),
        "WRITE": lambda schedd: _access(schedd, "WRITE"),
        "Totals": _totals,
    }
    lines: list[Line] = []
    for label, step in steps.items():
        if label == "WRITE" and not writing:
            lines.append(Line("not asked for, since poolwatch is read-only", label, Mark.UNCHECKED))
            continue
        try:
            text = call(partial(_take_step, step, host), timeout)
        except PoolwatchError as error:
            lines += [Line(str(error), label, Mark.FAIL), Line(_ADVICE[label], "Try", depth=1)]
            if label in ("Locate", "READ"):
                break
        else:
            doubtful = label == "WRITE" and _UNMAPPED in text
            doubt = "; jobs need a real identity, so only a test job can tell" * doubtful
            lines.append(Line(text + doubt, label, Mark.UNCHECKED if doubtful else Mark.PASS))
    return Section(f"Schedd {host}" if host.schedd else str(host).capitalize(), tuple(lines))


def unlocated(troubles: Iterable[str]) -> Section:
    """For pools whose schedds could not be listed."""
    lines = (Line(trouble, "Locate", Mark.FAIL) for trouble in troubles)
    return Section("Pool", (*lines, Line(_ADVICE["Locate"], "Try", depth=1)))


def check_queue(config: Config, name: str, ledger: Ledger, default: Host) -> Section:
    """Render a worker for each CE, and look for the files that it needs."""
    try:
        queue = config.queue(name)
        host = next(iter(queue_hosts(config, queue.attributes.submitter, default)))
        lots = Counter(Lot(host, ce) for ce in usable_ces(queue, site_record(config, queue)))
        plan = plan_lots(config, queue, lots, ledger, Choices())
    except PoolwatchError as error:
        return Section(f"Queue {name}", (Line(str(error), "Render", Mark.FAIL),))
    lines = [
        *(Line(source, "Render", Mark.PASS) for source in dict.fromkeys(b.source for b in plan.batches)),
        *(line for line in plan.checks if line.label != "Job file"),
        *(Line(warning, "Note", Mark.UNCHECKED) for warning in plan.warnings),
    ]
    return Section(f"Queue {name}", tuple(lines))


def run_test_job(
    gate: Gate, ledger: Ledger, host: Host, patience: float = TEST_JOB_PATIENCE
) -> Iterator[Line]:
    """Submit a job that does nothing, and give a line for each status until it ends. It leaves no trace."""
    body = _TEST_JOB.format(lifetime=int(patience) + 60)
    plan = plan_template(Template("preflight", body, (), "1", 0, plain=True), ledger, Choices(), None, host)
    (worker,) = submit(gate, ledger, plan)
    monitor, deadline, told = Monitor(ledger), time.monotonic() + patience, None
    try:
        while worker.live and not worker.reason.startswith("held") and time.monotonic() < deadline:
            if worker.batch_id and told != (told := worker.status):
                yield Line(f"{worker.batch_id} is {worker.status}", "Test job", Mark.PASS)
            time.sleep(min(1, patience))
            monitor.check([worker.id])
            (worker,) = ledger.find([worker.id])
        yield from _verdict(worker, patience)
    finally:
        kill(gate, ledger, Config(), [worker.id])
        sweep(gate, ledger, Config(), [worker.id])


def _verdict(worker: Worker, patience: float) -> Iterator[Line]:
    if worker.status is Status.FINISHED:
        yield Line(f"{worker.batch_id} ran and finished", "Test job", Mark.PASS)
        return
    if not worker.batch_id:
        problem, advice = (
            f"it was not queued: {worker.reason}",
            "mend what the schedd says, or see its SchedLog",
        )
    elif worker.reason:
        problem, advice = (
            f"{worker.batch_id}: {worker.reason}",
            "see the schedd's ShadowLog and the machine's StarterLog",
        )
    else:
        problem = f"{worker.batch_id} was still {worker.status} after {duration(patience)}, and is removed"
        advice = (
            "the schedd takes jobs; unless it is only for grid jobs, ask poolwatch doctor why none starts"
        )
    yield Line(problem, "Test job", Mark.FAIL)
    yield Line(advice, "Try", depth=1)


def _take_step(step: Callable[[Any], str], host: Host) -> str:
    return step(locate_schedd(host.pool, host.schedd))


def _location(schedd: Any) -> str:
    address = str(schedd["MyAddress"]).strip("<>").partition("?")[0]
    versions = (
        f"HTCondor {_version(schedd.get('CondorVersion'))}; our bindings are {_version(htcondor.version())}"
    )
    return f"{schedd['Name']} at {address}, {versions}"


def _access(schedd: Any, level: str) -> str:
    try:
        reply = ping(schedd, level)
    except htcondor.HTCondorException as error:
        if level == "READ":
            raise
        raise PoolwatchError(f"denied to {ping(schedd, 'READ').get('MyRemoteUserName')}: {error}") from None
    method = reply.get("AuthMethods") if reply.get("Authentication") == "YES" else "no authentication"
    secrecy = (
        f"encrypted with {reply.get('CryptoMethods')}"
        if reply.get("Encryption") == "YES"
        else "not encrypted"
    )
    terms = f"{reply.get('MyRemoteUserName', _UNMAPPED)} by {method}, {secrecy}"
    if not reply.get("AuthorizationSucceeded"):
        raise PoolwatchError(f"denied to {terms}")
    return f"granted to {terms}"


def _totals(schedd: Any) -> str:
    (summary,) = htcondor.Schedd(schedd).query(opts=htcondor.QueryOpt.SummaryOnly)

    def total(name: str) -> int:
        return int(summary.get(f"Allusers{name}", summary.get(name, 0)))

    counts = ", ".join(f"{number(total(name))} {name.lower()}" for name in _TOTALS if total(name))
    return ": ".join(filter(None, [plural(total("Jobs"), "job"), counts]))


def _version(banner: object) -> str:
    return match[0] if (match := re.search(r"\d+\.\d+\.\d+", str(banner))) else "of unknown version"
