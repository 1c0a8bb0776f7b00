"""Do the numbers derived from a walk hold the truth?

Run as: python studies/paths_simulated.py [switching] [stays_put] [fjords] [coverage] [abrupt] [regions] [TRACKS [SEED]]

The animals are simulated every minute, independently of either walk's own code. Lengths are in km.
"""

import sys
import warnings

import numpy as np
import pandas as pd
import shapely
from scipy.signal import lfilter

import movestate as ms

START = pd.Timestamp("2024-03-01", tz="UTC")
MINUTE = pd.Timedelta("1min")
DAYS, N_FIXES, LEVEL = 20, 600, 0.9
MINUTES = DAYS * 1440 + 1


def wander(rng, sd, minutes, size=MINUTES):
    """An Ornstein-Uhlenbeck process on both axes."""
    keep = np.exp(-1 / minutes)
    return sd * np.sqrt(1 - keep**2) * lfilter([1], [1, -keep], rng.normal(size=(size, 2)) @ [1, 1j])


def rest_and_travel(rng, abrupt=False):
    """Bouts last a day on average. At a switch the velocity relaxes towards the new state's, or is drawn from it."""
    states = (np.cumsum(rng.random(MINUTES) < 1 / 1440) + rng.integers(2)) % 2
    sd, keep = np.array([0.2, 2.5]) / 60, np.exp(-1 / np.array([40, 400]))
    velocity, kicks = np.zeros(MINUTES, complex), rng.normal(size=(MINUTES, 2)) @ [1, 1j]
    for minute, state in enumerate(states[1:], start=1):
        kept = 0 if abrupt and state != states[minute - 1] else keep[state]
        velocity[minute] = kept * velocity[minute - 1] + sd[state] * np.sqrt(1 - kept**2) * kicks[minute]
    return velocity.cumsum(), states


def fitted(path, rng, error, switching, avoid=None):
    minutes = np.union1d([0, MINUTES - 1], rng.integers(MINUTES, size=N_FIXES))
    scales = error * rng.choice([0.5, 1, 2], len(minutes))
    seen = path[minutes] + scales * (rng.normal(size=(len(minutes), 2)) @ [1, 1j]) / np.sqrt(
        rng.gamma(2.5, 0.4, len(minutes))
    )
    fixes = pd.DataFrame({"id": "a", "time": START + minutes * MINUTE, "x": seen.real, "y": seen.imag})
    model = ms.SwitchingWalk(2, avoid=avoid) if switching else ms.ContinuousWalk(2, avoid=avoid)
    return model.fit(fixes.assign(x_scale=scales, y_scale=scales), seed=1)


def minutes_of(times):
    return ((times - START) / MINUTE).to_numpy()


def coverage(seed, switching, abrupt=False):
    rng = np.random.default_rng(seed)
    path, states = rest_and_travel(rng, abrupt)
    fit, held = fitted(path, rng, 0.4, switching), {}
    for interval, step in (("1D", 1440), ("6h", 360), ("1h", 60)):
        row, truth = fit.distance(interval=interval, level=LEVEL).iloc[0], np.abs(np.diff(path[::step])).sum()
        held[f"distance at {interval}"] = [row["distance_lower"] <= truth <= row["distance_upper"]]
    ends, switches = fit.bouts(level=LEVEL).query("end_seen"), np.flatnonzero(np.diff(states))
    held["ends of bouts"] = []
    for state, end, lower, upper in zip(
        ends["state"], *(minutes_of(ends[f"end{x}"]) for x in ("", "_lower", "_upper")), strict=True
    ):
        own = switches[states[switches] == state - 1]
        held["ends of bouts"].append(len(own) and lower <= own[np.abs(own - end).argmin()] <= upper)
    budget = fit.time_budget(level=LEVEL).iloc[1]
    held["share of time"] = [budget["share_lower"] <= states.mean() <= budget["share_upper"]]
    return held


def abrupt(seed, switching):
    return coverage(seed, switching, abrupt=True)


def regions(seed, switching):
    rng = np.random.default_rng(seed)
    path, held = rest_and_travel(rng)[0], {}
    for row in fitted(path, rng, 0.4, switching).utilisation((0.5, LEVEL), level=LEVEL).itertuples():
        share = shapely.contains_xy(row.geometry, path.real, path.imag).mean()
        held[f"time inside the {row.level:.0%} contour"] = [share]
        held[f"limits of the time inside the {row.level:.0%} contour"] = [row.share_lower <= share <= row.share_upper]
    return held


def stays_put(seed, switching):
    row = fitted(np.zeros(MINUTES, complex), np.random.default_rng(seed), 1.0, switching).distance().iloc[0]
    return {name: [row[name]] for name in ("distance", "distance_lower", "distance_upper", "resolved")}


def fjords(seed, switching):
    """A whale goes up and down five bent fjords, 1.6 km wide and 4 km apart, from a sound at their mouths."""
    rng = np.random.default_rng(seed)
    arms = [4 * arm + np.array([0, 7j, 3 + 13j, 20j]) for arm in range(5)]
    lines = [shapely.LineString(np.c_[each.real, each.imag]) for each in [np.array([0j, 16]), *arms]]
    land = shapely.box(-60, -60, 80, 80).difference(shapely.union_all(shapely.buffer(lines, 0.8, quad_segs=2)))
    way = np.concatenate([[*arms[arm], *arms[arm][::-1]] for arm in rng.integers(5, size=40)])
    along = np.cumsum(np.abs(wander(rng, 1.2 / 60, 300).real) * (rest_and_travel(rng)[1] + 0.1))
    aside = wander(rng, 0.25, 120)
    path = np.interp(along, np.abs(np.diff(way, prepend=way[0])).cumsum(), way) + aside / np.maximum(
        1, abs(aside) / 0.7
    )
    hours, found = pd.DataFrame({"time": START + np.arange(0, MINUTES, 60) * MINUTE}), {}
    for name, avoid in (("free", None), ("avoiding", land)):
        fit = fitted(path, np.random.default_rng(seed), 0.8, switching, avoid)
        hourly = fit.track(at=hours, level=LEVEL, interval="eti")
        errors = np.abs(hourly["x"] + 1j * hourly["y"] - path[::60])
        found |= {f"{name}: median error": [np.median(errors)], f"{name}: 90th percentile": [np.quantile(errors, 0.9)]}
        found[f"{name}: x within its limits"] = (hourly["x_lower"] <= path[::60].real) & (
            path[::60].real <= hourly["x_upper"]
        )
        for kind, table in (("track", fit.track()), ("hourly track", fit.track(at="1h")), ("draws", fit.draws(10))):
            points = table[["x", "y"]].to_numpy()
            steps = shapely.linestrings(np.stack([points[:-1], points[1:]], axis=1))[table["distance"].notna()[1:]]
            found[f"{name}: {kind} on land"] = shapely.intersects_xy(land, points)
            found[f"{name}: {kind}, lines that cross"] = shapely.intersects(land, steps)
    return found


def main(arguments):
    warnings.simplefilter("ignore", ms.MovestateWarning)
    numbers = [int(each) for each in arguments if each.isdigit()]
    n_tracks, first = numbers + [200, 1000][len(numbers) :]
    studies = {stays_put: 20, fjords: 20, coverage: 1, abrupt: 2, regions: 4}
    for study in [each for each in studies if each.__name__ in arguments] or studies:
        n = n_tracks // studies[study]
        results = [study(seed, "switching" in arguments) for seed in range(first, first + n)]
        print(f"{study.__name__}: means over {n} tracks")
        for name in results[0]:
            values = np.concatenate([result[name] for result in results]).astype(float)
            print(f"  {name:<48}{values.mean():9.4f}  of {len(values):,}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
