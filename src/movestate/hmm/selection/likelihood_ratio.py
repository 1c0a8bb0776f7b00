"""The likelihood-ratio test of N states against N + 1, whose null distribution is not chi-squared."""

from dataclasses import dataclass, field

import numpy as np

from movestate.common.arrays import Floats
from movestate.common.errors import ModelError
from movestate.common.jobs import run_jobs
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.fit import Fit
from movestate.hmm.fitting import fit_likelihood
from movestate.hmm.results.feedback import simulate_series
from movestate.hmm.results.simulation import MAX_REPLICATES

_FEWEST_REPLICATES = 19


@dataclass(frozen=True)
class LikelihoodRatio:
    """Twice the gain in log-likelihood from one more state, on the data and on series simulated without it."""

    n_states: int
    statistic: float
    simulated: Floats = field(repr=False)

    @property
    def p_value(self) -> float:
        return (1 + np.count_nonzero(self.simulated >= self.statistic).item()) / (1 + len(self.simulated))

    def __repr__(self) -> str:
        return (
            f"{self.n_states} against {self.n_states + 1} states: likelihood ratio {self.statistic:.2f}, "
            f"p = {self.p_value:.3g} from {len(self.simulated)} simulated series. A small p says that the "
            f"{self.n_states}-state model is imperfect, not that there is another behaviour."
        )


def bootstrap_ratio(smaller: Fit, larger: Fit, replicates: int, seed: int | None) -> LikelihoodRatio:
    if not isinstance(replicates, int | np.integer) or not _FEWEST_REPLICATES <= replicates <= MAX_REPLICATES:
        raise ModelError(f"replicates must be from {_FEWEST_REPLICATES} to {MAX_REPLICATES:,}, not {replicates!r}.")
    seeds = np.random.SeedSequence(seed).spawn(replicates)
    ratios = np.array(run_jobs(_simulated_ratio, smaller, seeds, "Bootstrapping", rows=10 * smaller.n_observations))
    if np.isnan(ratios).mean() > 0.2:
        raise ModelError(
            f"{np.isnan(ratios).sum()} of {replicates} simulated series had no sound fit: no test is made."
        )
    return LikelihoodRatio(smaller.n_states, _ratio(smaller, larger), ratios[~np.isnan(ratios)])


def _simulated_ratio(null: Fit, seed: np.random.SeedSequence) -> float:
    """Each series gets the whole search, as the data did: a weaker one would make p too small."""
    rng = np.random.default_rng(seed)
    table, fitted = null.solution.scored()
    series, _ = simulate_series(null.solution.structure, null.solution.theta, fitted.series, rng)
    search_seed, one_more = int(rng.integers(2**32)), null.solution.structure.resized(null.n_states + 1)
    try:
        smaller = fit_likelihood(Likelihood(null.solution.structure, series), table, seed=search_seed)
        return _ratio(smaller, fit_likelihood(Likelihood(one_more, series), table, seed=search_seed, smaller=smaller))
    except ModelError:
        return np.nan


def _ratio(smaller: Fit, larger: Fit) -> float:
    return max(0.0, 2 * (larger.log_likelihood - smaller.log_likelihood))
