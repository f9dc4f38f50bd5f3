"""The model of a pool to which some changes have been made."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from msgspec.structs import replace as with_fields

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.matching import bits
from poolwatch.core.negotiation.bidders import backlogs, key_of
from poolwatch.core.negotiation.model import Model
from poolwatch.core.negotiation.offers import EditedOffers
from poolwatch.core.negotiation.policy import Policy
from poolwatch.core.negotiation.requests import Request, needs_a_slot
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.changes import (
    Change,
    EditJob,
    EditSlots,
    ReleaseJob,
    RemoveJob,
    SetAccount,
    SetKnob,
    Vacate,
)
from poolwatch.core.pool.expression import canonical, names_in, quote
from poolwatch.core.pool.jobs import JobSet, Status, job_on

JobChange = EditJob | ReleaseJob | RemoveJob


def edited(job: JobSet, changes: Iterable[Change]) -> JobSet:
    """The job after those of the changes that name it."""
    texts = {}
    for change in changes:
        if isinstance(change, EditJob) and change.job == job.key:
            texts[change.attribute] = canonical(change.expression)
        elif isinstance(change, ReleaseJob | RemoveJob) and change.job == job.key:
            texts["JobStatus"] = str(Status.IDLE if isinstance(change, ReleaseJob) else Status.REMOVED)
    return JobSet(job.schedd, job.ad.overlaid(Ad.of_expressions(texts)), job.count) if texts else job


def changed(model: Model, changes: Iterable[Change]) -> Model:
    for change in changes:
        match change:
            case SetKnob():
                model = _with_schedd_knob(model, change) if change.schedd else _with_knob(model, change)
            case SetAccount():
                model = _with_account(model, change)
            case EditSlots():
                edit = change.attribute.lower(), canonical(change.expression)
                model = replace(model, offers=EditedOffers(model.offers, _rows(model, change.slots), *edit))
                model = _also_reading(model, change.expression)
            case Vacate():
                model = _vacated(model, _rows(model, change.slots))
            case _:
                model = _with_job_changed(model, change)
    return model


def _with_knob(model: Model, change: SetKnob) -> Model:
    policy = Policy(model.policy.knobs.with_value(change.name, change.value))
    return replace(model, negotiator=replace(model.negotiator, policy=policy))


def _with_schedd_knob(model: Model, change: SetKnob) -> Model:
    if change.schedd not in model.points:
        raise PoolwatchError(f"the pool has no schedd named {change.schedd}")
    before = model.points[change.schedd]
    point = replace(before, knobs=before.knobs.with_value(change.name, change.value))
    model = replace(model, points={**model.points, point.name: point})
    if point.start_policy == before.start_policy:
        return model
    model = _also_reading(model, change.value)
    return _with_jobs(model, {job: job for job in model.requests if job.schedd == point.name})


def _with_account(model: Model, change: SetAccount) -> Model:
    unlimited = change.field == "ceiling" and change.value < 0
    value = max(1, change.value) if change.field == "factor" else math.inf if unlimited else change.value
    account = with_fields(model.accounts[change.submitter], **{change.field: value})
    accounts = {**model.negotiator.accounts, change.submitter: account}
    return replace(model, negotiator=replace(model.negotiator, accounts=accounts))


def _also_reading(model: Model, expression: str) -> Model:
    """Jobs that were alike may differ in what a new expression reads."""
    new = {
        name
        for name in names_in(expression) - model.profiles.names
        if any(name in job.ad for job in model.requests)
    }
    if not new:
        return model
    return _with_jobs(replace(model, profiles=model.profiles.also(new)), {job: job for job in model.requests})


def _rows(model: Model, slots: Iterable[str]) -> int:
    wanted = set(map(quote, slots))
    return model.offers.now.column("name").where(wanted.__contains__)


def _vacated(model: Model, rows: int) -> Model:
    """The evicted jobs come back to compete for the room that they made."""
    claims = (model.offers.claims[claim] for claim in bits.rows(model.offers.claims_on(rows)))
    ids = filter(None, (job_on(claim.own.text("GlobalJobId")) for claim in claims))
    evicted = Counter((job.schedd, job.cluster) for job in ids)
    returning = [
        JobSet(job.schedd, job.ad.overlaid(Ad.of(JobStatus=Status.IDLE.value)), evicted.pop(key))
        for point in model.points.values()
        for job in point.active
        if (key := (job.schedd, job.cluster)) in evicted
    ]
    return _with_jobs(replace(model, vacated=model.vacated | rows), {job: job for job in returning})


def _with_job_changed(model: Model, change: JobChange) -> Model:
    job = next((job for job in model.requests if job.key == change.job), None)
    return _with_jobs(model, {job: edited(job, [change])}) if job else model


def _with_jobs(model: Model, jobs: dict[JobSet, JobSet]) -> Model:
    """`jobs` maps each job to what takes its place."""
    requests = {job: request for job, request in model.requests.items() if job not in jobs}
    for before, job in jobs.items():
        if needs_a_slot(job):
            profile = model.profiles.of_edited(job.ad, model.points[job.schedd].veto(job))
            old = model.requests.get(before) or Request(job, profile)
            added = old.added_cores + job.count * (profile.needs["Cpus"] - old.profile.needs["Cpus"])
            requests[job] = Request(job, profile, added)
    affected = {(job.submitter, job.schedd) for job in (*jobs, *jobs.values())}
    ads = [backlog.ad for key, backlog in model.backlogs.items() if key in affected and backlog.advertised]
    theirs = (request for request in requests.values() if key_of(request) in affected)
    others = {key: backlog for key, backlog in model.backlogs.items() if key not in affected}
    return replace(model, requests=requests, backlogs=others | backlogs(ads, theirs, model.points))
