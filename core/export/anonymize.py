"""A snapshot with no names and no free text in it, fit to be posted."""

import re
from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from poolwatch.core.diagnosis.doctor import doctor
from poolwatch.core.diagnosis.why import why_all
from poolwatch.core.export.pseudonyms import WORD, Pseudonyms
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.census import JOB_ATTRIBUTES
from poolwatch.core.pool.expression import NAME, NUMBER, QUOTED_NAME, STRING, literal, quote
from poolwatch.core.pool.query import Reading
from poolwatch.core.pool.slots import SLOT_ATTRIBUTES
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.text import listed

REMOVED = "(removed)"

# Attributes and knobs whose words name someone. A word that has several kinds gets the first.
_IDENTITIES = {
    "group": re.compile("group_names|acctgroup|projectname"),
    "user": re.compile(
        r"owner|user|username|acctgroupuser|remoteowner|remoteuser|preemptinguser|\w*accountinggroup"
    ),
    "limit": re.compile(r"\w*concurrencylimits"),
    "route": re.compile("routename|job_router_route_names"),
    "domain": re.compile(r"\w*domain"),
    "host": re.compile(r"name|machine|\w*scheddname|\w*remotehost|\w*scheduler|flock_?to|flock_\w*_hosts"),
}
_FREE_TEXT = re.compile(r"(?!lastrejmatch)\w*reason|text|line|message|\w*comment")
# HTCondor writes these from a fixed list of words.
_STANDARD = re.compile(
    """mytype|state|activity|arch|opsys|opsysandver|surpluspolicy|managed|shouldtransferfiles|machineresources
    |condorversion|hasfiletransferpluginmethods|gridjobstatus|daemon_list""",
    re.VERBOSE,
)
_REJECTIONS = """no match found insufficient priority fair share exceeded group quota concurrency limit
    reached submitter ceiling preemption_requirements preemption network bandwidth"""
_TOKEN = re.compile(rf"(?P<string>{STRING})|{NUMBER}|(?P<name>{NAME}|{QUOTED_NAME})(?P<call>\s*\()?")


def anonymized(snapshot: Snapshot) -> tuple[Snapshot, list[str]]:
    """The anonymous twin of a recorded snapshot, and a sentence for each diagnosis that differs in it."""
    original = Snapshot(snapshot.collector, snapshot.readings, snapshot.now, recorded=True)
    names = _pseudonyms(original)
    rewrite = _Rewriter(names)
    readings = {rewrite.key(key): rewrite.reading(key, each) for key, each in original.readings.items()}
    twin = Snapshot(names.text(original.collector), readings, original.now, recorded=True)
    return twin, list(_changes(original, twin, names))


def _pseudonyms(snapshot: Snapshot) -> Pseudonyms:
    assignments = {
        pair for reading in snapshot.readings.values() for ad in reading.ads for pair in ad.items()
    }
    vocabulary = {name for name, _ in assignments} | set(_REJECTIONS.split())
    vocabulary.update(*(reading.attributes for reading in snapshot.readings.values()))
    words: dict[str, set[str]] = {kind: set() for kind in _IDENTITIES}
    words["host"].update(word for word in _words(snapshot.collector) if not word.isdigit())
    for name, text in assignments:
        if isinstance(value := literal(text), str):
            if _STANDARD.fullmatch(name):
                vocabulary.update(_words(value))
            for kind in (kind for kind, pattern in _IDENTITIES.items() if pattern.fullmatch(name)):
                own, _, domain = value.partition("@")
                words[kind].update(_words(own))
                words["host"].update(_words(domain))
    return Pseudonyms({word: kind for kind in reversed(words) for word in words[kind]}, vocabulary)


def _words(text: str) -> list[str]:
    return re.findall(WORD, text.lower())


class _Rewriter:
    """Ads repeat their names and values, so each distinct one is rewritten once."""

    def __init__(self, names: Pseudonyms) -> None:
        self.names = names
        self.name = cache(self._name)
        self.expression = cache(self._expression)

    def key(self, key: str) -> str:
        kind, bar, rest = key.partition("|")
        return kind + bar + self.names.text(rest)

    def reading(self, key: str, reading: Reading) -> Reading:
        configuration = "knobs" in key.partition("|")[0]
        spellings: dict[str, str] = {}
        ads = []
        for ad in reading.ads:
            twin = Ad(
                (self.name(name), self.expression(name, text, configuration)) for name, text in ad.items()
            )
            twin.spellings = spellings
            ads.append(twin)
            if len(ads) == 1 or ad.spellings is not reading.ads[0].spellings:
                spellings.update((self.name(name), self.name(spelt)) for name, spelt in ad.spellings.items())
        error = reading.error and f"it failed {REMOVED}"
        return replace(
            reading, ads=tuple(ads), error=error, attributes=frozenset(map(self.name, reading.attributes))
        )

    def _name(self, name: str) -> str:
        standard = name.lower() in JOB_ATTRIBUTES or name.lower() in SLOT_ATTRIBUTES
        return name if standard else self.names.identifier(name)

    def _expression(self, attribute: str, text: str, configuration: bool) -> str:
        value = literal(text)
        if not isinstance(value, str):
            return _TOKEN.sub(self._token, text)
        if _STANDARD.fullmatch(attribute):
            return text
        if _FREE_TEXT.fullmatch(attribute):
            return quote(REMOVED)
        return quote(self.names.code(value) if configuration else self.names.text(value))

    def _token(self, token: re.Match[str]) -> str:
        if token["string"]:
            return quote(self.names.text(str(literal(token[0]))))
        if token["name"] and not token["call"]:
            return token[0].replace(token[0].strip("'"), self.name(token[0].strip("'")))
        return token[0]


def _changes(original: Snapshot, twin: Snapshot, names: Pseudonyms) -> Iterator[str]:
    def said(snapshot: Snapshot) -> dict[tuple[str, str], str]:
        return {
            (
                answer.schedd,
                answer.job,
            ): f"{answer.outlook}: {', '.join(each.cause for each in answer.findings)}"
            for answer in why_all(snapshot)
        }

    after = said(twin)
    for (schedd, job), before in said(original).items():
        if (now := after.get((names.text(schedd), job), "no answer")) != before:
            yield f"job {schedd}#{job} was {before}; as {names.text(schedd)}#{job} it is {now}"
    found, still = (sorted(fault.check for fault in doctor(each).faults) for each in (original, twin))
    if found != still:
        yield "the doctor found {}; now it finds {}".format(
            *(listed(each, 10) or "nothing" for each in (found, still))
        )
