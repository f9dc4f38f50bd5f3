"""One route, read from its text in the transform syntax."""

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.expression import canonical, evaluate, literal
from poolwatch.core.pool.jobs import Universe

SETTERS = frozenset({"set", "evalset", "default"})
WITHHELD = '"(withheld)"'
MACRO = re.compile(r"\$\w*\(([\w.]+)[^()]*\)")

_UNIVERSES = {"vanilla": 5, "scheduler": 7, "grid": 9, "java": 10, "parallel": 11, "local": 12, "vm": 13}
_EDITS = SETTERS | {"copy", "rename", "delete", "evalmacro"}
_DIRECTIVES = frozenset({"if", "elif", "else", "endif", "use", "include", "error", "warning"})
_KEYWORDS = _EDITS | _DIRECTIVES | {"=", "name", "requirements", "universe", "transform"}
_VARIABLE = re.compile(r"([\w.+]+)\s*=\s*(.*)")
_STATEMENT = re.compile(r"([^\s:]*)[\s:]*(.*)")
_EDIT = re.compile(r"(\S*?)(?:\s*[=,]\s+|\s+|$)(.*)")
_BLOCK = re.compile(r"^[ \t]*([\w.]+)\s*@=(\w+).*?^\s*@\2\b", re.MULTILINE | re.DOTALL)


class Statement(Struct, frozen=True):
    line: str
    keyword: str
    """In lower case; "=" for a variable."""
    subject: str
    """The variable or attribute that comes first, if the statement has one."""
    value: str
    conditional: bool = False

    @property
    def writes(self) -> str:
        """The job attribute that it gives a value, in lower case, if any."""
        if self.keyword in SETTERS:
            return self.subject.lower()
        return self.value.lower() if self.keyword in ("copy", "rename") else ""


class Route(Struct, frozen=True, eq=False, dict=True):
    """A route, or one of the transforms that run before and after every route."""

    name: str
    knob: str
    """The setting that holds it."""
    text: str
    """As the administrator wrote it."""
    statements: tuple[Statement, ...] = ()
    variables: Mapping[str, str] = {}
    requirements: str = "true"
    universe: int = Universe.GRID
    max_jobs: int = 0
    max_idle: int = -1
    """Negative for no limit."""
    failure_threshold: float = 0
    """Failures a second."""
    old_syntax: bool = False
    listed: bool = True
    fault: str = ""
    """Why the router has not loaded it, in words that follow its name."""

    def variable(self, name: str) -> str:
        return self.variables.get(name.lower(), "").strip('"')

    def values_set(self, *attributes: str) -> list[str]:
        """Each string that it may give to these lower-case attributes, or expression in brackets."""
        setting = (each for each in self.statements if each.keyword in SETTERS and each.writes in attributes)
        texts = dict.fromkeys(substitute(each.value, self.variables) for each in setting)
        return [value if isinstance(value := literal(text), str) else f"({text})" for text in texts]

    @cached_property
    def grid_resource(self) -> str:
        if self.universe != Universe.GRID:
            return ""
        return [self.variable("GridResource"), *self.values_set("gridresource")][-1]

    @cached_property
    def is_legible(self) -> bool:
        """Whether it is clear which jobs it is meant for."""
        return bool(self.text) and is_expression(self.requirements)

    @property
    def assigns_requirements(self) -> bool:
        """`Requirements = …` looks like the statement, but sets a variable that nothing reads."""
        keywords = {statement.keyword for statement in self.statements}
        return "requirements" in self.variables and "requirements" not in keywords

    @property
    def edits_in_place(self) -> bool:
        return self.variable("EditJobInPlace").lower() == "true"

    @property
    def target(self) -> str:
        """Where it sends jobs, in a few words."""
        if self.edits_in_place:
            return "edits in place"
        universe = next((name for name, code in _UNIVERSES.items() if code == self.universe), self.universe)
        return self.grid_resource or f"{universe} universe"

    @property
    def partition(self) -> str:
        """Empty if that is left to the job."""
        return " or ".join(self.values_set("batchqueue", "remote_queue")) or self.variable("default_queue")


class Defaults(Struct, frozen=True):
    """What a route gets from the rest of the router's configuration."""

    max_jobs: int = 100
    max_idle: int = 50
    needs_requirements: bool = False


@lru_cache(maxsize=1 << 10)
def parse_route(name: str, knob: str, text: str, defaults: Defaults, expanded: str = "") -> Route:
    """`expanded` is the text with configuration macros filled in, which only a daemon can do."""
    statements, filled = parse_statements(text), parse_statements(expanded)
    variables = _variables(statements, _variables(filled, {}))
    last = {statement.keyword: statement.value for statement in statements}
    requirements = last.get("requirements") or "true"
    if not is_expression(requirements):  # The route is dropped, but this tells which jobs it was meant for.
        meant = [
            substitute(requirements, variables),
            *(s.value for s in filled if s.keyword == "requirements"),
        ]
        requirements = next(filter(is_expression, meant), requirements)
    universe = last.get("universe", variables.get("targetuniverse", "")).lower()
    return Route(
        name,
        knob,
        text,
        statements,
        variables,
        requirements,
        _UNIVERSES.get(universe) or int(_number(universe, Universe.GRID)),
        int(_number(variables.get("maxjobs", ""), defaults.max_jobs)),
        int(_number(variables.get("maxidlejobs", ""), defaults.max_idle)),
        _number(variables.get("failureratethreshold", ""), 0.03),
        fault=_fault(statements, defaults),
    )


def parse_statements(text: str) -> tuple[Statement, ...]:
    """The value of a variable that spans several lines is withheld."""
    statements, depth = [], 0
    for line in map(str.strip, _BLOCK.sub(rf"\1 = {WITHHELD}", text).replace("\\\n", " ").splitlines()):
        if not line or line.startswith("#"):
            continue
        if variable := _VARIABLE.fullmatch(line):
            keyword, subject, value = "=", *variable.groups()
        else:
            word, rest = _STATEMENT.findall(line)[0]
            keyword = word.lower()
            subject, value = _EDIT.findall(rest)[0] if keyword in _EDITS else ("", rest)
        depth += (keyword == "if") - (keyword == "endif")
        statements.append(Statement(line, keyword, subject, value, depth > 0))
    return tuple(statements)


def is_expression(text: str) -> bool:
    try:
        canonical(text)
    except PoolwatchError:
        return False
    return True


def substitute(text: str, variables: Mapping[str, str]) -> str:
    """The text with those macros filled in that name these variables."""
    return re.sub(r"\$\((\w+)(?::[^()]*)?\)", lambda macro: variables.get(macro[1].lower(), macro[0]), text)


def _fault(statements: tuple[Statement, ...], defaults: Defaults) -> str:
    requirements = [statement.value for statement in statements if statement.keyword == "requirements"]
    for text in requirements:
        if not is_expression(text):
            if macro := MACRO.search(text):
                return f"has the macro {macro[0]} in its REQUIREMENTS, where the router expands none"
            return "has REQUIREMENTS that are not a valid expression"
    for statement in statements:
        if statement.keyword not in _KEYWORDS:
            return f"has a line that is no transform statement: {statement.line}"
    if defaults.needs_requirements and not requirements:
        return "has no REQUIREMENTS statement (which takes no `=`)"
    return ""


def _variables(statements: tuple[Statement, ...], expanded: Mapping[str, str]) -> dict[str, str]:
    """A variable's macros name other variables of the route, or else settings."""
    written = {each.subject.lower(): each.value for each in statements if each.keyword == "="}
    filled = {name: substitute(value, written) for name, value in written.items()}
    return {name: expanded.get(name, value) if "$" in value else value for name, value in filled.items()}


def _number(expression: str, default: float) -> float:
    value = evaluate(expression or "undefined", {})
    return value if isinstance(value, int | float) and abs(value) < 2**63 else default
