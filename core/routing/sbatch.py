"""The options that the blahp derives from a grid job for sbatch. It follows slurm_submit.sh."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from poolwatch.core.pool.ad import Ad

_INPUTS = """BatchProject BatchRuntime RequestMemory NodeNumber HostNumber SMPGranularity WholeNodes
    GPUNumber GPUModel MICNumber""".lower().split()
SBATCH_ATTRIBUTES = frozenset(
    [*_INPUTS, *(f"remote_{name}" for name in _INPUTS), "batchqueue", "remote_queue", "cerequirements"]
)
EXTRA = "BatchExtraSubmitArgs"
"""Not among SBATCH_ATTRIBUTES, since it may export secrets."""

_PARTITION = re.compile(r"(?<!\S)(?:-p\s*|--partition[=\s]\s*)([^\s\\]+)")


class Option(Struct, frozen=True):
    text: str
    """What follows `#SBATCH`."""
    attributes: tuple[str, ...]
    """Where it comes from."""


class _Input(Struct, frozen=True):
    attribute: str
    value: str
    """Empty if the blahp does not pass it on."""
    is_mistyped: bool = False


def options(ad: Ad) -> list[Option]:
    """In the order of the script, where a later option beats an earlier one."""
    found = []
    for template, *inputs in _candidates(ad):
        if all(each.value for each in inputs):
            text = template.format(*(each.value for each in inputs))
            found.append(Option(text, tuple(each.attribute for each in inputs)))
    extra = _input(ad, EXTRA, str)
    for line in re.split(r"\\n|\n", extra.value):
        if line.strip() and (line.startswith("#SBATCH") or extra.value.startswith(line)):
            found.append(Option(line.removeprefix("#SBATCH").strip(), (extra.attribute,)))
    return found


def partition_option(found: Iterable[Option]) -> tuple[str, str]:
    """The partition that the options ask for and the attribute that names it, or nothing for the default."""
    asked = [(name, option.attributes[0]) for option in found for name in _PARTITION.findall(option.text)]
    return asked[-1] if asked else ("", "")


def dropped(ad: Ad) -> list[str]:
    """The attributes that the job sets in vain, since the blahp takes another type for them."""
    inputs = {each.attribute: each for _, *inputs in _candidates(ad) for each in inputs}
    return [name for name, each in inputs.items() if each.is_mistyped]


def minutes(ad: Ad) -> int:
    """The run time that it asks for, or 0."""
    return int(_input(ad, "BatchRuntime", int).value or 0) // 60


def megabytes(ad: Ad) -> int:
    return int(_input(ad, "RequestMemory", int).value or 0)


def _candidates(ad: Ad) -> Iterator[tuple[str, *tuple[_Input, ...]]]:
    """Each template with its inputs. It is written if all of them have a value."""
    yield "-A {}", _input(ad, "BatchProject", str)
    runtime = _input(ad, "BatchRuntime", int)
    yield "-t {}", replace(runtime, value=runtime.value and str(minutes(ad)))
    yield "--mem={}", _input(ad, "RequestMemory", int)
    queue = _input(ad, "Queue", str, "BatchQueue")
    partition, cluster, *_ = *queue.value.split("@"), ""
    yield "-p {}", replace(queue, value=partition if cluster else queue.value)
    yield "-M {}", replace(queue, value=cluster)
    yield from _node_options(ad)
    gpus = _input(ad, "GPUNumber", int, "RequestGPUs" if ad.integer("RequestGPUs") > 0 else "")
    model = _input(ad, "GPUModel", str)
    if not model.value:
        yield "--gres=gpu:{}", gpus
    elif gpus.value:
        yield "--gres=gpu:{}:{}", model, gpus
    else:
        yield "--gres=gpu:{}:1", model
    yield "--gres=mic:{}", _input(ad, "MICNumber", int)


def _node_options(ad: Ad) -> Iterator[tuple[str, _Input]]:
    tasks, hosts, each = (_input(ad, name, int) for name in ("NodeNumber", "HostNumber", "SMPGranularity"))
    whole = _input(ad, "WholeNodes", bool)
    if whole.value != "True":
        yield "-n {}", tasks
        yield ("--ntasks-per-node {}", each) if each.value else ("-N {}", hosts)
    elif each.value or hosts.value:
        yield ("-N {}", hosts) if hosts.value else ("-N 1", whole)
        if each.value:
            yield "--ntasks-per-node {}", each
        elif int(tasks.value or 0) > 0:
            yield "-n {}", tasks
        yield "--exclusive", whole


def _input(ad: Ad, name: str, kind: type, own_name: str = "") -> _Input:
    """`Remote_X` beats the job's own attribute. A value of another type is dropped."""
    attribute = f"Remote_{name}" if f"remote_{name.lower()}" in ad else own_name or name
    value = ad.value(attribute)
    if type(value) is kind:
        return _Input(attribute, str(value))
    return _Input(attribute, "", ad.expression(attribute) not in ("", "undefined"))
