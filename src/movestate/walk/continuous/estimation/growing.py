"""One more state, from splits of a smaller fit. A comparison meets a size too many, on which a whole search is slow."""

from dataclasses import replace

import numpy as np

from movestate.common.arrays import Floats
from movestate.common.jobs import run_jobs
from movestate.walk.continuous.estimation.fitting import Found
from movestate.walk.continuous.estimation.landscape import WalkLandscape
from movestate.walk.continuous.estimation.likelihood import Likelihood
from movestate.walk.continuous.estimation.structure import Structure

_SAMPLE = 5000
_ROUNDS = 30
# In log speed: how far the halves of a split state start from it, and how far below the next a still state starts.
_APART, _STILL = 0.6, 3.0


def grow(likelihood: Likelihood, smaller: Structure, theta: Floats, to_beat: float, rng: np.random.Generator) -> Found:
    """The splits climb on a sample, and the best goes on. It gets more rounds only if sound and above `to_beat`."""
    structure = replace(likelihood.structure, fresh_velocity=smaller.fresh_velocity, has_swerves=smaller.has_swerves)
    whole = WalkLandscape(replace(likelihood, structure=structure), rounds=_ROUNDS)
    sample = whole.sample(_SAMPLE, rng) if whole.n_rows > 2 * _SAMPLE else whole
    starts = [_split(structure, smaller, theta, state) for state in range(smaller.n_states)]
    ends = run_jobs(WalkLandscape.end_from, sample, starts, whole.description)
    best = max(ends, key=lambda end: (end.fault is None, end.value))
    if sample is not whole:
        best = whole.end_from(best.theta)
    if best.fault is None and not best.converged and best.value > to_beat:
        best = replace(whole, rounds=3 * _ROUNDS).end_from(best.theta)
    return Found(whole.likelihood, [best], best)


def _split(structure: Structure, smaller: Structure, theta: Floats, state: int) -> Floats:
    start, parent = np.zeros(structure.size), np.sort([*range(smaller.n_states), state])
    new, old = structure.split(start), smaller.split(theta)
    speeds = old.speed
    new.speed[:], new.persistence[:], new.errors[:] = speeds[parent], old.persistence[parent], old.errors
    new.success[:], new.swerves[:] = (each[parent] if len(each) else each for each in (old.success, old.swerves))
    new.speed[state : state + 2] += [-_APART, _APART]
    if state + 1 < smaller.n_states and speeds[state] < speeds[state + 1] - _STILL:
        new.speed[state + 1], new.persistence[state + 1] = speeds[state + 1] - _STILL / 2, old.persistence[state + 1]
    rates = np.zeros((smaller.n_states, smaller.n_states, old.rates.shape[1]))
    rates[smaller.moves] = old.rates
    rates[state, state, 0] = old.rates[smaller.moves[0] == state, 0].max()
    rates[:, state, 0] -= np.log(2)
    new.rates[:] = rates[parent[structure.moves[0]], parent[structure.moves[1]]]
    return np.clip(start, *structure.walls)
