from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.console.pictures import Album


@pytest.fixture(autouse=True)
def _own_data_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Each test starts with no audit log and nothing saved."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


@pytest.fixture
def album(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Album]:
    pictures = Album(request.config, tmp_path)
    yield pictures
    pictures.check()
