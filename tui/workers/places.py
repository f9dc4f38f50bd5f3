"""The targets within the Workers pane. A scope's batch stands for the queue, and its route for the CE."""

from poolwatch.core.listings.page import Scope, Target

FAR_ANSWER = "far-why"
"""Why a job waits in a pool that the console does not watch. The scope's pool is a collector's address."""


def workers_of(queue: str = "", ce: str = "") -> Target:
    return Target("workers", Scope(batch=queue, route=ce), ce or queue or "all workers")


def preflight_of(queue: str) -> Target:
    return Target("ping", Scope(batch=queue), f"{queue} preflight")


def queue_and_ce(scope: Scope) -> tuple[str, str]:
    return scope.batch, scope.route
