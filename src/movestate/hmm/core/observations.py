"""All of a model's emissions on one series, whose rows are woven for the recursions."""

from itertools import accumulate, pairwise

import numpy as np

from movestate.common.arrays import Floats
from movestate.common.memory import temporary
from movestate.hmm.core.emissions import Emission, RowTerms, StatisticTerms
from movestate.hmm.core.passes import Passed
from movestate.hmm.core.process import Derivatives
from movestate.hmm.data.series import Series
from movestate.kernels.smoothing import NOTHING, SMOOTHED
from movestate.kernels.stretches import Densities, in_lanes

Parameters = dict[RowTerms, list[Floats]]


class Observations:
    """Exponential families without covariates are pooled: the recursions take their statistics, and give totals."""

    def __init__(self, emissions: list[Emission], n_states: int, series: Series) -> None:
        self.n_states, self.known, self.size = n_states, series.woven.known, len(series.woven)
        self.terms = [emission.on(series.woven) for emission in emissions]
        pooled = [each for each in self.terms if isinstance(each, StatisticTerms) and each.basis.shape[1] == 1]
        self.others = [each for each in self.terms if each not in pooled]
        if (key := tuple(each.emission.factor for each in pooled)) not in series.statistics:
            series.statistics[key] = _joined([each.statistics for each in pooled], self.size)
        statistics, places = series.statistics[key]
        self.pooled = dict(zip(pooled, places, strict=True))
        for each, own in self.pooled.items():
            each.statistics = statistics[own]
        self.statistics = in_lanes(statistics)
        self.keeping = SMOOTHED if self.others else NOTHING
        """What `add_derivatives` needs of each row."""

    def at(self, theta: Floats) -> tuple[Densities, Parameters]:
        parameters = {each: each.emission.parameters(theta, each.basis) for each in self.terms}
        coefficients = np.empty((len(theta), self.n_states, len(self.statistics)))
        for pooled, own in self.pooled.items():
            coefficients[..., own] = pooled.coefficients(parameters[pooled])[..., 0]
        rest = temporary((len(theta), self.n_states if self.others or self.known is not None else 0, self.size), 0)
        for each in self.others:
            each.add_log_density(parameters[each], rest)
        if self.known is not None:
            np.copyto(rest, -np.inf, where=(self.known >= 0) & (self.known != np.arange(self.n_states)[:, None]))
        return Densities(coefficients, self.statistics, in_lanes(rest)), parameters

    def add_derivatives(self, theta: Floats, parameters: Parameters, passed: Passed, into: Derivatives) -> None:
        totals = passed.totals.transpose(2, 0, 1)[..., None]
        for pooled, own in self.pooled.items():
            found = pooled.derivatives_from(list(totals[own]), parameters[pooled], into.information is not None)
            pooled.emission.predictors.add_derivatives(theta, *found, pooled.basis, *into)
        for each in self.others:
            each.add_derivatives(theta, parameters[each], passed.chances, *into)


def _joined(parts: list[Floats], size: int) -> tuple[Floats, list[slice]]:
    places = [slice(*edges) for edges in pairwise(accumulate(map(len, parts), initial=0))]
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty((0, size)), *parts]), places
