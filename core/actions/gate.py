"""The one gate that every write passes: it refuses in read-only mode, and audits the rest."""

import contextlib
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from poolwatch.core import settings
from poolwatch.core.actions import audit
from poolwatch.core.errors import PoolwatchError
from poolwatch.core.text import printable


class ReadOnly(PoolwatchError):
    """A write was refused before anything was touched."""


@dataclass
class Receipt:
    """Where a write leaves its result for the audit log."""

    result: str = "done"


@dataclass(frozen=True)
class Gate:
    """The arguments can only close the gate: it reads the environment and settings itself, at each write."""

    read_only: bool = False
    recorded: bool = False
    """Whether the data on show comes from a capture."""

    @classmethod
    def of(cls, options: settings.Options) -> "Gate":
        return cls(options.read_only, options.recorded)

    def refusal(self) -> str | None:
        """Why writes are refused, or None if they are allowed."""
        if self.recorded:
            return "this is recorded data"
        return settings.read_only_reason() or ("--read-only was given" if self.read_only else None)

    def require_open(self) -> None:
        if reason := self.refusal():
            raise ReadOnly(f"poolwatch is read-only: {reason}")

    @contextlib.contextmanager
    def write(self, action: str, targets: Iterable[str], pool: str = "") -> Iterator[Receipt]:
        """Enclose a write. The block does not run in read-only mode, or if it cannot be logged."""
        self.require_open()
        entry = audit.Entry(
            audit.VERSION,
            uuid.uuid4().hex,
            time.time(),
            printable(audit.operator()),
            printable(pool),
            printable(action),
            tuple(map(printable, targets)),
        )
        audit.append(entry)
        receipt = Receipt()
        try:
            yield receipt
        except BaseException as error:
            receipt.result = f"stopped: {str(error) or type(error).__name__}"
            raise
        finally:
            # The write has happened, so its caller must get the result even if the log cannot.
            with contextlib.suppress(PoolwatchError):
                audit.append(replace(entry, result=printable(receipt.result)))
