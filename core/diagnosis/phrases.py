"""Phrases that many findings share."""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from itertools import compress

from poolwatch.core.matching import bits
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.structure import Kind
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.negotiation.offers import Offers, amounts, of_slots, slots_where
from poolwatch.core.pool.expression import pretty
from poolwatch.core.pool.jobs import job_on
from poolwatch.core.report import Link
from poolwatch.core.text import listed, number, plural, short_name, shortened, size

_WIDTH = 80


def amount(resource: str, value: float) -> str:
    """4 cores, 65,536 MB of memory or 1.5 TB of disk."""
    match resource.lower():
        case "cpus":
            return plural(value, "core")
        case "memory":
            return f"{number(value)} MB of memory"
        case "disk":
            return f"{size(value / 1024)} of disk"
        case "gpus":
            return plural(value, "GPU")
    return plural(value, resource.removesuffix("s"), resource)


def bare_amount(resource: str, value: float) -> str:
    return amount(resource, value).partition(" of ")[0]


def amounts_of(needs: Mapping[str, float]) -> str:
    return listed((amount(*need) for need in needs.items()), 6)


def machines(offers: Offers, rows: int) -> str:
    return plural(offers.count_machines(rows), "machine")


def the_machines(offers: Offers, rows: int) -> str:
    """The subject of a sentence: the one machine by name, or `all 3 machines`."""
    count = offers.count_machines(rows)
    if count == 1:
        return f"the one machine ({offers.machines(rows)[0]})"
    return "both machines" if count == 2 else f"all {number(count)} machines"


def verb(offers: Offers, rows: int, one: str, many: str) -> str:
    return one if offers.count_machines(rows) == 1 else many


def machine_link(offers: Offers, rows: int) -> Link | None:
    return Link("machines", offers.machines(rows)) if rows else None


def holders(offers: Offers, claims: int) -> str:
    """bob (12 slots) and ann (1 slot, promised to carl)."""

    def holding(name: object, rows: int) -> str:
        heirs = listed(short_name(str(heir)) for heir, won in offers.won.items() if won & rows)
        promise = f", promised to {heirs}" if heirs else ""
        return f"{short_name(str(name))} ({plural(rows.bit_count(), 'slot')}{promise})"

    held = [(name, rows & claims) for name, rows in offers.by_occupant.items() if rows & claims]
    return listed(holding(*each) for each in sorted(held, key=lambda each: -each[1].bit_count()))


def shares_of(offers: Offers, claims: int, resource: str) -> Iterator[str]:
    """Who has how much of one resource."""
    sizes = amounts(offers.held, resource)
    totals = (
        (sum(compress(sizes, bits.to_flags(rows & claims))), short_name(str(name)))
        for name, rows in offers.by_occupant.items()
    )
    ranked = offers.held.remember((shares_of, claims, resource), lambda: sorted(totals, reverse=True))
    if shares := [f"{name} has {amount(resource, total)}" for total, name in ranked if total]:
        yield f"There, {listed(shares)}"


def schedds_of(offers: Offers, claims: int) -> list[str]:
    """Where the jobs on these claims come from."""
    jobs = (job_on(offers.claims[claim].own.text("GlobalJobId")) for claim in bits.rows(claims))
    return offers.held.remember((schedds_of, claims), lambda: sorted({job.schedd for job in jobs if job}))


def idle_claims(offers: Offers, claims: int) -> Iterator[str]:
    if idle := claims & slots_where(offers.held, 'MY.Activity == "Idle"'):
        yield f"Claimed but running nothing, which counts as usage all the same: {holders(offers, idle)}"
    if stopped := claims & offers.suspended:
        jobs = listed(
            offers.claims[claim].own.text("GlobalJobId").rpartition("#")[0] for claim in bits.rows(stopped)
        )
        yield f"Suspended, which frees nothing: {jobs}"


def quoted(clause: Clause | str, width: int = _WIDTH) -> str:
    return shortened(pretty(clause) if isinstance(clause, str) else clause.text, width)


def path_to(leaf: Clause, width: int = 160) -> str:
    """A leaf, after the attributes that led to it."""
    names = (
        "START" if name.lower() == "start" else name for name in leaf.via if name.lower() != "requirements"
    )
    return " › ".join([*names, quoted(leaf, width)])


def policy_of(leaf: Clause) -> str:
    """The part of a slot's Requirements that a leaf is in: as a rule, START."""
    part = next((name for name in leaf.via if name.lower() != "requirements"), "Start")
    return "START" if part.lower() == "start" else part


def traced(leaf: Clause) -> str:
    """With the values on each side."""
    path, facts = path_to(leaf), leaf.facts()
    if leaf.node.kind is Kind.NAME and facts:
        return path + facts.removeprefix(leaf.text)
    return f"{path}: {facts}" if facts else path


def resembles(word: str, value: str) -> bool:
    """Other digits make another machine or release, not a slip."""
    if value.startswith(f"{word}."):
        return True
    alike = SequenceMatcher(None, word, value).ratio() >= 0.65
    return alike and re.findall(r"\d+", word) == re.findall(r"\d+", value)


def drain_reasons(offers: Offers, rows: int) -> str:
    """In brackets, after a space."""
    why = listed(str(text) for text, _ in of_slots(offers.now, "MY.DrainReason").tally(rows) if text)
    return f" ({why})" if why else ""


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def most_common(clauses: Iterable[Clause]) -> list[Clause]:
    """Each text once, on all the rows where it came up, those with the most rows first."""
    merged: dict[tuple[str, Side], Clause] = {}
    for clause in clauses:
        seen = merged.get(key := (clause.node.text, clause.side))
        merged[key] = clause.on(clause.among | seen.among) if seen else clause
    return sorted(merged.values(), key=lambda clause: -clause.among.bit_count())
