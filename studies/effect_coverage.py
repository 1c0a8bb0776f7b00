"""How often the 95% bands of a smooth, and the interval of a random effect's spread, hold the truth.

    python studies/effect_coverage.py [--simulations 200] [--seed 1]

Both act on the logit of leaving the first of two gamma states. The data come from NumPy alone.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

import movestate as ms
from movestate.common.jobs import run_jobs

SPREAD = 0.5


def steps(leave_first, rng):
    state, path = int(rng.random() < 0.5), []
    for logit, uniform in zip(leave_first, rng.random(len(leave_first)), strict=True):
        state ^= int(uniform < expit(-1.5 if state else logit))
        path.append(state)
    return pd.DataFrame({"step": rng.gamma(np.array([2, 4])[path], np.array([20, 50])[path])})


def curve(x):
    return -2 + np.sin(2 * np.pi * x)


def band_coverage(formula, rng):
    x, grid = rng.random(2000), np.linspace(0.025, 0.975, 20)
    fit = ms.HMM({"step": ms.Gamma()}, transitions=formula).fit(steps(curve(x), rng).assign(x=x))
    band, truth = fit.predict({"x": grid}).query("parameter == '1 -> 2'"), expit(curve(grid))
    return np.mean((band["lower"] < truth) & (truth < band["upper"])), np.mean(np.abs(band["estimate"] - truth))


def simulation(_, seed):
    rng = np.random.default_rng(seed)
    found = {}
    for name, formula in (("Smooth", "~ s(x)"), ("Cyclic smooth", "~ s(x, period=1)")):
        found[f"{name}: band covers"], found[f"{name}: mean error"] = band_coverage(formula, rng)
    effects = rng.normal(0, SPREAD, 20)
    animals = [steps(np.full(500, effect - 2), rng).assign(id=animal) for animal, effect in enumerate(effects)]
    fit = ms.HMM({"step": ms.Gamma()}, transitions="~ (1 | id)").fit(pd.concat(animals))
    spread = fit.parameters().set_index("parameter").loc["1 -> 2: sd of re(id)"]
    each = fit.random_effects().query("state == 1")
    return found | {
        "Random effect: interval covers the sd": spread["lower"] < SPREAD < spread["upper"],
        f"Random effect: estimate of the sd {SPREAD}": spread["estimate"],
        "Random effect: intervals cover the animals": np.mean((each["lower"] < effects) & (effects < each["upper"])),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    seeds = np.random.SeedSequence(options.seed).spawn(options.simulations)
    results = pd.DataFrame(run_jobs(simulation, None, seeds, "Simulating")).astype(float)
    for name, values in results.items():
        print(f"{name}: {values.mean():.3f} ± {values.sem():.3f}")


if __name__ == "__main__":
    main()
