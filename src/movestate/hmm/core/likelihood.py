"""The log-likelihood and its exact gradient, for many parameter vectors at once.

Evaluating a batch in one call spreads Python's overhead, which would otherwise dominate on short series.
"""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from movestate.common.arrays import Floats
from movestate.common.jobs import check_interrupt, run_jobs
from movestate.common.memory import reusing_memory, temporary
from movestate.hmm.core.emissions import RowTerms
from movestate.hmm.core.process import Derivatives, ProcessTerms
from movestate.hmm.core.structure import Structure
from movestate.hmm.core.terms import Terms, is_possible
from movestate.hmm.data.series import Series
from movestate.inference.objective import Evaluation

# Rows in one pass: enough to hide the overhead, and few enough to stay in the processor's cache.
BATCH_ROWS = 50_000


class Likelihood:
    """Of one model structure on one series."""

    def __init__(self, structure: Structure, series: Series) -> None:
        self.structure, self.series = structure, series
        self.batch_size = max(1, BATCH_ROWS // len(series))

    def __call__(self, theta: Floats, information: bool = False) -> Evaluation:
        batches = [theta[first : first + self.batch_size] for first in range(0, len(theta), self.batch_size)]
        if len(batches) == 1:
            return self._evaluate((theta, information))
        parts = run_jobs(Likelihood._evaluate, self, [(batch, information) for batch in batches], local=True)
        return _combine(parts, np.concatenate)

    def __getstate__(self) -> dict[str, Any]:
        """Workers make the statistics again, which is quicker than sending them."""
        return {name: vars(self)[name] for name in ("structure", "series", "batch_size")}

    def terms(self, theta: Floats) -> Terms:
        with np.errstate(all="ignore"):
            log_density = self._log_density(theta[None])[0][0]
        return self._chain.terms(theta, log_density)

    def smoothed(self, theta: Floats) -> Floats:
        """The state probabilities given all rows, [N, T]."""
        if self._shards:
            return np.hstack(run_jobs(lambda _, shard: shard.smoothed(theta), None, self._shards, local=True))
        with np.errstate(all="ignore"):
            return np.asarray(self._chain.smooth(theta[None], self._log_density(theta[None])[0], None)[1][0])

    def _evaluate(self, request: tuple[Floats, bool]) -> Evaluation:
        check_interrupt()
        if self._shards:
            parts = run_jobs(lambda _, shard: shard._evaluate(request), None, self._shards, local=True)
            return _combine(parts, sum)
        theta, curvature = request
        gradient = np.zeros(theta.shape)
        information = np.zeros((*theta.shape, self.structure.arrow.width)) if curvature else None
        with np.errstate(all="ignore"), reusing_memory():
            density, parameters = self._log_density(theta)
            value, smoothed = self._chain.smooth(theta, density, Derivatives(gradient, information))
            for terms, own in zip(self._emissions, parameters, strict=True):
                terms.add_derivatives(theta, own, smoothed, gradient, information)
        return Evaluation(np.where(is_possible(value), value, -np.inf), gradient, information)

    def _log_density(self, theta: Floats) -> tuple[Floats, list[list[Floats]]]:
        n_states, known = self.structure.n_states, self.series.known
        log_density = temporary((len(theta), n_states, len(self.series)), 0)
        parameters = [terms.emission.parameters(theta, terms.basis) for terms in self._emissions]
        for terms, own in zip(self._emissions, parameters, strict=True):
            terms.add_log_density(own, log_density)
        if known is not None:
            np.copyto(log_density, -np.inf, where=(known >= 0) & (known != np.arange(n_states)[:, None]))
        return log_density, parameters

    @cached_property
    def _emissions(self) -> list[RowTerms]:
        return [emission.on(self.series) for emission in self.structure.emissions]

    @cached_property
    def _chain(self) -> ProcessTerms:
        return self.structure.chain.on(self.series)

    @cached_property
    def _shards(self) -> list["Likelihood"]:
        """Runs of whole segments that separate cores can take. The data alone decide the cuts."""
        bounds, n_shards = self.series.bounds, 2 * round(len(self.series) / (2 * BATCH_ROWS))
        if n_shards == 0:
            return []
        nearest = np.searchsorted((bounds[1:] + bounds[:-1]) / 2, np.linspace(0, len(self.series), n_shards + 1))
        cuts = np.unique(bounds[nearest])
        if len(cuts) <= 2:
            return []
        shards = [Likelihood(self.structure, self.series.take(np.arange(*cut))) for cut in pairwise(cuts)]
        for shard in shards:
            shard._shards = []
        return shards


def _combine(parts: list[Evaluation], join: Any) -> Evaluation:
    values, gradients, informations = zip(*parts, strict=True)
    return Evaluation(join(values), join(gradients), None if informations[0] is None else join(informations))
