"""What every pane is handed."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from poolwatch.core.actions.gate import Gate
from poolwatch.core.settings import Options
from poolwatch.tui.engine.client import Engine


@dataclass(frozen=True)
class Session:
    options: Options
    engine: Engine
    clock: Callable[[], float] = time.time

    @property
    def gate(self) -> Gate:
        return Gate.of(self.options)

    @property
    def writable(self) -> bool:
        """Whether to offer writes. The gate is what refuses them."""
        return not (self.options.read_only or self.options.recorded)

    def collector(self, pool: str) -> str:
        """The address that an action on this pool is sent to."""
        by_name = dict(zip(self.engine.pools, self.options.pools, strict=True))
        return ",".join(by_name[pool or self.engine.pools[0]].collectors)
