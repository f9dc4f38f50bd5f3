"""Routes written as ClassAds, which the router turned into transforms until 24.10.2."""

import re
from collections.abc import Iterable

import classad2
from msgspec.structs import replace

from poolwatch.core.pool.expression import NAME, STRING, pretty
from poolwatch.core.routing.route import Defaults, Route, parse_route

_PREFIXES = {"copy_": "COPY", "delete_": "DELETE", "set_": "SET", "eval_set_": "EVALSET"}


def is_old_syntax(text: str) -> bool:
    return text.lstrip().startswith(("[", "/*"))


def parse_ads(text: str) -> list[classad2.ClassAd]:
    """The ads up to the first that is malformed, where the router stops too."""
    ads = []
    try:
        for ad in classad2.parseAds(text, classad2.ParserType.New):
            ads.append(ad)
    except (classad2.ClassAdException, ValueError):
        pass
    return ads


def convert(ad: classad2.ClassAd, base: str, name: str, knob: str, defaults: Defaults) -> Route:
    """The route that an ad stands for, laid over the ad in `base`. `name` is for one without its own."""
    merged = next(iter(parse_ads(base)), classad2.ClassAd())
    for attribute in ad:
        merged[attribute] = ad.lookup(attribute)
    if "Name" in merged and isinstance(own_name := merged.eval("Name"), str):
        name = own_name
    lines = [_statement(merged, attribute) for attribute in sorted(merged, key=str.lower)]
    lines.sort(key=_stage)
    route = parse_route(name, knob, "\n".join(filter(None, lines)), defaults)
    return replace(route, text=write_ad(ad), old_syntax=True)


def write_ad(ad: classad2.ClassAd) -> str:
    lines = (f"  {name} = {_written(ad.lookup(name))};" for name in sorted(ad, key=str.lower))
    return "\n".join(["[", *lines, "]"])


def _written(expression: object) -> str:
    return pretty(repr(classad2.ExprTree(expression)))


def _statement(ad: classad2.ClassAd, attribute: str) -> str:
    expression = _written(ad.lookup(attribute))
    if attribute.lower() == "name":
        return ""
    if attribute.lower() == "requirements":
        return f"REQUIREMENTS {without_scope(_with_own_values(expression, ad))}"
    for prefix, keyword in _PREFIXES.items():
        if attribute.lower().startswith(prefix):
            value = {"COPY": expression.strip('"'), "DELETE": ""}.get(keyword, expression)
            return f"{keyword} {attribute[len(prefix) :]} {value}".rstrip()
    return f"{attribute} = {expression}"


def _with_own_values(expression: str, ad: classad2.ClassAd) -> str:
    """A name without `TARGET.` means the route's own attribute, if it has one."""

    def value(found: re.Match[str]) -> str:
        return f"({_written(ad.lookup(found[1]))})" if found[1] and found[1] in ad else found[0]

    return re.sub(rf"{STRING}|(?<![\w.])(?:my\.)?({NAME})", value, expression, flags=re.IGNORECASE)


def _stage(line: str) -> int:
    """The router copies, deletes, sets and evaluates, in that order."""
    keyword = line.partition(" ")[0]
    stages = ["REQUIREMENTS", "", *_PREFIXES.values()]
    return stages.index(keyword if keyword in stages else "")


def without_scope(expression: str) -> str:
    """The expression with `TARGET.` or `MY.` taken off its references, and its strings untouched."""
    pattern = rf"({STRING})|(?<![\w.])(?:target|my)\s*\.\s*"
    return re.sub(pattern, lambda found: found[1] or "", expression, flags=re.IGNORECASE)


def hash_order(names: Iterable[str]) -> list[str]:
    """The order in which routes are tried when JOB_ROUTER_ROUTE_NAMES is unset.

    It is not the order of writing: the router walks a chained hash table of the names.
    """
    buckets: list[list[str]] = [[] for _ in range(7)]
    for count, name in enumerate(names, 1):
        buckets[_hash(name) % len(buckets)].insert(0, name)
        if count >= 0.8 * len(buckets):
            held, buckets = buckets, [[] for _ in range(2 * len(buckets) + 1)]
            for each in (each for bucket in held for each in bucket):
                buckets[_hash(each) % len(buckets)].insert(0, each)
    return [name for bucket in buckets for name in bucket]


def _hash(name: str) -> int:
    value = 0
    for byte in name.encode(errors="surrogateescape"):
        value = (value * 33 + byte) % 2**64
    return value
