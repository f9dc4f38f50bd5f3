"""What Slurm was asked, in lines: the derived options, where each came from, and the real script's."""

from collections.abc import Iterator

from poolwatch.core.matching.tracing import show
from poolwatch.core.pool.ad import Ad
from poolwatch.core.pool.expression import pretty
from poolwatch.core.pool.snapshot import Snapshot
from poolwatch.core.report import Line, Mark, Section
from poolwatch.core.routing.grid import GridJob, submitted_ad
from poolwatch.core.routing.places import Leg
from poolwatch.core.routing.presence import is_copy
from poolwatch.core.routing.sbatch import EXTRA, dropped, options, partition_option
from poolwatch.core.routing.script import SAVE_SETTING, directives, script, script_command
from poolwatch.core.routing.secrets import options_without_secrets
from poolwatch.core.routing.slurm import SlurmJob, reason_command, slurm_job
from poolwatch.core.routing.trail import Trail
from poolwatch.core.routing.trail_lines import batch_words
from poolwatch.core.text import date, number

_ROUTED_WAY = '+BatchQueue = "NAME" (a vanilla job drops batch_queue), or with SET BatchQueue in the route'
_WRAPPERS_OWN = ("-o ", "-e ")


def slurm_section(snapshot: Snapshot, trail: Trail, job: Leg) -> Section:
    ad = submitted_ad(snapshot, job)
    lines = (*_state_lines(snapshot, job), *_derived_lines(trail, job, ad), *_script_lines(snapshot, job, ad))
    return Section("Slurm", lines)


def _state_lines(snapshot: Snapshot, job: Leg) -> Iterator[Line]:
    grid = GridJob.of(job.ad)
    if not grid.remote_id:
        return
    yield Line("What Slurm says", heading=True)
    found = slurm_job(snapshot, job)
    if not isinstance(found, SlurmJob):
        yield Line(f"not known here: {found}", mark=Mark.UNCHECKED)
        yield Line(reason_command(grid), "At the site")
        return
    yield Line(batch_words(snapshot, job), mark=Mark.FAIL if found.ended_badly else Mark.NONE)
    if found.state == "PENDING" and found.start:
        yield Line(f"expected to start at {date(found.start)}")


def _derived_lines(trail: Trail, job: Leg, ad: Ad) -> Iterator[Line]:
    yield Line(f"sbatch options, derived from job {job.name}", heading=True)
    derived = options(ad)
    for option in derived:
        yield Line("; ".join(_origin(trail, ad, name) for name in option.attributes), option.text)
    for name in dropped(ad):
        text = f"{name} = {pretty(ad.expression(name))} is {show(ad.value(name))}, which the blahp ignores."
        yield Line(f"{text} Check its quotes.", "dropped", Mark.FAIL)
    if not partition_option(derived)[0]:
        yield Line(
            f"Slurm's default. Choose one with {_ROUTED_WAY if is_copy(ad) else 'batch_queue'}.", "no -p"
        )
    cores = ad.number("RequestCpus")
    if cores > 1 and not any(
        option.text.startswith(("-n", "--ntasks", "-c", "--cpus")) for option in derived
    ):
        yield Line(f"RequestCpus = {number(cores)} is not passed on. NodeNumber would be.", "no -n")
    if hook := ad.text("CERequirements"):
        yield Line(
            f"CERequirements hands {hook} to the site's own hook, which may add options.", "site's hook"
        )


def _origin(trail: Trail, ad: Ad, attribute: str) -> str:
    fact = attribute if attribute.endswith(EXTRA) else f"{attribute} = {show(ad.value(attribute))}"
    if not is_copy(ad):
        return fact
    if not (writer := trail.writer(attribute)):
        return f"{fact}, from the source job or an edit" if trail.route else fact
    transform, statement = writer
    by = f"route {transform.name}" if transform is trail.route else transform.knob
    always = not statement.conditional and statement.keyword != "default"
    if always and (transform is trail.route or transform.requirements == "true"):
        return f"{fact}, set by {by}"
    return f"{fact}, from the source job or else set by {by}"


def _script_lines(snapshot: Snapshot, job: Leg, ad: Ad) -> Iterator[Line]:
    grid = GridJob.of(job.ad)
    if not grid.sandbox:
        yield Line("No script is on record: the job's GridJobId names none.")
        return
    reading = script(snapshot, job)
    if not reading.ads:
        yield Line("The real script", heading=True)
        yield Line(f"not read: {reading.error}", mark=Mark.UNCHECKED)
        if not grid.remote_id:
            yield Line(f"A refused script is kept only if blah.config sets {SAVE_SETTING}.")
        yield Line(script_command(grid), "At the site")
        return
    yield Line(f"The real script, from {reading.ads[0].text('Origin')}", heading=True)
    real = list(map(options_without_secrets, directives(reading.ads[0].text("Text"))))
    derived = [option.text for option in options(ad)]
    for text in real:
        remark = "" if text in derived or text.startswith(_WRAPPERS_OWN) else "  (not derived from the job)"
        yield Line(f"#SBATCH {text}{remark}", mark=Mark.PASS if text in derived else Mark.NONE)
    for text in (text for text in derived if text not in real):
        yield Line(f"it lacks {text}; the job may have been edited since", mark=Mark.FAIL)
