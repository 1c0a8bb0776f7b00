"""How often 95% intervals hold the truth for lags, attraction, covariates with gaps, smooths and random slopes.

    python studies/formula_coverage.py [--simulations 200] [--seed 1] [--only NAME]

Every model has two states. The data come from NumPy alone.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

import movestate as ms
from movestate.common.jobs import run_jobs

STEP = {"step": ms.Gamma()}


def states(leave_first, rng):
    state, path = int(rng.random() < 0.4), []
    for logit, uniform in zip(leave_first, rng.random(len(leave_first)), strict=True):
        state ^= int(uniform < expit(-1.5 if state else logit))
        path.append(state)
    return np.array(path)


def steps(leave_first, rng, **columns):
    path = states(leave_first, rng)
    return pd.DataFrame({"step": rng.gamma(np.array([2, 4])[path], np.array([20, 50])[path]), **columns})


def covered(fit, truths):
    table = fit.parameters().set_index(["parameter", "state"]).sort_index()
    rows = {key: table.loc[[key]].iloc[0] for key in truths}
    return {
        f"{name}, state {k}": rows[name, k].lower < truth < rows[name, k].upper for (name, k), truth in truths.items()
    }


def band_covers(fit, grid, logits):
    band = fit.predict(grid).query("parameter == '1 -> 2'")
    return np.mean((band["lower"].to_numpy() < expit(logits)) & (expit(logits) < band["upper"].to_numpy()))


def lag(rng):
    """Four animals, with one row in twenty missing."""
    y = np.ones(2000)
    for row, state in enumerate(states(np.full(2000, -2), rng)):
        y[row] = rng.gamma(6, np.exp((0, 2)[state] + (0.4, 0.2)[state] * np.log(y[row - 1])) / 6)
    table = pd.DataFrame({"step": np.where(rng.random(2000) < 0.05, np.nan, y), "id": np.arange(2000) // 500})
    fit = ms.HMM({"step": ms.Gamma(mean="~ log(lag(step))", sd="~ log(lag(step))")}).fit(table, starts=4)
    return covered(fit, {("mean: log(lag(step))", 1): 0.4, ("mean: log(lag(step))", 2): 0.2})


def toward(rng):
    """Slow animals are pushed from their home, and fast ones pulled to it."""
    place, heading, places = 300 + 0j, 0.0, []
    for state in states(np.full(1000, -2), rng):
        places.append(place)
        pull = (-0.3, 0.5)[state] * np.exp(1j * (np.angle(-place) - heading))
        heading += rng.vonmises(np.angle(1 + pull), (2, 6)[state])
        place += rng.gamma((2, 4)[state], (20, 50)[state]) * np.exp(1j * heading)
    table = ms.make_steps(pd.DataFrame({"x": np.real(places), "y": np.imag(places)}))
    model = ms.HMM(STEP | {"angle": ms.VonMises(mean="~ toward(home_bearing)")})
    fit = model.fit(ms.add_landmark(table, "home", (0, 0)), starts=4)
    return covered(fit, {("mean: toward(home_bearing)", 1): -0.3, ("mean: toward(home_bearing)", 2): 0.5})


def gap(rng):
    """The sensor dies after a third of the rows, and the weather then warms."""
    x = rng.normal(15, 5, 4500) + 5 * (np.arange(4500) >= 1500)
    table = steps(-5 + 0.2 * x, rng, x=np.where(np.arange(4500) < 1500, x, np.nan))
    fit = ms.HMM(STEP, transitions="~ x").fit(table, starts=2)
    return covered(fit, {("1 -> 2: x", 1): 0.2, ("1 -> 2: intercept", 1): -5})


def by_group(rng):
    def truth(rows):
        return -2 + np.where(rows.g == "a", np.sin(2 * np.pi * rows.x), rows.x)

    rows = pd.DataFrame({"x": rng.random(4000), "g": np.repeat(["a", "b"], 2000)})
    fit = ms.HMM(STEP, transitions={(1, 2): "~ s(x, by=g)"}).fit(steps(truth(rows), rng, **rows), starts=2)
    return {"band": band_covers(fit, rows[::80], truth(rows[::80]))}


def surface(rng):
    def truth(rows):
        return (-2 + 1.5 * np.sin(np.pi * rows.x) * np.cos(np.pi * rows.z)).to_numpy()

    rows = pd.DataFrame({"x": rng.random(4000), "z": rng.random(4000)})
    fit = ms.HMM(STEP, transitions={(1, 2): "~ s(x, z)"}).fit(steps(truth(rows), rng, **rows), starts=2)
    return {"band": band_covers(fit, rows[:50], truth(rows[:50]))}


def random_slope(rng):
    """Twenty animals of 300 rows."""
    intercepts, slopes, x = rng.normal(-2, 0.3, 20), rng.normal(0, 0.25, 20), rng.normal(0, 2, (20, 300))
    animals = [steps(intercepts[k] + (0.3 + slopes[k]) * x[k], rng, x=x[k], id=k) for k in range(20)]
    fit = ms.HMM(STEP, transitions={(1, 2): "~ (x | id)"}).fit(pd.concat(animals), starts=2)
    each = fit.random_effects()[20:]
    found = covered(fit, {("1 -> 2: x", 1): 0.3, ("1 -> 2: sd of re(x | id)", 1): 0.25})
    return found | {"each animal's slope": np.mean((each["lower"] < slopes) & (slopes < each["upper"]))}


KINDS = {kind.__name__: kind for kind in (lag, toward, gap, by_group, surface, random_slope)}


def simulation(name, seed):
    return KINDS[name](np.random.default_rng(seed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=KINDS)
    options = parser.parse_args()
    seeds = np.random.SeedSequence(options.seed).spawn(options.simulations)
    for name in [options.only] if options.only else KINDS:
        for what, values in pd.DataFrame(run_jobs(simulation, name, seeds, name)).astype(float).items():
            print(f"{name}: {what}: {values.mean():.3f} ± {values.sem():.3f}", flush=True)


if __name__ == "__main__":
    main()
