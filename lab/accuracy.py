"""The accuracy table: poolwatch's answers to the recorded scenarios, beside `condor_q -better-analyze`."""

import tomllib
from collections import Counter
from collections.abc import Iterator

from lab.judging import first_cause, mistakes, recorded_answer, verified_fixes
from lab.programs import DEBIAN_SUITES, LAB
from lab.scenario import Scenario, every_scenario


def table() -> Iterator[str]:
    """Lines of Markdown: the totals, then a row for each scenario."""
    stuck = sorted((each for each in every_scenario() if each.cause), key=lambda each: str(each.cause))
    labels = tomllib.loads((LAB / "analyzer.toml").read_text())
    verdicts = {each.name: [_verdict(each, version) for version in DEBIAN_SUITES] for each in stuck}
    analyzer = Counter(labels[each.name]["label"] for each in stuck)

    yield _row("", "Scenarios", "Names the cause", "Partly", "Misses")
    yield _row(*["---"] * 5)
    for version, column in zip(DEBIAN_SUITES, zip(*verdicts.values(), strict=True), strict=True):
        counts = Counter(column)
        ours = [counts[verdict] for verdict in ("names", "partly", "misses")]
        yield _row(f"`poolwatch why`, HTCondor {version}", sum(ours), *ours)
    theirs = [analyzer[label] for label in ("names", "partly", "misses")]
    yield _row("`condor_q -better-analyze`, 25.14 (model-labelled)", sum(theirs), *theirs)

    yield ""
    yield _row("Cause", "Scenario", *DEBIAN_SUITES, "Verified fix", "`-better-analyze`")
    yield _row(*["---"] * (4 + len(DEBIAN_SUITES)))
    for each in stuck:
        fix = verified_fixes(recorded_answer(each.name, each.only_on or "25.14"))
        label = labels[each.name]
        said = label["label"] + ("; calls a slot willing" if label.get("willing") else "")
        yield _row(each.cause, each.name, *verdicts[each.name], "yes" if fix else "", said)


def _verdict(scenario: Scenario, version: str) -> str:
    """Partly right: the true cause comes first, but something that must be named is not."""
    if not scenario.runs_on(version):
        return "n/a"
    answer = recorded_answer(scenario.name, version)
    if not mistakes(scenario, answer):
        return "names"
    return "partly" if first_cause(answer) == scenario.cause else "misses"


def _row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"
