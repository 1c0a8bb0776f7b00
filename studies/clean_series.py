"""Do the guards leave clean data alone? Simulated series, heavy tails included, go through the public functions.

Each is saved as CSV, read, fitted with a covariate, and followed by a second series from the same source to decode.
Usage: python studies/clean_series.py [--series 1000] [--seed 0]
"""

import argparse
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import movestate as ms

# Each takes the generator, the level of each row's state from 0, and a setting from 0 to 1 that the series keeps.
KINDS = {
    "normal": (ms.Normal, lambda rng, s, u: rng.normal((2 + 8 * u) * s, 1 + s * u)),
    "t, 3 to 6 df": (ms.StudentT, lambda rng, s, u: 4 * s + rng.standard_t(3 + 3 * u, len(s))),
    "t, 1 to 3 df": (ms.StudentT, lambda rng, s, u: 6 * s + rng.standard_t(1 + 2 * u, len(s))),
    "t as normal": (ms.Normal, lambda rng, s, u: 10 + 30 * s + 3 * rng.standard_t(3 + 3 * u, len(s))),
    "gamma": (ms.Gamma, lambda rng, s, u: rng.gamma(0.5 + 3 * u, 20 * 8.0**s)),
    "log-normal": (ms.LogNormal, lambda rng, s, u: rng.lognormal(2 * s, 0.4 + 1.6 * u)),
    "Pareto as gamma": (ms.Gamma, lambda rng, s, u: 6.0**s * rng.pareto(1.5 + 2 * u, len(s))),
    "rounded": (ms.Normal, lambda rng, s, u: np.round(rng.normal(10 + 30 * s, 2 + 4 * s), int(2 * u))),
    "beta": (ms.Beta, lambda rng, s, u: rng.beta(1 + 4 * s, 2 + 10 * u)),
    "Poisson": (ms.Poisson, lambda rng, s, u: rng.poisson((0.1 + 5 * u) * 6.0**s)),
    "negative binomial": (ms.NegativeBinomial, lambda rng, s, u: rng.poisson(rng.gamma(0.4 + 2 * u, 3 * 8.0**s))),
    "gamma track": (ms.Gamma, lambda rng, s, u: rng.gamma(1 + 2 * u, 20 * 5.0**s)),
    "log-normal track": (ms.Gamma, lambda rng, s, u: rng.lognormal(3 + 1.5 * s, 0.5 + u)),
}


def simulate(kind, rows, n_animals, shares, setting, rng):
    """Hourly rows. Stays last 10 rows on average, and the rarest state has at least two of them."""
    stays = rng.choice(len(shares), rows, p=shares)
    stays[[1, 3]] = len(shares) - 1
    state = np.repeat(stays, 2 + rng.geometric(1 / 8, rows))[:rows]
    animal, hour = np.divmod(np.arange(rows), rows // n_animals)
    table = pd.DataFrame({"id": animal + 1, "time": pd.Timestamp("2024-03-01") + pd.to_timedelta(hour, "h")})
    table["wind"] = rng.lognormal(1, 1, rows) if setting < 0.5 else 10 + 3 * rng.standard_t(3, rows)
    values = KINDS[kind][1](rng, state, setting)
    if not kind.endswith("track"):
        return table.assign(value=values), values
    moves = (values * np.exp(1j * np.cumsum(rng.vonmises(0, 0.3 + 2 * state)))).reshape(n_animals, -1)
    places = (moves.cumsum(axis=1) - moves).ravel()
    steps = np.where(hour == hour.max(), np.nan, values)
    return table.assign(x=500_000 + places.real, y=5_000_000 + places.imag), steps


def read(table, folder):
    table.to_csv(path := Path(folder, "series.csv"), index=False)
    return ms.make_steps(ms.read_tracks(path)) if "x" in table else ms.inspect(path).steps


def quick_fit(model, data):
    """Two starts suffice to exercise the guards. If both collapse, the default search decides."""
    try:
        return model.fit(data, starts=2)
    except ms.ModelError:
        return model.fit(data)


def alteration(number, seed=0):
    """The kind of the numbered series, and what was done to it, or None."""
    kind, rng = list(KINDS)[number % len(KINDS)], np.random.default_rng([seed, number])
    shares = [[1], [0.5, 0.5], [0.8, 0.2], [0.5, 0.47, 0.03]][rng.integers(4)]
    design = kind, rng.choice([120, 480, 1200, 4800]), rng.choice([1, 2, 4]), shares, rng.random(), rng
    column = "step" if kind.endswith("track") else "value"
    model = ms.HMM({column: KINDS[kind][0]()}, min(len(shares), 2), transitions="~ wind" if shares[1:] else "~ 1")
    (table, truth), (later, _) = simulate(*design), simulate(*design)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.MovestateWarning)
        try:
            fit = quick_fit(model, read(table, folder))
            fit.decode(later := read(later, folder))
        except ms.MovestateError as error:
            return kind, f"refused: {error}"
    series = fit.solution.scored(None)[1].series
    if len(series) != len(truth) or not np.allclose(series.values[column], truth, 1e-6, 1e-6, equal_nan=True):
        return kind, "values changed"
    if "wind" in series.covariates and not np.allclose(series.covariates["wind"], table["wind"]):
        return kind, "covariate changed"
    if fit.solution.structure.learnt.families[column].point_masses:
        return kind, "point mass added"
    return kind, "new values set aside" if len(fit.wild_values(later)) else None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    settings, altered = parser.parse_args(), Counter()
    with ms.workers(1):
        for number in range(settings.series):
            kind, change = alteration(number, settings.seed)
            if change:
                altered[kind] += 1
                print(f"Series {number} ({kind}): {change}", flush=True)
    print(f"{altered.total()} of {settings.series:,} clean series were altered or refused.")


if __name__ == "__main__":
    main()
