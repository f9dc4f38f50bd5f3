"""From a template and a lot to a batch."""

import posixpath
import re
from pathlib import Path

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.bindings import htcondor
from poolwatch.core.settings import data_folder
from poolwatch.core.submission.access_point import AccessPoint
from poolwatch.core.submission.batch import ACCESS_POINT, WORKER_ID, Batch, Commands, Item
from poolwatch.core.submission.files import did_you_mean
from poolwatch.core.submission.hygiene import check_value, custom_attributes
from poolwatch.core.submission.placeholders import Lot, Sources, Value
from poolwatch.core.submission.template import CUSTOM_LINES, PER_WORKER, Template
from poolwatch.core.submission.worker import submit_file_name
from poolwatch.core.text import listed

_NEEDED_FILES = {
    "executable",
    "x509userproxy",
    "transfer_input_files",
    "input",
    "initialdir",
    "scitokens_file",
}
_NEEDED_FILES |= {"log", "output", "error"}
_MAY_HOLD_SPACES = {"pilotArgs", "pilotResourceTypeOption", "pilotPythonOption", "pilotUrlOption"}
_DROPPED_GRID_TYPES = {"cream", "nordugrid", "gt2", "gt5", "globus", "unicore", "boinc"}
_LEAST = {"cores": "1 core", "memory": "1 MB of memory", "disk": "1 KB of disk", "walltime": "0 s"}
_COUNT = re.compile(r"(\d{1,9})?\s*(|[\w, \t]*\b(?:in|from|matching)\b(.*))", re.IGNORECASE | re.DOTALL)


def render(template: Template, sources: Sources, count: int) -> tuple[Batch, list[str]]:
    """The batch, and warnings about it."""
    values = sources.values()
    texts = {name: str(value.text) for name, value in values.items()}
    attributes = sources.queue.attributes
    pattern = attributes.messenger.access_point or str(data_folder() / "workers/${workerID}")
    access_point = AccessPoint.parse(str(sources.config.locate(pattern)), texts)
    custom, warnings = custom_attributes(sources.record)
    log_url = sources.log_base_url and f"{sources.log_base_url}/{texts['logSubdir']}"
    check_value(log_url, "submitter.logBaseURL")
    values |= {
        CUSTOM_LINES: Value(custom, "CRIC's jdl.plusattr params"),
        "workerID": Value(WORKER_ID, "the ledger"),
        "accessPoint": Value(ACCESS_POINT, "messenger.accessPoint"),
        "sdfPath": Value(
            f"{ACCESS_POINT}/{submit_file_name(sources.harvester_id, WORKER_ID)}", "accessPoint"
        ),
        "gtag": Value("", "submitter.logBaseURL and the template's output"),
    }
    _check_names(template, values, sources)
    texts = {name: str(value.text) for name, value in values.items()}
    if log_url and (output := template.last("output")):
        texts["gtag"] = f"{log_url}/{posixpath.basename(output.value.format_map(texts))}"
        values["gtag"] = Value(texts["gtag"], values["gtag"].source)
    used = {name: values[name] for name in sorted(template.names, key=str.lower)}
    if used.keys() & {"accessPoint", "sdfPath"}:
        check_value(access_point.of(1), "messenger.accessPoint")
    warnings += _check_values(template, used, sources)
    # A $ before one of our macros would turn it into a macro of the match.
    body = re.sub(r"\$(?=\$\(poolwatch_)", "$(DOLLAR)", template.fill(texts))
    for name, value in (("harvesterID", sources.harvester_id), ("harvesterWorkerID", WORKER_ID)):
        body = _with_attribute(body, name, value, template.path)
    if not template.last("my.sdfpath"):
        warnings.append(
            f'{template.path} could have +sdfPath = "{{sdfPath}}", to lead from a job to its file'
        )
    spool = attributes.submitter.use_spool
    keeps_logs_here = "logDir" in used and not (spool and sources.lot.host.schedd)
    batch = Batch(
        template.path,
        body,
        count,
        sources.lot,
        used,
        access_point,
        spool=spool,
        job_file_name=texts["jobSpecFileName"],
        log_folder=f"{texts['logDir']}/{texts['logSubdir']}" if keeps_logs_here else "",
        log_url=log_url,
    )
    _check_commands(template, batch)
    return batch, warnings


def render_plain(
    template: Template, lot: Lot, harvester_id: str, macros: dict[str, str], count: int | None
) -> Batch:
    """A submit file with no placeholders. Each job of its queue statement becomes a worker."""
    body = template.fill({})
    for name, value in macros.items():
        if not re.search(rf"\$\w*\({re.escape(name)}\b", body + template.queue, re.IGNORECASE):
            raise PoolwatchError(f"{template.path} uses neither {{{name}}} nor $({name}): drop that --set")
        check_value(value, f"--set {name}", spaces=True)
        body += f"{name} = {value}\n"
    repeats, items = _queue_statement(template, body)
    body = _with_attribute(body, "harvesterID", harvester_id, template.path)
    batch = Batch(template.path, body, (count or repeats) * len(items), lot, items=items)
    if not batch.count:
        raise template.error(template.queue_line, "the queue statement makes no job")
    _check_commands(template, batch)
    return batch


def _queue_statement(template: Template, body: str) -> tuple[int, tuple[Item, ...]]:
    first, newline, rest = template.queue.partition("\n")
    expanded = Commands(f"{body}poolwatch_queue = {first}\n", template.path).get("poolwatch_queue")
    match = _COUNT.fullmatch(expanded.strip())
    if not match or re.match(r"[\w\s]*\[|\s*-$|.*\|$", match[3] or ""):
        problem = "write `queue N`, perhaps with in, from or matching; no slice, sum or command is run"
        raise template.error(template.queue_line, problem)
    repeats = int(match[1] or 1)
    if not match[2]:
        return repeats, ({},)
    try:
        items = tuple(htcondor.Submit(f"{body}queue {match[2]}{newline}{rest}\n").itemdata() or ())
    except (ValueError, IndexError, htcondor.HTCondorException):
        raise template.error(
            template.queue_line, "cannot read the items; give each a value for every name"
        ) from None
    return repeats, tuple(item if isinstance(item, dict) else {"Item": item} for item in items)


def _with_attribute(body: str, name: str, value: str, source: str) -> str:
    """A worker's job is recognised by its two id attributes, so ours must be the last word on them."""
    written = (
        htcondor.Submit(body).get(f"MY.{name}") if Commands(body, source).get(f"my.{name.lower()}") else None
    )
    return body if written == f'"{value}"' else f'{body}+{name} = "{value}"\n'


def _check_names(template: Template, values: dict[str, Value], sources: Sources) -> None:
    for name, line in template.names.items():
        if name not in values:
            problem = f"{{{name}}} has no value: give --set {name}=VALUE, or double the braces to keep them"
            raise template.error(line, problem + did_you_mean(name, values))
    for name in sources.choices.values:
        if name in PER_WORKER or name in ("harvesterID", CUSTOM_LINES):
            raise PoolwatchError(f"--set cannot change {name}, which poolwatch makes itself")
        if name not in template.names:
            mend = did_you_mean(name, template.names)
            raise PoolwatchError(f"{template.path} has no {{{name}}} for --set to fill{mend}")


def _check_values(template: Template, used: dict[str, Value], sources: Sources) -> list[str]:
    warnings = []
    for statement in template.statements:
        for name in set(statement.names) - PER_WORKER - {CUSTOM_LINES}:
            value = used[name]
            where = f"{template.path}, line {statement.line}: {{{name}}}, from {value.source},"
            free = value.source == "--set" and statement.key != "environment"
            check_value(value.text or "", where, spaces=free or name in _MAY_HOLD_SPACES)
            if value.text is None and statement.key in _NEEDED_FILES:
                raise PoolwatchError(f"{where} is not set, so {statement.key} would name a file None: set it")
        if statement.key and CUSTOM_LINES in statement.names:
            raise template.error(statement.line, f"{{{CUSTOM_LINES}}} must have a line of its own")
    if nulls := [f"{{{name}}}" for name, value in used.items() if value.text is None]:
        warnings.append(f"nothing sets {listed(nulls, len(nulls))}, so the file says None there")
    if lacking := dict.fromkeys(name for value in used.values() for name in value.lacking):
        options = listed((f"--{name}" for name in lacking), len(lacking))
        if sources.queue.attributes.submitter.reads_cric:
            raise PoolwatchError(
                f"queue {sources.queue.name} uses CRIC, but there is no record of {sources.queue.site}: "
                f"give the CRIC dump with --cric, or give {options}"
            )
        least = listed((_LEAST[name] for name in lacking), len(lacking))
        warnings.append(f"without {options}, {Path(template.path).name} asks for only {least}")
    return warnings


def _check_commands(template: Template, batch: Batch) -> None:
    """Refuse now what HTCondor would refuse later, in words that name the line."""

    def refusal(key: str, problem: str) -> PoolwatchError:
        statement = template.last(key) or template.last(key.replace("_", ""))
        return template.error(statement.line if statement else template.queue_line, problem)

    commands = next(batch.commands([1]))
    grid_type = commands.get("grid_resource", "gridresource").lower().partition(" ")[0]
    if commands.universe == "grid" and grid_type in _DROPPED_GRID_TYPES:
        raise refusal("grid_resource", f"HTCondor no longer has the grid type {grid_type}: use condor or arc")
    transfers = commands.get("should_transfer_files", "shouldtransferfiles").lower() not in ("no", "false")
    if not transfers and commands.get("when_to_transfer_output", "whentotransferoutput"):
        raise refusal("when_to_transfer_output", "remove this, since should_transfer_files is NO")
    if batch.spool and commands.flag("hold"):
        raise refusal("hold", "a job cannot be both held and spooled: remove this, or turn useSpool off")
    if commands.universe == "parallel" and template.plain and batch.count > 1:
        raise refusal("queue", "in the parallel universe a cluster is one job: write `queue 1`")
