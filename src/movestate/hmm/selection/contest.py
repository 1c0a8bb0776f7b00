"""The contest between a size and all smaller ones, whose states may also vary by degree."""

from functools import cache
from typing import NamedTuple

import numpy as np

from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.fit import Fit
from movestate.hmm.selection.graded import Graded, fit_graded

# Longer series count as this many rows: with enough of them, any imperfection would pay for a state.
EVIDENCE_ROWS = 5000
# States that must vary by degree to win pay BIC's price for a parameter at this overlap, and more above it.
USUAL_OVERLAP = 0.37
_AIC_PRICE = 2.0
_SAMPLE_ROWS, _RUN = 20_000, 1000


class Result(NamedTuple):
    lead: float
    """Over the best smaller model, on the scale of BIC. The size wins if it is positive."""
    rival: Graded | None
    """That smaller model, if its states vary by degree."""
    outright: bool
    """Whether the size competed as it was fitted, without varying by degree itself."""


class _Plain(NamedTuple):
    log_likelihood: float
    n_parameters: float


class Contest:
    def __init__(self, fits: list[Fit], seed: int | None) -> None:
        self.fits = fits
        self.series = fits[0].scored(None)[1].series.sample(_SAMPLE_ROWS, np.random.default_rng(seed), _RUN)
        self.rows = min(self.series.observed.sum(), EVIDENCE_ROWS)
        self.plain, self.graded = cache(self._plain), cache(lambda k: fit_graded(fits[k], self.series))

    def against_smaller(self, k: int, overlap: float, n_new: int) -> Result:
        """For the k-th fit, whose two closest states have this overlap, and which claims `n_new` more behaviours."""
        price = np.log(self.rows)
        outright = self._result(self.plain(k), k, price)
        # A leap past a size that failed has to be clear-cut.
        if outright.lead > 0 or n_new > 1:
            return outright
        # The states may be real and vary by degree as well. The more they overlap, the likelier it is that
        # they only refine a continuum, and the more evidence they need.
        price = max(_AIC_PRICE, price * (overlap / USUAL_OVERLAP) ** 2)
        return max(outright, self._result(self.graded(k), k, price), key=lambda result: result.lead)

    def _result(self, own: _Plain | Graded, k: int, price: float) -> Result:
        weight = self.rows / self.series.observed.sum()

        def criterion(model: _Plain | Graded) -> float:
            return float(price * model.n_parameters - 2 * weight * model.log_likelihood)

        smaller: list[_Plain | Graded] = [*map(self.plain, range(k)), *map(self.graded, range(k))]
        if k == 1 and isinstance(own, _Plain):
            # One graded state can mimic two with a parameter to spare, which is no reason to deny that they exist.
            smaller[-1] = self.graded(0)._replace(n_parameters=max(own.n_parameters, self.graded(0).n_parameters))
        best = min(smaller, key=criterion)
        rival = best if isinstance(best, Graded) else None
        return Result(criterion(best) - criterion(own), rival, isinstance(own, _Plain))

    def _plain(self, k: int) -> _Plain:
        fit = self.fits[k]
        return _Plain(Likelihood(fit.structure, self.series)(fit.theta[None]).value[0], fit.n_parameters)
