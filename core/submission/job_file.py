"""The PanDA jobs that a PUSH worker carries, in the file that the pilot will read."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qsl

from msgspec import Meta, Struct, field

from poolwatch.core.submission.attributes import Count
from poolwatch.core.submission.files import parse_json, read_text, typed


class PandaJob(Struct, frozen=True, rename="camel"):
    id: Count = field(name="PandaID")
    prod_source_label: str = ""
    core_count: Count = 1
    min_ram_count: Count = 0
    max_disk_count: Count = 0
    max_walltime: Count = 0
    io_intensity: Count = 0


class JobFile(Struct, frozen=True):
    path: str
    text: str
    jobs: Annotated[tuple[PandaJob, ...], Meta(min_length=1)]

    @property
    def label(self) -> str:
        return self.jobs[0].prod_source_label


def read_job_file(path: Path) -> JobFile:
    """Either of Harvester's formats: JSON by PandaID, or a CGI-encoded line for each job."""
    text = read_text(path, 16)
    if text.lstrip().startswith("{"):
        table = typed(parse_json(text, str(path)), dict[str, dict[str, Any]], str(path))
        jobs = [{"PandaID": key} | job for key, job in table.items()]
    else:
        jobs = [dict(parse_qsl(line.strip())) for line in text.splitlines() if line.strip()]
    known = [
        {key: value for key, value in job.items() if value not in (None, "NULL", "None")} for job in jobs
    ]
    return typed({"path": str(path), "text": text, "jobs": known}, JobFile, str(path))
