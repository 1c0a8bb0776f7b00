"""The switching walk as users specify it."""

import warnings
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from functools import partial
from numbers import Integral, Real

import numpy as np
import pandas as pd

from movestate.common.durations import parse_interval
from movestate.common.errors import ModelError, MovestateWarning
from movestate.formula import Formula
from movestate.walk.switching.chains import Effort, sample
from movestate.walk.switching.parameters import Parameters
from movestate.walk.switching.posterior import Posterior, judge
from movestate.walk.switching.problem import Problem
from movestate.walk.switching.setting import Setting
from movestate.walk.switching.simulation import add_shared_error
from movestate.walk.switching.tuning import untuned

MAX_STATES = 6
_FEWEST_DRAWS = 2000


@dataclass(frozen=True)
class SwitchingWalk:
    """A correlated random walk on a regular grid of times, seen through fixes with Student-t errors.

    Each step is the step before times the `persistence` of a hidden state, plus normal noise.

    Parameters
    ----------
    n_states
        States are numbered from 1 in increasing persistence.
    interval
        The spacing of the grid, such as "2min" or "6h". By default, `suggest_interval` of the fixes.
    transitions
        A formula for the chances of switching, such as "~ cycle(solar_hour)".
    shared_persistence
        Whether all animals have the same persistences. Noise is always each animal's own.
    df
        Degrees of freedom of the errors. Fewer forgive outliers more; `math.inf` gives normal errors.
    max_gap
        A longer gap between fixes splits a track. By default, 120 intervals.
    noise_prior
        The scale of the half-normal prior of the noise, in km or the unit of x and y. By default from the data.
    persistence_prior
        The two shapes of the beta prior of each persistence.
    stay_prior
        The Dirichlet weight of staying in a state, against 1 for each way of leaving it.
    """

    n_states: int = 2
    interval: str | timedelta | None = None
    _: KW_ONLY
    transitions: str = "~ 1"
    shared_persistence: bool = False
    df: float = 5
    max_gap: str | timedelta | None = None
    noise_prior: float | None = None
    persistence_prior: tuple[float, float] = (1, 1)
    stay_prior: float = 1

    def __post_init__(self) -> None:
        _require_count("n_states", self.n_states, 1, MAX_STATES)
        for name in ("interval", "max_gap"):
            if getattr(self, name) is not None:
                parse_interval(getattr(self, name), name)
        if Formula(self.transitions).terms and self.n_states == 1:
            raise ModelError("With one state there are no transitions for a formula to describe.")
        if not (isinstance(self.df, Real) and self.df >= 1):
            raise ModelError(f"`df` must be a number of at least 1, not {self.df!r}.")
        if np.shape(self.persistence_prior) != (2,):
            raise ModelError("`persistence_prior` must be the two shapes of a beta distribution, as in (1, 1).")
        _require_positive("persistence_prior", *self.persistence_prior)
        _require_positive("stay_prior", self.stay_prior)
        if self.noise_prior is not None:
            _require_positive("noise_prior", self.noise_prior)

    def fit(
        self,
        fixes: pd.DataFrame,
        *,
        seed: int | None = None,
        chains: int = 4,
        draws: int = 1000,
        max_sweeps: int | None = None,
    ) -> Posterior:
        """Sample the posterior until the chains converge, and warn if they have not after `max_sweeps` each.

        `fixes` comes from `read_tracks` or `locate`. `draws` is how many of each chain's sweeps are stored; fewer
        are for very large grids. By default `max_sweeps` allows a few minutes' work.
        """
        _require_count("chains", chains, 2, 16)
        _require_count("draws", draws, 200, 100_000)
        if max_sweeps is not None:
            _require_count("max_sweeps", max_sweeps, draws, 10**9)
        elif chains * draws < _FEWEST_DRAWS:
            raise ModelError(
                f"Convergence cannot be shown with under {_FEWEST_DRAWS:,} draws in all. Ask for more, "
                "or give `max_sweeps` for a quick look."
            )
        setting, rng = Setting.of(self, fixes), np.random.default_rng(seed)
        parameters = Parameters.arrange(self, setting)
        problem = Problem(
            setting.nodes,
            setting.observations,
            parameters.layout,
            setting.switching,
            untuned(len(parameters.layout.prior_kind)),
        )
        kept, convergence = sample(
            problem,
            partial(parameters.start, problem, setting.typical_steps),
            partial(judge, setting, parameters),
            Effort(chains, draws, max_sweeps),
            rng,
        )
        add_shared_error(setting, parameters.layout, kept, rng)
        if not convergence.converged:
            warnings.warn(str(convergence), MovestateWarning, stacklevel=2)
        return Posterior(self, setting, parameters, kept, convergence, seed)


def _require_count(name: str, value: object, least: int, most: int) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise ModelError(f"`{name}` must be a whole number from {least:,} to {most:,}, not {value!r}.")


def _require_positive(name: str, *values: object) -> None:
    for value in values:
        if not (isinstance(value, Real) and 0 < float(value) < np.inf):
            raise ModelError(f"`{name}` must be positive and finite, not {value!r}.")
