"""A few seeds of the comparison that `python -m lab.differential` makes on many."""

import pytest

from lab.differential import trial


@pytest.mark.live
@pytest.mark.parametrize("seed", [3, 7, 50])
def test_the_replay_foretells_the_real_negotiator(seed):
    done = trial.run(seed)

    assert done.real.matches
    assert done.predicted == done.real
