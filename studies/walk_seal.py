"""Fit the walks to tags' Argos fixes alone, and judge them against the same tags' GPS fixes.

    python studies/walk_seal.py FILE... [--switching]

Each FILE mixes Argos and GPS rows. Errors are in km, beside those of straight lines between the Argos fixes. A 90%
region is the normal ellipse that `track` describes by `x_sd`, `y_sd` and `xy_correlation`.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import Geod
from scipy.stats import chi2

import movestate as ms


def straight_lines(argos, gps):
    def hours(table):
        return (table["time"] - argos["time"].min()) / pd.Timedelta("1h")

    def between(wanted):
        known = argos[argos["id"] == wanted.name]
        axes = {"lon": np.unwrap(known["lon"], period=360), "lat": known["lat"]}
        found = {name: np.interp(hours(wanted), hours(known), axis, np.nan, np.nan) for name, axis in axes.items()}
        return pd.DataFrame(found, wanted.index)

    return gps.groupby("id", group_keys=False, observed=True).apply(between)


def judge(track, gps):
    track = track.dropna(subset="lon")
    gps = gps.loc[track.index]
    bearing, _, metres = Geod(ellps="WGS84").inv(track["lon"], track["lat"], gps["lon"], gps["lat"])
    km = np.asarray(metres) / 1000
    found = {"gps": len(gps), "median": np.median(km), "90th": np.quantile(km, 0.9)}
    if "x_sd" in track:
        x, y = km * np.sin(np.radians(bearing)) / track["x_sd"], km * np.cos(np.radians(bearing)) / track["y_sd"]
        r = track["xy_correlation"]
        found["held"] = np.mean((x * x - 2 * r * x * y + y * y) / (1 - r * r) < chi2.ppf(0.9, 2))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--switching", action="store_true", help="also fit the switching walk, which takes minutes")
    options, rows = parser.parse_args(), []
    models = {"continuous walk": ms.ContinuousWalk(), "with one state": ms.ContinuousWalk(1)}
    models |= {"switching walk": ms.SwitchingWalk()} if options.switching else {}
    with warnings.catch_warnings(action="ignore", category=ms.MovestateWarning):
        for path in options.files:
            fixes = ms.read_tracks(path)
            argos, gps = fixes[fixes["error_model"] != "gps"], fixes[fixes["error_model"] == "gps"]
            tracks = {name: model.fit(argos, seed=0).track(at=gps[["id", "time"]]) for name, model in models.items()}
            tracks["straight lines"] = straight_lines(argos, gps)
            rows += [{"file": path.name, "path": name} | judge(track, gps) for name, track in tracks.items()]
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
