"""Simulation-based calibration of the switching walk.

    python studies/walk_calibration.py [--data-sets 200]

Each data set comes from parameters drawn from the priors. If the sampler is right, the rank of a true value among
its posterior draws is uniform. The table has, for each quantity, the ranks in ten bins, a chi-squared test of their
uniformity, and how often the central 90% interval held the truth.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import movestate as ms

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import walk_data

N_NODES = 40
MODEL = ms.SwitchingWalk(2, "1h", noise_prior=1)


def ranks_of_one(seed):
    rng = np.random.default_rng(seed)
    persistence, noise, matrix = np.sort(rng.random(2)), np.abs(rng.normal(size=2)), rng.dirichlet([1, 1], 2)
    path, _ = walk_data.walk(rng, N_NODES, persistence, noise, matrix)
    fixes = walk_data.observe(rng, path, scale=rng.choice([0.2, 0.5, 1.5], (N_NODES + 1, 2)))
    with warnings.catch_warnings(action="ignore", category=ms.MovestateWarning):
        posterior = MODEL.fit(fixes, seed=seed + 10**6, draws=500, max_sweeps=500)
    data = posterior.to_arviz()
    draws = {name: values.to_numpy().squeeze() for name, values in data["posterior"].items()}
    x, y = (data["paths"][axis].to_numpy() for axis in "xy")
    pairs = {
        "persistence 1": (draws["persistence"][..., 0], persistence[0]),
        "persistence 2": (draws["persistence"][..., 1], persistence[1]),
        "noise_x": (draws["noise_x"], noise[0]),
        "noise_y": (draws["noise_y"], noise[1]),
        "stay 1": (draws["stay"][..., 0], matrix[0, 0]),
        "stay 2": (draws["stay"][..., 1], matrix[1, 1]),
        "first x": (x[..., 0], path[0, 0]),
        "middle x": (x[..., 20], path[20, 0]),
        "middle y": (y[..., 20], path[20, 1]),
        "last y": (y[..., -1], path[-1, 1]),
        "a step in x": (x[..., 11] - x[..., 10], path[11, 0] - path[10, 0]),
    }
    # 99 draws far enough apart to be independent give 100 possible ranks.
    return {name: np.sum(values.ravel()[::20][:99] < truth) for name, (values, truth) in pairs.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-sets", type=int, default=200)
    with ms.workers(1):
        ranks = pd.DataFrame([ranks_of_one(seed) for seed in range(parser.parse_args().data_sets)])
    for name, column in ranks.items():
        counts = np.bincount(column // 10, minlength=10)
        print(f"{name:14} {counts}  p = {stats.chisquare(counts).pvalue:.3f}  held {column.between(5, 94).mean():.0%}")


if __name__ == "__main__":
    main()
