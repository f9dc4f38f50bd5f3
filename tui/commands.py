"""The hints, the help and the palette. All come from the bindings in force, so they cannot disagree."""

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import format_key

from poolwatch.core.report import Line
from poolwatch.tui import places
from poolwatch.tui.dialogs.menu import Choice, Menu

if TYPE_CHECKING:
    from poolwatch.tui.frame import Frame

Command = Callable[[], object]

_JOB = re.compile(r"(\S+#)?\d+(\.\d+)?")


def hints(frame: "Frame") -> list[tuple[str, str]]:
    """Going back comes second, after the pane's main key, since the later hints may not fit."""
    own, common = (
        [(keys[0], binding.description) for binding, keys in _bound(node) if binding.show]
        for node in (frame.pane, frame)
    )
    back = [hint for hint in common if hint[0] == "esc"]
    return [*own[:1], *back, *own[1:], *(hint for hint in common if hint not in back)]


def help_lines(frame: "Frame") -> list[Line]:
    def lines(node: DOMNode | None) -> list[Line]:
        return [Line(binding.tooltip, " ".join(keys), depth=1) for binding, keys in _bound(node)]

    return [
        Line("Here", heading=True),
        *lines(frame.pane),
        Line("Everywhere", heading=True),
        Line("Open a tab", f"1 to {len(places.TABS)}", depth=1),
        Line("Ask why a job is where it is", ":12.0", depth=1),
        *lines(frame),
        *lines(frame.app),
        Line("Moving", heading=True),
        *lines(frame.focused),
    ]


def palette(frame: "Frame") -> Menu[Command]:
    def jobs(typed: str) -> list[Choice[Command]]:
        return [Choice(f"Why: job {typed}", partial(frame.find_job, typed))] if _JOB.fullmatch(typed) else []

    digits = {tab: str(digit) for digit, tab in enumerate(places.TABS, 1)}
    choices: list[Choice[Command]] = [
        Choice(place.label, partial(frame.go, place), digits.get(place, ""))
        for place in (*places.TABS, *places.ELSEWHERE)
    ]
    choices += [
        Choice(binding.tooltip, partial(frame.app.run_action, binding.action, node), keys[0])
        for node in (frame.pane, frame)
        for binding, keys in _bound(node)
        if binding.action not in ("palette", "back")
    ]
    return Menu("Go to, or do", choices, "a view, a command, or a job such as 12.0", jobs)


def _bound(node: DOMNode | None) -> list[tuple[Binding, list[str]]]:
    """Each action that is on offer now, with its keys. A subclass's come before those it inherits."""
    found: dict[str, tuple[Binding, list[str]]] = {}
    for kind in type(node).__mro__:
        for binding in Binding.make_bindings(vars(kind).get("BINDINGS", ())):
            name = binding.action.partition("(")[0]
            if node and binding.tooltip and node.check_action(name, ()):
                keys = found.setdefault(binding.action, (binding, []))[1]
                if (shown := _key_name(binding.key)) not in keys:
                    keys.append(shown)
    return sorted(found.values(), key=lambda pair: pair[1][0] != "enter")


def _key_name(key: str) -> str:
    return key if key == "enter" else format_key(key)
