"""Parts of a job that its owner did not write: what condor_submit and the schedd's transforms add."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.demands import case_blind, formulas
from poolwatch.core.diagnosis.mismatch import Flaw, Term
from poolwatch.core.diagnosis.phrases import quoted
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.pool.expression import evaluate, pretty
from poolwatch.core.pool.jobs import Universe

_CONTAINERS = re.compile(r"has(docker\w*|singularity|container|sif|sandboximage)")
_NOT_ADDING = re.compile(r"(?im)^\s*(requirements\s+[^=]|((eval)?set|default)\s+(?!requirements\b)).*$")


class Need(NamedTuple):
    """Why condor_submit adds a clause. Without the clause, the job would be matched and then fail."""

    because: str
    remedy: str


def need_behind(case: Case, term: Term) -> Need | None:
    read = term.clause.attributes
    if "hasfiletransferpluginmethods" in read:
        return Need("it transfers such a URL", "Add that file transfer plugin to FILETRANSFER_PLUGINS")
    if "hasjava" in read and case.job.universe == Universe.JAVA:
        return Need("it is in the java universe", "Install Java and set JAVA")
    if term.flaw is Flaw.FILESYSTEM:
        return Need("it transfers no files", "Mount its file system and set FILESYSTEM_DOMAIN")
    if any(map(_CONTAINERS.fullmatch, read)) and (
        case.ad.flag("WantContainer") or case.ad.flag("WantDocker")
    ):
        runtime = "Docker" if "hasdocker" in read and len(read) == 1 else "the container runtime"
        return Need("it runs in a container", f"Install or mend {runtime}")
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
    adding = ((knob, _NOT_ADDING.sub("", text)) for knob, text in case.point.additions.items())
    return next((knob for knob, text in adding if wanted in _squeezed(text)), "")


def _squeezed(text: str) -> str:
    return re.sub(r"[\s()]", "", pretty(text)).lower()


def transformed(case: Case, attribute: str) -> Iterator[str]:
    """Whether a transform applied to this job is not recorded, so each that could have is shown."""
    sets = re.compile(rf"(?im)^.*\b(?:eval_?)?(?:set|default)[\s_]+{re.escape(attribute)}\b(.*)$")
    for knob, text in case.point.additions.items():
        for line in islice((line for line in sets.finditer(text) if _may_give(case, attribute, line[1])), 1):
            covered = re.search(r"(?im)^\s*requirements\s+([^=].*)$", text)
            jobs = f"jobs with {quoted(covered[1], 120)}" if covered else "the jobs that it covers"
            yield f"The schedd's {knob} has, for {jobs}: {quoted(line[0].strip(), 200)}"


def _may_give(case: Case, attribute: str, text: str) -> bool:
    value = evaluate(text, {}) if re.fullmatch(r"(?i)[\d.*() ]+| *(true|false) *", text) else None
    return value is None or value == case.ad.value(attribute)


def behind(case: Case, leaves: Sequence[Clause]) -> Iterator[str]:
    """Where the values that these leaves test come from."""
    yield from (f"{quoted(leaf)} fails only by letter case" for leaf in leaves if case_blind(leaf))
    yield from formulas(leaves)
    for name in dict.fromkeys(name for leaf in leaves for name in leaf.job_attributes if name in case.ad):
        yield from transformed(case, name)
