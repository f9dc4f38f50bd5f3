"""Hold an answer, as `poolwatch why --json` prints it, against a scenario's truth."""

import re
from typing import Any

import msgspec

from lab.captures import capture_of, job_of
from lab.scenario import Scenario
from poolwatch.core.diagnosis.why import why
from poolwatch.core.pool.pool import Pool

Json = dict[str, Any]


def recorded_answer(name: str, version: str) -> Json:
    return msgspec.to_builtins(why(Pool.recorded(capture_of(name, version)).snapshot, job_of(name)))


def first_cause(answer: Json) -> str | None:
    return answer["findings"][0]["cause"] if answer["findings"] else None


def mistakes(scenario: Scenario, answer: Json) -> list[str]:
    """Empty if the true cause comes first and the findings name all that they must."""
    first = first_cause(answer)
    wrong = [] if first == scenario.cause else [f"the first cause is {first}, not {scenario.cause}"]
    said = "\n".join(map(_wording, answer["findings"]))
    return wrong + [f"nothing matches /{each}/" for each in scenario.mentions if not re.search(each, said)]


def verified_fixes(answer: Json) -> list[Json]:
    return [fix for finding in answer["findings"] for fix in finding["fixes"] if fix["verified"]]


def _wording(finding: Json) -> str:
    advice = [f"{fix['text']}\n{fix['command'] or ''}" for fix in finding["fixes"]]
    return "\n".join([finding["summary"], *finding["evidence"], *advice])
