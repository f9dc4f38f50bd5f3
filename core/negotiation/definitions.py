"""Which attributes the expressions in many ads lead to, and so must be fetched."""

from collections.abc import Iterable
from itertools import repeat

from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import literal, names_in, references


class Definitions:
    """Names are in lower case."""

    def __init__(self, ads: list[Ad]) -> None:
        self._ads = ads
        self._names = frozenset[str]().union(*ads)
        self._expressions: dict[str, list[str]] = {}

    def reached_from(self, names: Iterable[str]) -> frozenset[str]:
        """The names, and all that their definitions in any of the ads lead to."""
        seen, pending = set(names), list(names)
        while pending:
            for text in self._expressions_of(pending.pop()):
                pending += names_in(text) - seen
                seen |= names_in(text)
        return frozenset(seen)

    def behind(self, names: Iterable[str]) -> set[str]:
        """Every expression that these names lead to."""
        return {text for name in self.reached_from(names) for text in self._expressions_of(name)}

    def read_by(self, texts: Iterable[str]) -> tuple[frozenset[str], frozenset[str]]:
        """What expressions in these ads read of their own ad, and of the other in a match."""
        mentioned = {(scope, name.lower()) for text in texts for scope, name in references(text)}
        own = frozenset(name for scope, name in mentioned if scope != "target")
        other = frozenset(
            name for scope, name in mentioned if scope == "target" or self._falls_through(scope, name)
        )
        return own, other

    def _falls_through(self, scope: str, name: str) -> bool:
        return not scope and not all(map(dict.__contains__, self._ads, repeat(name)))

    def _expressions_of(self, name: str) -> list[str]:
        if name not in self._expressions:
            texts = set(map(dict.get, self._ads, repeat(name))) if name in self._names else ()
            self._expressions[name] = [text for text in texts if text and literal(text) is None]
        return self._expressions[name]
