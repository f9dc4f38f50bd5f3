"""What the user, the site and the environment have chosen, and the options that result."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import platformdirs
from msgspec import Meta, Struct

from poolwatch.core.errors import PoolwatchError
from poolwatch.core.text import listed

SITE_FILE = Path("/etc/poolwatch/settings.toml")
"""No option or variable moves it, so that users cannot get round what it says."""
READ_ONLY_VARIABLE = "POOLWATCH_READ_ONLY"
VERSION = 1
LARGEST_FILE = 1 << 20
SHORTEST_INTERVAL, DEFAULT_INTERVAL, LONGEST_INTERVAL = 1.0, 30.0, 86400.0

Theme = Literal["dark", "light", "high-contrast", "terminal"]
_Name = Annotated[str, Meta(pattern=r"^[^\s,]+$")]


class PoolAddress(Struct, frozen=True):
    name: str = ""
    """As the user calls it. Empty for the pool of CONDOR_CONFIG."""
    collectors: tuple[str, ...] = ()
    """Tried in turn. Empty for the pool of CONDOR_CONFIG."""
    schedds: tuple[str, ...] = ()
    """Empty for all."""


class Options(Struct, frozen=True):
    """What to open and how. `choose` makes these from a command line and the settings."""

    pools: tuple[PoolAddress, ...] = (PoolAddress(),)
    schedds: tuple[str, ...] = ()
    """Those named on the command line, which each of `pools` has too."""
    capture: str | None = None
    demo: bool = False
    read_only: bool = False
    queueconfig: str | None = None
    manage: bool = False
    theme: Theme = "dark"
    interval: float = DEFAULT_INTERVAL

    @property
    def recorded(self) -> bool:
        return self.demo or self.capture is not None


class _NamedPool(Struct, frozen=True, forbid_unknown_fields=True):
    collectors: Annotated[tuple[_Name, ...], Meta(min_length=1)]
    schedds: tuple[_Name, ...] = ()


class Settings(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """One settings file."""

    version: int = VERSION
    read_only: bool = False
    theme: Theme | None = None
    interval: Annotated[float, Meta(ge=SHORTEST_INTERVAL, le=LONGEST_INTERVAL)] | None = None
    default_pools: tuple[str, ...] = ()
    pools: dict[str, _NamedPool] = {}


def user_file() -> Path:
    return platformdirs.user_config_path("poolwatch") / "settings.toml"


def data_folder() -> Path:
    """Where poolwatch keeps what it writes. It may not exist yet."""
    return platformdirs.user_data_path("poolwatch")


def read_settings(path: Path) -> Settings:
    """One file's settings. A file that is there and cannot be read is an error: it may say read-only."""
    try:
        with path.open(encoding="utf-8-sig") as stream:
            text = stream.read(LARGEST_FILE + 1)
        if len(text) > LARGEST_FILE:
            raise PoolwatchError(f"{path}: a settings file may hold at most 1 MB")
        table = msgspec.toml.decode(text)
        if (version := table.get("version", VERSION)) != VERSION:
            raise PoolwatchError(f"{path} is version {version!r}; this poolwatch reads version {VERSION}")
        return msgspec.convert(table, Settings)
    except (FileNotFoundError, NotADirectoryError):
        return Settings()
    except OSError as error:
        raise PoolwatchError(f"cannot read {path}: {error.strerror}") from None
    except (UnicodeDecodeError, RecursionError, msgspec.DecodeError) as error:
        raise PoolwatchError(f"{path}: {error}") from None


def read_only_reason() -> str | None:
    """What demands read-only mode, other than an option. Any one source is enough."""
    for path in (SITE_FILE, user_file()):
        if read_settings(path).read_only:
            return f"{path} sets read-only"
    if os.environ.get(READ_ONLY_VARIABLE, "").strip().lower() not in ("", "0", "false", "no", "off"):
        return f"{READ_ONLY_VARIABLE} is set"
    return None


def load_settings() -> Settings:
    """The user's settings over the site's, except that nothing turns read-only off."""
    site, user = read_settings(SITE_FILE), read_settings(user_file())
    settings = Settings(
        read_only=read_only_reason() is not None,
        theme=user.theme or site.theme,
        interval=user.interval or site.interval,
        default_pools=user.default_pools or site.default_pools,
        pools=site.pools | user.pools,
    )
    if unknown := [name for name in settings.default_pools if name not in settings.pools]:
        raise PoolwatchError(f"default-pools names {listed(unknown)}, but the settings have no such pool")
    return settings


def choose(
    *,
    pools: Sequence[str] = (),
    schedds: Sequence[str] = (),
    capture: str | None = None,
    demo: bool = False,
    read_only: bool = False,
    queueconfig: str | None = None,
    manage: bool = False,
    theme: Theme | None = None,
    interval: float | None = None,
) -> Options:
    """Fill in what the caller left open from the settings.

    Each of `pools` is a name from the settings, or collectors as HOST[:PORT] parted by commas.
    """
    settings = load_settings()
    named = tuple(dict.fromkeys(schedds))
    addresses = [_address(pool, named, settings) for pool in dict.fromkeys(pools or settings.default_pools)]
    return Options(
        pools=tuple(addresses) or (PoolAddress(schedds=named),),
        schedds=named,
        capture=capture,
        demo=demo,
        read_only=read_only or settings.read_only or demo or capture is not None,
        queueconfig=queueconfig,
        manage=manage,
        theme=theme or settings.theme or "dark",
        interval=interval or settings.interval or DEFAULT_INTERVAL,
    )


def _address(pool: str, schedds: tuple[str, ...], settings: Settings) -> PoolAddress:
    if named := settings.pools.get(pool):
        return PoolAddress(pool, named.collectors, schedds or named.schedds)
    collectors = tuple(pool.replace(",", " ").split())
    if not collectors:
        raise PoolwatchError(f"{pool!r} names no pool: give HOST[:PORT], or a name from the settings")
    return PoolAddress(collectors[0], collectors, schedds)
