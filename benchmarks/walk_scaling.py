"""How the time and memory of the walks' calls, and of imputation, grow with ten times the fixes.

    python benchmarks/walk_scaling.py [switching] [FIXES] [WORD ...]    # only the calls whose names hold a word

Times are CPU seconds on one core. Memory is the peak of Python and NumPy. Calls that draw paths are given a fixed
number, since their default falls on long tracks and would hide how they grow.
"""

import sys
import time
import tracemalloc
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import shapely
from continuous import long_track

import movestate as ms

HMM = ms.HMM({"step": ms.Gamma(), "angle": ms.VonMises()}, 2)
DRAWS = {"draws": 32, "seed": None}
SHARED = {
    "fit": lambda at: setattr(at, "fit", at.model().fit(at.fixes, seed=1, **at.options)) or at.fit.parameters(),
    "track": lambda at: at.fit.track(**DRAWS),
    "track(at=table)": lambda at: at.fit.track(at=at.fixes[["id", "time"]][::-3], **DRAWS),
    "draws": lambda at: at.fit.draws(8, at="5min"),
    "distance": lambda at: at.fit.distance(["day", "state"], "1h", **DRAWS),
    "time_budget": lambda at: at.fit.time_budget("hour", **DRAWS),
    "bouts": lambda at: at.fit.bouts(radius=100, **DRAWS),
    "utilisation": lambda at: at.fit.utilisation(**DRAWS),
    "fixes": lambda at: at.fit.fixes(),
    "residuals": lambda at: at.fit.residuals(),
    "check": lambda at: at.fit.check(),
    "simulate": lambda at: at.fit.simulate(seed=1),
    "save, load": lambda at: (at.fit.save(at.path), ms.load(at.path)),
    "impute": lambda at: setattr(at, "pooled", ms.impute(HMM, at.fit, "4min", 8, seed=1)),
    "pooled parameters": lambda at: at.pooled.parameters(),
    "pooled decode": lambda at: at.pooled.decode(level=0.95),
    "pooled time_budget": lambda at: at.pooled.time_budget(),
    "pooled bouts": lambda at: at.pooled.bouts(),
}
CONTINUOUS = {
    "decode": lambda at: at.fit.decode(),
    "apply, score": lambda at: (at.fit.apply(at.fixes), at.fit.score(at.fixes)),
    "track with avoid": lambda at: among_islands(at).track(**DRAWS),
}


def among_islands(at):
    """One beside the path at every 200th fix."""
    islands = shapely.buffer(shapely.points(at.fixes[["x", "y"]].to_numpy()[::200] + 40), 50, quad_segs=2)
    return ms.ContinuousWalk(1, avoid=shapely.union_all(islands)).fit(at.fixes)


def cost(call, at):
    tracemalloc.start()
    start = time.process_time()
    call(at)
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak / 1e6])


def main(*arguments):
    switching, words = "switching" in arguments, [each for each in arguments if each.isalpha() and each != "switching"]
    n = next((int(each) for each in arguments if each.isdigit()), 500 if switching else 5000)
    model, options = (ms.SwitchingWalk, {"max_sweeps": 1000}) if switching else (ms.ContinuousWalk, {})
    print(f"| Call | {n:,} fixes | {10 * n:,} fixes | Time | Memory |\n|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as folder, ms.workers(1), warnings.catch_warnings(action="ignore"):
        path = Path(folder, "walk.nc" if switching else "walk.json")
        sizes = [
            SimpleNamespace(fixes=long_track(size), model=model, options=options, path=path)
            for size in (300, n, 10 * n)
        ]
        for name, call in (SHARED if switching else SHARED | CONTINUOUS).items():
            if not words or name == "fit" or any(word in name for word in words):
                _, small, large = (cost(call, at) for at in sizes)
                cells = [f"{seconds:.2g} s, {megabytes:.0f} MB" for seconds, megabytes in (small, large)]
                print(f"| `{name}` |", " | ".join(cells + [f"× {r:.1f}" for r in large / small]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
