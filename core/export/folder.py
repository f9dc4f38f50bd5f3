"""The one folder that the console saves to. Names are generated, so nobody chooses a path."""

import re
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.settings import data_folder
from poolwatch.core.text import size

MOST_BYTES = 256 << 20
MOST_FILES = 1000


def saved_folder() -> Path:
    return data_folder() / "saved"


def save_text(subject: str, suffix: str, text: str) -> Path:
    return save(subject, suffix, lambda path: path.write_text(text, "utf-8", "backslashreplace"))


def save(subject: str, suffix: str, write: Callable[[Path], object]) -> Path:
    """Have `write` fill a new private file named after the time and the subject.

    A full folder refuses the new file; it never gives up an old one.
    """
    folder = saved_folder()
    words = re.sub(r"[^A-Za-z0-9.]+", "-", subject)[:60].strip("-.")
    prefix = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{words}-"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(prefix=prefix, suffix=suffix, dir=folder, delete=False) as reserved:
            path = Path(reserved.name)
        try:
            write(path)
            _check_room(folder)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise PoolwatchError(f"cannot save in {folder}: {error.strerror}") from None
    return path


def _check_room(folder: Path) -> None:
    sizes = [path.lstat().st_size for path in folder.iterdir()]
    if sum(sizes) > MOST_BYTES or len(sizes) > MOST_FILES:
        raise PoolwatchError(
            f"not saved: {folder} may hold {size(MOST_BYTES / 2**20)} in {MOST_FILES:,} files; remove some"
        )
