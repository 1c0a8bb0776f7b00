"""Starts differ enough to find an optimum that is not the obvious one."""

import numpy as np
import pytest
from hmm_data import MOVEMENT

import movestate as ms


@pytest.mark.filterwarnings("ignore::movestate.MovestateWarning")
@pytest.mark.parametrize("zeros", [True, False])
def test_every_seed_ends_at_one_optimum_on_the_gannet(shared, zeros):
    steps = ms.make_steps(ms.read_tracks(shared / "data" / "gannet_video.csv"))
    if zeros:
        # As other programs make them: a repeated position is a step of exactly 0.
        is_still = (steps[["lon", "lat"]].diff(-1) == 0).all(axis=1)
        steps = steps.assign(step=steps["step"].mask(is_still, 0))
    fits = [ms.HMM(MOVEMENT).fit(steps, seed=seed) for seed in range(8)]
    assert np.ptp([fit.log_likelihood for fit in fits]) < 0.01
    assert fits[0].log_likelihood > ms.HMM(MOVEMENT).fit(steps, seed=99, starts=80).log_likelihood - 0.01
