import pytest

from poolwatch.core import settings


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv(settings.READ_ONLY_VARIABLE, raising=False)


@pytest.fixture
def user_file():
    path = settings.user_file()
    path.parent.mkdir(parents=True)
    return path
