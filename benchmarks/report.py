"""Results as Markdown, a row at a time, so that a long run shows its progress."""

from benchmarks.frame import Comparison, Cost, Figure
from benchmarks.shapes import Shape

_COLUMNS = ("poolwatch", "s", "MB", "schedd s", "Beside", "s", "MB", "schedd s", "Speed-up")


def heading(shape: Shape) -> str:
    return (
        f"\n## {shape.name}: {shape.jobs:,} jobs in {shape.clusters:,} clusters on {shape.schedds} schedd(s),"
        f" {shape.slots:,} slots on {shape.machines:,} machines\n\n"
        f"{_line(*_COLUMNS)}\n{_line(*['---'] * len(_COLUMNS))}"
    )


def row(result: Comparison | Figure) -> str:
    if isinstance(result, Figure):
        return _line(result.name, result.text)
    if result.peer is None:
        return _line(result.name, *_cells(result.ours))
    speed_up = f"{result.peer.seconds / result.ours.seconds:.2f}x"
    return _line(result.name, *_cells(result.ours), f"`{result.peer_name}`", *_cells(result.peer), speed_up)


def _cells(cost: Cost) -> tuple[str, str, str]:
    return (
        f"{cost.seconds:.3f}",
        "" if cost.megabytes is None else f"{cost.megabytes:,.0f}",
        "" if cost.schedd_seconds is None else f"{cost.schedd_seconds:.2f}",
    )


def _line(*cells: str) -> str:
    return "| " + " | ".join([*cells, *[""] * (len(_COLUMNS) - len(cells))]) + " |"
