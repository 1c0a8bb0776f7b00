"""Each fix against its forecast from the fixes before it, for residuals and for comparing models.

A Kalman filter keeps one Gaussian for each state, over p, the offset at the node before, and v, its change in the
step. The t errors are a fine mixture of normal ones. Whatever mixtures arise are merged by their moments, so the
filter is exact for one state and normal errors.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri, softmax

from movestate.common.arrays import Floats
from movestate.common.jobs import run_jobs
from movestate.kernels.compiling import kernel, part
from movestate.walk.switching.results.sample import Sample
from movestate.walk.switching.sampler.algebra import (
    Matrix,
    apply,
    determinant,
    dot,
    inverse,
    plus,
    scaled,
    stretched,
    symmetric_at,
    vector_at,
)
from movestate.walk.switching.sampler.integration import step_precision, whole_segment
from movestate.walk.switching.sampler.observation import MOST_CARRY_OVER, size_fixes
from movestate.walk.switching.sampler.problem import Problem, Workspace
from movestate.walk.switching.sampler.state_moves import switching_matrices
from movestate.walk.switching.sampler.sweep import error_sizes

_DRAWS = 100
_COMPONENTS = 24
_TAIL = 2e-16


class Forecasts(NamedTuple):
    """For each fix of the grid, and missing for a segment's first."""

    residuals: Floats  # [2, fixes] normal scores, east and north
    log_density: Floats  # of the density's mean over the parameters
    penalty: Floats  # the variance of its logarithm over them


def forecast(sample: Sample, purpose: str) -> Forecasts:
    shared = sample.fitted(purpose).problem, sample.weights
    drawn = np.array(run_jobs(forecast_under, shared, list(sample.values[sample.spread(_DRAWS)]), "Forecasting"))
    residuals = ndtri(np.clip(drawn[:, 1:].mean(axis=0), _TAIL, 1 - _TAIL))
    return Forecasts(residuals, logsumexp(drawn[:, 0], axis=0, b=1 / len(drawn)), drawn[:, 0].var(axis=0, ddof=1))


def forecast_under(shared: tuple[Problem, Floats], values: Floats) -> Floats:
    """[3, fixes]: the log density of each fix, and the chances of one further west, and further south."""
    problem, weights = shared
    found = np.full((3, len(weights)), np.nan)
    _filter(problem, values, weights, _normal_mixture(problem.fixes.df), Workspace.of(problem), found)
    return found


def _normal_mixture(df: float) -> Floats:
    """Factors on the variance, and their log chances: the trapezoid rule over the logarithm of the gamma weight."""
    if not math.isfinite(df):
        return np.array([[1.0], [0.0]])
    logs = math.log(1 + 6 / math.sqrt(df) + 14 / df) - 1.3 * math.sqrt(2 / (df + 2)) * np.arange(_COMPONENTS)
    return np.array([np.exp(-logs), np.log(softmax(df / 2 * (logs - np.exp(logs))))])


@kernel
def _filter(problem: Problem, values: Floats, weights: Floats, mixture: Floats, work: Workspace, found: Floats) -> None:
    nodes, fixes, n_states = problem.nodes, problem.fixes, problem.layout.n_states
    sizes = error_sizes(problem.layout, values)
    size_fixes(fixes, sizes, work)
    matrices = switching_matrices(problem.layout, problem.switching, values)
    # For each state, four rows of covariance and then the mean.
    now, before = np.zeros((n_states, 5, 4)), np.zeros((n_states, 5, 4))
    chances, scores, gains = np.empty(n_states), np.empty(n_states), np.empty((4, 2))
    for segment in range(len(nodes.bounds) - 1):
        whole = whole_segment(problem, values, segment)
        start, first, _, end, motion = whole
        opening = fixes.first_of_node[first]
        now.fill(0.0)
        chances.fill(1 / n_states)
        for state in range(n_states):
            error = scaled(1 / weights[opening], inverse(symmetric_at(work.precisions, opening, 0)))
            now[state, 0, 0], now[state, 0, 1], now[state, 1, 0], now[state, 1, 1] = error
            now[state, 4, 0], now[state, 4, 1] = work.targets[opening].real, work.targets[opening].imag
        for t in range(first, end + 1):
            now, before, chances, scores = before, now, scores, chances
            noise = inverse(step_precision(nodes, whole, t))
            for state in range(n_states):
                matrix = matrices[problem.switching.matrix_of_node[t]]
                chances[state] = _merge(before, scores, matrix, state, now[state])
                persistence = motion[state] if t > start + 1 else 0.0
                _advance(now[state], persistence, persistence * nodes.guide_step[t - 1] - nodes.guide_step[t], noise)
            for j in range(max(fixes.first_of_node[t], opening + 1), fixes.first_of_node[t + 1]):
                fix = work.targets[j], inverse(symmetric_at(work.precisions, j, 0)), fixes.share[j], nodes.east[t]
                west, south, highest, total = 0.0, 0.0, -np.inf, 0.0
                for state in range(n_states):
                    score, x, y = _update(now[state], fix, mixture, gains)
                    west, south = west + chances[state] * x, south + chances[state] * y
                    scores[state] = score + math.log(chances[state])
                    highest = max(highest, scores[state])
                for state in range(n_states):
                    total += math.exp(scores[state] - highest)
                for state in range(n_states):
                    chances[state] = max(math.exp(scores[state] - highest) / total, 1e-200)
                # The filter sees where a fix points, which moves further than the fix does.
                carry_over = min(sizes[fixes.size_of[j, 3]], MOST_CARRY_OVER)
                shrinkage = (1 - carry_over) * (1 - carry_over * fixes.roundness[j])
                found[0, j], found[1, j], found[2, j] = highest + math.log(total / shrinkage), west, south


@part
def _merge(beliefs: Floats, chances: Floats, matrix: Floats, state: int, merged: Floats) -> float:
    """What is believed given that `state` comes next. Returns the chance that it does."""
    merged.fill(0.0)
    total = 0.0
    for i in range(len(chances)):
        total += chances[i] * matrix[i, state]
    for i in range(len(chances)):
        for c in range(4):
            merged[4, c] += chances[i] * matrix[i, state] / total * beliefs[i, 4, c]
    for i in range(len(chances)):
        for r in range(4):
            for c in range(4):
                apart = (beliefs[i, 4, r] - merged[4, r]) * (beliefs[i, 4, c] - merged[4, c])
                merged[r, c] += chances[i] * matrix[i, state] / total * (beliefs[i, r, c] + apart)
    return total


@part
def _advance(belief: Floats, persistence: float, shift: complex, noise: Matrix) -> None:
    """p becomes p + v, and v becomes persistence × v + shift + noise."""
    for axis in range(2):
        for r in range(5):
            belief[r, axis] += belief[r, 2 + axis]
            belief[r, 2 + axis] *= persistence
        for c in range(4):
            belief[axis, c] += belief[2 + axis, c]
            belief[2 + axis, c] *= persistence
    belief[4, 2] += shift.real
    belief[4, 3] += shift.imag
    belief[2, 2] += noise[0]
    belief[2, 3] += noise[1]
    belief[3, 2] += noise[2]
    belief[3, 3] += noise[3]


@part
def _update(
    belief: Floats, fix: tuple[complex, Matrix, float, complex], mixture: Floats, gains: Floats
) -> tuple[float, float, float]:
    """Take in one fix. Returns its column of `forecast_under`, given this belief."""
    target, error, share, east = fix
    for r in range(4):
        gains[r, 0], gains[r, 1] = belief[r, 0] + share * belief[r, 2], belief[r, 1] + share * belief[r, 3]
    xy = gains[0, 1] + share * gains[2, 1]
    own = gains[0, 0] + share * gains[2, 0], xy, xy, gains[1, 1] + share * gains[3, 1]
    miss = target - vector_at(belief, 4, 0) - share * vector_at(belief, 4, 2)
    # The update needs the slope and curvature of the log density, which are sums over the components.
    highest, total, west, south = -np.inf, 0.0, 0.0, 0.0
    slope, curvature = 0j, (0.0, 0.0, 0.0, 0.0)
    for m in range(mixture.shape[1]):
        spread = plus(own, scaled(mixture[0, m], error))
        precision = inverse(spread)
        pull = apply(precision, miss)
        score = mixture[1, m] - 0.5 * (dot(miss, pull) + math.log(determinant(spread)))
        kept, highest = math.exp(min(highest - score, 0.0)), max(highest, score)
        weight = math.exp(score - highest)
        total, slope = kept * total + weight, kept * slope + weight * pull
        curvature = plus(scaled(kept, curvature), scaled(weight, plus(precision, _outer(-1.0, pull))))
        chance = math.exp(mixture[1, m])
        west, south = west + chance * _below(miss, spread, east), south + chance * _below(miss, spread, 1j * east)
    slope = stretched(1 / total, slope)
    curvature = plus(scaled(1 / total, curvature), _outer(1.0, slope))
    for r in range(4):
        belief[4, r] += dot(vector_at(gains, r, 0), slope)
        for c in range(r + 1):
            belief[r, c] -= dot(vector_at(gains, r, 0), apply(curvature, vector_at(gains, c, 0)))
            belief[c, r] = belief[r, c]
    return highest + math.log(total / (2 * math.pi)), west, south


@part
def _outer(factor: float, v: complex) -> Matrix:
    return scaled(factor, (v.real * v.real, v.real * v.imag, v.real * v.imag, v.imag * v.imag))


@part
def _below(miss: complex, spread: Matrix, direction: complex) -> float:
    return 0.5 * math.erfc(-dot(miss, direction) / math.sqrt(2 * dot(direction, apply(spread, direction))))
