"""The audit log: JSON lines in the user's data folder.

A write is logged before it starts and again with its result, so one that was cut short still shows.
"""

import contextlib
import os
import pwd
from pathlib import Path

import msgspec

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.settings import data_folder

VERSION = 1
UNFINISHED = "no result was recorded: the write is in progress or was cut short"
_TAIL_BYTES = 16 * 2**20


class Entry(msgspec.Struct, frozen=True):
    version: int
    id: str
    time: float
    user: str
    """The account, and the address that it came from if over SSH."""
    pool: str
    action: str
    targets: tuple[str, ...]
    result: str = UNFINISHED


def audit_path() -> Path:
    return data_folder() / "audit.jsonl"


def account() -> str:
    """The name of this process's user. Unlike $USER, it cannot be set at will."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"


def operator() -> str:
    origin = os.environ.get("SSH_CLIENT", "").partition(" ")[0]
    return f"{account()} from {origin}" if origin else account()


def append(entry: Entry) -> None:
    path = audit_path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as log:
            # The newline comes first, so that a line torn by a full disk does not spoil the next.
            log.write(b"\n" + msgspec.json.encode(entry))
    except OSError as error:
        raise PoolwatchError(
            f"cannot write the audit log {path}: {error.strerror}. "
            "Make room there, or set XDG_DATA_HOME to another folder"
        ) from None


def read_audit() -> list[Entry]:
    """The writes in the log's last 16 MB, newest first. Torn lines are skipped."""
    path = audit_path()
    try:
        with path.open("rb") as log:
            log.seek(max(0, path.stat().st_size - _TAIL_BYTES))
            lines = log.readlines()
    except FileNotFoundError:
        return []
    except OSError as error:
        raise PoolwatchError(f"cannot read the audit log {path}: {error.strerror}") from None
    entries = {}
    for line in lines:
        with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
            entry = msgspec.json.decode(line, type=Entry)
            entries[entry.id] = entry
    return list(reversed(entries.values()))
