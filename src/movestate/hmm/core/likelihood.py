"""The log-likelihood and its exact gradient, for many parameter vectors at once.

Evaluating a batch in one call spreads Python's overhead, which would otherwise dominate on short series.
"""

from functools import cached_property
from typing import Any

import numpy as np

from movestate.common.arrays import Floats
from movestate.common.jobs import check_interrupt, run_jobs
from movestate.common.memory import reusing_memory
from movestate.families import ExponentialFamily
from movestate.hmm.core.observations import Observations
from movestate.hmm.core.passes import BATCH_ROWS
from movestate.hmm.core.process import Derivatives, ProcessTerms
from movestate.hmm.core.structure import Structure
from movestate.hmm.core.terms import Terms, is_possible
from movestate.hmm.data.series import Series
from movestate.inference.objective import Evaluation
from movestate.kernels.smoothing import SMOOTHED
from movestate.kernels.stretches import unweave

# Without an array for each row and theta, so many more rows can share the overhead.
_LEAN = 8


class Likelihood:
    """Of one model structure on one series."""

    def __init__(self, structure: Structure, series: Series) -> None:
        self.structure, self.series = structure, series

    @cached_property
    def batch_size(self) -> int:
        """How many thetas it is worth passing at once."""
        structure, series = self.structure, self.series
        extras = series.known, series.elapsed, structure.model.dwell
        is_plain = series.covariates.columns.empty and all(each is None for each in extras)
        is_lean = is_plain and all(isinstance(each.family, ExponentialFamily) for each in structure.emissions)
        return max(1, BATCH_ROWS * (_LEAN if is_lean else 1) // len(self.series))

    def __call__(self, theta: Floats, information: bool = False) -> Evaluation:
        batches = [theta[first : first + self.batch_size] for first in range(0, len(theta), self.batch_size)]
        if len(batches) == 1:
            return self._evaluate((theta, information))
        parts = run_jobs(Likelihood._evaluate, self, [(batch, information) for batch in batches], local=True)
        return _combine(parts, np.concatenate)

    def __getstate__(self) -> dict[str, Any]:
        """Workers make the statistics again, which is quicker than sending them."""
        return {name: vars(self)[name] for name in ("structure", "series")}

    def terms(self, theta: Floats) -> Terms:
        with np.errstate(all="ignore"):
            densities = self._observations.at(theta[None])[0]
        return self._chain.terms(theta, densities)

    def smoothed(self, theta: Floats) -> Floats:
        """The state probabilities given all rows, [N, T]."""
        if self._shards:
            return np.hstack(run_jobs(lambda _, shard: shard.smoothed(theta), None, self._shards, local=True))
        with np.errstate(all="ignore"), reusing_memory():
            passed = self._chain.smooth(theta[None], self._observations.at(theta[None])[0], None, SMOOTHED)
            return unweave(passed.chances[0], np.empty((self.structure.n_states, len(self.series))))

    def _evaluate(self, request: tuple[Floats, bool]) -> Evaluation:
        check_interrupt()
        if self._shards:
            parts = run_jobs(lambda _, shard: shard._evaluate(request), None, self._shards, local=True)
            return _combine(parts, sum)
        theta, curvature = request
        gradient = np.zeros(theta.shape)
        information = np.zeros((*theta.shape, self.structure.arrow.width)) if curvature else None
        with np.errstate(all="ignore"), reusing_memory():
            (densities, parameters), into = self._observations.at(theta), Derivatives(gradient, information)
            passed = self._chain.smooth(theta, densities, into, self._observations.keeping)
            self._observations.add_derivatives(theta, parameters, passed, into)
        value = passed.log_likelihood
        return Evaluation(np.where(is_possible(value), value, -np.inf), gradient, information)

    @cached_property
    def _observations(self) -> Observations:
        return Observations(self.structure.emissions, self.structure.n_states, self.series)

    @cached_property
    def _chain(self) -> ProcessTerms:
        return self.structure.chain.on(self.series)

    @cached_property
    def _shards(self) -> list["Likelihood"]:
        shards = [Likelihood(self.structure, each) for each in self.series.shards]
        for shard in shards:
            shard._shards = []
        return shards


def _combine(parts: list[Evaluation], join: Any) -> Evaluation:
    values, gradients, informations = zip(*parts, strict=True)
    return Evaluation(join(values), join(gradients), None if informations[0] is None else join(informations))
