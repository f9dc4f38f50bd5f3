"""What following a routed or grid job yields."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from poolwatch.core.diagnosis.results import Finding
from poolwatch.core.report import Line, Section


class Examined(Struct, frozen=True):
    findings: Sequence[Finding] = ()
    gates: Sequence[Line] = ()
    unchecked: Sequence[str] = ()
    sections: Callable[[], Sequence[Section]] = tuple
    """Called only for a job that someone opens."""
    final: bool = True
    """False if the job may yet run on the pool's own slots."""
