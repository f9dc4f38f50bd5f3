"""A monitor that keeps running."""

import math
import time
from collections.abc import Iterator

from poolwatch.core.actions.gate import Gate
from poolwatch.core.submission import sweeper
from poolwatch.core.submission.events import Events
from poolwatch.core.submission.ledger import Ledger
from poolwatch.core.submission.monitor import Monitor, Round
from poolwatch.core.submission.queueconfig import Config


def follow(
    ledger: Ledger,
    config: Config,
    gate: Gate | None = None,
    *,
    interval: float | None = None,
    sweep: bool = False,
) -> Iterator[Round]:
    """Check every `interval` seconds (by default the cfg's checkInterval), with event checks in between."""
    checks, monitor = config.cfg.monitor, Monitor(ledger, config, gate)
    events = Events(ledger, config) if checks.event_based_enable else None
    next_check = time.monotonic()
    next_events = next_check + checks.event_based_check_interval if events else math.inf
    while True:
        time.sleep(max(0, min(next_check, next_events) - time.monotonic()))
        if events and next_events <= time.monotonic():
            troubles = events.collect()
            found = monitor.check(events.take())
            yield Round(found.changed, tuple(dict.fromkeys([*troubles, *found.troubles])))
            next_events = time.monotonic() + checks.event_based_check_interval
        if next_check <= time.monotonic():
            found = monitor.check()
            if sweep and gate and not gate.refusal():
                outcome = sweeper.sweep(
                    gate, ledger, config, [worker.id for worker in sweeper.due(ledger, config)]
                )
                left = tuple(f"cannot sweep worker {detail}" for detail in outcome.details)
                found = Round(found.changed, found.troubles + left, len(outcome.succeeded))
            yield found
            next_check = time.monotonic() + (interval or checks.check_interval)
