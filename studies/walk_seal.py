"""Fit the switching walk to a tag's Argos fixes alone, and judge it against the same tag's FastGPS fixes.

    python studies/walk_seal.py FILE... [--sweeps N]

Each FILE is a Wildlife Computers Locations.csv of one animal. Errors are in km, beside those of straight lines
between the Argos fixes. A 90% region is the ellipse, shaped by the drawn paths' covariance at the time of a GPS fix,
that holds 90% of those paths. `--sweeps` gives a quick look from two short chains instead of the default fit.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import Proj

import movestate as ms

N_PATHS = 500


def judge(path, effort):
    fixes = ms.read_tracks(path)
    argos, gps = fixes[fixes["Type"] == "Argos"], fixes[fixes["Type"] == "FastGPS"]
    posterior = ms.SwitchingWalk().fit(argos, seed=1, **effort)
    draws = posterior.draws(N_PATHS)
    spans = draws.groupby("segment")["time"].agg(["min", "max"]).clip(upper=argos["time"].max())
    gps = gps[np.any([gps["time"].between(*span) for span in spans.to_numpy()], axis=0)]
    projection = Proj(proj="aeqd", lon_0=gps["lon"].iloc[0], lat_0=gps["lat"].iloc[0], ellps="WGS84", units="km")

    def points(table):
        x, y = projection(table["lon"].to_numpy(), table["lat"].to_numpy())
        return x + 1j * y

    def at_gps_times(table):
        wanted, known = ((rows["time"] - gps["time"].min()).dt.total_seconds() for rows in (gps, table))
        return np.interp(wanted, known, points(table))

    paths = np.array([at_gps_times(table) for _, table in draws.groupby("draw")])
    offsets = np.vstack([points(gps), paths]) - paths.mean(axis=0)
    vectors = np.stack([offsets.real, offsets.imag], axis=-1)
    precisions = np.linalg.inv(np.einsum("dja,djb->jab", vectors[1:], vectors[1:]))
    distances = np.einsum("dja,jab,djb->dj", vectors, precisions, vectors)
    errors = {"walk": np.abs(offsets[0]), "lines": np.abs(at_gps_times(argos) - points(gps))}
    return {
        "file": path.stem,
        "gps": len(gps),
        **{f"{name}_{q}": np.percentile(values, q) for name, values in errors.items() for q in (50, 90)},
        "held": np.mean(distances[0] <= np.quantile(distances[1:], 0.9, axis=0)),
        "carry_over": posterior.parameters().set_index("parameter")["estimate"].get("carry_over"),
        "converged": posterior.converged,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--sweeps", type=int)
    options = parser.parse_args()
    effort = {"chains": 2, "draws": options.sweeps, "max_sweeps": options.sweeps} if options.sweeps else {}
    with warnings.catch_warnings(action="ignore", category=ms.MovestateWarning):
        table = pd.DataFrame([judge(path, effort) for path in options.files])
    print(table.round(3).to_string(index=False))
    if len(table) > 1:
        print(f"All regions together held {np.average(table['held'], weights=table['gps']):.1%} of the GPS fixes.")


if __name__ == "__main__":
    main()
