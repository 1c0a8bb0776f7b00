"""Whether the chains agree and have run long enough, by rank-normalised R-hat and effective sample sizes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtri

from movestate.common.arrays import Floats, Integers
from movestate.common.jobs import check_interrupt
from movestate.walk.switching.sampler.diagnostics import diagnose

HIGHEST_R_HAT = 1.01
FEWEST_EFFECTIVE_DRAWS = 400
_FAR_APART = 1.1
_EXAMINED = 16
_BATCHES = 10
_CHUNK = 256


@dataclass(frozen=True)
class Convergence:
    """The verdict on a run. `str()` gives it as a sentence."""

    table: pd.DataFrame  # quantity, r_hat, ess_bulk, ess_tail, passed; the slowest first
    sweeps: int  # of each chain, after warm-up

    @property
    def converged(self) -> bool:
        return bool(self.table["passed"].all())

    @property
    def r_hat(self) -> float:
        """The highest."""
        return float(self.table["r_hat"].max())

    @property
    def far_apart(self) -> bool:
        """Whether the chains disagree outright, rather than merely mix slowly."""
        return self.r_hat > _FAR_APART

    @property
    def effective_draws(self) -> float:
        """The lowest, in the bulk or the tails."""
        return float(self.table[["ess_bulk", "ess_tail"]].min(axis=None))

    def __str__(self) -> str:
        if self.converged:
            return (
                f"The chains converged: R-hat is at most {self.r_hat:.3f}, "
                f"with at least {self.effective_draws:,.0f} effective draws."
            )
        failed = self.table[~self.table["passed"]]
        worst = "; ".join(
            f"{row.quantity} (R-hat {row.r_hat:.3f}, {min(row.ess_bulk, row.ess_tail):,.0f} effective draws)"
            for row in failed.head(3).itertuples()
        )
        advice = "Allow more sweeps, or use fewer states or a longer interval."
        if self.far_apart:
            advice = "They may have found rival explanations, so try a longer interval or fewer states first."
        return (
            f"The chains did NOT converge in {self.sweeps:,} sweeps each: {worst}"
            f"{', and others' if len(failed) > 3 else ''}. Do not rely on these results. {advice}"
        )


def examine(draws: Floats, name: Callable[[int], str], scarce: bool = False) -> pd.DataFrame:
    """Diagnose the slowest of the quantities in draws[chains, draws, quantities].

    Draws are `scarce` if memory allowed too few for even perfect ones to meet the usual limits everywhere.
    """
    chains, length, count = draws.shape
    chosen = _slowest(draws) if count > _EXAMINED else np.arange(count)
    table = diagnose(draws[:, :, chosen])
    table.insert(0, "quantity", [name(index) for index in chosen.tolist()])
    effective = table[["ess_bulk", "ess_tail"]].min(axis=1, skipna=False)
    highest, fewest = HIGHEST_R_HAT, FEWEST_EFFECTIVE_DRAWS
    if scarce:
        highest, fewest = max(highest, _r_hat_by_chance(chains, length, count)), min(fewest, chains * length // 4)
    table["passed"] = (table["r_hat"] <= highest) & (effective >= fewest)
    return table


def _r_hat_by_chance(chains: int, length: int, count: int) -> float:
    """What the highest of `count` quantities exceeds once in 200 times, when their draws are independent."""
    freedom = 2 * chains - 1
    return float(np.sqrt(1 + (chdtri(freedom, 0.005 / count) / freedom - 1) / (length // 2)))


def batch_shares(draws: Floats) -> tuple[Floats, int]:
    """A quick measure of slow mixing: the share of each quantity's variance that lies between parts of the chains.

    The rows of the result are for batches and half-chains, of the draws and then of their distance from the mean.
    Also returns the length of a batch.
    """
    chains, length, count = draws.shape
    shares = np.empty((4, count))
    for start in range(0, count, _CHUNK):
        check_interrupt()
        chunk = draws[:, length % _BATCHES :, start : start + _CHUNK]
        centred = chunk - chunk.mean(axis=(0, 1))
        for row, series in ((0, centred), (2, np.sqrt(np.abs(centred)))):
            batches = series.reshape(chains, 2, _BATCHES // 2, -1, series.shape[-1]).mean(axis=3)
            between = [batches.var(axis=(0, 1, 2)), batches.mean(axis=2).var(axis=(0, 1))]
            total = series.var(axis=(0, 1)) + np.finfo(series.dtype).tiny
            shares[row : row + 2, start : start + _CHUNK] = between / total
    return shares, length // _BATCHES


def _slowest(draws: Floats) -> Integers:
    """Ranking the draws of every position would take longer than sampling them."""
    shares, _ = batch_shares(draws)
    return np.unique(np.argsort(np.maximum(shares[:2], shares[2:]), axis=1)[:, -_EXAMINED // 2 :])
