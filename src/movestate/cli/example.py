"""The demo's data: three simulated animals that rest by night, and forage and travel by day."""

from pathlib import Path

import numpy as np
import pandas as pd

from movestate.geo.geodesy import destination
from movestate.tracks import write_csv

_HOMES = {"Amani": (35.0, -2.0), "Baraka": (35.2, -2.1), "Chui": (34.9, -2.25)}
_HOURS = 30 * 24
_STEP_KM, _STEP_SHAPE = np.array([0.02, 0.25, 1.3]), np.array([1.6, 2.5, 5.0])
_TURN, _STRAIGHTNESS = np.array([np.pi, 0, 0]), np.array([0.5, 0.8, 6.0])
_BY_NIGHT = np.array([[0.95, 0.04, 0.01], [0.35, 0.62, 0.03], [0.15, 0.3, 0.55]])
_BY_DAY = np.array([[0.55, 0.38, 0.07], [0.02, 0.86, 0.12], [0.01, 0.14, 0.85]])
_MISSED = 0.02


def write_tracks(path: Path, seed: int) -> Path:
    """Hourly fixes as a collar would give them, with some missed, and each one's `true_state`."""
    rng = np.random.default_rng(seed)
    tracks = pd.concat([_one_animal(name, *home, rng) for name, home in _HOMES.items()])
    write_csv(tracks[rng.random(len(tracks)) > _MISSED].round({"lon": 6, "lat": 6}), path)
    return path


def _one_animal(name: str, lon: float, lat: float, rng: np.random.Generator) -> pd.DataFrame:
    rows, state, bearing = [], 0, rng.uniform(0, 360)
    for time in pd.date_range("2024-05-01", periods=_HOURS, freq="h", tz="UTC"):
        daylight = (1 - np.cos(2 * np.pi * (time.hour + lon / 15) / 24)) / 2
        state = rng.choice(3, p=daylight * _BY_DAY[state] + (1 - daylight) * _BY_NIGHT[state])
        rows.append((name, time, float(lon), float(lat), state + 1))
        bearing -= np.degrees(rng.vonmises(_TURN[state], _STRAIGHTNESS[state]))
        step = rng.gamma(_STEP_SHAPE[state], _STEP_KM[state] / _STEP_SHAPE[state])
        lon, lat = (float(end[0]) for end in destination(*np.array([[lon], [lat], [bearing], [step]])))
    return pd.DataFrame(rows, columns=["id", "time", "lon", "lat", "true_state"])
