"""Why a job that waits for busy machines does not go to those that are seen to stand idle."""

from collections.abc import Iterator

from poolwatch.core.diagnosis import job_edits
from poolwatch.core.diagnosis.case import Case
from poolwatch.core.diagnosis.gates.machines import cancel_drain
from poolwatch.core.diagnosis.mismatch import Terms
from poolwatch.core.diagnosis.origins import behind
from poolwatch.core.diagnosis.phrases import drain_reasons, most_common, traced, verb
from poolwatch.core.diagnosis.results import Fix
from poolwatch.core.matching.reach import Side
from poolwatch.core.matching.tracing import Clause
from poolwatch.core.negotiation.offers import of_slots
from poolwatch.core.text import listed


class Elsewhere:
    """The slots that have room for the job, and that it cannot use."""

    def __init__(self, case: Case) -> None:
        self._case = case
        offers, terms = case.offers, Terms.of(case, case.offers.now)
        rows = offers.unclaimed & ~case.usable & terms.large_enough
        suited = rows & terms.passing
        self._away = {
            "offline": suited & offers.offline,
            "being drained": suited & offers.draining & ~offers.offline & case.able,
            "shutting down": suited & offers.closing,
        }
        rows &= ~(offers.offline | offers.draining | offers.closing)
        self._unsuited = Clause.of(offers.now, terms.text, Side.JOB, case.subject, rows & ~suited)
        self._refusing = Clause.of(offers.now, "MY.Requirements", Side.SLOT, case.subject, rows & suited)

    def sentence(self) -> str:
        """For those that the job's owner has most reason to expect."""
        offers = self._case.offers
        states = {**self._away, "closed to it by START": self._refusing.failing & ~self._beside_usable()}
        for state, rows in states.items():
            if rows:
                has, be = verb(offers, rows, "has", "have"), verb(offers, rows, "is", "are")
                return f" {listed(offers.machines(rows), 2)} {has} room, but {be} {state}."
        return ""

    def _beside_usable(self) -> int:
        """Other slots of a machine that has just been called busy."""
        offers = self._case.offers
        busy = set(offers.machines(self._case.usable)) if self._refusing.failing else set()
        return of_slots(offers.now, "MY.Machine").where(busy.__contains__)

    def evidence(self) -> Iterator[str]:
        offers = self._case.offers
        for state, rows in self._away.items():
            if rows:
                yield f"With room, but {state}: {listed(offers.machines(rows))}{drain_reasons(offers, rows)}"
        for how, clause in (("failing its Requirements", self._unsuited), ("refusing it", self._refusing)):
            leaves = most_common(clause.culprits())[:2]
            for leaf in leaves:
                yield f"With room, but {how}: {listed(offers.machines(leaf.among))}, at {traced(leaf)}"
            yield from behind(self._case, leaves)

    def fixes(self) -> Iterator[Fix]:
        if rows := self._away["being drained"]:
            yield cancel_drain(self._case, rows)
        yield from job_edits.set_values(self._case, most_common(self._refusing.culprits()), present_only=True)
