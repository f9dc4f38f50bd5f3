"""Hold an answer, as `poolwatch why --json` prints it, against a scenario's truth."""

import re
from typing import Any

from lab.scenario import Scenario

Json = dict[str, Any]


def mistakes(scenario: Scenario, answer: Json) -> list[str]:
    """Empty if the true cause comes first and the findings name all that they must."""
    findings = answer["findings"]
    first = findings[0]["cause"] if findings else None
    wrong = [] if first == scenario.cause else [f"the first cause is {first}, not {scenario.cause}"]
    said = "\n".join(map(_wording, findings))
    return wrong + [f"nothing matches /{each}/" for each in scenario.mentions if not re.search(each, said)]


def first_verified_fix(answer: Json) -> Json | None:
    fixes = (fix for finding in answer["findings"] for fix in finding["fixes"])
    return next((fix for fix in fixes if fix["verified"]), None)


def _wording(finding: Json) -> str:
    advice = [f"{fix['text']}\n{fix['command'] or ''}" for fix in finding["fixes"]]
    return "\n".join([finding["summary"], *finding["evidence"], *advice])
