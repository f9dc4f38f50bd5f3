import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.submission.site import Site


@pytest.fixture
def site(monkeypatch):
    """Under root the jobs run as nobody, who must be able to write to the folders that poolwatch makes."""
    folder, umask = Path(tempfile.mkdtemp(prefix="site-")).resolve(), os.umask(0)
    folder.chmod(0o777)
    monkeypatch.setenv("XDG_DATA_HOME", str(folder / "data"))
    monkeypatch.delenv("X509_USER_PROXY", raising=False)
    monkeypatch.delenv("X509_USER_PROXY_ANAL", raising=False)
    monkeypatch.chdir(folder)
    site = Site(folder)
    yield site
    site.ledger.close()
    os.umask(umask)
    shutil.rmtree(folder, ignore_errors=True)
