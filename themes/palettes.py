"""The four themes."""

from textual.theme import Theme


def _variables(*, muted: str, faint: str, cursor: str, background: str) -> dict[str, str]:
    return {
        "tone-muted": muted,
        "tone-faint": faint,
        "tone-cursor": f"on {cursor}",
        "block-cursor-background": cursor,
        "rule": faint,
        "scrollbar": faint,
        "scrollbar-background": background,
    }


DARK = Theme(
    name="dark",
    primary="#82aaff",
    secondary="#5fd7e0",
    accent="#c9a0ff",
    success="#8fdc7f",
    warning="#f5c86b",
    error="#ff7a85",
    foreground="#dde2ee",
    background="#12141c",
    surface="#1b1f2b",
    panel="#242a3a",
    variables=_variables(muted="#9aa3bb", faint="#3d455c", cursor="#2c3650", background="#12141c"),
)

LIGHT = Theme(
    name="light",
    dark=False,
    primary="#1d55c4",
    secondary="#006b78",
    accent="#7637c2",
    success="#17702c",
    warning="#875500",
    error="#bd1f2f",
    foreground="#1f2430",
    background="#fbfbfd",
    surface="#f0f2f7",
    panel="#e3e7f0",
    variables=_variables(muted="#596275", faint="#c2c8d6", cursor="#d5e1fa", background="#fbfbfd"),
)

HIGH_CONTRAST = Theme(
    name="high-contrast",
    primary="#87d7ff",
    secondary="#00ffff",
    accent="#ffafff",
    success="#5fff5f",
    warning="#ffff00",
    error="#ff9f9f",
    foreground="#ffffff",
    background="#000000",
    surface="#000000",
    panel="#262626",
    text_alpha=1,
    variables=_variables(muted="#dadada", faint="#8a8a8a", cursor="#000087", background="#000000"),
)

# The terminal's background may be light or dark, so nothing here names black, white or dark blue.
TERMINAL = Theme(
    name="terminal",
    ansi=True,
    primary="ansi_bright_blue",
    secondary="ansi_cyan",
    accent="ansi_magenta",
    success="ansi_green",
    warning="ansi_yellow",
    error="ansi_red",
    foreground="ansi_default",
    background="ansi_default",
    surface="ansi_default",
    panel="ansi_default",
    variables={
        "tone-muted": "dim",
        "tone-faint": "dim",
        "tone-cursor": "ansi_default reverse not dim",
        "ansi-background": "ansi_default",
        "ansi-foreground": "ansi_default",
        "block-cursor-background": "ansi_default",
        "block-cursor-text-style": "reverse",
        "input-cursor-background": "ansi_default",
        "input-cursor-foreground": "ansi_default",
        "input-cursor-text-style": "reverse",
        "rule": "ansi_bright_black",
        "scrollbar": "ansi_bright_black",
        "scrollbar-background": "ansi_default",
    },
)

THEMES = (DARK, LIGHT, HIGH_CONTRAST, TERMINAL)
