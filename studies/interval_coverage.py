"""How often the 95% interval of a state probability holds the probability under the true parameters.

    python studies/interval_coverage.py [--simulations 500] [--seed 1] [--bootstrap]

Data and true probabilities come from NumPy and SciPy alone. Each fit is the default search, with no knowledge
of the truth. Coverage is averaged over rows and states, and its standard error is over simulations.
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import movestate as ms
from movestate.common.jobs import run_jobs

TWO = [[0.9, 0.1], [0.15, 0.85]]
THREE = [[0.85, 0.1, 0.05], [0.1, 0.8, 0.1], [0.05, 0.1, 0.85]]


class Scenario(NamedTuple):
    name: str
    matrix: list
    streams: dict
    """Each column's family, and its SciPy distribution with a column of parameters for the states."""
    sizes: tuple = (500, 2000)


def column(*values):
    return np.array(values, dtype=float)[:, None]


def poisson(*rates):
    return {"count": (ms.Poisson(), stats.poisson(column(*rates)))}


def gaussian(means, sds):
    return {"value": (ms.Normal(), stats.norm(column(*means), column(*sds)))}


def movement(shapes, scales, turns, concentrations):
    return {
        "step": (ms.Gamma(), stats.gamma(column(*shapes), scale=column(*scales))),
        "angle": (ms.VonMises(), stats.vonmises(column(*concentrations), column(*turns))),
    }


SCENARIOS = [
    # The estimates for the tinnitus series of Bacri et al. (2022).
    Scenario("Poisson", [[0.95, 0.05], [0.026, 0.974]], poisson(1.64, 5.53), (87, 500, 2000)),
    Scenario("Poisson", THREE, poisson(1, 5, 12)),
    Scenario("Gaussian", TWO, gaussian([0, 2.5], [1, 1.3])),
    Scenario("Gaussian", THREE, gaussian([0, 3, 6.5], [1, 1, 1.5])),
    Scenario("Movement", TWO, movement([2, 4], [20, 50], [0, 0], [0.7, 3])),
    Scenario("Movement", THREE, movement([1.5, 2.5, 4], [10, 40, 120], [np.pi, 0, 0], [0.5, 1, 5])),
]


def simulate(scenario, n_rows, rng):
    """A table, and the log-odds [rows, states] of its smoothed probabilities under the true parameters."""
    matrix = np.array(scenario.matrix)
    n_states = len(matrix)
    initial = np.linalg.matrix_power(matrix, 4096)[0]
    path = [rng.choice(n_states, p=initial / initial.sum())]
    for uniform in rng.random(n_rows - 1):
        path.append(np.searchsorted(matrix[path[-1]].cumsum()[:-1], uniform))
    table, density = {}, np.ones((n_rows, n_states))
    for name, (family, truth) in scenario.streams.items():
        table[name] = truth.rvs((n_states, n_rows), random_state=rng)[path, np.arange(n_rows)]
        density *= (truth.pmf if family.discrete else truth.pdf)(table[name]).T
    forward, backward = initial * density, np.ones((n_rows, n_states))
    for t in range(1, n_rows):
        forward[t] = forward[t - 1] @ matrix * density[t] / forward[t - 1].sum()
        backward[-t - 1] = matrix @ (density[-t] * backward[-t]) / backward[-t].sum()
    weights = forward * backward
    return pd.DataFrame(table), np.log(weights) - np.log(weights @ (1 - np.eye(n_states)))


def coverage(setting, seed):
    scenario, n_rows, methods = setting
    table, log_odds = simulate(scenario, n_rows, np.random.default_rng(seed))
    truth = special.expit(log_odds)
    fit = ms.HMM({name: family for name, (family, _) in scenario.streams.items()}, len(scenario.matrix)).fit(table)
    # A probability that rounds to 1 is inside any interval that does, so it would flatter every method.
    judged = truth < 1 - 1e-12
    shares = {}
    for name, method in methods.items():
        decoded = fit.decode(level=0.95, method=method)
        lower, upper = (decoded.filter(regex=rf"p\d+_{end}").to_numpy() for end in ("lower", "upper"))
        shares[name] = np.mean(((lower <= truth) & (truth <= upper))[judged])
    return shares


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--bootstrap", action="store_true", help="add the bootstrap, on 500 rows or fewer")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ms.MovestateWarning)
    methods = {"Logit delta (default)": "delta", "Clipped Wald": "wald"}
    if options.bootstrap:
        methods["Bootstrap"] = ms.Bootstrap(199)
    print(f"| Model | States | Rows | {' | '.join(methods)} |\n|---|---|---|{'---|' * len(methods)}")
    for number, scenario in enumerate(SCENARIOS):
        for n_rows in [size for size in scenario.sizes if size <= 500 or not options.bootstrap]:
            seeds = np.random.SeedSequence([options.seed, number, n_rows]).spawn(options.simulations)
            shares = 100 * pd.DataFrame(run_jobs(coverage, (scenario, n_rows, methods), seeds, scenario.name))
            cells = " | ".join(f"{shares[name].mean():.1f} ± {shares[name].sem():.1f}" for name in methods)
            print(f"| {scenario.name} | {len(scenario.matrix)} | {n_rows:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
