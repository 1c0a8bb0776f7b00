"""Cross-validation: how well each size predicts rows that it was not fitted to."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.common.jobs import run_jobs
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.series import Series
from movestate.hmm.estimation.ascent import Penalised, maximise
from movestate.hmm.estimation.search import rough_gain
from movestate.hmm.estimation.soundness import has_collapsed
from movestate.hmm.fit import Fit

FOLDS = 5
_BLOCKS = 20
_SHORTEST_BLOCK = 50
_CHANCE_GAIN = 2.0
# A longer series is cross-validated on runs of rows, spread evenly, that come to at most about so many.
_MOST_ROWS, _RUN = 100_000, 500


@dataclass(frozen=True)
class Folds:
    """Units that are held out whole: animals, or runs of rows where there are too few animals."""

    series: Series
    """The rows that take part."""
    unit_of_row: Integers
    fold_of_unit: Integers
    rows_of_unit: Integers
    """Observed rows."""
    by_animal: bool

    @classmethod
    def of(cls, series: Series, animal_of_row: Integers) -> Self:
        if (share := _MOST_ROWS / series.observed.sum()) < 1:
            kept = np.flatnonzero(np.arange(len(series)) // _RUN * share % 1 < share)
            series, animal_of_row = series.take(kept), animal_of_row[kept]
        rows = np.bincount(animal_of_row, series.observed)
        # One animal with most of the rows would leave too little to fit.
        if np.count_nonzero(rows) >= FOLDS and rows.max() <= rows.sum() / 2:
            return cls(series, animal_of_row, np.argsort(np.argsort(-rows, kind="stable")) % FOLDS, rows, True)
        n_observed = int(rows.sum())
        n_blocks = min(n_observed, FOLDS * int(np.clip(n_observed // (FOLDS * _SHORTEST_BLOCK), 1, _BLOCKS // FOLDS)))
        blocks = np.maximum(np.cumsum(series.observed) - 1, 0) * n_blocks // n_observed
        return cls(series, blocks, np.arange(n_blocks) % FOLDS, np.bincount(blocks, series.observed), False)

    def standard_error(self, scores: Floats) -> float:
        """Of the sum of the units' scores, allowing for their unequal lengths."""
        n_units = np.count_nonzero(self.rows_of_unit)
        departures = scores - self.rows_of_unit * scores.sum() / self.rows_of_unit.sum()
        return float(np.sqrt(departures @ departures * n_units / (n_units - 1)))


def held_out_scores(fits: dict[int, Fit], folds: Folds) -> dict[int, Floats]:
    """For each size, every unit's log-likelihood under a refit without that unit's fold, or NaN if it collapsed."""
    models = {n: (fit.solution.structure, fit.solution.precision, fit.solution.theta) for n, fit in fits.items()}
    tasks = [(n, fold) for n in fits for fold in np.unique(folds.fold_of_unit).tolist()]
    scores = np.array(run_jobs(_score_fold, (models, folds), tasks, "Cross-validating", rows=len(folds.series)))
    return dict(zip(fits, scores.reshape(len(fits), -1, scores.shape[1]).sum(axis=1), strict=True))


def _score_fold(shared: tuple[dict[int, tuple[Structure, Floats, Floats]], Folds], task: tuple[int, int]) -> Floats:
    (models, folds), (n_states, fold) = shared, task
    structure, precision, theta = models[n_states]
    held = (folds.fold_of_unit == fold)[folds.unit_of_row]
    training = Likelihood(structure, folds.series.take(np.flatnonzero(~held)))
    (refitted,), _, (converged,) = maximise(Penalised(training, precision), theta[None], rough_gain(len(held)))
    testing = Likelihood(structure, folds.series.take(np.flatnonzero(held)))
    with np.errstate(all="ignore"):
        terms = testing.terms(refitted)
        by_row = np.logaddexp.reduce(np.log(terms.forecasts().T) + terms.log_density)
        # A state that has shrunk onto a few values gives a boundless score to any held-out row with such a value.
        beats_full_fit = by_row.sum() > testing(theta[None]).value[0] + _CHANCE_GAIN
        if (beats_full_fit or not converged) and has_collapsed(training, refitted):
            by_row[:] = np.nan
    return np.bincount(folds.unit_of_row[held], by_row, len(folds.fold_of_unit)).astype(float)
