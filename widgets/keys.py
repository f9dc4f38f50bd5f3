"""How keys are bound. The hints, the help and the palette are all made from these bindings."""

from textual.binding import Binding


def key(keys: str, action: str, description: str, hint: str = "") -> Binding:
    """Bind keys to an action. With a `hint`, the first of them is offered at the foot of the screen.

    Only priority bindings act in the order typed. Over a slow link `/ann` arrives all at once,
    and without priority its letters would be taken for commands before the filter had opened.
    """
    return Binding(keys, action, hint or description, show=bool(hint), tooltip=description, priority=True)
