"""Effective draws per CPU second of the switching walk, in movestate and in Stan, on one planar track.

    python benchmarks/walk.py FILE [--interval 1h] [--states 2]

FILE has the columns time, x, y, x_scale and y_scale. CmdStan is found through $CMDSTAN, or as `cmdstan` beside a
program on the PATH, where conda puts it. Both samplers run four chains on one core and are charged for warm-up;
neither is charged for compiling. The figure is the lowest bulk effective sample size over the persistences, noises,
chances of staying and all positions, computed by ArviZ in the same way for both.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import movestate as ms

CHAINS = 4
NOISE_PRIOR = 5.0


def run_movestate(fixes, model, draws):
    """CPU seconds of the whole fit, its checks of convergence included, and draws[chains, draws] by name."""
    with ms.workers(1):
        model.fit(fixes.head(50), seed=0)
        start = time.process_time()
        posterior = model.fit(fixes, seed=1, chains=CHAINS, draws=draws)
        seconds = time.process_time() - start
    data = posterior.to_arviz(path_draws=draws)
    found = {name: data["posterior"][name].to_numpy() for name in ("persistence", "noise_x", "noise_y", "stay")}
    return seconds, found | {axis: data["paths"][axis].to_numpy() for axis in "xy"}


def run_stan(cmdstan, fixes, model, draws, folder):
    program = folder / "walk"
    shutil.copy(Path(__file__).with_suffix(".stan"), folder)
    subprocess.run(["make", "STANCFLAGS=--O1", program], cwd=cmdstan, check=True, stdout=subprocess.DEVNULL)
    clock = ((fixes["time"] - fixes["time"].min()) / pd.Timedelta(model.interval)).to_numpy()
    node = np.maximum(np.ceil(clock), 1).astype(int)
    data = {
        "n_states": model.n_states,
        "n_nodes": int(node.max()) + 1,
        "n_fixes": len(fixes),
        "node": (node + 1).tolist(),
        "share": (clock - node + 1).tolist(),
        "fix": fixes[["x", "y"]].to_numpy().tolist(),
        "scale": fixes[["x_scale", "y_scale"]].to_numpy().tolist(),
        "df": model.df,
        "noise_prior": model.noise_prior,
    }
    # Stan too starts from a path through the fixes.
    path = np.column_stack([np.interp(np.arange(data["n_nodes"]), clock, fixes[axis]) for axis in "xy"])
    (folder / "data.json").write_text(json.dumps(data))
    (folder / "init.json").write_text(json.dumps({"position": path.tolist()}))

    start = _children_seconds()
    for chain in range(CHAINS):
        options = f"sample num_samples={draws} id={chain + 1} random seed=1 data file=data.json init=init.json"
        command = [program, *options.split(), "output", f"file={chain}.csv"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    seconds = _children_seconds() - start

    tables = [pd.read_csv(folder / f"{chain}.csv", comment="#") for chain in range(CHAINS)]
    patterns = {
        "persistence": r"^persistence",
        "noise_x": r"^noise\.1",
        "noise_y": r"^noise\.2",
        "stay": r"^transition\.(\d)\.\1",
        "x": r"^position.*\.1$",
        "y": r"^position.*\.2$",
    }
    return seconds, {name: np.stack([t.filter(regex=p) for t in tables]) for name, p in patterns.items()}


def find_cmdstan():
    beside = [Path(folder) / "cmdstan" for folder in os.get_exec_path()]
    candidates = [Path(os.environ["CMDSTAN"])] if "CMDSTAN" in os.environ else beside
    return next((folder for folder in candidates if (folder / "makefile").exists()), None)


def report(name, seconds, draws):
    series = _series(draws)
    ess = array_stats.ess(series, method="bulk").min()
    print(
        f"{name:10} {seconds:6.1f} CPU s   highest R-hat {array_stats.rhat(series).max():.3f}   "
        f"lowest ESS {ess:6.0f}   per second {ess / seconds:7.1f}"
    )
    return ess / seconds


def disagreement(ours, theirs):
    """The largest difference between posterior means, in Monte Carlo standard errors."""
    a, b = _series(ours), _series(theirs)
    error = np.hypot(array_stats.mcse(a, method="mean"), array_stats.mcse(b, method="mean"))
    return np.max(np.abs(a.mean(axis=(1, 2)) - b.mean(axis=(1, 2))) / error), len(a)


def _series(draws):
    return np.concatenate([d.reshape(*d.shape[:2], -1) for d in draws.values()], axis=2).transpose(2, 0, 1)


def _children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--interval", default="1h")
    parser.add_argument("--states", type=int, default=2, choices=range(2, 7))
    parser.add_argument("--draws", type=int, default=2000, help="of each chain, after warm-up")
    options = parser.parse_args()
    fixes = pd.read_csv(options.file, parse_dates=["time"]).sort_values("time")
    model = ms.SwitchingWalk(options.states, options.interval, noise_prior=NOISE_PRIOR)

    seconds, ours = run_movestate(fixes, model, options.draws)
    our_rate = report("movestate", seconds, ours)
    cmdstan = find_cmdstan()
    if cmdstan is None:
        print("Stan was skipped: CmdStan is not installed, or $CMDSTAN does not name its folder.")
        return
    with tempfile.TemporaryDirectory() as folder:
        seconds, theirs = run_stan(cmdstan, fixes, model, options.draws, Path(folder))
    print(f"movestate is {our_rate / report('Stan', seconds, theirs):.1f} times as fast.")
    print(
        "The means differ by at most {:.1f} Monte Carlo errors over {} quantities.".format(*disagreement(ours, theirs))
    )


if __name__ == "__main__":
    main()
