"""Run one function in a process of its own. Every write goes this way, and is never tried twice."""

import pkgutil
import threading
from collections.abc import Callable
from typing import Any

from poolwatch.core.errors import PoolwatchError
from poolwatch.tui.helper import Helper
from poolwatch.tui.wire import Parent, explained


async def errand(function: str, *arguments: object, progress: Callable[[Any], None] | None = None) -> Any:
    """Call `module:function`, which is named so that the console need not import it.

    With `progress`, the function gets a keyword argument of that name to call as it goes.
    Raises PoolwatchError if it raises or crashes. Cancelling this kills the process.
    """
    helper = await Helper.start(__name__)
    try:
        helper.send((function, arguments, progress is not None))
        while True:
            match await helper.receive():
                case "progress", value if progress:
                    progress(value)
                case "result", value:
                    return value
                case "error", message:
                    raise PoolwatchError(message)
    except EOFError:
        raise PoolwatchError("the process doing this crashed, so the outcome is unknown") from None
    finally:
        helper.stop()


def _serve() -> None:
    parent = Parent()
    messages = parent.messages()
    function, arguments, reports = next(messages)
    threading.Thread(target=next, args=(messages,), daemon=True).start()  # to end when the console does
    keywords = {"progress": lambda value: parent.send(("progress", value))} if reports else {}
    try:
        parent.send(("result", pkgutil.resolve_name(function)(*arguments, **keywords)))
    except Exception as error:
        parent.send(("error", explained(error)))


if __name__ == "__main__":
    _serve()
