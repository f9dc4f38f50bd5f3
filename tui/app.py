"""The application: its themes, its one screen and its background work."""

import os
from importlib.resources import files
from typing import ClassVar

from textual.app import App
from textual.binding import BindingType

from poolwatch.themes.palettes import TERMINAL, THEMES
from poolwatch.tui.frame import Frame
from poolwatch.tui.session import Session
from poolwatch.widgets.keys import key


class Console(App[None], inherit_bindings=False):
    TITLE = "poolwatch"
    CSS_PATH = str(files("poolwatch.themes") / "console.tcss")
    # Textual's own palette can write a screenshot to a file, which read-only mode must not offer.
    ENABLE_COMMAND_PALETTE = False
    # Starting a selection on a widget that is being removed crashes Textual. Shift selects in the terminal.
    ALLOW_SELECT = False
    AUTO_FOCUS = None
    BINDINGS: ClassVar[list[BindingType]] = [key("ctrl+c", "quit", "Quit at once")]

    def __init__(self, session: Session) -> None:
        colourless = "NO_COLOR" in os.environ
        super().__init__(ansi_color=colourless or None)
        self.session = session
        self.frame = Frame(session)
        self.animation_level = "none"
        for theme in THEMES:
            self.register_theme(theme)
        # Squeezed into 16 colours, the shades of the other themes would fall together.
        few_colours = colourless or self.console.color_system in (None, "standard")
        self.theme = TERMINAL.name if few_colours else session.options.theme

    def get_default_screen(self) -> Frame:
        return self.frame

    async def on_mount(self) -> None:
        await self.frame.ready.wait()  # Keys that were typed ahead wait behind this.
        self.run_worker(self.session.engine.run(), group="engine")
        if self.session.options.queueconfig:
            from poolwatch.tui.workers import background

            self.run_worker(background.run(self, self.session))
