"""How time and memory grow with rows, tracks and cores, and what starting up costs. No peer is needed.

python benchmarks/scaling.py [growth] [largest] [cores] [start]
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
import tracemalloc
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import movement, timed

import movestate as ms

MODEL = ms.HMM({"step": ms.Gamma(), "angle": ms.VonMises()}, 3)
CALLS = {
    "`fit`, whole search": lambda fit: MODEL.fit(fit.data),
    "`fit`, one start, and `parameters`": lambda fit: MODEL.fit(fit.data, starts=1).parameters(),
    "`decode`": lambda fit: fit.decode(fit.data),
    "`decode(level=0.95)`": lambda fit: fit.decode(level=0.95),
    "`residuals`": lambda fit: fit.residuals(),
    "`time_budget`": lambda fit: fit.time_budget(draws=50, seed=None),
    "`simulate`": lambda fit: fit.simulate(),
    "`check`": lambda fit: fit.check(),
    "`compare_states`": lambda fit: ms.compare_states(MODEL, fit.data),
}


def tracks(n_rows, n_tracks=1):
    return movement(n_rows, np.random.default_rng(1)).assign(id=np.arange(n_rows) // (n_rows // n_tracks))


def cost(call, fit):
    tracemalloc.start()
    call(fit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return timed(lambda: call(fit), 3 if len(fit.data) < 1e6 else 1).seconds, peak / 1e6


def growth():
    fits = [MODEL.fit(tracks(*shape)) for shape in ((100_000, 1), (1_000_000, 1), (100_000, 10_000))]
    print("| Call, 3 states, one core | 100,000 rows | 1,000,000 rows | Time | Memory | As 10,000 tracks: time |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, call in CALLS.items():
        with ms.workers(1):
            small, large, cut = (cost(call, fit) for fit in fits)
        sizes = " | ".join(f"{seconds:.2g} s, {megabytes:.0f} MB" for seconds, megabytes in (small, large))
        ratios = " | ".join(f"× {ratio:.1f}" for ratio in (large[0] / small[0], large[1] / small[1], cut[0] / small[0]))
        print(f"| {name} | {sizes} | {ratios} |", flush=True)


def fit_and_decode(n_rows, level):
    table, start = tracks(n_rows), time.perf_counter()
    MODEL.fit(table).decode(level=level)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def largest():
    for n_rows, level in ((1_000_000, 0.95), (10_000_000, None)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            seconds, peak = fresh.submit(fit_and_decode, n_rows, level).result()
        print(f"Whole search and decode(level={level}) on {n_rows:,} rows: {seconds:.1f} s, {peak:.2f} GB in all")


def cores():
    overfitted = ms.HMM(MODEL.streams, 4)
    for name, call in (
        ("A search on 500 rows", partial(MODEL.fit, tracks(500))),
        ("A search on 20,000 rows", partial(MODEL.fit, tracks(20_000))),
        ("A search on 100,000 rows", partial(MODEL.fit, tracks(100_000))),
        ("A search for one state too many on 20,000 rows", partial(overfitted.fit, tracks(20_000))),
        ("One start on 100 tracks of 10,000 rows", partial(MODEL.fit, tracks(1_000_000, 100), starts=1)),
    ):
        seconds = []
        for n_cores in (1, 2):
            with ms.workers(n_cores), warnings.catch_warnings(action="ignore"):
                seconds.append(timed(call, 3).seconds)
        print(f"{name}: {seconds[0]:.2f} s on one core, {seconds[1]:.2f} s on two, × {seconds[0] / seconds[1]:.2f}")


def start():
    def run(*command, **environment):
        subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)

    command = Path(sys.executable).with_name("movestate")
    print(f"movestate --help: {timed(lambda: run(command, '--help')).seconds:.2f} s")
    print(f"import pandas: {timed(lambda: run(sys.executable, '-c', 'import pandas')).seconds:.2f} s")
    with TemporaryDirectory() as folder:
        for name in ("first", "second"):
            began = time.perf_counter()
            run(command, "demo", "--out", Path(folder, name), NUMBA_CACHE_DIR=str(Path(folder, "cache")))
            print(f"movestate demo, {name} run: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    for section in (growth, largest, cores, start):
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
            print()
