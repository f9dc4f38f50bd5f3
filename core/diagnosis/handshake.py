"""Security settings on which two daemons cannot agree, so that no connection between them is made."""

from collections.abc import Iterator
from typing import NamedTuple

from poolwatch.core.pool.knobs import Knobs
from poolwatch.core.text import shortened

_FEATURES = ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY")
_TOKENS = {"TOKEN", "TOKENS", "IDTOKEN", "IDTOKENS"}


class End(NamedTuple):
    name: str
    knobs: Knobs
    level: str
    """CLIENT for the caller; for the other, the access that the call needs."""

    def knob(self, what: str) -> str:
        own = f"SEC_{self.level}_{what}"
        return own if self.knobs.text(own) else f"SEC_DEFAULT_{what}"

    def words(self, what: str) -> set[str]:
        words = (word.upper() for word in self.knobs.words(self.knob(what)))
        return {"TOKEN" if word in _TOKENS else word for word in words}

    def setting(self, what: str) -> str:
        return f"{self.knob(what)} = {self.knobs.text(self.knob(what))}"


def disagreements(*ends: End) -> Iterator[str]:
    clashing = [
        what for what in _FEATURES if {"REQUIRED", "NEVER"} <= ends[0].words(what) | ends[1].words(what)
    ]
    for what, feature in (("AUTHENTICATION_METHODS", "AUTHENTICATION"), ("CRYPTO_METHODS", "ENCRYPTION")):
        ours, theirs = (end.words(what) for end in ends)
        if ours and theirs and not ours & theirs and any("REQUIRED" in end.words(feature) for end in ends):
            clashing.append(what)
    return (" and ".join(f"{end.setting(what)} on {end.name}" for end in ends) for what in clashing)


def gatekeeping(end: End) -> Iterator[str]:
    """Who the caller is taken for cannot be seen from outside, so these are shown and not judged."""
    settings = []
    for verb, harmless in (("ALLOW", "*"), ("DENY", "")):
        forms = [f"{verb}_{end.level}{daemon}" for daemon in ("_SCHEDD", "_STARTD", "")]
        binding = next(filter(end.knobs.text, forms), "")
        if (value := end.knobs.text(binding)) and value != harmless:
            knob = forms[-1] if end.knobs.text(forms[-1]) == value else binding
            settings.append(f"{knob} = {shortened(value, 200)}")
    if end.words("AUTHENTICATION_METHODS"):
        settings.append(end.setting("AUTHENTICATION_METHODS"))
    if settings:
        yield f"To be checked against the caller, on {end.name}: {'; '.join(settings)}"
