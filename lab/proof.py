"""What makes a scenario trustworthy: its job stays stuck, and starts once the stated cause is removed."""

import time

from lab.scenario import Staged

PATIENCE = 8
"""Seconds, or four negotiation cycles."""


def prove(staged: Staged) -> None:
    if staged.scenario.cause:
        time.sleep(PATIENCE)
        assert not staged.started(), f"job {staged.job} started without the fix"
        staged.fix()
    staged.await_started()
