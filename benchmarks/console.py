"""The console as a whole process on a pseudo-terminal, timed from a key to the bytes that answer it."""

import statistics
import time
from collections.abc import Iterator

from benchmarks.console_terminal import Terminal, console
from benchmarks.frame import Bench, Comparison, Cost, Figure, megabytes
from poolwatch.core.pool.pool import MOST_STRETCH
from poolwatch.core.settings import DEFAULT_INTERVAL
from poolwatch.tui.engine.server import ATTENTION

Results = Iterator[Comparison | Figure]

_KEYS = 400
_REFRESH = "\x12"
_ESCAPE = "\x1b"
_SCREENS = {"Machines": ("3", "machines: "), "Submitters": ("4", "submitters: "), "Groups": ("5", "groups: ")}
_SCREENS |= {"Schedds": ("6", "schedds: "), "Routes": ("7", "routes: "), "Doctor": ("8", "fault")}


def measure(bench: Bench) -> Results:
    yield from _starting(bench)
    with console(bench) as terminal:
        terminal.rest()
        yield from _refreshing(bench, terminal)
        yield from _quiet(terminal)
        yield from _screens(terminal)
        yield from _answering(bench, terminal)
        yield from _unfolded(bench, terminal)
        yield from _memory(bench, terminal)
        with bench.pool.frozen("schedd"):
            terminal.send(_REFRESH)
            time.sleep(1)
            yield Comparison("console: quit with a schedd stopped", Cost(terminal.quit()))


def _starting(bench: Bench) -> Results:
    for name, key, sign in (
        ("jobs on screen", "2", "batches: "),
        ("the Overview's totals", "", "Running"),
        ("the Overview's causes", "", "stuck until|queueing"),
    ):
        times = []
        for _ in range(bench.repeats):
            with console(bench) as terminal:
                terminal.time(key, sign)
                times.append(time.perf_counter() - terminal.started)
        yield Comparison(f"console: start to {name}", Cost(statistics.median(times)), *bench.peer("-all"))


def _refreshing(bench: Bench, terminal: Terminal) -> Results:
    terminal.send(_REFRESH)  # The first also repeats the light queries that the console started with.
    terminal.rest()
    load, spent = bench.schedd_seconds(), terminal.cpu_seconds()
    for _ in range(bench.repeats):
        terminal.send(_REFRESH)
        terminal.rest()
    load, spent = (
        (bench.schedd_seconds() - load) / bench.repeats,
        (terminal.cpu_seconds() - spent) / bench.repeats,
    )
    name, peer = bench.peer("-all")
    share = f"{load / peer.schedd_seconds:.2f}" if peer.schedd_seconds else "-"
    yield Figure(
        "console: one steady refresh of the Overview",
        f"{load:.3f} s of schedd CPU, {share} times that of `{name}`; {spent:.2f} s of our own",
    )


def _quiet(terminal: Terminal) -> Results:
    spans = {"for its first minute": ATTENTION, "after that": 2 * MOST_STRETCH * DEFAULT_INTERVAL}
    for span, seconds in spans.items():
        drawing, everything, sent = (
            terminal.cpu_seconds(alone=True),
            terminal.cpu_seconds(),
            terminal.received,
        )
        terminal.read_for(seconds)
        yield Figure(
            f"console: left alone, {span}",
            f"{(terminal.cpu_seconds(alone=True) - drawing) / seconds:.1%} of a core to draw,"
            f" {(terminal.cpu_seconds() - everything) / seconds:.1%} with the refreshes;"
            f" {(terminal.received - sent) / seconds:.0f} bytes/s",
        )
    terminal.send("p")  # From here on, only a key starts a refresh.


def _screens(terminal: Terminal) -> Results:
    for name, (key, sign) in _SCREENS.items():
        terminal.rest()
        yield Comparison(f"console: open {name}", Cost(terminal.time(key, sign)))


def _answering(bench: Bench, terminal: Terminal) -> Results:
    """Each run asks about another batch, so none finds its answer ready."""
    terminal.time("2", "batches: ")
    times = []
    for _ in range(bench.repeats):
        terminal.rest()
        terminal.time("j\r", "jobs: ")
        terminal.rest()
        times.append(terminal.time("\r", "Gates"))
        terminal.time(_ESCAPE, "jobs: ")
        terminal.time(_ESCAPE, "batches: ")
    peer = bench.cost("condor_q", "-better-analyze", bench.job.partition("#")[2])
    yield Comparison(
        "console: the answer screen", Cost(statistics.median(times)), "condor_q -better-analyze JOB", peer
    )
    terminal.time("\r", "jobs: ")
    terminal.time("\r", "Gates")
    yield Comparison("console: open what-if", Cost(terminal.time("w", "Choose a value")))
    terminal.time("2", "batches: ")


def _unfolded(bench: Bench, terminal: Terminal) -> Results:
    rows = f"{bench.shape.jobs:,}"
    yield Comparison(
        f"console: unfold {rows} jobs",
        Cost(terminal.time("u", f"jobs: {rows}")),
        *bench.peer("-all", "-nobatch"),
    )
    terminal.rest()
    times = []
    for press in range(_KEYS):
        if press % 20 == 0:
            terminal.send(_REFRESH)
        down = press % 2 == 0
        times.append(terminal.time("j" if down else "k", terminal.cursor_on_row(1 if down else 0)))
        terminal.read_for(0.03)
    median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
    yield Figure(
        "console: key to paint, while refreshing", f"median {median * 1e3:.0f} ms, p99 {p99 * 1e3:.0f} ms"
    )
    for column in ("Job", "User", "Why"):
        terminal.rest()
        terminal.time("s", "Sort by")
        terminal.send(column)
        terminal.rest()
        yield Comparison(
            f"console: sort by {column}", Cost(terminal.time("\r", f"{column.upper()}[^A-Z]*[▲▼]"))
        )
    for name in ("filter", "filter again"):
        terminal.time("/", "words to find")
        terminal.rest()
        yield Comparison(f"console: {name}", Cost(terminal.time("3", f" of {rows}")))
        terminal.time(_ESCAPE, f"jobs: {rows}")


def _memory(bench: Bench, terminal: Terminal) -> Results:
    """Two thousand refreshes of a large pool would take hours."""
    count = 2000 if bench.shape.jobs < 1000 else 20
    terminal.send("1")
    sizes = []
    for refreshes in (count // 10, count // 2, count // 2):
        for _ in range(refreshes):
            terminal.send(_REFRESH)
            terminal.rest(0.05)
        terminal.rest()
        sizes.append(f"{megabytes(terminal.process):,.0f}")
    yield Figure(f"console: memory before, amid and after {count:,} refreshes", f"{', '.join(sizes)} MB")
