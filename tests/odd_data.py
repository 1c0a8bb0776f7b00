"""Two-state series in any family, simulated with NumPy alone, for the tests of odd values."""

import numpy as np
import pandas as pd

import movestate as ms

DRAWS = {
    ms.Normal: lambda rng, s: rng.normal(10 + 30 * s, 3 + 3 * s),
    ms.StudentT: lambda rng, s: 10 + 30 * s + 3 * rng.standard_t(5, len(s)),
    ms.Gamma: lambda rng, s: rng.gamma(3, 2 + 20 * s),
    ms.Weibull: lambda rng, s: (4 + 50 * s) * rng.weibull(2, len(s)),
    ms.LogNormal: lambda rng, s: rng.lognormal(1 + 2.5 * s, 0.5),
    ms.Exponential: lambda rng, s: rng.exponential(1 + 29 * s),
    ms.Beta: lambda rng, s: rng.beta(2 + 8 * s, 10 - 8 * s),
    ms.Poisson: lambda rng, s: rng.poisson(1 + 9 * s),
    ms.NegativeBinomial: lambda rng, s: rng.poisson(rng.gamma(5, 0.4 + 5 * s)),
    ms.Bernoulli: lambda rng, s: rng.random(len(s)) < 0.05 + 0.9 * s,
    ms.VonMises: lambda rng, s: rng.vonmises(2 * s, 5),
}


def states(rng, rows=1000):
    """0 or 1, in stays of 20 rows on average."""
    return np.cumsum(rng.random(rows) < 0.05) % 2


def series(family=ms.Normal, seed=0, rows=1000):
    rng = np.random.default_rng(seed)
    state = states(rng, rows)
    return pd.DataFrame({"y": DRAWS[family](rng, state).astype(float), "truth": state + 1})


def spoilt(table, values, seed=0, column="y"):
    """The table with the values on random rows, and those rows in order."""
    rows = np.sort(np.random.default_rng(seed).choice(len(table), len(values), replace=False))
    table = table.copy()
    table.loc[rows, column] = values
    return table, rows


def share_right(fit, table, data=None):
    return np.mean(fit.decode(data)["state"].to_numpy() == table["truth"].to_numpy())
