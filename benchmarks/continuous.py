"""The continuous walk against aniMotum on the same Argos fixes, and its growth with the number of fixes.

    python benchmarks/continuous.py FILE...       needs Rscript with aniMotum; --residuals adds its slow osar
    python benchmarks/continuous.py --fixes N     a simulated track of N fixes, with the peak memory

Times are CPU seconds on one core, without compiling. A fit's time includes its standard errors, as aniMotum's does.
"""

import argparse
import resource
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from timing import HEADER, report

import movestate as ms
from movestate.io.names import column_for


def cpu_seconds(work, repeats=2):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def fitted(fixes, n_states):
    fit = ms.ContinuousWalk(n_states).fit(fixes)
    fit.parameters()
    return fit


def run_animotum(fixes, with_residuals):
    ellipses = {"smaj": "semi_major", "smin": "semi_minor", "eor": "orientation"}
    table = pd.DataFrame(
        {"id": fixes["id"], "date": fixes["time"].dt.strftime("%Y-%m-%d %H:%M:%S"), "lc": fixes["argos_class"]}
        | {axis: fixes[axis] for axis in ("lon", "lat")}
        | {name: fixes[column_for(fixes, role)] for name, role in ellipses.items() if column_for(fixes, role)}
    )
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "fixes.csv"), index=False)
        command = ["Rscript", Path(__file__).parent / "peers" / "animotum.R", path, "residuals" * with_residuals]
        *_, fitting, residuals, converged = subprocess.run(
            command, check=True, capture_output=True, text=True
        ).stdout.split()
    return float(fitting), float(residuals), converged == "TRUE"


def against_animotum(path, with_residuals):
    fixes = ms.read_tracks(path)
    fixes = fixes[fixes["error_model"].isin(["class", "ellipse"])]
    fitting, residuals, converged = run_animotum(fixes, with_residuals)
    for n_states in (1, 2):
        seconds, fit = cpu_seconds(lambda n_states=n_states: fitted(fixes, n_states))
        verdict = f"converged: aniMotum {converged}, movestate {fit.converged}"
        report(f"{path.name}, {n_states}-state fit", "aniMotum crw", fitting, seconds, verdict)
    if with_residuals:
        report(f"{path.name}, 2-state residuals", "aniMotum osar", residuals, cpu_seconds(fit.residuals)[0], "")


def long_track(n_fixes):
    """One animal that lies still or roams, with 10 m of error, and fixes 1 to 3 minutes apart."""
    rng = np.random.default_rng(0)
    seconds = rng.integers(60, 181, n_fixes)
    roams = np.cumsum(rng.random(n_fixes) < 0.02) % 2
    velocity = lfilter([0.3], [1, -0.8], rng.normal(size=(2, n_fixes)))
    x, y = np.cumsum(velocity * roams * seconds, axis=1) + rng.normal(0, 10, (2, n_fixes))
    return pd.DataFrame({"id": "a", "time": pd.to_datetime(np.cumsum(seconds), unit="s"), "x": x, "y": y})


def growth(n_fixes):
    fitted(long_track(1000), 2).decode()
    fixes = long_track(n_fixes)
    fitting, fit = cpu_seconds(lambda: fitted(fixes, 2), 1)
    decoding, _ = cpu_seconds(fit.decode, 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{n_fixes:,} fixes: fit {fitting:.1f} s, decode {decoding:.1f} s, peak memory {peak:.2f} GB")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--fixes", type=int)
    parser.add_argument("--residuals", action="store_true")
    options = parser.parse_args()
    with ms.workers(1), warnings.catch_warnings(action="ignore", category=ms.MovestateWarning):
        if options.fixes:
            growth(options.fixes)
        if options.files:
            print(HEADER)
        for path in options.files:
            against_animotum(path, options.residuals)


if __name__ == "__main__":
    main()
