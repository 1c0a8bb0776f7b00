"""Does a fit describe its data? The tables behind the check plots, and what they show in words."""

from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, chdtrc, ndtr, ndtri

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import MovestateError
from movestate.common.jobs import run_jobs
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.data.series import Series
from movestate.hmm.results.residuals import pseudo_residuals
from movestate.hmm.results.simulation import MAX_REPLICATES, simulate_series
from movestate.hmm.spec.model import stream_columns, stream_name
from movestate.inference.intervals import z_for

if TYPE_CHECKING:
    from movestate.hmm.fit import Fit

LAGS = 30
_QQ_POINTS = 400
_SIMULATED_ROWS = 20_000
_RUN = 2000
_BOUT_LENGTHS = 30
# Sentences answer for a whole curve, so they need more than one point outside a pointwise band.
_ALL_CLEAR = "show no clear"
_CLEAR_Z = 3.5
# Smaller departures can be certain on long series, yet change no conclusion.
_LEAST_SHARE = 0.02
_LEAST_CORRELATION = 0.05


class SimulationChecks(NamedTuple):
    """Statistics of the data (`observed`) beside their median (`simulated`) and band over simulated series."""

    autocorrelation: pd.DataFrame
    """Of the first stream, by `lag`."""
    bouts: pd.DataFrame
    """By `state` and `length`: the share of decoded bouts that last at least so many rows."""


@dataclass(frozen=True, repr=False, eq=False)
class Checks:
    """The result of `Fit.check`. Every band is pointwise."""

    qq: pd.DataFrame
    autocorrelation: pd.DataFrame
    simulated: SimulationChecks
    sentences: list[str]

    @property
    def passed(self) -> bool:
        """Whether no check shows a clear departure."""
        return all(_ALL_CLEAR in sentence for sentence in self.sentences)

    def __repr__(self) -> str:
        return "\n".join(fill(each, 110, initial_indent="- ", subsequent_indent="  ") for each in self.sentences)

    def _repr_html_(self) -> str:
        return f"<ul>{''.join(f'<li>{escape(each)}</li>' for each in self.sentences)}</ul>"


def check(fit: "Fit", level: float = 0.95, seed: int | None = 0) -> Checks:
    residuals, series = _residuals(fit, seed), fit.scored(None)[1].series
    correlations = _autocorrelation_table(residuals, series, LAGS, level)
    simulated = simulation_checks(fit, level=level, seed=seed)
    sentences = [_on_shape(stream, values) for stream, values in residuals.items()]
    sentences += [_on_memory(str(stream), rows) for stream, rows in correlations.groupby("stream", sort=False)]
    return Checks(_qq_table(residuals, level), correlations, simulated, sentences + _on_simulations(simulated))


def qq_table(fit: "Fit", *, level: float = 0.95, seed: int | None = 0) -> pd.DataFrame:
    """Each `stream`'s ordered pseudo-residuals (`observed`) against normal quantiles (`expected`), with a band.

    A long series is thinned to 400 points a stream, which keep its most extreme residuals.
    """
    return _qq_table(_residuals(fit, seed), level)


def autocorrelation_table(fit: "Fit", *, lags: int = LAGS, level: float = 0.95, seed: int | None = 0) -> pd.DataFrame:
    """Each `stream`'s residual autocorrelation (`observed`) by `lag`, with the band of independent residuals.

    Only `pairs` of observed rows in one segment count.
    """
    return _autocorrelation_table(_residuals(fit, seed), fit.scored(None)[1].series, lags, level)


def simulation_checks(
    fit: "Fit", *, lags: int = LAGS, replicates: int = 99, level: float = 0.95, seed: int | None = 0
) -> SimulationChecks:
    """The data against series simulated from the fit, with the same segments, covariates and missing values.

    Simulated series are decoded just as the data are, since decoding itself lengthens bouts. Of a long series,
    runs of about 20,000 rows in all are used.
    """
    z_for(level)
    if not 19 <= replicates <= MAX_REPLICATES:
        raise MovestateError(f"replicates must be from 19 to {MAX_REPLICATES:,}, not {replicates}.")
    sampling, *seeds = np.random.SeedSequence(seed).spawn(replicates + 1)
    series = fit.scored(None)[1].series.sample(_SIMULATED_ROWS, np.random.default_rng(sampling), _RUN)
    likelihood = Likelihood(fit.structure, series)
    longest = np.diff(_bout_edges(likelihood.terms(fit.theta).most_probable_path(), series)).max()
    lengths = np.unique(np.geomspace(1, longest, _BOUT_LENGTHS).round().astype(int))
    statistics = _Statistics(likelihood, fit.theta, lags, lengths)
    observed, simulated = statistics.of(series), run_jobs(_Statistics.simulated, statistics, seeds, "Simulating")
    keys = (
        {"stream": stream_columns(next(iter(fit.model.streams)))[0], "lag": np.arange(lags) + 1},
        {"state": np.repeat(np.arange(fit.n_states) + 1, len(lengths)), "length": np.tile(lengths, fit.n_states)},
    )
    parts = zip(keys, observed, zip(*simulated, strict=True), strict=True)
    return SimulationChecks(*(_banded(pd.DataFrame(k), seen, np.array(drawn), level) for k, seen, drawn in parts))


def autocorrelation(values: Floats, segment_of_row: Integers, lags: int) -> tuple[Floats, Integers]:
    """At lags 1 to `lags`, and the number of pairs behind each. NaN where there are none."""
    if not isinstance(lags, int | np.integer) or not 1 <= lags <= 10_000:
        raise MovestateError(f"lags must be a whole number from 1 to 10,000, not {lags!r}.")
    seen = ~np.isnan(values)
    products, pairs = np.zeros(lags), np.zeros(lags, dtype=int)
    with np.errstate(all="ignore"):
        centred = np.where(seen, values - values[seen].sum() / seen.sum(), 0)
        for lag in range(1, min(lags + 1, len(values))):
            together = segment_of_row[lag:] == segment_of_row[:-lag]
            products[lag - 1] = np.einsum("t,t,t->", centred[lag:], centred[:-lag], together)
            pairs[lag - 1] = np.count_nonzero(together & seen[lag:] & seen[:-lag])
        return products / pairs / (centred @ centred / seen.sum()), pairs


def _residuals(fit: "Fit", seed: int | None) -> dict[str, Floats]:
    """By column, in the order of the chain."""
    by_stream = pseudo_residuals(fit.scored(None)[1], fit.theta, np.random.default_rng(seed))
    return {
        column: values
        for stream in fit.model.streams
        for column, values in zip(stream_columns(stream), np.atleast_2d(by_stream[stream_name(stream)]), strict=True)
    }


def _qq_table(residuals: dict[str, Floats], level: float) -> pd.DataFrame:
    tail, tables = ndtr(-z_for(level)), []
    for stream, values in residuals.items():
        ordered = np.sort(values[~np.isnan(values)])
        n = len(ordered)
        ranks = np.arange(1, n + 1)
        if n > _QQ_POINTS:
            evenly = np.linspace(-1, 1, _QQ_POINTS) * ndtri(1 - 0.5 / n)
            ranks = np.unique(np.round(ndtr(evenly) * n + 0.5).astype(int))
        # The k-th of n uniform values has a beta distribution.
        lower, expected, upper = (ndtri(betaincinv(ranks, n + 1 - ranks, p)) for p in (tail, 0.5, 1 - tail))
        columns = {"expected": expected, "observed": ordered[ranks - 1], "lower": lower, "upper": upper}
        tables.append(pd.DataFrame({"stream": stream} | columns))
    return pd.concat(tables, ignore_index=True)


def _autocorrelation_table(residuals: dict[str, Floats], series: Series, lags: int, level: float) -> pd.DataFrame:
    tables = []
    for stream, values in residuals.items():
        observed, pairs = autocorrelation(values, series.segment_of_row, lags)
        table = pd.DataFrame({"stream": stream, "lag": np.arange(lags) + 1, "observed": observed, "pairs": pairs})
        tables.append(table.dropna())
    table = pd.concat(tables, ignore_index=True)
    half_width = z_for(level) / np.sqrt(table["pairs"])
    return table.assign(lower=-half_width, upper=half_width)


@dataclass(frozen=True)
class _Statistics:
    likelihood: Likelihood
    theta: Floats
    lags: int
    lengths: Integers

    def simulated(self, seed: np.random.SeedSequence) -> tuple[Floats, Floats]:
        structure, like = self.likelihood.structure, self.likelihood.series
        return self.of(simulate_series(structure, self.theta, like, np.random.default_rng(seed))[0])

    def of(self, series: Series) -> tuple[Floats, Floats]:
        structure = self.likelihood.structure
        first = structure.emissions[0]
        y = np.atleast_2d(series.values[first.stream])[0]
        correlations, _ = autocorrelation(np.cos(y) if first.family.circular else y, series.segment_of_row, self.lags)
        path = Likelihood(structure, series).terms(self.theta).most_probable_path()
        edges = _bout_edges(path, series)
        lasting = np.diff(edges) >= self.lengths[:, None]
        of_state = path[edges[:-1]] == np.arange(structure.n_states)[:, None]
        with np.errstate(invalid="ignore"):
            return correlations, (of_state.astype(float) @ lasting.T / of_state.sum(axis=1, keepdims=True)).ravel()


def _bout_edges(path: Integers, series: Series) -> Integers:
    return np.union1d(np.flatnonzero(np.diff(path)) + 1, series.bounds)


def _banded(keys: pd.DataFrame, observed: Floats, simulated: Floats, level: float) -> pd.DataFrame:
    usable = np.isfinite(observed) & (np.isfinite(simulated).sum(axis=0) > 1)
    table = keys[usable].reset_index(drop=True).assign(observed=observed[usable])
    # These quantiles hold a new series with the stated probability, however few the replicates.
    shares = {"simulated": 0.5, "lower": (1 - level) / 2, "upper": (1 + level) / 2}
    draws = simulated[:, usable].T
    bands = {name: [np.nanquantile(d, share, method="weibull") for d in draws] for name, share in shares.items()}
    return table.assign(**bands, sd=[np.nanstd(d, ddof=1) for d in draws])


def _on_shape(stream: str, residuals: Floats) -> str:
    ordered = np.sort(residuals[~np.isnan(residuals)])
    n = len(ordered)
    distance = np.abs(ndtr(ordered) - (np.arange(n) + 0.5) / n).max()
    extreme, expected = np.count_nonzero(np.abs(ordered) > 3), 2 * ndtr(-3) * n
    if extreme > max(2 * expected, expected + _CLEAR_Z * np.sqrt(expected) + 1):
        return (
            f"{extreme:,} residuals of {stream} lie beyond ±3, where about {expected:,.0f} would be expected: "
            "there are outliers, or tails heavier than this family's."
        )
    if distance > max(_LEAST_SHARE, _CLEAR_Z / 2 / np.sqrt(n)):
        return (
            f"The residuals of {stream} are not normal (their distribution is up to {distance:.0%} off): "
            "another family may suit it better."
        )
    return f"The residuals of {stream} {_ALL_CLEAR} departure from normal."


def _on_memory(stream: str, rows: pd.DataFrame) -> str:
    scores = rows["observed"] ** 2 * rows["pairs"]
    worst = rows.loc[scores.idxmax()]
    # Portmanteau tests of the first lag, the first few and all, since dependence is usually strongest nearby.
    chance = min(chdtrc(min(lags, len(scores)), scores.iloc[:lags].sum()) for lags in (1, 5, LAGS))
    if chance > 2 * ndtr(-_CLEAR_Z) or abs(worst["observed"]) < _LEAST_CORRELATION:
        return f"The residuals of {stream} {_ALL_CLEAR} autocorrelation up to lag {rows['lag'].max()}."
    return (
        f"The residuals of {stream} are autocorrelated, most at lag {worst['lag']} ({worst['observed']:.2f}): "
        "the model misses some dependence, so its intervals may be too narrow."
    )


def _on_simulations(checks: SimulationChecks) -> list[str]:
    sentences = []
    if (row := _worst_miss(checks.autocorrelation, _LEAST_CORRELATION)) is not None:
        sentences.append(
            f"At lag {row['lag']} the autocorrelation of {row['stream']} is {row['observed']:.2f}, where simulations "
            f"from the fit give {row['lower']:.2f} to {row['upper']:.2f}: a cycle, a trend or differences between "
            "animals may be missing from the model."
        )
    # The few longest bouts are too discrete for a normal yardstick.
    common = checks.bouts[checks.bouts["simulated"].between(0.05, 0.95)]
    if (row := _worst_miss(common, 2 * _LEAST_SHARE)) is not None:
        sentences.append(
            f"{row['observed']:.0%} of the decoded bouts of state {row['state']:.0f} last {row['length']:.0f} rows or "
            f"more, where simulations give {row['lower']:.0%} to {row['upper']:.0%}: the chance of leaving the state "
            "is not what the model says."
        )
    if sentences or checks.autocorrelation.empty:
        return sentences
    return [f"Series simulated from the fit {_ALL_CLEAR} difference from the data in autocorrelation or bout lengths."]


def _worst_miss(table: pd.DataFrame, least: float) -> "pd.Series | None":
    miss = (table["observed"] - table["simulated"]).abs()
    clear = miss[
        (miss > np.maximum(least, _CLEAR_Z * table["sd"])) & ~table["observed"].between(table["lower"], table["upper"])
    ]
    return table.loc[clear.idxmax()] if len(clear) else None
