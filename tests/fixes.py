"""Simulated fixes, and the check that a reading gives them back."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose


def herd(seed=0, names=("A1", "B2"), n=48, late=0, start=(11.95, 47.2)):
    """Hourly fixes of animals that set off from one place, each `late` minutes after the last."""
    rng, parts = np.random.default_rng(seed), []
    for k, name in enumerate(names):
        path = np.cumsum(rng.gamma(3, 0.001, n) * np.exp(1j * (2.4 * k + np.cumsum(rng.normal(0, 0.25, n)))))
        time = pd.date_range("2024-03-30", periods=n, freq="h", tz="UTC", unit="us") + pd.Timedelta(minutes=late * k)
        places = {"lon": (start[0] + path.real).round(6), "lat": (start[1] + path.imag).round(6)}
        parts.append(pd.DataFrame({"id": name, "time": time, **places}))
    return pd.concat(parts, ignore_index=True)


def written(fixes, pattern="%Y-%m-%d %H:%M:%S"):
    return fixes.assign(time=fixes.time.dt.strftime(pattern))


def assert_same_fixes(found, expected, within=1e-9):
    assert (found.id.tolist(), found.time.tolist()) == (expected.id.tolist(), expected.time.tolist())
    assert_allclose(found[["lon", "lat"]], expected[["lon", "lat"]], rtol=0, atol=within)
