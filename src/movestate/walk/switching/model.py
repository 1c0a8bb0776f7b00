"""The switching walk as users specify it."""

import warnings

import numpy as np
import pandas as pd

from movestate.common.errors import ModelError, MovestateWarning
from movestate.walk.paths.avoided import avoided_area
from movestate.walk.switching.posterior import Posterior
from movestate.walk.switching.results.sample import Sample
from movestate.walk.switching.results.shared_error import add_shared_error
from movestate.walk.switching.sampler.chains import Effort, sample
from movestate.walk.switching.setup.setting import Setting
from movestate.walk.switching.setup.specification import Specification, require_count

_FEWEST_DRAWS = 2000


class SwitchingWalk(Specification):
    """A correlated random walk on a regular grid of times, seen through fixes with Student-t errors.

    Each step is the step before times the `persistence` of a hidden state, plus normal noise.

    n_states: states are numbered from 1 in increasing persistence.
    interval: the spacing of the grid, such as "2min" or "6h". By default, `suggest_interval` of the fixes.
    transitions: a formula for the chances of switching, such as "~ cycle(solar_hour)".
    shared_persistence: whether all animals have the same persistences. By default they do if there are several states,
        so that a state means the same for all. Noise is always each animal's own.
    df: degrees of freedom of the errors. Fewer forgive outliers more; `math.inf` gives normal errors.
    max_gap: a longer gap between fixes splits a track. By default, 120 intervals.
    noise_prior: the scale of the half-normal prior of the noise, in km or the unit of x and y. By default from the
        data.
    persistence_prior: the two shapes of the beta prior of each persistence.
    stay_prior: the Dirichlet weight of staying in a state, against 1 for each way of leaving it.
    starts_moving: whether an animal may already be travelling when a segment starts, or starts from rest as in the
        published model. By default it may, unless `noise_prior` gives that model's prior.
    state_names: a name for each state, which tables give in `state_name`.
    avoid: "land", "water", or polygons as a file or a GeoDataFrame, which results keep paths out of.

    >>> time = pd.date_range("2024-01-01", periods=12, freq="h")
    >>> fixes = pd.DataFrame({"time": time, "x": np.arange(12), "y": np.arange(12) % 2, "x_scale": 1, "y_scale": 1})
    >>> ms.SwitchingWalk(n_states=1, interval="1h").fit(fixes).converged
    True
    """

    def fit(
        self,
        fixes: pd.DataFrame,
        *,
        seed: int | None = 0,
        chains: int = 4,
        draws: int = 1000,
        max_sweeps: int | None = None,
    ) -> Posterior:
        """Sample the posterior until the chains converge, and warn if they have not after `max_sweeps` each.

        `fixes` comes from `read_tracks` or `locate`. `draws` is how many of each chain's sweeps are stored; fewer
        are for very large grids. By default `max_sweeps` allows a few minutes' work.
        """
        require_count("chains", chains, 2, 16)
        require_count("draws", draws, 200, 100_000)
        if max_sweeps is not None:
            require_count("max_sweeps", max_sweeps, draws, 10**9)
        elif chains * draws < _FEWEST_DRAWS:
            raise ModelError(
                f"Convergence cannot be shown with under {_FEWEST_DRAWS:,} draws in all. Ask for more, "
                "or give `max_sweeps` for a quick look."
            )
        setting, rng = Setting.of(self, fixes), np.random.default_rng(seed)
        if self.avoid is not None:
            # Refuses unusable polygons before the long part.
            avoided_area(self.avoid, setting.table.loc[setting.grid.rows])
        kept, convergence = sample(
            setting.problem, setting.start, setting.assess, Effort(chains, draws, max_sweeps), rng
        )
        add_shared_error(setting, kept, rng)
        if not convergence.converged:
            warnings.warn(str(convergence), MovestateWarning, stacklevel=2)
        drawn = setting.variables(kept.values), kept, np.arange(kept.paths.shape[1])
        return Posterior(Sample(self, seed, convergence, setting.notes, setting.grid, setting.guide, *drawn, setting))
