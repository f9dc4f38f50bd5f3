"""A route may hand its jobs an environment, arguments or a token. These are withheld as it is read."""

import re

from poolwatch.core.routing.old_syntax import is_old_syntax, parse_ads, write_ad
from poolwatch.core.routing.route import MACRO, SETTERS, WITHHELD, Statement, parse_statements

_SECRET = re.compile(r"env(ironment)?$|args$|arguments$|token$|secret|passw|credential|key$", re.IGNORECASE)
_ROUTER_READS = re.compile(
    r"GridResource|TargetUniverse|Max(Idle)?Jobs|FailureRateThreshold|JobFailureTest|JobShouldBeSandboxed"
    r"|EditJobInPlace|Requirements|Name|default_(queue|xcount|maxMemory|maxWallTime)",
    re.IGNORECASE,
)


def route_without_secrets(text: str) -> str:
    """Comments go too. Of the variables, only those stay that the router or a harmless statement reads."""
    if is_old_syntax(text):
        return _ads_without_secrets(text)
    statements = parse_statements(text)
    kept = {each for each in statements if not _is_variable(each) and not _SECRET.search(each.writes)}
    wanted = {each.subject.lower() for each in statements if _ROUTER_READS.fullmatch(each.subject)}
    while True:
        wanted |= {name.lower() for each in kept for name in MACRO.findall(each.line)}
        harmless = {name for name in wanted if not _SECRET.search(name)}
        needed = {each for each in statements if _is_variable(each) and each.subject.lower() in harmless}
        if needed <= kept:
            return "\n".join(each.line if each in kept else _withheld(each) for each in statements)
        kept |= needed


def options_without_secrets(text: str) -> str:
    """Options for sbatch, less the environment that they export."""
    return re.sub(r"(--export[= ]).*", r"\1(withheld)", text)


def _is_variable(statement: Statement) -> bool:
    return statement.keyword in ("=", "evalmacro")


def _withheld(statement: Statement) -> str:
    if statement.keyword == "=":
        return f"{statement.subject} = {WITHHELD}"
    if statement.keyword in (*SETTERS, "evalmacro"):
        return f"{statement.keyword.upper()} {statement.subject} {WITHHELD}"
    return statement.line


def _ads_without_secrets(text: str) -> str:
    ads = parse_ads(text)
    for ad in ads:
        for name in list(filter(_SECRET.search, ad)):
            if not name.lower().startswith(("copy_", "delete_")):
                ad[name] = WITHHELD.strip('"')
    return "\n".join(map(write_ad, ads)) or "["
