"""A few seeds of the comparison that `python -m lab.differential` makes on many."""

import pytest

from lab.differential import trial


@pytest.mark.live
@pytest.mark.parametrize("seed", [3, 7, 11])
def test_the_replay_foretells_the_real_negotiator(seed, monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "/dev/null")  # The trial points it at its own pool.
    done = trial.run(seed)
    trial.htcondor.reload_config()
    assert done.real.matches
    assert done.predicted == done.real
