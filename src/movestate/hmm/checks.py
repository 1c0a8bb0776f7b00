"""Does a fit describe its data? The tables behind the check plots, and what they show in words."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import MovestateError
from movestate.common.jobs import run_jobs
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.data.series import Series
from movestate.hmm.results.feedback import simulate_replicates
from movestate.hmm.results.residuals import pseudo_residuals
from movestate.hmm.results.simulation import MAX_REPLICATES
from movestate.hmm.results.straying import straying, straying_findings
from movestate.hmm.solution import Solution
from movestate.hmm.spec.model import stream_columns, stream_name
from movestate.inference.intervals import z_for
from movestate.results.findings import Finding
from movestate.results.residuals import (
    CLEAR_Z,
    LAGS,
    LEAST_CORRELATION,
    LEAST_SHARE,
    ResidualChecks,
    autocorrelation,
    check_residuals,
    correlations_by_lag,
    qq_points,
)

_SIMULATED_ROWS = 20_000
_RUN = 2000
# A model with lags is simulated row by row, which costs little more for many series at once than for one.
_REPLICATES, _AT_ONCE = 99, 25
_BOUT_LENGTHS = 30


class SimulationChecks(NamedTuple):
    """Statistics of the data (`observed`) beside their median (`simulated`) and band over simulated series."""

    autocorrelation: pd.DataFrame
    """Of the first stream, by `lag`."""
    bouts: pd.DataFrame
    """By `state` and `length`: the share of decoded bouts that last at least so many rows."""


@dataclass(frozen=True, repr=False, eq=False)
class Checks(ResidualChecks):
    """The result of `Fit.check`: the tables `qq`, `autocorrelation`, `simulated` and `tracks`, and `findings`.

    >>> depth = np.random.default_rng(0).normal(np.repeat([10, 40] * 4, 25), 3)
    >>> checks = ms.HMM({"depth": ms.Normal()}, 2).fit({"depth": depth}).check()
    >>> checks.findings[0].kind
    'normal_residuals'
    """

    simulated: SimulationChecks
    tracks: pd.DataFrame
    """By `statistic` and `lag`: displacement and range against simulated tracks. It is empty without a track."""


class _Fitted(Protocol):
    @property
    def solution(self) -> Solution: ...

    @property
    def n_states(self) -> int: ...


def check(fit: _Fitted, level: float = 0.95, seed: int | None = 0) -> Checks:
    at, (table, likelihood) = fit.solution, fit.solution.scored(None)
    found = check_residuals(_residuals(fit, seed), likelihood.series.segment_of_row, level)
    simulated = simulation_checks(fit, level=level, seed=seed)
    tracks = _banded(*straying(at.structure, at.theta, table, _REPLICATES, np.random.default_rng(seed)), level)
    findings = found.findings + _on_simulations(simulated) + straying_findings(tracks)
    return Checks(found.qq, found.autocorrelation, findings, simulated, tracks)


def qq_table(fit: _Fitted, *, level: float = 0.95, seed: int | None = 0) -> pd.DataFrame:
    """Each `stream`'s ordered pseudo-residuals (`observed`) against normal quantiles (`expected`), with a band.

    A long series is thinned to 400 points a stream, which keep its most extreme residuals.
    """
    return qq_points(_residuals(fit, seed), level)


def autocorrelation_table(fit: _Fitted, *, lags: int = LAGS, level: float = 0.95, seed: int | None = 0) -> pd.DataFrame:
    """Each `stream`'s residual autocorrelation (`observed`) by `lag`, with the band of independent residuals.

    Only `pairs` of observed rows in one segment count.
    """
    return correlations_by_lag(_residuals(fit, seed), fit.solution.scored(None)[1].series.segment_of_row, lags, level)


def simulation_checks(
    fit: _Fitted, *, lags: int = LAGS, replicates: int = _REPLICATES, level: float = 0.95, seed: int | None = 0
) -> SimulationChecks:
    """The data against series simulated from the fit, with the same segments, covariates and missing values.

    Simulated series are decoded just as the data are, since decoding itself lengthens bouts. Of a long series,
    runs of about 20,000 rows in all are used.
    """
    z_for(level)
    if not 19 <= replicates <= MAX_REPLICATES:
        raise MovestateError(f"replicates must be from 19 to {MAX_REPLICATES:,}, not {replicates}.")
    counts = np.diff(np.r_[0:replicates:_AT_ONCE, replicates]).tolist()
    sampling, *seeds = np.random.SeedSequence(seed).spawn(len(counts) + 1)
    series = fit.solution.scored(None)[1].series.sample(_SIMULATED_ROWS, np.random.default_rng(sampling), _RUN)
    likelihood = Likelihood(fit.solution.structure, series)
    longest = np.diff(series.bout_edges(likelihood.terms(fit.solution.theta).most_probable_path())).max()
    lengths = np.unique(np.geomspace(1, longest, _BOUT_LENGTHS).round().astype(int))
    statistics = _Statistics(likelihood, fit.solution.theta, lags, lengths, fit.n_states)
    tasks = list(zip(counts, seeds, strict=True))
    batches = run_jobs(_Statistics.simulated, statistics, tasks, "Simulating", rows=5 * len(series))
    observed, simulated = statistics.of(series), [each for batch in batches for each in batch]
    keys = (
        {"stream": stream_columns(next(iter(fit.solution.structure.model.streams)))[0], "lag": np.arange(lags) + 1},
        {"state": np.repeat(np.arange(fit.n_states) + 1, len(lengths)), "length": np.tile(lengths, fit.n_states)},
    )
    parts = zip(keys, observed, zip(*simulated, strict=True), strict=True)
    return SimulationChecks(*(_banded(pd.DataFrame(k), seen, np.array(drawn), level) for k, seen, drawn in parts))


def _residuals(fit: _Fitted, seed: int | None) -> dict[str, Floats]:
    """By column, in the order of the chain."""
    by_stream = pseudo_residuals(fit.solution.scored(None)[1], fit.solution.theta, np.random.default_rng(seed))
    return {
        column: values
        for stream in fit.solution.structure.model.streams
        for column, values in zip(stream_columns(stream), np.atleast_2d(by_stream[stream_name(stream)]), strict=True)
    }


@dataclass(frozen=True)
class _Statistics:
    likelihood: Likelihood
    theta: Floats
    lags: int
    lengths: Integers
    n_states: int

    def simulated(self, batch: tuple[int, np.random.SeedSequence]) -> list[tuple[Floats, Floats]]:
        structure, like = self.likelihood.structure, self.likelihood.series
        count, rng = batch[0], np.random.default_rng(batch[1])
        return [self.of(series) for series in simulate_replicates(structure, self.theta, like, count, rng)]

    def of(self, series: Series) -> tuple[Floats, Floats]:
        structure = self.likelihood.structure
        first = structure.emissions[0]
        y = np.atleast_2d(series.values[first.stream])[0]
        correlations, _ = autocorrelation(np.cos(y) if first.family.circular else y, series.segment_of_row, self.lags)
        path = Likelihood(structure, series).terms(self.theta).most_probable_path()
        edges = series.bout_edges(path)
        lasting = np.diff(edges) >= self.lengths[:, None]
        of_state = path[edges[:-1]] == np.arange(self.n_states)[:, None]
        with np.errstate(invalid="ignore"):
            return correlations, (of_state.astype(float) @ lasting.T / of_state.sum(axis=1, keepdims=True)).ravel()


def _banded(keys: pd.DataFrame, observed: Floats, simulated: Floats, level: float) -> pd.DataFrame:
    usable = np.isfinite(observed) & (np.isfinite(simulated).sum(axis=0) > 1)
    table = keys[usable].reset_index(drop=True).assign(observed=observed[usable])
    # These quantiles hold a new series with the stated probability, however few the replicates.
    shares = {"simulated": 0.5, "lower": (1 - level) / 2, "upper": (1 + level) / 2}
    draws = simulated[:, usable].T
    bands = {name: [np.nanquantile(d, share, method="weibull") for d in draws] for name, share in shares.items()}
    return table.assign(**bands, sd=[np.nanstd(d, ddof=1) for d in draws])


def _on_simulations(checks: SimulationChecks) -> list[Finding]:
    findings = []
    if (row := _worst_miss(checks.autocorrelation, LEAST_CORRELATION)) is not None:
        sentence = (
            f"At lag {row['lag']} the autocorrelation of {row['stream']} is {row['observed']:.2f}, where simulations "
            f"from the fit give {row['lower']:.2f} to {row['upper']:.2f}: a cycle, a trend or differences between "
            "animals may be missing from the model."
        )
        findings.append(Finding("unlike_simulated_memory", sentence, True))
    # The few longest bouts are too discrete for a normal yardstick.
    common = checks.bouts[checks.bouts["simulated"].between(0.05, 0.95)]
    if (row := _worst_miss(common, 2 * LEAST_SHARE)) is not None:
        sentence = (
            f"{row['observed']:.0%} of the decoded bouts of state {row['state']:.0f} last {row['length']:.0f} rows or "
            f"more, where simulations give {row['lower']:.0%} to {row['upper']:.0%}: the chance of leaving the state "
            "is not what the model says."
        )
        findings.append(Finding("unlike_simulated_bouts", sentence, True))
    if findings or checks.autocorrelation.empty:
        return findings
    sentence = "Simulations from the fit show no clear difference from the data in autocorrelation or bout lengths."
    return [Finding("like_simulations", sentence)]


def _worst_miss(table: pd.DataFrame, least: float) -> "pd.Series | None":
    miss = (table["observed"] - table["simulated"]).abs()
    clear = miss[
        (miss > np.maximum(least, CLEAR_Z * table["sd"])) & ~table["observed"].between(table["lower"], table["upper"])
    ]
    return table.loc[clear.idxmax()] if len(clear) else None
