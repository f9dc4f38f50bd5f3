"""The colours of statuses and outlooks, as condor_watch_q has taught operators to read them."""

from poolwatch.core.diagnosis.results import Outlook
from poolwatch.core.listings.page import Tone

OUTLOOK_TONES = {
    Outlook.BLOCKED: Tone.BAD,
    Outlook.UNKNOWN: Tone.WARNING,
    Outlook.WAITING: Tone.IDLE,
    Outlook.STARTING: Tone.GOOD,
    Outlook.NOT_IDLE: Tone.RUNNING,
}

_STATUS_TONES = {"idle": Tone.IDLE, "running": Tone.RUNNING, "completed": Tone.GOOD, "held": Tone.BAD}


def status_tone(status: str) -> Tone:
    return _STATUS_TONES.get(status, Tone.PLAIN)
