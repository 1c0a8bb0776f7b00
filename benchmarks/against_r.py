"""Movement models beside LaMa, moveHMM and hmmTMB, and state intervals beside TMB. The R side is in peers/."""

import json
import shutil
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import Skipped, likelihood_gap, markov_path, movement, report, sticky_matrix, timed

import movestate as ms

SCRIPTS = {"LaMa": "lama.R", "moveHMM": "movehmm.R", "hmmTMB": "hmmtmb.R", "TMB": "tmb_intervals.R"}
MOVEMENT = {"step": ms.Gamma(), "angle": ms.VonMises()}


def run_r(peer, table, start, script=None):
    check = ["Rscript", "-e", f"quit(status = !nzchar(system.file(package = '{peer}')))"]
    if not shutil.which("Rscript") or subprocess.run(check, check=False).returncode:
        raise Skipped(peer)
    with TemporaryDirectory() as folder:
        data, settings = Path(folder, "data.csv"), Path(folder, "start.json")
        table.to_csv(data, index=False)
        settings.write_text(json.dumps(start, default=np.ndarray.tolist))
        command = ["Rscript", Path(__file__).parent / "peers" / (script or SCRIPTS[peer]), data, settings]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])


def movement_start(n_states):
    start = {
        "step_mean": [0.15, 0.8, 2.0],
        "step_sd": [0.15, 0.6, 1.5],
        "angle_mean": [1.5, 0.0, 0.0],
        "angle_concentration": [1.0, 1.5, 3.0],
    }
    return {name: values[:n_states] for name, values in start.items()} | {
        "transition_matrix": sticky_matrix(n_states, 0.8)
    }


def fit_with_errors(model, table, start=None):
    """From the peers' start or, without one, by the whole default search."""
    init = start and {"transition_matrix": start["transition_matrix"]} | {
        stream: {name: start[f"{stream}_{name}"] for name in family.links} for stream, family in model.streams.items()
    }
    fit = model.fit(table, init=init)
    fit.parameters()
    return fit


def one_start(peer, n_rows, covariate, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n_rows)
    table = movement(n_rows, rng, shift=0.5 * x * covariate).assign(id=1, covariate=x)
    start = movement_start(3) | {"covariate": covariate}
    theirs = run_r(peer, table, start)
    model = ms.HMM(MOVEMENT, 3, transitions="~ covariate" if covariate else "~ 1")
    work = f"3 states, {n_rows:,} rows{', a covariate' if covariate else ''}"
    ours = timed(lambda: fit_with_errors(model, table, start))
    # With a covariate moveHMM has no stationary start, and estimates one.
    gap = likelihood_gap(
        ours.result.log_likelihood, theirs["log_likelihood"], 3 if peer == "moveHMM" and covariate else 0.05
    )
    report(f"One start: {work}", peer, theirs["seconds"], ours.seconds, gap)
    if n_rows >= 100_000 and not covariate:
        ours = timed(lambda: fit_with_errors(model, table), 3)
        gap = likelihood_gap(ours.result.log_likelihood, theirs["log_likelihood"])
        report(f"Our whole search, their one start: {work}", peer, theirs["seconds"], ours.seconds, gap)


def other_process(process, seed, n_rows=10_000):
    rng = np.random.default_rng(seed)
    start = {name: movement_start(2)[name] for name in ("step_mean", "step_sd", "transition_matrix")}
    if process == "stays":
        states = np.arange(n_rows) % 2
        path = np.repeat(states, 1 + rng.negative_binomial(4, 4 / (4 + np.array([5, 9])[states])))[:n_rows]
        table, model = pd.DataFrame(), ms.HMM({"step": ms.Gamma()}, dwell=ms.NegativeBinomial())
    else:
        times = rng.exponential(size=n_rows).cumsum()
        path = np.searchsorted(rng.exponential(8, n_rows).cumsum(), times) % 2
        table, model = pd.DataFrame({"time": times}), ms.HMM({"step": ms.Gamma()}, time="continuous")
    table["step"] = rng.gamma(2, np.array([0.05, 0.4])[path])
    ours = timed(lambda: fit_with_errors(model, table, start))
    # LaMa's chances for the oldest stays lose their digits, so it follows them only as far as any are seen.
    ages = int(np.diff(np.flatnonzero(np.diff(path))).max() + 5)
    theirs = run_r("LaMa", table, start | {"process": process, "n_ages": ages}, "lama_processes.R")
    gap = likelihood_gap(ours.result.log_likelihood, theirs["log_likelihood"], 0.01)
    work = {"stays": "negative binomial stays", "continuous": "continuous time"}[process]
    report(f"One start: {work}, 2 states, {n_rows:,} rows", "LaMa", theirs["seconds"], ours.seconds, gap)


def state_intervals(seed):
    rng = np.random.default_rng(seed)
    rates, matrix = (1 + 1.25 * np.arange(5)) ** 2, sticky_matrix(5, 0.8)
    table = pd.DataFrame({"count": rng.poisson(rates[markov_path(5, 2000, rng)])})
    theirs = run_r("TMB", table, {"rate": rates, "transition_matrix": matrix})
    fit = ms.HMM({"count": ms.Poisson()}, 5).fit(table, init={"count": {"rate": rates}, "transition_matrix": matrix})

    def decode():
        # Like sdreport, each call pays for its own Hessian.
        vars(fit.solution).pop("curvature", None)
        return fit.decode(level=0.95)

    ours = timed(decode)
    gap = f"standard errors {np.abs(ours.result['p1_se'] - theirs['p1_se']).max():.0e}"
    report("Intervals on every state probability: 5 states, 2,000 rows", "TMB", theirs["seconds"], ours.seconds, gap)


def penalised(structure, seed):
    rng = np.random.default_rng(seed)
    if structure == "smooth":
        x = rng.random(1200)
        table = movement(1200, rng, 2, np.sin(2 * np.pi * x)).assign(id=1, covariate=x)
        model, work = ms.HMM({"step": ms.Gamma()}, transitions="~ s(covariate, k=8)"), "a smooth, 1,200 rows"
    else:
        table = movement(20_000, rng, 2, rng.normal(0, 0.5, 20).repeat(1000)).assign(id=np.arange(20).repeat(1000))
        model, work = ms.HMM(MOVEMENT, transitions="~ (1 | id)"), "random effects, 20 animals of 1,000 rows"
    theirs = run_r("hmmTMB", table, movement_start(2) | {"structure": structure})
    ours = timed(lambda: fit_with_errors(model, table), 3)
    sds = ours.result.parameters().query("parameter.str.contains('sd of')")["estimate"].to_numpy()
    gap = f"sd {np.abs(sds - theirs['random_effect_sd']).max():.3f}" if len(sds) else "bases differ"
    report(f"Our whole search, their one start: {work}", "hmmTMB", theirs["seconds"], ours.seconds, gap)


def number_of_states(path):
    if path is None:
        raise Skipped("moveHMM on two_state_track.csv (give --data)")
    table = pd.read_csv(path / "two_state_track.csv")[["step", "angle"]]
    seconds = 0
    for n_states in (2, 3, 4):
        means = table["step"].quantile((np.arange(n_states) + 0.5) / n_states).to_numpy()
        start = {"step_mean": means, "step_sd": means, "angle_mean": None, "angle_concentration": np.ones(n_states)}
        seconds += run_r("moveHMM", table, start | {"transition_matrix": sticky_matrix(n_states, 0.8)})["seconds"]
    model = ms.HMM({"step": ms.Gamma(), "angle": ms.VonMises(mean=0)})
    ours = timed(lambda: ms.compare_states(model, table), 3)
    work = "Our whole comparison of 1 to 4 states, their one start at each of 2 to 4: 500 rows"
    report(work, "moveHMM", seconds, ours.seconds, f"{ours.result.recommended} states recommended")


def comparisons(options):
    for covariate in (False, True):
        for peer in ("LaMa", "hmmTMB", "moveHMM"):
            yield partial(one_start, peer, 10_000, covariate, options.seed)
        for peer in ("LaMa", "hmmTMB", "moveHMM") if options.all_peers else ("LaMa",):
            yield partial(one_start, peer, 100_000, covariate, options.seed)
    yield from (partial(other_process, process, options.seed) for process in ("stays", "continuous"))
    yield partial(number_of_states, options.data)
    yield partial(state_intervals, options.seed)
    yield from (partial(penalised, structure, options.seed) for structure in ("smooth", "random"))
