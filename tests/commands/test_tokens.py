"""A pool that lets only the holders of its tokens read."""

import os
import subprocess

import pytest

from lab.host import ACCOUNT
from lab.pool import POOLWATCH
from lab.waiting import wait_for

pytestmark = pytest.mark.live

POOL_CONFIG = """
DAEMON_LIST = MASTER COLLECTOR SCHEDD
TRUST_DOMAIN = lab.test
SEC_TOKEN_POOL_SIGNING_KEY_FILE = $(RUN)/POOL
"""
TOKENS_ONLY = """
SEC_READ_AUTHENTICATION = REQUIRED
SEC_READ_AUTHENTICATION_METHODS = IDTOKENS
COLLECTOR.DENY_READ = stranger@lab.test
SCHEDD.DENY_READ = visitor@lab.test
"""


@pytest.fixture(scope="module")
def jobs_as(module_pool, tmp_path_factory):
    """`jobs_as(user)` runs `poolwatch jobs` with that user's token, or with none, and no other set-up."""

    def run(user):
        folder = tmp_path_factory.mktemp("tokens")
        if user:
            token = subprocess.check_output(
                ["condor_token_create", "-identity", f"{user}@lab.test"],
                env=os.environ | module_pool.env(),
                user=ACCOUNT.pw_uid,
            )
            (folder / "token").touch(0o600)
            (folder / "token").write_bytes(token)
        places = {f"_CONDOR_SEC_TOKEN_{kind}DIRECTORY": str(folder) for kind in ("", "SYSTEM_")}
        return subprocess.run(
            [POOLWATCH, "jobs", "--pool", module_pool.address],
            env={"CONDOR_CONFIG": os.devnull, **places},
            capture_output=True,
            text=True,
        )

    module_pool.submit(batch_name="guarded")
    module_pool.reconfigure(TOKENS_ONLY)
    wait_for(lambda: run("visitor").returncode and run("stranger").returncode, "the new rules")
    return run


def test_a_token_opens_the_pool(jobs_as):
    done = jobs_as("ann")
    assert (done.returncode, "guarded" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("user", "refuser", "words"),
    [
        ("stranger", "collector", "access denied to stranger@lab.test, identified by IDTOKENS"),
        ("visitor", "schedd localhost", "access denied to visitor@lab.test, identified by IDTOKENS"),
        (None, "collector", "demands an identity, and none could be proved (last tried: IDTOKENS)"),
    ],
)
def test_a_refusal_names_the_daemon_and_the_identity(jobs_as, user, refuser, words):
    done = jobs_as(user)
    assert (done.returncode, done.stdout) == (1, "")
    assert refuser in done.stderr
    assert words in done.stderr
