"""The structure of an expression: its clauses, comparisons and names. Evaluating is classad2's job."""

import re
from enum import Enum
from functools import cached_property, lru_cache

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.expression import KEYWORDS, NAME, NUMBER, QUOTED_NAME, STRING, Scope
from poolwatch.core.text import number, shortened

MOST_TOKENS = 50_000
MOST_DEPTH = 100


class TooComplex(PoolwatchError):
    """An expression is past the size that poolwatch takes apart."""


class Kind(Enum):
    AND = "&&"
    OR = "||"
    NOT = "!"
    CHOICE = "?"
    """`a ? b : c`, or ifThenElse(a, b, c)."""
    COMPARISON = "<"
    NAME = "name"
    LEAF = "leaf"


class Node(Struct, frozen=True, eq=False, dict=True):
    """`text` is the source, less enclosing parentheses. Equal texts give the same node while cached."""

    kind: Kind
    text: str
    parts: tuple["Node", ...] = ()
    operator: str = ""
    """Of a comparison, in lower case."""
    scope: Scope = ""
    name: str = ""
    """Of a name, in lower case."""

    @property
    def spelling(self) -> str:
        """Of a name, without its scope."""
        return self.text.rpartition(".")[2].strip()

    @cached_property
    def depth(self) -> int:
        """Roughly how deep classad2 recurses: it nests a chain of n clauses n deep."""
        if not self.parts:
            return 1 + sum(map(self.text.count, ("(", "&&", "||", "?", "+")))
        return len(self.parts) + max(part.depth for part in self.parts)


_TOKEN = re.compile(
    rf"{STRING}|{QUOTED_NAME}|{NUMBER}|{NAME}|=\?=|=!=|>>>|<<|>>|[<>=!]=|&&|\|\||\?:|\S", re.DOTALL
)
_REFERENCE = re.compile(rf"(?:(my|target)\s*\.\s*)?({NAME})", re.IGNORECASE)
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")
_EQUALITIES = frozenset({"==", "!=", "=?=", "=!=", "is", "isnt"})
_ORDERINGS = frozenset({"<", "<=", ">", ">="})
_BITWISE = frozenset({"|", "^", "&"})

_Span = tuple[str, int, int]


@lru_cache(maxsize=1 << 16)
def parse(text: str) -> Node:
    """Take a valid expression apart. Whatever is not understood stays whole, as a leaf."""
    spans = _top_level(text)
    tokens = [token for token, _, _ in spans]
    if not tokens:
        return Node(Kind.LEAF, text)
    if tokens == ["("]:
        return parse(text[spans[0][1] + 1 : spans[0][2] - 1].strip())

    def split(*cuts: int) -> tuple[Node, ...]:
        starts = [0, *(spans[cut][2] for cut in cuts)]
        ends = [*(spans[cut][1] for cut in cuts), len(text)]
        return tuple(parse(text[start:end].strip()) for start, end in zip(starts, ends, strict=True))

    def positions(*operators: str) -> list[int]:
        return [index for index, token in enumerate(tokens) if token in operators]

    if "?" in tokens:
        colon = _matching_colon(tokens)
        if colon is None or tokens.count("?") > MOST_DEPTH:
            return Node(Kind.LEAF, text)
        return Node(Kind.CHOICE, text, split(tokens.index("?"), colon))
    for kind in (Kind.OR, Kind.AND):
        if cuts := positions(kind.value):
            return Node(kind, text, split(*cuts))
    cuts = positions(*_EQUALITIES) or positions(*_ORDERINGS)
    if cuts and _BITWISE.isdisjoint(tokens) and len(cuts) <= MOST_DEPTH:
        return Node(Kind.COMPARISON, text, split(cuts[-1]), operator=tokens[cuts[-1]])
    if tokens[0] == "!" and _is_operand(tokens[1:]):
        return Node(Kind.NOT, text, (parse(text[spans[0][2] :].strip()),))
    if tokens == ["ifthenelse", "("]:
        arguments = split_list(text[spans[1][1] + 1 : spans[1][2] - 1])
        if len(arguments) == 3:
            return Node(Kind.CHOICE, text, tuple(map(parse, arguments)))
    if (match := _REFERENCE.fullmatch(text.strip())) and match[2].lower() not in KEYWORDS:
        scope: Scope = {"my": "my", "target": "target"}.get((match[1] or "").lower(), "")  # type: ignore[assignment]
        return Node(Kind.NAME, text, scope=scope, name=match[2].lower())
    return Node(Kind.LEAF, text)


def past_the_limit(text: str) -> str:
    """Why an expression cannot be taken apart, or "" if it can."""
    try:
        if len(text) > 2 * MOST_DEPTH:
            parse(text)
    except TooComplex as error:
        return str(error)
    return ""


def clauses(text: str) -> list[Node]:
    """The parts that must all hold, however they are parenthesised."""
    node = parse(text)
    return (
        [clause for part in node.parts for clause in clauses(part.text)] if node.kind is Kind.AND else [node]
    )


def split_list(text: str) -> list[str]:
    """The items between top-level commas."""
    commas = [start for token, start, _ in _top_level(text) if token == ","]
    items = [
        text[start + 1 : end].strip() for start, end in zip([-1, *commas], [*commas, len(text)], strict=True)
    ]
    return [item for item in items if item]


def _top_level(text: str) -> list[_Span]:
    """The tokens outside brackets, in lower case. A bracketed group is one token: its opening bracket."""
    spans: list[_Span] = []
    depth = 0
    for count, match in enumerate(_TOKEN.finditer(text)):
        token = match[0]
        if depth == 0:
            spans.append((token.lower(), match.start(), match.end()))
        if token in _OPENING:
            depth += 1
        elif token in _CLOSING and depth:
            depth -= 1
            spans[-1] = (*spans[-1][:2], match.end())
        if depth > MOST_DEPTH or count >= MOST_TOKENS:
            limit = f"{number(MOST_TOKENS)} tokens and {MOST_DEPTH} levels of brackets"
            raise TooComplex(f"the expression {shortened(text, 40)} is past the limit of {limit}")
    return [] if depth else spans


def _matching_colon(tokens: list[str]) -> int | None:
    open_choices = 0
    for index, token in enumerate(tokens):
        open_choices += (token == "?") - (token == ":")
        if token == ":" and open_choices == 0:
            return index if tokens[index - 1] != "?" else None
    return None


def _is_operand(tokens: list[str]) -> bool:
    """A name, a call or a group: anything with no operator that binds more loosely than `!`."""
    return bool(tokens) and all(token in ("(", "[", ".") or token[0].isalpha() for token in tokens)
