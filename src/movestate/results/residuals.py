"""Checks of residuals that are independent standard normals if the model is right, whichever model that is."""

from dataclasses import dataclass
from html import escape
from textwrap import fill

import numpy as np
import pandas as pd
from scipy.special import betaincinv, chdtrc, ndtr, ndtri

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import MovestateError
from movestate.inference.intervals import z_for
from movestate.results.findings import Finding

LAGS = 30
CLEAR_Z = 3.5
"""A finding answers for a whole curve, so it needs more than one point outside a pointwise band."""
LEAST_SHARE, LEAST_CORRELATION = 0.02, 0.05
"""Smaller departures can be certain on long series, yet change no conclusion."""
_QQ_POINTS = 400
_MOST_OUTSIDE_BAND = 1 / 3


@dataclass(frozen=True, repr=False, eq=False)
class ResidualChecks:
    """The tables behind the check plots, whose bands are pointwise, and what they show."""

    qq: pd.DataFrame
    autocorrelation: pd.DataFrame
    findings: list[Finding]
    """One for each check. A check that failed is a doubt."""

    @property
    def sentences(self) -> list[str]:
        """The findings in words."""
        return [str(finding) for finding in self.findings]

    @property
    def passed(self) -> bool:
        """Whether no check shows a clear departure."""
        return not any(finding.is_doubt for finding in self.findings)

    def __repr__(self) -> str:
        return "\n".join(fill(each, 110, initial_indent="- ", subsequent_indent="  ") for each in self.sentences)

    def _repr_html_(self) -> str:
        return f"<ul>{''.join(f'<li>{escape(each)}</li>' for each in self.sentences)}</ul>"


def check_residuals(residuals: dict[str, Floats], segment_of_row: Integers, level: float) -> ResidualChecks:
    """The shape and the memory of each stream's residuals, which are in time order and NaN where missing."""
    correlations = correlations_by_lag(residuals, segment_of_row, LAGS, level)
    findings = [_on_shape(stream, values) for stream, values in residuals.items()]
    findings += [_on_memory(str(stream), rows) for stream, rows in correlations.groupby("stream", sort=False)]
    return ResidualChecks(qq_points(residuals, level), correlations, findings)


def qq_points(residuals: dict[str, Floats], level: float) -> pd.DataFrame:
    """Ordered residuals (`observed`) against normal quantiles (`expected`), with a band; thinned if long."""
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


def correlations_by_lag(
    residuals: dict[str, Floats], segment_of_row: Integers, lags: int, level: float
) -> pd.DataFrame:
    """Each stream's autocorrelation (`observed`), with the band of independent residuals."""
    tables = []
    for stream, values in residuals.items():
        observed, pairs = autocorrelation(values, segment_of_row, lags)
        table = pd.DataFrame({"stream": stream, "lag": np.arange(lags) + 1, "observed": observed, "pairs": pairs})
        tables.append(table.dropna())
    table = pd.concat(tables, ignore_index=True)
    half_width = z_for(level) / np.sqrt(table["pairs"])
    return table.assign(lower=-half_width, upper=half_width)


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


def _on_shape(stream: str, residuals: Floats) -> Finding:
    ordered = np.sort(residuals[~np.isnan(residuals)])
    n = len(ordered)
    extreme, expected = np.count_nonzero(np.abs(ordered) > 3), 2 * ndtr(-3) * n
    if extreme > max(2 * expected, expected + CLEAR_Z * np.sqrt(expected) + 1):
        sentence = (
            f"{extreme:,} residuals of {stream} lie beyond ±3, where about {expected:,.0f} would be expected: "
            "there are outliers, or tails heavier than the model's."
        )
        return Finding("heavy_tails", sentence, True)
    distance = np.abs(ndtr(ordered) - (np.arange(n) + 0.5) / n).max()
    # The greatest distance is blind to the ends of the curve, where too much or too little spread shows.
    points = qq_points({stream: ordered}, 0.95)
    outside = np.mean(~points["observed"].between(points["lower"], points["upper"]))
    if distance <= CLEAR_Z / 2 / np.sqrt(n) and (outside <= _MOST_OUTSIDE_BAND or n < 10):
        return Finding("normal_residuals", f"The residuals of {stream} show no clear departure from normal.")
    if distance <= LEAST_SHARE:
        sentence = f"The residuals of {stream} are nearly normal: their distribution is at most {distance:.1%} off."
        return Finding("nearly_normal_residuals", sentence)
    spread = f", and their standard deviation is {ordered.std():.2f}, not 1" * bool(abs(ordered.std() - 1) > 0.1)
    sentence = (
        f"The residuals of {stream} are not normal (their distribution is up to {distance:.0%} off{spread}): "
        "the model's distribution does not suit it."
    )
    return Finding("residuals_not_normal", sentence, True)


def _on_memory(stream: str, rows: pd.DataFrame) -> Finding:
    scores = rows["observed"] ** 2 * rows["pairs"]
    worst = rows.loc[scores.idxmax()]
    # Portmanteau tests of the first lag, the first few and all, since dependence is usually strongest nearby.
    chance = min(chdtrc(min(lags, len(scores)), scores.iloc[:lags].sum()) for lags in (1, 5, LAGS))
    if chance > 2 * ndtr(-CLEAR_Z) or abs(worst["observed"]) < LEAST_CORRELATION:
        sentence = f"The residuals of {stream} show no clear autocorrelation up to lag {rows['lag'].max()}."
        return Finding("independent_residuals", sentence)
    sentence = (
        f"The residuals of {stream} are autocorrelated, most at lag {worst['lag']} ({worst['observed']:.2f}): "
        "the model misses some dependence, so its intervals may be too narrow."
    )
    return Finding("autocorrelated_residuals", sentence, True)
