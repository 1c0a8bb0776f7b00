"""Time the whole command side by side with another checkout, such as that of the last release.

    python benchmarks/command.py OTHER ELK_CSV [first] [small] [large] [cores]

Each checkout is installed by pip into a folder of its own, beside this environment's libraries, so the first run
is the one that a user gets. `cores` times this checkout alone, held to one core and to two. It needs Linux.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

HERE = Path(__file__).resolve().parent
SECTIONS = ("first", "small", "large", "cores")


class Cost(NamedTuple):
    wall: float
    cpu: float
    gigabytes: float

    def __str__(self):
        return f"{self.wall:.1f} s ({self.cpu:.1f} CPU s), {self.gigabytes:.2f} GB"


def cost(*command, **settings):
    """Of a command, under none of this shell's settings for Python, Numba and threads."""
    ours = ("PYTHON", "NUMBA_", "OMP_", "OPENBLAS_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)} | settings
    start = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    errors = process.stderr.read()
    _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(errors)
    return Cost(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9)


def install(checkout, site):
    return cost(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, checkout)


def fit(site, file, *launcher):
    command = *launcher, site / "bin" / "movestate", "fit", file, "--out", site / "results", "--overwrite"
    return cost(*command, PYTHONPATH=str(site))


def compare(work, runs, repeats=1):
    """The two take turns, so that both meet the same noise."""
    theirs, ours = (Cost(*each) for each in np.median([[run() for run in runs] for _ in range(repeats)], axis=0))
    print(f"| {work} | {theirs} | {ours} | {ours.wall / theirs.wall:.2f} | {ours.cpu / theirs.cpu:.2f} |", flush=True)


def main(other, small, *sections):
    sections = sections or SECTIONS
    with TemporaryDirectory() as folder:
        sites, large = [Path(folder, "other"), Path(folder, "this")], Path(folder, "export.csv")
        print("| Work | The other | This | Share of wall time | Of CPU time |\n|---|--:|--:|--:|--:|")
        compare(
            "Installing", [lambda: install(Path(other).resolve(), sites[0]), lambda: install(HERE.parent, sites[1])]
        )
        compare("First run, small file", [lambda site=site: fit(site, small) for site in sites])
        if "small" in sections:
            compare("Small file", [lambda site=site: fit(site, small) for site in sites], 5)
        if {"large", "cores"} & set(sections):
            # In a process of its own, since a child's peak memory starts from its parent's.
            code = f"import reading; reading.write_export({str(large)!r}, 1_000_000)"
            cost(sys.executable, "-c", code, PYTHONPATH=f"{HERE}{os.pathsep}{sites[1]}")
        if "large" in sections:
            compare("Movebank export of 1,000,000 rows", [lambda site=site: fit(site, large) for site in sites])
        if "cores" in sections:
            print("\n| Work | One core | Two cores | Share of wall time | Of CPU time |\n|---|--:|--:|--:|--:|")
            for work, file, repeats in (("Small file", small, 5), ("1,000,000 rows", large, 1)):
                runs = [lambda on=on, file=file: fit(sites[1], file, "taskset", "-c", on) for on in ("0", "0,1")]
                compare(work, runs, repeats)


if __name__ == "__main__":
    main(*sys.argv[1:])
