"""How often 95% intervals hold the truth, for semi-Markov stays, continuous time, and rules by state and move.

python studies/process_coverage.py [SIMULATIONS]
"""

import sys

import numpy as np
import pandas as pd
from scipy import special, stats

import movestate as ms

ROWS = 2000


def stays(rng):
    """Negative binomial stays, whose mean follows a covariate that each animal keeps."""
    tables = []
    for animal, x in enumerate(rng.normal(size=8)):
        states, means = np.arange(400) % 2, np.exp(np.array([1.5, 2.2]) + np.array([0.4, -0.3]) * x)
        path = np.repeat(states, 1 + rng.negative_binomial(4, 4 / (4 + means[states])))[rng.integers(200, 400) :]
        tables.append(pd.DataFrame({"id": animal, "x": x, "y": rng.normal(3 * path[: ROWS // 8])}))
    truth = {"mean: intercept": [1.5, 2.2], "mean: x": [0.4, -0.3], "size": [4, 4]}
    return ms.HMM({"y": ms.Normal()}, dwell=ms.NegativeBinomial(mean="~ x")), pd.concat(tables), truth


def poisson_stays(rng):
    """Three states. A stay leads to the next state round with probability 0.7."""
    states = np.cumsum(1 + (rng.random(ROWS) > 0.7)) % 3
    path = np.repeat(states, 1 + rng.poisson(np.array([3, 6, 10])[states]))[rng.integers(200, 400) :][:ROWS]
    truth = {"rate": [3, 6, 10], "1 -> 2": [0.7], "2 -> 3": [0.7], "3 -> 1": [0.7]}
    return ms.HMM({"y": ms.Normal()}, 3, dwell=ms.Poisson()), pd.DataFrame({"y": rng.normal(3 * path)}), truth


def continuous_time(rng):
    gaps, x = stats.gamma(0.8).rvs(ROWS, rng), rng.normal(size=ROWS)
    rates = np.exp(np.c_[-1.5 + 0.5 * x, np.full(ROWS, -1.0)])
    total = rates.sum(axis=1, keepdims=True)
    path = two_states(rates / total * -np.expm1(-total * gaps[:, None]), rng)
    truth = {"1 -> 2: intercept": [-1.5], "1 -> 2: x": [0.5], "2 -> 1": [np.exp(-1)]}
    table = pd.DataFrame({"time": gaps.cumsum(), "x": x, "y": rng.normal(3 * path)})
    return ms.HMM({"y": ms.Normal()}, transitions={(1, 2): "~ x"}, time="continuous"), table, truth


def rules(rng):
    x = rng.normal(size=ROWS)
    path = two_states(special.expit(np.c_[np.full(ROWS, -2), -2 + 0.7 * x]), rng)
    model = ms.HMM({"y": ms.Normal(mean=["~ 1", "~ x"], sd="shared")}, transitions={(2, 1): "~ x"})
    truth = {"mean: x": [0.5], "sd": [1.2, 1.2], "2 -> 1: x": [0.7]}
    return model, pd.DataFrame({"x": x, "y": rng.normal(path * (4 + 0.5 * x), 1.2)}), truth


def two_states(leaving, rng):
    path = [rng.integers(2)]
    for leaves in rng.random((len(leaving) - 1, 1)) < leaving[1:]:
        path.append(path[-1] ^ leaves[path[-1]])
    return np.array(path)


def main(simulations=200):
    for design in (stays, poisson_stays, continuous_time, rules):
        held = []
        for seed in range(simulations):
            model, table, truth = design(np.random.default_rng(seed))
            # The first state of a formula is whichever suits it, so a start says which is meant.
            init = {"y": {"mean": 3.0 * np.arange(model.n_states)}}
            estimates = model.fit(table.reset_index(drop=True), init=init).parameters()
            estimates = estimates[estimates["parameter"].isin(list(truth))].set_index(["parameter", "state"])
            values = pd.concat([pd.Series(v, estimates.loc[[name]].index) for name, v in truth.items()])
            held.append(values.between(estimates["lower"][values.index], estimates["upper"][values.index]))
        print(design.__name__, pd.concat(held, axis=1).mean(axis=1).round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
