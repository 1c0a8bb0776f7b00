"""Small fitted results that the tests of figures and reports share."""

from functools import cache

import numpy as np
import pandas as pd

import movestate as ms

AWKWARD = ["$5 $\\frac{", "</script><img src=x onerror=alert(1)> 象"]


def fixes(names=("a", "b"), hours=300, lon=179.9, seed=0):
    """Hourly fixes that alternate between 12 hours of rest and 12 of travel, eastwards over 180°."""
    rng, parts = np.random.default_rng(seed), []
    for name in names:
        travels = np.arange(hours) // 12 % 2 == 1
        km = rng.gamma(5, np.where(travels, 1.0, 0.02) / 5)
        heading = np.where(travels, rng.normal(0, 0.3, hours), rng.uniform(-np.pi, np.pi, hours))
        path = np.cumsum(np.r_[0, (km * np.exp(1j * heading))[:-1]]) / 111.32
        columns = {"lon": (lon + path.real + 180) % 360 - 180, "lat": path.imag, "truth": travels + 1}
        times = pd.date_range("2024-03-01", periods=hours, freq="h", tz="UTC")
        parts.append(pd.DataFrame({"id": name, "time": times, **columns, "heat": rng.normal(20, 5, hours)}))
    return pd.concat(parts, ignore_index=True)


@cache
def movement():
    model = ms.HMM({"step": ms.Gamma(mean="~ heat"), "angle": ms.VonMises()}, transitions="~ cycle(solar_hour) + id")
    steps = ms.make_steps(fixes(AWKWARD))
    steps["solar_hour"] += np.random.default_rng(0).normal(0, 2, len(steps))
    steps["solar_hour"] %= 24
    return model.fit(steps, seed=1)


@cache
def counts():
    rates = np.tile(np.repeat([1, 9], 15), 8)
    data = pd.DataFrame({"count": np.random.default_rng(0).poisson(rates)})
    return ms.compare_states(ms.HMM({"count": ms.Poisson()}), data, range(1, 4), seed=1)


@cache
def walk():
    rough = fixes(AWKWARD, hours=60).assign(x_scale=0.1, y_scale=0.1)
    rough.loc[30, "lat"] += 0.2
    return ms.SwitchingWalk(2, "1h").fit(rough, seed=1, chains=2, draws=200, max_sweeps=400)
