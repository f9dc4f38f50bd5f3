"""What came of a write, target by target."""

from collections.abc import Mapping

from msgspec import Struct

from poolwatch.core.text import listed, number


class Outcome(Struct, frozen=True):
    succeeded: tuple[str, ...] = ()
    failed: dict[str, str] = {}
    """Each target that was certainly left as it was, and why."""
    unknown: dict[str, str] = {}
    """Each target for which the daemon gave no answer and a check did not settle it."""

    @property
    def complete(self) -> bool:
        return not self.failed and not self.unknown

    @property
    def summary(self) -> str:
        """Such as "3 of 5 succeeded, 2 failed"."""
        total = len(self.succeeded) + len(self.failed) + len(self.unknown)
        parts = [f"{number(len(self.succeeded))} of {number(total)} succeeded"]
        if self.failed:
            parts.append(f"{number(len(self.failed))} failed")
        if self.unknown:
            parts.append(f"the outcome of {number(len(self.unknown))} is unknown")
        return ", ".join(parts)

    @property
    def details(self) -> list[str]:
        """A line for each reason, with the targets that it applies to."""
        return _by_reason(self.failed) + _by_reason(self.unknown)

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(
            self.succeeded + other.succeeded, self.failed | other.failed, self.unknown | other.unknown
        )

    def __str__(self) -> str:
        return "; ".join([self.summary, *self.details])


def _by_reason(reasons: Mapping[str, str]) -> list[str]:
    targets: dict[str, list[str]] = {}
    for target, reason in reasons.items():
        targets.setdefault(reason, []).append(target)
    return [f"{listed(names)}: {reason}" for reason, names in targets.items()]
