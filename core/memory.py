"""A place on an unchanging object for what others work out from it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

T = TypeVar("T")


class Memory:
    @cached_property
    def _remembered(self) -> dict[object, Any]:
        return {}

    def remember(self, key: object, work_out: Callable[[], T]) -> T:
        """Work something out once, and keep it for as long as this object lives."""
        if key not in self._remembered:
            self._remembered[key] = work_out()
        found: T = self._remembered[key]
        return found
