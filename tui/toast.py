"""Brief messages in the corner of the screen."""

from typing import Any

from textual.app import App

from poolwatch.core.text import printable, shortened

_MOST_LINES = 6


def toast(app: App[Any], message: str, *, title: str = "", failed: bool = False) -> None:
    lines = [shortened(printable(line), 300) for line in message.split("\n")]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = ["…"]
    app.clear_notifications()
    app.notify("\n".join(lines), title=title, severity="error" if failed else "information", markup=False)
