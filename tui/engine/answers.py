"""How the engine answers each kind of question."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.listings.listing import Listing
from poolwatch.core.listings.merge import answered
from poolwatch.core.listings.page import Scope, Target, Tone
from poolwatch.core.pool.daemons import find_schedd
from poolwatch.core.pool.expression import canonical
from poolwatch.core.pool.jobs import JobId, job_or_cluster
from poolwatch.core.pool.snapshot import Missing, Snapshot
from poolwatch.core.report import Line, Link, Section
from poolwatch.core.settings import Options
from poolwatch.tui import places
from poolwatch.tui.engine import protocol, views
from poolwatch.tui.engine.protocol import Question, Selection, Shelved, Trial, Update
from poolwatch.tui.engine.reader import Reader
from poolwatch.tui.engine.shelf import Shelf


class Oracle:
    def __init__(self, options: Options) -> None:
        self.shelf = Shelf()
        self._options = options

    def answer(self, reader: Reader, question: Question, *, draft: bool = False) -> Update:
        """Raises Missing if the reader is patient and must wait, and PoolwatchError if there is no answer."""
        if not isinstance(question, protocol.Look):
            return _update(reader, self._value(reader, question))
        value, listing = views.look(reader, self._options, question.target, draft)
        if listing is None:
            return _update(reader, value)
        self.shelf.put(question.target, listing)
        # A listing says in its own words what its rows lack, but not what their analysis does.
        notes = listing.notes
        if (reader.stale or reader.pending) and all(note.tone is Tone.MUTED for note in notes):
            notes += reader.notes()
        return Update(
            0, value or Shelved(), "", notes, reader.read_at, reader.stale, not (draft or reader.pending)
        )

    def _value(self, reader: Reader, question: Question) -> Any:
        match question:
            case protocol.RawAd():
                return self._raw_ad(reader, question)
            case protocol.WhatIf():
                return reader.one(partial(_trial, question), question.target.scope.pool)
            case protocol.Subjects():
                return self._subjects(reader, question)
            case protocol.LikeJobs(pool, job):
                return reader.one(partial(_like_jobs, job), pool)
            case protocol.FindJob(job):
                return _find(reader, job)
            case protocol.CheckConstraint(text):
                return canonical(text)
            case protocol.Totals():
                return views.all_totals(reader)

    def _raw_ad(self, reader: Reader, question: protocol.RawAd) -> tuple[Section]:
        target, row_id = question.target, question.row_id
        if target.view in views.LOCAL:
            _, listing = views.look(reader, self._options, target, draft=False)
            assert listing
            return _ad_of(listing, row_id)
        pool = target.scope.pool
        if row_id is not None:
            [(pool, [row_id])] = _by_pool(reader, target, [row_id]).items()
        return reader.one(lambda snapshot: _ad_of(views.listing_of(snapshot, target), row_id), pool)

    def _subjects(self, reader: Reader, question: protocol.Subjects) -> list[Selection]:
        target = question.target
        wanted: Mapping[str, set[str] | None] = {target.scope.pool: None}
        if question.row_ids is not None:
            wanted = _by_pool(reader, target, question.row_ids & self.shelf.shown(target, question.text))
        found = {pool: reader.one(partial(_links, target, ids), pool) for pool, ids in wanted.items()}
        return [
            Selection(pool, links[0].kind, tuple({key: 0 for link in links for key in link.keys}), len(links))
            for pool, links in found.items()
            if links
        ]


def _update(reader: Reader, value: Any) -> Update:
    return Update(0, value, "", reader.notes(), reader.read_at, reader.stale, not reader.pending)


def _by_pool(reader: Reader, target: Target, row_ids: Collection[str]) -> dict[str, set[str]]:
    """In a listing of several pools, each id begins with its pool's name."""
    if target.scope.pool or not reader.several:
        return {target.scope.pool: set(row_ids)}
    own = {
        pool: {each.removeprefix(f"{pool}|") for each in row_ids if each.startswith(f"{pool}|")}
        for pool in reader.pools
    }
    return {pool: ids for pool, ids in own.items() if ids}


def _ad_of(listing: Listing[Any], row_id: str | None) -> tuple[Section]:
    index = 0 if row_id is None else listing.index(row_id)
    if index is None or not listing.rows:
        raise PoolwatchError("it has gone")
    if not (ad := listing.ad(listing.rows[index])):
        raise PoolwatchError(f"{listing.noun} have no ad of their own")
    return (Section("Ad", tuple(Line(text, name) for name, text in ad.items())),)


def _links(target: Target, row_ids: set[str] | None, snapshot: Snapshot) -> list[Link]:
    listing = views.listing_of(snapshot, target)
    links, missing = [], []
    for row in listing.rows:
        try:
            if (row_ids is None or listing.id(row) in row_ids) and (link := listing.subject(row)):
                links.append(link)
        except Missing as more:  # Go on, so that all the rows are asked for at once.
            missing += more.queries
    if missing:
        raise Missing(missing)
    return links


def _trial(question: protocol.WhatIf, snapshot: Snapshot) -> Trial:
    from poolwatch.core.diagnosis import what_if

    scope = question.target.scope
    job = scope.keys[0] if scope.keys else ""
    levers = tuple(what_if.levers(snapshot, job=job, group=scope.group))
    return Trial(levers, what_if.what_if(snapshot, question.changes, job) if question.changes else None)


def _like_jobs(key: str, snapshot: Snapshot) -> list[str]:
    wanted = JobId.parse(key)
    cluster = job_or_cluster(snapshot, find_schedd(snapshot, wanted.schedd), wanted.cluster, None).jobs
    sets = {job.like for job in cluster if job.key == key}
    return [job.key for job in cluster if job.like in sets]


def _find(reader: Reader, job: str) -> Target:
    from poolwatch.core.diagnosis import why

    located = answered(reader.each(lambda snapshot: why.locate(snapshot, job)))
    found = [(pool, key) for pool, keys in located.items() for key in keys]
    if len(found) > 1:
        return Target("jobs", Scope(keys=(job,)), job)
    [(pool, key)] = found
    return places.about_job("why", key, pool * reader.several)
