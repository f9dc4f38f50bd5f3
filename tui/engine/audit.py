"""The audit log as a table: who wrote what, when, and with what result."""

from operator import attrgetter

from poolwatch.core.actions.audit import Entry, read_audit
from poolwatch.core.listings.listing import Column, Listing
from poolwatch.core.listings.page import Scope
from poolwatch.core.report import Line
from poolwatch.core.settings import Options
from poolwatch.core.text import date, listed

_COLUMNS: tuple[Column[Entry], ...] = (
    Column("time", "When", attrgetter("time"), date),
    Column("user", "Who", attrgetter("user"), width=8),
    Column("pool", "Pool", lambda entry: entry.pool or None, width=10, drop=2),
    Column("action", "What", attrgetter("action"), width=16),
    Column("targets", "Targets", attrgetter("targets"), listed, width=16, drop=1),
    Column("result", "Result", attrgetter("result"), width=18),
)


def writes(options: Options, scope: Scope) -> Listing[Entry]:
    return Listing("writes", _COLUMNS, read_audit(), attrgetter("id"), ad=_in_full, detail=_detail)


def _in_full(entry: Entry) -> dict[str, str]:
    return {
        "When": date(entry.time),
        "Who": entry.user,
        "Pool": entry.pool or "that of CONDOR_CONFIG",
        "What": entry.action,
        "Result": entry.result,
        "Targets": " ".join(entry.targets),
    }


def _detail(entry: Entry) -> tuple[Line, ...]:
    return Line(listed(entry.targets), "Targets"), Line(entry.result, "Result")
