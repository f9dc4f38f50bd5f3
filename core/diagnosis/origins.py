"""Parts of a job that its owner did not write: what condor_submit and the schedd's transforms add."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.mismatch import Term
from poolwatch.core.diagnosis.phrases import quoted
from poolwatch.core.pool.expression import pretty

_CONTAINERS = re.compile(r"has(docker\w*|singularity|container|sif|sandboximage)")


class Need(NamedTuple):
    """Why condor_submit adds a clause. Without the clause, the job would be matched and then fail."""

    because: str
    remedy: str


def need_behind(case: Case, term: Term) -> Need | None:
    read = term.clause.attributes
    if "hasfiletransferpluginmethods" in read:
        return Need("it transfers such a URL", "Add that file transfer plugin to FILETRANSFER_PLUGINS")
    if any(map(_CONTAINERS.fullmatch, read)) and (
        case.ad.flag("WantContainer") or case.ad.flag("WantDocker")
    ):
        return Need("it runs in a container", "Install or mend the container runtime")
    return None


def needs(case: Case, terms: Iterable[Term]) -> Iterator[str]:
    for term in terms:
        if need := need_behind(case, term):
            yield f"condor_submit added {quoted(term.clause, 120)} because {need.because}"


def injected_by(case: Case, term: Term) -> str:
    """The schedd's setting that holds the clause, if one does."""
    if not term.source or not case.point.additions:
        return ""
    wanted = _squeezed(term.source)
    return next((knob for knob, text in case.point.additions.items() if wanted in _squeezed(text)), "")


def _squeezed(text: str) -> str:
    return re.sub(r"[\s()]", "", pretty(text)).lower()


def transformed(case: Case, attribute: str) -> Iterator[str]:
    """Whether a transform applied to this job is not recorded, so each that could have is shown."""
    sets = re.compile(rf"(?im)^.*\b(eval_?)?(set|default)[\s_]+{re.escape(attribute)}\b.*$")
    for knob, text in case.point.additions.items():
        if line := sets.search(text):
            yield f"The schedd's {knob} has, for the jobs that it covers: {quoted(line[0].strip(), 160)}"
