"""The continuous walk against straight lines on Motus detections.

    python studies/continuous_motus.py [FILE]

Simulated birds, whose paths are known, fly along a line of towers. With FILE, real fixes are also held out, singly and
a run of 8 at a time. Those share their antennas' errors with their neighbours, which favours straight lines.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from walk_seal import judge, straight_lines

import movestate as ms

KM = 111.2
RANGE = 12


def flight(name, rng):
    """Three hours at about 15 m/s, and a fix every 2 minutes from the antennas whose beams hold the bird."""
    path = np.cumsum(1.8 * np.exp(1j * lfilter([0.15], [1, -0.9], rng.normal(size=90))))
    towers = np.arange(0, 170, 20) + 1j * rng.normal(0, 5, 9)
    axis = np.exp(1j * (rng.uniform(0, 2 * np.pi, (9, 1)) + np.pi / 2 * np.arange(4))).ravel()
    tower = towers.repeat(4)
    seen = (path[:, None] - tower) / axis - RANGE / 2
    strength = 1 - (seen.real / (RANGE / 2)) ** 2 - (seen.imag / (RANGE / 4)) ** 2 + rng.normal(0, 0.3, seen.shape)
    moment, antenna = np.nonzero(strength > 0)
    time = pd.Timestamp("2024-09-01", tz="UTC") + pd.to_timedelta(2 * np.arange(90), "min")
    detections = {
        "tagDeployID": name,
        "ts": time[moment].astype("datetime64[s, UTC]").astype("int64"),
        "sig": -80 + 30 * strength[moment, antenna],
        "recvDeployName": antenna // 4,
        "recvDeployLon": 10 + tower[antenna].real / KM,
        "recvDeployLat": tower[antenna].imag / KM,
        "antBearing": (90 - np.angle(axis[antenna], deg=True)) % 360,
        "motusFilter": 1,
    }
    truth = {"id": str(name), "time": time, "lon": 10 + path.real / KM, "lat": path.imag / KM}
    return pd.DataFrame(detections), pd.DataFrame(truth)


def compare(label, fixes, truth):
    track = ms.ContinuousWalk().fit(fixes).track(at=truth[["id", "time"]], draws=200)
    lines = straight_lines(fixes, truth).loc[track.index[track["lon"].notna()]]
    return [{"data": label, "path": name} | judge(each, truth) for name, each in (("walk", track), ("lines", lines))]


def main():
    rng = np.random.default_rng(0)
    detections, truth = (
        pd.concat(each, ignore_index=True) for each in zip(*[flight(k, rng) for k in range(20)], strict=True)
    )
    with warnings.catch_warnings(action="ignore", category=ms.MovestateWarning):
        rows = compare("simulated", ms.locate(ms.read_detections(detections), antenna_range=RANGE), truth)
        for path in sys.argv[1:]:
            fixes = ms.locate(ms.read_detections(path))
            for run in (1, 8):
                hidden = np.arange(len(fixes)) // run % 4 == 1
                rows += compare(f"held out, runs of {run}", fixes[~hidden], fixes[hidden])
    print(pd.DataFrame(rows).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
