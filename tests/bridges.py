"""A source of paths whose right answers are known: Brownian bridges between exact fixes, with given states."""

import numpy as np
import pandas as pd

from movestate.walk.data.drawing import DrawnPaths
from movestate.walk.paths.results import PathResults

START = pd.Timestamp("2024-03-01", tz="UTC")


def hours_of(times):
    return ((times - START) / pd.Timedelta("1h")).to_numpy()


def after(hours):
    return (START + pd.to_timedelta(hours, "h")).as_unit("us")


def fixes_at(hours, points, animal="a", axes=("x", "y"), **columns):
    points = np.asarray(points, complex)
    table = {"id": animal, "segment": 1, "time": after(hours), axes[0]: points.real, axes[1]: points.imag}
    return pd.DataFrame(table | columns)


class Bridges:
    """`sd` is that of an hour's move along each axis. `states(hours, rng)` draws one sequence of states."""

    n_states = 2

    def __init__(self, fixes, sd=1.0, states=lambda hours, rng: hours >= 5):
        self.fixes, self.nodes, self.sd, self.states = fixes, fixes[["id", "segment", "time"]], sd, states
        self.axes = ["lon", "lat"] if "lon" in fixes else ["x", "y"]

    def draw_states(self, at, n, rng):
        hours = hours_of(at["time"])
        return np.array([self.states(hours, rng) for _ in range(n)], int)

    def draw(self, at, n, rng):
        points = np.empty((n, len(at)), complex)
        segments = self.fixes.groupby(["id", "segment"])
        for key, rows in at.groupby(["id", "segment"]).indices.items():
            fixes = segments.get_group(key)
            known, wanted = hours_of(fixes["time"]), hours_of(at["time"].iloc[rows])
            assert known[0] <= wanted[0] <= wanted[-1] <= known[-1]
            assert (np.diff(wanted) >= 0).all()
            times = np.union1d(known, wanted)
            moves = rng.normal(size=(n, len(times), 2)) @ [1, 1j] * np.sqrt(np.diff(times, prepend=times[0]))
            x, y = fixes[self.axes].to_numpy().T
            x = np.unwrap(x, period=360) if "lon" in self.axes else x
            for path, free in zip(range(n), self.sd * moves.cumsum(axis=1), strict=True):
                misses = x + 1j * y - free[times.searchsorted(known)]
                points[path, rows] = free[times.searchsorted(wanted)] + np.interp(wanted, known, misses)
        states = self.draw_states(at, n, rng)
        return DrawnPaths((points.real + 180) % 360 - 180 if "lon" in self.axes else points.real, points.imag, states)


def bridged(fixes, avoid=None, **options):
    return PathResults(Bridges(fixes, **options), avoid=avoid)
