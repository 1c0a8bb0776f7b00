"""How the time and memory of reading, preparing, drawing and writing grow from 100,000 rows to 1,000,000.

    python benchmarks/tables.py [WORD ...]    # only the calls whose names hold a word

Times are CPU seconds on one core, the least of two. Memory is the peak of Python and NumPy, without Arrow's.
"""

import sys
import time
import tracemalloc
import warnings
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import xarray as xr
from reading import write_export

import movestate as ms

MODEL = ms.HMM({"step": ms.Gamma(), "angle": ms.VonMises()}, 3)
AXES = {"lat": np.linspace(-30, 30, 1000), "lon": np.linspace(-10, 50, 1000)}
RASTER = xr.DataArray(np.random.default_rng(1).random((1000, 1000)), AXES)
FIGURES = ("track", "states", "probabilities", "densities", "residuals")
CALLS = {
    "read_tracks": lambda at: ms.read_tracks(at.path),
    "inspect": lambda at: repr(ms.inspect(at.path)),
    "make_steps": lambda at: ms.make_steps(at.tracks),
    "add_landmark": lambda at: ms.add_landmark(at.fit.data, "den", (20, 0)),
    "add_raster": lambda at: ms.add_raster(at.fit.data, "cover", RASTER),
    "write_table": lambda at: ms.write_table(at.decoded, at.path.with_name("states.csv")),
    "write_geojson": lambda at: ms.write_geojson(at.decoded, at.path.with_name("states.geojson")),
    "write_report": lambda at: ms.write_report(at.fit, at.path.with_name("report.html")),
} | {f"plot.{name}": lambda at, name=name: getattr(ms.plot, name)(at.fit).savefig(BytesIO()) for name in FIGURES}


def prepared(path, n_rows):
    write_export(path, n_rows)
    fit = MODEL.fit(ms.make_steps(tracks := ms.read_tracks(path)), seed=1)
    return SimpleNamespace(path=path, tracks=tracks, fit=fit, decoded=fit.decode())


def cost(call, at):
    seconds = []
    for _ in range(2):
        start = time.process_time()
        call(at)
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    call(at)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([min(seconds), peak / 1e6])


def main(*words):
    print("| Call | 100,000 rows | 1,000,000 rows | Time | Memory |\n|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as folder, ms.workers(1), warnings.catch_warnings(action="ignore"):
        sizes = [prepared(Path(folder, f"{n_rows}.csv"), n_rows) for n_rows in (100_000, 1_000_000)]
        for name, call in CALLS.items():
            if not words or any(word in name for word in words):
                small, large = (cost(call, at) for at in sizes)
                cells = [f"{seconds:.2g} s, {megabytes:.0f} MB" for seconds, megabytes in (small, large)]
                print(
                    f"| `{name}` |",
                    *(f"{cell} |" for cell in cells + [f"× {r:.1f}" for r in large / small]),
                    flush=True,
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
