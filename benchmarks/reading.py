"""Time reading and preparing a simulated Movebank export against `pandas.read_csv` alone.

Usage: python benchmarks/reading.py [ROWS]
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from timing import movement

import movestate as ms

ANIMALS = 20


def write_export(path, rows):
    """Hourly fixes of animals with three states. The fixes are a few seconds late, and 3% fail."""
    rng = np.random.default_rng(1)
    animal, hour = np.divmod(np.arange(rows), -(-rows // ANIMALS))
    times = pd.Timestamp("2015-01-01") + pd.to_timedelta(hour * 3600 + rng.integers(0, 60, rows), "s")
    moves = movement(rows, rng)
    legs = moves["step"] * np.exp(1j * moves["angle"].cumsum())
    km = legs.groupby(animal).transform(pd.Series.cumsum).to_numpy()
    lon, lat = (20 + km.real / 111).round(7), (km.imag / 111).round(7)
    failed = rng.random(rows) < 0.03
    table = {
        "event-id": 20_000_000_000 + np.arange(rows),
        "visible": "true",
        "timestamp": times.astype(str) + ".000",
        "location-long": np.where(failed, np.nan, lon),
        "location-lat": np.where(failed, np.nan, lat),
        "external-temperature": rng.normal(20, 5, rows).round(1),
        "gps:dop": rng.gamma(3, 1, rows).round(1),
        "gps:satellite-count": rng.integers(4, 12, rows),
        "ground-speed": rng.gamma(1, 1, rows),
        "heading": rng.uniform(0, 360, rows),
        "height-above-msl": rng.normal(10, 5, rows).round(),
        "manually-marked-outlier": "",
        "sensor-type": "gps",
        "individual-taxon-canonical-name": "Haematopus ostralegus",
        "tag-local-identifier": 5000 + animal,
        "individual-local-identifier": np.char.add("bird-", animal.astype(str)),
        "study-name": "Simulated shorebirds, for timing",
    }
    pd.DataFrame(table).to_csv(path, index=False)


def main(rows=1_000_000):
    warnings.simplefilter("ignore", ms.MovestateWarning)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "export.csv"
        write_export(path, rows)
        jobs = {
            "pandas.read_csv": lambda: pd.read_csv(path),
            "make_steps(read_tracks)": lambda: ms.make_steps(ms.read_tracks(path)),
            "inspect": lambda: ms.inspect(path),
        }
        seconds = {name: [] for name in jobs}
        for _ in range(3):
            for name, job in jobs.items():
                wall, cpu = time.perf_counter(), time.process_time()
                job()
                seconds[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    best = pd.DataFrame({name: np.min(runs, axis=0) for name, runs in seconds.items()}, ["wall", "cpu"]).T
    print(f"{rows:,} rows, pandas {pd.__version__}, best of 3, in seconds")
    print(best.join((best / best.iloc[0]).add_suffix("_ratio")).round(2))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
