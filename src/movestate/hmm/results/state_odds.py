"""The log-odds of states as functions of the parameters, which is what their intervals are made from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.common.jobs import run_jobs
from movestate.common.memory import reusing_memory
from movestate.families import LOGIT
from movestate.hmm.core.blocks import blocks_that_meet
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.passes import BATCH_ROWS
from movestate.inference.intervals import Intervals, Quantities

# Rows on each side of a piece, within which nearly any chain forgets what lies beyond.
_MARGIN = 1000


@dataclass
class StateOdds:
    """Each state's log-odds on some rows, as a function of theta: [B, rows * N]."""

    likelihood: Likelihood
    rows: Integers
    past_only: bool

    def __call__(self, theta: Floats) -> Floats:
        odds = np.empty((len(theta), len(self.rows), self.likelihood.structure.n_behaviours))
        for each, own in zip(theta, odds, strict=True):
            with reusing_memory():
                self.likelihood.terms(each).log_odds(self.past_only).take(self.rows, axis=0, out=own, mode="clip")
        return odds.reshape(len(theta), -1)

    @property
    def quantities(self) -> Quantities:
        series = self.likelihood.series
        quantities = Quantities(self, LOGIT, max(1, BATCH_ROWS // 4 // len(series)))
        if blocks := self.likelihood.structure.learnt.blocks:
            quantities.meeting = blocks_that_meet(blocks, series.covariates, series.segment_of_row)
        return quantities

    def intervals_in_pieces(self, find: Callable[[Quantities], Intervals], theta: Floats) -> Intervals:
        """`find` on pieces of a long series, which stay in the processor's cache. It must look only near theta."""
        n_rows = len(self.likelihood.series)
        if not (n_pieces := 2 * round(n_rows / BATCH_ROWS / 2)) or not len(self.rows):
            return find(self.quantities)
        order, whole = np.argsort(self.rows, kind="stable"), self(theta[None]).reshape(len(self.rows), -1)
        cuts = np.searchsorted(self.rows[order], np.arange(1, n_pieces) * n_rows // n_pieces)
        pieces = [places for places in np.split(order, cuts) if len(places)]
        found = Intervals(*(np.empty(whole.shape, kind) for kind in (float, float, float, float, np.int8)))

        def fill(_: None, places: Integers) -> bool:
            piece = self._around(self.rows[places])
            if has_forgotten := np.allclose(piece(theta[None])[0], whole[places].ravel(), 1e-10, 1e-10):
                for into, values in zip(found, find(piece.quantities), strict=True):
                    into[places] = values.reshape(len(places), -1)
            return has_forgotten

        if all(run_jobs(fill, None, pieces, "Computing intervals", local=True)):
            return Intervals(*(each.ravel() for each in found))
        return find(self.quantities)

    def _around(self, rows: Integers) -> Self:
        """For sorted rows, from only the part of the series that is near them."""
        series = self.likelihood.series
        first, end = max(rows[0] - _MARGIN, 0), min(rows[-1] + _MARGIN + 1, len(series))
        likelihood = Likelihood(self.likelihood.structure, series.take(np.arange(first, end)))
        return type(self)(likelihood, rows - first, self.past_only)
