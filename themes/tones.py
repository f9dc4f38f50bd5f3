"""The styles that text is drawn in. Each theme says what they look like."""

from poolwatch.core.listings.page import Tone

STRONG = "bold"
MUTED = "$tone-muted"
FAINT = "$tone-faint"
"""For rules and the empty part of a bar, never for words."""
ACCENT = "$primary"
KEY = "bold $primary"
CODE = "$accent"
GOOD = "$success"
WARNING = "$warning"
BAD = "$error"
RUNNING = "$secondary"
CURSOR = "$tone-cursor"
FOUND = "reverse"

BY_TONE = {
    Tone.PLAIN: "",
    Tone.MUTED: MUTED,
    Tone.IDLE: WARNING,
    Tone.RUNNING: RUNNING,
    Tone.GOOD: GOOD,
    Tone.WARNING: WARNING,
    Tone.BAD: BAD,
}
