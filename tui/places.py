"""Where the console can go."""

from poolwatch.core.listings.page import Scope, Target
from poolwatch.core.report import Link

OVERVIEW = Target("overview", label="Overview")

TABS = (
    OVERVIEW,
    Target("batches", label="Jobs"),
    Target("machines", label="Machines"),
    Target("submitters", label="Submitters"),
    Target("groups", label="Groups"),
    Target("schedds", label="Schedds"),
    Target("routes", label="Routes"),
    Target("doctor", label="Doctor"),
    Target("queues", label="Workers"),
)
"""Selected by the digits from 1. The last is listed only for those who have workers."""

ELSEWHERE = (
    Target("jobs", label="All jobs, unfolded"),
    Target("holds", label="Held jobs by reason"),
    Target("finished", label="Finished jobs"),
    Target("slots", label="Slots"),
    Target("audit", label="Audit log"),
)
"""Reached through the palette."""


def about_job(view: str, job: str, pool: str = "", label: str = "") -> Target:
    """A view of one job, which is named as SCHEDD#12.0."""
    return Target(view, Scope(pool=pool, keys=(job,)), label or job.rpartition("#")[2])


def linked(link: Link, pool: str) -> Target:
    """What a line of a report counts."""
    if link.kind == "jobs" and len(link.keys) == 1:
        return about_job("why", link.keys[0], pool)
    if link.kind == "routes" and len(link.keys) == 1:
        return Target("route", Scope(pool=pool, route=link.keys[0]), link.keys[0])
    label = link.keys[0] if len(link.keys) == 1 else f"{len(link.keys):,} {link.kind}"
    return Target(link.kind, Scope(pool=pool, keys=link.keys), label)
