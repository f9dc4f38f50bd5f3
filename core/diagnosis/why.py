"""Why is this job idle? Each function is a question for `Pool.ask`."""

from collections.abc import Iterator

from msgspec.structs import replace

from poolwatch.core.diagnosis import checklist
from poolwatch.core.diagnosis.case import UNSUBMITTED
from poolwatch.core.diagnosis.finding_jobs import Found, find, find_all
from poolwatch.core.diagnosis.judgement import Judgement
from poolwatch.core.diagnosis.results import Answer, Outlook, Verdict
from poolwatch.core.negotiation.forecast import Forecast
from poolwatch.core.negotiation.loading import forecasts
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.census import JobSets
from poolwatch.core.pool.daemons import all_schedds, find_schedd, schedds
from poolwatch.core.pool.jobs import JobId, JobSet, Status, queues
from poolwatch.core.pool.slots import SlotAds, SlotNames
from poolwatch.core.pool.snapshot import Snapshot, derived
from poolwatch.core.routing.presence import is_mirror, route_attributes

_UNSUBMITTED_CLUSTER = 2**31 - 1


def prepare(snapshot: Snapshot, *tried: str) -> list[Forecast]:
    """Read the pool, with jobs told apart by all that slots and routes look at."""
    found = forecasts(snapshot, *tried)
    for schedd in all_schedds(snapshot).values():
        queues(snapshot, [schedd], route_attributes(snapshot, schedd))
    return found


def _in_full(judgement: Judgement) -> Answer:
    routed = judgement.routed
    gates, sections = checklist.of(judgement.case, judgement.obstacles) if judgement.local else ([], [])
    if judgement.abroad:
        sections = [
            replace(each, lines=tuple(replace(line, link=None) for line in each.lines)) for each in sections
        ]
    return replace(
        judgement.answer(),
        gates=(*gates, *(routed.gates if routed else ())),
        breakdowns=(*sections, *(routed.sections() if routed else ())),
    )


def why(snapshot: Snapshot, job: str) -> Answer:
    """`job` is 12.0, 12 or SCHEDD#12.0. Raises PoolwatchError if no schedd has it, or several do."""
    JobId.parse(job)
    replays = prepare(snapshot)
    return _in_full(Judgement(snapshot, replays, find(snapshot, job)))


def locate(snapshot: Snapshot, job: str) -> list[str]:
    """The job as SCHEDD#12.0, for every schedd that has it."""
    return [found.key for found in find_all(snapshot, job)]


def judge_waiting(snapshot: Snapshot) -> Iterator[Judgement]:
    """Each set of idle or held jobs."""
    chosen = schedds(snapshot).values()
    # Some job in a whole queue will call for these, and to find that out midway is to start again.
    snapshot.expect(
        *map(JobSets, chosen), SlotNames(snapshot.collector), SlotAds(snapshot.collector, "absent")
    )
    replays = prepare(snapshot)
    for queue in queues(snapshot, chosen):
        for job in queue.sets:
            if job.status in (Status.IDLE, Status.HELD):
                yield Judgement(snapshot, replays, Found.first_of(job))


def why_all(snapshot: Snapshot) -> list[Answer]:
    """For each set of idle or held jobs, the most urgent first. They come without gates and breakdowns."""
    answers = [each.answer() for each in judge_waiting(snapshot) if not is_mirror(snapshot, each.found.like)]
    return sorted(answers, key=lambda answer: (list(Outlook).index(answer.outlook), -answer.count))


@derived
def verdicts_and_room(snapshot: Snapshot) -> dict[JobSet, tuple[Verdict, int]]:
    """With the slots that have room for each."""
    return {each.found.like: (each.verdict, each.room) for each in judge_waiting(snapshot)}


@derived
def verdicts(snapshot: Snapshot) -> dict[JobSet, Verdict]:
    return {job: verdict for job, (verdict, _) in verdicts_and_room(snapshot).items()}


def would_start(snapshot: Snapshot, schedd: str, ad: Ad) -> Answer:
    """For a job that has not been submitted. It would join the end of its owner's queue."""
    replays = prepare(snapshot, ad.expression("Requirements"), ad.expression("Rank"))
    new = Ad.of(
        JobStatus=Status.IDLE.value,
        ClusterId=_UNSUBMITTED_CLUSTER,
        ProcId=0,
        EnteredCurrentStatus=int(snapshot.now),
    )
    job = JobSet(find_schedd(snapshot, schedd).name, ad.overlaid(new))
    return _in_full(Judgement(snapshot, replays, Found(UNSUBMITTED, job, job)))
