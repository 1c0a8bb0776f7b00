"""How near the continuous walk's filter comes to the exact likelihood, and how often its intervals hold the truth.

    python studies/continuous_calibration.py filter
    python studies/continuous_calibration.py coverage [--runs 200] [--dwell 36] [--carried]

The tracks come from the tests' own simulator, in which a switch can fall at any moment.
"""

import argparse
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import movestate as ms

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from continuous_references import Truth, enumerate_paths, hours_of, irregular_hours, particle_filter, simulate, walk_at

TRUTH = Truth(sd=(0.1, 1.0), persistence=(1.0, 1.5), error=0.05)


def filter_errors(truth):
    misses = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        fixes, _ = simulate(truth, irregular_hours(9, rng), rng)
        walk = walk_at(truth, fixes)
        hours = hours_of(walk.applied.record.keys(walk.applied.nodes.clock)["time"])
        if len(hours) <= 14:
            exact, chances = enumerate_paths(truth, fixes, hours)
            found = walk.decode(level=None)["p1"] - chances[np.isin(hours, hours_of(fixes["time"])), 0]
            misses.append((abs(walk.log_likelihood - exact), found.abs().max()))
    print(f"Against enumeration, on {len(misses)} tracks of 9 fixes:")
    print(pd.DataFrame(misses, columns=["log-likelihood", "worst probability"]).quantile([0.5, 0.95, 1]).round(4))
    rng = np.random.default_rng(0)
    for _ in range(3):
        fixes, _ = simulate(truth, irregular_hours(500, rng), rng)
        runs = [particle_filter(truth, fixes, 5000, rng) for _ in range(3)]
        found = walk_at(truth, fixes).log_likelihood
        print(f"500 fixes: filter {found:.1f}, particles {np.mean(runs):.1f} with sd {np.std(runs, ddof=1):.1f}")


def coverage(truth, n_runs):
    true = {
        **{f"speed {k + 1}": sd * np.sqrt(np.pi / 2) / 3600 for k, sd in enumerate(truth.sd)},
        **{f"persistence_time {k + 1}": hours for k, hours in enumerate(truth.persistence)},
        **{f"dwell_time {k + 1}": 1 / rate for k, rate in enumerate(truth.leaving)},
        "stationary 1": truth.shares[0],
        "error_scale": truth.error,
    }
    rows, kinds = [], []
    for seed in range(n_runs):
        rng = np.random.default_rng(seed)
        fixes, shares = simulate(truth, irregular_hours(1000, rng), rng)
        fit = ms.ContinuousWalk().fit(fixes, starts=2)
        found = fit.parameters()
        found.index = (found["parameter"] + " " + found["state"].astype("string").fillna("")).str.strip()
        rows += [(name, value, *found.loc[name, ["estimate", "lower", "upper"]]) for name, value in true.items()]
        rows.append(
            ("share of time 1", shares[0], *fit.time_budget(draws=200).loc[0, ["share", "share_lower", "share_upper"]])
        )
        kinds.append((fit.converged, any(finding.kind == "carried_velocity" for finding in fit.findings())))
        if len(kinds) % 50 == 0 or len(kinds) == n_runs:
            summarise(rows, kinds)


def summarise(rows, kinds):
    table = pd.DataFrame(rows, columns=["quantity", "true", "estimate", "lower", "upper"])
    table = table.assign(
        held=table["true"].between(table["lower"], table["upper"]), ratio=table["estimate"] / table["true"]
    )
    print(table.groupby("quantity", sort=False).agg(held=("held", "mean"), median_ratio=("ratio", "median")).round(3))
    print("Of {} fits, {} converged and {} carried velocity on.".format(len(kinds), *np.sum(kinds, axis=0)), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=["filter", "coverage"])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--carried", action="store_true", help="simulate velocity that carries on through a switch")
    parser.add_argument(
        "--dwell", type=float, default=36, help="the fast state's mean stay, in intervals between fixes"
    )
    options = parser.parse_args()
    truth = replace(TRUTH, fresh=not options.carried, leaving=(0.75 / options.dwell, 1 / options.dwell))
    with ms.workers(1), warnings.catch_warnings(action="ignore", category=ms.MovestateWarning):
        filter_errors(truth) if options.study == "filter" else coverage(truth, options.runs)


if __name__ == "__main__":
    main()
