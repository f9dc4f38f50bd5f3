"""Opening a file that a job's ad names."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.pool.ad import Ad


class JobFile(Struct, frozen=True):
    path: str
    owner: str

    @classmethod
    def named_by(cls, ad: Ad, attribute: str) -> "JobFile | None":
        name = ad.text(attribute)
        return None if name in ("", os.devnull) else cls(str(Path(ad.text("Iwd"), name)), ad.text("Owner"))

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """The job's owner chooses the path, so it is opened only if it leads to that owner's own file."""
        try:
            handle = os.open(self.path, os.O_PATH)  # Pins the file, without opening a device or a pipe.
            try:
                pinned = Path(f"/proc/self/fd/{handle}")
                if not stat.S_ISREG(pinned.stat().st_mode) or pinned.owner() != self.owner:
                    raise PoolwatchError(f"{self.path} is not a plain file that {self.owner} owns")
                with pinned.open("rb") as stream:
                    yield stream
            finally:
                os.close(handle)
        except OSError as error:
            raise PoolwatchError(f"cannot read {self.path} on this host: {error.strerror}") from None
        except KeyError:
            raise PoolwatchError(f"{self.path} belongs to an account that this host does not know") from None
