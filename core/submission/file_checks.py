"""The files that a batch needs. HTCondor's bindings queue a job without looking for most of them."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from poolwatch.core.report import Line, Mark
from poolwatch.core.submission.batch import VARIES, Batch, Commands
from poolwatch.core.submission.credentials import expiry
from poolwatch.core.submission.worker import CLUSTER, PROCESS
from poolwatch.core.text import date

_CREDENTIALS = ("Proxy", "Token")


def check_files(batch: Batch, first_id: int) -> list[Line]:
    """A line for each file."""
    own = batch.access_point.of(first_id) if batch.access_point else ""
    ids = [first_id] if own else range(first_id, first_id + batch.count)
    needs = dict.fromkeys(need for commands in batch.commands(ids) for need in _needs(commands, batch.spool))
    lines = []
    for label, path in needs:
        if label == "Input" and path == f"{own}/{batch.job_file_name}":
            lines.append(_job_file(batch))
        elif "://" in path or any(mark in path for mark in (CLUSTER, PROCESS, VARIES, "$$(")):
            lines.append(Line(f"{path} is not known until the job runs", label, Mark.UNCHECKED))
        elif label.endswith("folder"):
            made = any(Path(each).is_relative_to(path) for each in (own, batch.log_folder) if each)
            lines.append(_folder(label, Path(path), made))
        else:
            lines.append(_file(label, Path(path)))
    if own and ("Work folder", own) not in needs:
        lines.append(_folder("Access point", Path(own), made=True))
    if batch.lot.job_file and ("Input", f"{own}/{batch.job_file_name}") not in needs:
        problem = f"{batch.source} does not list {batch.job_file_name} in transfer_input_files: add it"
        lines.append(Line(problem, "Job file", Mark.FAIL))
    return lines


def _needs(commands: Commands, spool: bool) -> Iterator[tuple[str, str]]:
    executable = commands.get("executable")
    in_image = commands.get("docker_image", "container_image") and executable.startswith("/")
    if executable and commands.flag("transfer_executable", "transferexecutable", default=not in_image):
        yield "Executable", executable if "://" in executable else str(Path(executable).absolute())
    yield "Work folder", commands.folder
    inputs = [commands.get("input"), *commands.get("transfer_input_files", "transferinputfiles").split(",")]
    yield from (("Input", commands.resolve(name.strip())) for name in inputs if name.strip())
    if proxy := commands.path("x509userproxy"):
        yield "Proxy", proxy
    token = commands.get("scitokens_file") or commands.get("my.scitokensfile").strip('"')
    if token and token != "None":
        yield "Token", commands.resolve(token)
    for path in commands.logs:
        if path and path != os.devnull and not spool:
            yield "Log folder", path.rpartition("/")[0] or "/"


def _job_file(batch: Batch) -> Line:
    if job_file := batch.lot.job_file:
        return Line(f"{job_file.path}, copied as {batch.job_file_name}", "Job file", Mark.PASS)
    return Line(f"the template sends {batch.job_file_name}: give one with --job-file", "Job file", Mark.FAIL)


def _file(label: str, path: Path) -> Line:
    if not os.access(path, os.F_OK):
        return Line(f"{path} does not exist", label, Mark.FAIL)
    if not os.access(path, os.R_OK):
        return Line(f"{path} cannot be read by this account", label, Mark.FAIL)
    return _credential(label, path) if label in _CREDENTIALS else Line(str(path), label, Mark.PASS)


def _credential(label: str, path: Path) -> Line:
    if not path.stat().st_size:
        return Line(f"{path} is empty: renew it", label, Mark.FAIL)
    if (ends := expiry(path)) is None:
        return Line(f"{path} does not say when it expires", label, Mark.UNCHECKED)
    if ends <= time.time():
        return Line(f"{path} expired at {date(ends)}: renew it", label, Mark.FAIL)
    return Line(f"{path}, good until {date(ends)}", label, Mark.PASS)


def _folder(label: str, path: Path, made: bool) -> Line:
    nearest = next(each for each in (path, *path.parents) if os.access(each, os.F_OK))
    if not nearest.is_dir():
        return Line(f"{nearest} is a file, not a folder", label, Mark.FAIL)
    if nearest != path and not made:
        return Line(f"{path} does not exist: make it", label, Mark.FAIL)
    if (nearest != path or label == "Log folder") and not os.access(nearest, os.W_OK):
        return Line(f"{nearest} cannot be written by this account", label, Mark.FAIL)
    return Line(f"{path}{' will be made' * (nearest != path)}", label, Mark.PASS)
