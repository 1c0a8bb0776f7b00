"""What every benchmark shares: simulated data, a stopwatch, and the rows of the table."""

import time
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

HEADER = "| Work | Peer | Peer (s) | movestate (s) | Ratio | Agreement |\n|---|---|--:|--:|--:|---|"


class Skipped(Exception):
    """A peer that is not installed."""


class Timed(NamedTuple):
    seconds: float
    result: object


def timed(work, repeats=5):
    """The median wall time, after a call that loads and compiles what the work needs."""
    result, seconds = work(), []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return Timed(float(np.median(seconds)), result)


def report(work, peer, theirs, ours, agreement):
    ratio = f"{theirs / ours:,.{1 if theirs < 100 * ours else 0}f}"
    print(f"| {work} | {peer} | {theirs:.3g} | {ours:.3g} | {ratio} | {agreement} |", flush=True)


def likelihood_gap(ours, theirs, allowed=0.05):
    """Ours may be higher, as peers stop a little short. A wide gap either way is called out."""
    gap = ours - theirs
    return f"log-likelihood {gap:+.3f}" + ("" if abs(gap) < allowed else " (differs)")


def sticky_matrix(n_states, stay):
    return stay * np.eye(n_states) + (1 - stay) / (n_states - 1) * (1 - np.eye(n_states))


def markov_path(n_states, n_rows, rng, shift=0.0):
    """A chain that stays with probability 0.9, with `shift` added to every logit of leaving, row by row."""
    leaves = rng.random(n_rows) < softmax(np.broadcast_arrays(np.log(1 / 9) + shift, 0.0), axis=0)[0]
    return np.cumsum(leaves * rng.integers(1, n_states, n_rows)) % n_states


def movement(n_rows, rng, n_states=3, shift=0.0):
    path = markov_path(n_states, n_rows, rng, shift)
    mean, sd = np.array([0.1, 0.6, 2.5])[path], np.array([0.09, 0.4, 1.3])[path]
    angle = rng.vonmises(np.array([2.0, 0.2, 0.0])[path], np.array([0.5, 1.0, 4.0])[path])
    return pd.DataFrame({"step": rng.gamma((mean / sd) ** 2, sd**2 / mean), "angle": angle})
