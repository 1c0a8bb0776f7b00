"""Numbers derived from walks on real files, against GPS and published results.

Run as: python studies/paths_real.py FOLDER [switching] [turtles] [warblers] [seal] [fur_seal]
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from pyproj import Geod

import movestate as ms
from movestate.walk.paths.coast import land

GEOD = Geod(ellps="WGS84")
DEPARTURES = {"4342": "2015-05-08 02:41Z", "2225": "2015-05-29 01:55Z", "7240": "2015-05-30 03:04Z"}


def argos_and_gps(path):
    fixes = ms.read_tracks(path)
    is_gps = fixes["error_model"] == "gps"
    return fixes[~is_gps], fixes[is_gps]


def turtles(folder, walk):
    argos, gps = argos_and_gps(folder / "argos_gps_turtles.csv.gz")
    table = walk().fit(argos, seed=1).distance().set_index("id")
    for animal, fixes in gps.groupby("id"):
        first, last = argos.loc[argos["id"] == animal, "time"].agg(["min", "max"])
        days = pd.date_range(first.ceil("D"), last, freq="D").union([first, last])
        wanted, known = ((times - first) / pd.Timedelta("1h") for times in (days, fixes["time"]))
        table.loc[animal, "gps"] = (
            GEOD.line_length(*(np.interp(wanted, known, fixes[axis]) for axis in ("lon", "lat"))) / 1000
        )
    print(table[["distance", "distance_lower", "distance_upper", "resolved", "gps"]].round(1))
    for animal in table.index[~table["resolved"]]:
        without_movement(argos[argos["id"] == animal], gps[gps["id"] == animal], walk)


def without_movement(argos, gps, walk):
    """Could any method find the distance? Take the path that GPS shows out of the Argos fixes, and fit again."""
    wanted, known = (fixes["time"].astype("int64") for fixes in (argos, gps))
    path = {axis: np.interp(wanted, known, gps[axis]) for axis in ("lon", "lat")}
    still = argos.assign(**{axis: argos[axis] - path[axis] + gps[axis].median() for axis in path})
    print(f"Median error of Argos: {np.median(GEOD.inv(*path.values(), argos['lon'], argos['lat'])[2]) / 1000:.2f} km")
    for name, fixes in (("alone", argos), ("alone, with its movement taken out", still)):
        print(name, walk().fit(fixes, seed=1).distance().filter(like="distance").iloc[0].round(1).tolist())


def warblers(folder, walk):
    fit = walk().fit(ms.locate(ms.read_detections(folder / "motus_warblers.csv.gz")), seed=1)
    for radius in (None, 15):
        for animal, stays in fit.bouts(radius=radius).query("state == 1 and duration > 6").groupby("id"):
            ends = stays[["end", "end_lower", "end_upper"]].iloc[-1]
            late = [round((end - pd.Timestamp(DEPARTURES[str(animal)])).total_seconds() / 60) for end in ends]
            print(f"radius {radius}, {animal}: {len(stays)} stays; minutes late {late}")


def seal(folder, walk):
    argos, gps = argos_and_gps(folder / "argos_wc_ellipse_harbor_seal.csv")
    shore = land(170, 50, 179, 56)
    print(f"GPS fixes on land: {shapely.intersects_xy(shore, gps['lon'], gps['lat']).mean():.1%}")
    for avoid in (None, "land"):
        fit = walk(avoid=avoid).fit(argos, seed=1)
        track = fit.track(at=gps[["id", "time"]])
        errors = GEOD.inv(track["lon"], track["lat"], gps["lon"], gps["lat"])[2] / 1000
        print(f"avoid={avoid}: median and 90th percentile of error", np.nanquantile(errors, [0.5, 0.9]).round(2))
        for name, table in (("track", fit.track()), ("hourly track", fit.track(at="1h")), ("draws", fit.draws(20))):
            points = table[["lon", "lat"]].to_numpy()
            steps = shapely.linestrings(np.stack([points[:-1], points[1:]], axis=1))[table["distance"].notna()[1:]]
            on_land, crossing = shapely.intersects_xy(shore, points).mean(), shapely.intersects(shore, steps).mean()
            print(f"  {name}: {on_land:.2%} on land, {crossing:.2%} of lines cross it")


def fur_seal(folder, walk):
    fit = walk().fit(ms.read_tracks(folder / "fur_seal.csv"), seed=1)
    dives = pd.read_csv(folder / "fur_seal_dives.csv")
    streams = {"step": ms.Gamma(), "angle": ms.WrappedCauchy(mean=0), "dive": ms.Poisson(rate=[0, None, None])}
    hmm = ms.HMM(streams, 3)
    steps = ms.impute(hmm, fit, "1h", 2, data=dives).data
    start = time.process_time()
    pooled = ms.impute(hmm, fit, "1h", 100, data=dives, seed=1)
    middle = time.process_time()
    for seed in range(5):
        hmm.fit(steps, seed=seed)
    print(f"{middle - start:.1f} CPU s, or {5 * (middle - start) / (time.process_time() - middle):.0f} default fits")
    print(pooled.time_budget()[["state", "share", "share_lower", "share_upper"]].round(2))


def main(folder, *arguments):
    warnings.simplefilter("ignore", ms.MovestateWarning)
    studies = [turtles, warblers, seal, fur_seal]
    for study in [each for each in studies if each.__name__ in arguments] or studies:
        print(study.__name__, flush=True)
        study(Path(folder), ms.SwitchingWalk if "switching" in arguments else ms.ContinuousWalk)


if __name__ == "__main__":
    main(*sys.argv[1:])
