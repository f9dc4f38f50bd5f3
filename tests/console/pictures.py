"""Pictures of the console as SVG files in snapshots/. `pytest --snapshot-update` renews them."""

import io
import re
from pathlib import Path

import pytest
from rich.console import Console
from textual.app import App

ROOT = Path(__file__).parents[2]

# Rich's own template loads a font from the web.
_TEMPLATE = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg" xml:space="preserve">
<style>
.t-matrix {{ font: {char_height}px "DejaVu Sans Mono", Menlo, Consolas, monospace; white-space: pre }}
{styles}
</style>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})"><g shape-rendering="crispEdges">{backgrounds}</g>
<g class="t-matrix">{matrix}</g></g>
</svg>
"""


def picture(app: App[None]) -> str:
    width, height = app.size
    console = Console(width=width, height=height, file=io.StringIO(), color_system="truecolor", record=True)
    screen = app.screen._compositor.render_update(
        full=True, screen_stack=app._background_screens, simplify=True
    )
    console.print(screen)
    svg = console.export_svg(
        title="poolwatch", theme=app.ansi_theme, code_format=_TEMPLATE, unique_id="t", font_aspect_ratio=0.602
    )
    return re.sub(r' clip-path="[^"]*"|(?<=") shape-rendering="crispEdges"', "", svg).replace("&#160;", " ")


class Album:
    """Compares pictures with the stored ones, and fails once, naming all that differ."""

    def __init__(self, config: pytest.Config, scratch: Path) -> None:
        self._updating = config.getoption("--snapshot-update")
        self._scratch = scratch
        self.differing: list[str] = []

    def compare(self, app: App[None], name: str) -> None:
        """`name` is a path under snapshots/, such as panes/jobs. The size is added to it."""
        self.compare_file(app, ROOT / "snapshots" / f"{name}-{app.size.width}x{app.size.height}.svg")

    def compare_file(self, app: App[None], path: Path) -> None:
        svg = picture(app)
        if self._updating:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(svg, encoding="utf-8")
        elif not path.exists() or path.read_text(encoding="utf-8") != svg:
            (self._scratch / path.name).write_text(svg, encoding="utf-8")
            self.differing.append(str(path.relative_to(ROOT)))

    def check(self) -> None:
        assert not self.differing, (
            f"changed: {self.differing}; see the new ones in {self._scratch}; --snapshot-update accepts them"
        )
