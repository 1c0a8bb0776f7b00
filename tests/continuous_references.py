"""Answers for the continuous walk that share no code with it. Time is in hours, and positions are planar."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.linalg import expm, null_space
from scipy.special import logit, logsumexp

from movestate.walk.continuous.estimation.landscape import WalkLandscape
from movestate.walk.continuous.estimation.likelihood import Likelihood
from movestate.walk.continuous.fit import ContinuousFit
from movestate.walk.continuous.model import ContinuousWalk
from movestate.walk.continuous.solution import Applied, Outcome, Solution
from movestate.walk.continuous.specification import learn, record_for

START = pd.Timestamp("2024-01-01", tz="UTC")


@dataclass(frozen=True)
class Truth:
    sd: tuple = (0.05, 1.0)
    persistence: tuple = (0.5, 1.5)
    leaving: tuple = (1 / 12, 1 / 8)
    error: float = 0.05
    success: tuple | None = None
    fresh: bool = True
    swerves: tuple | None = None

    @property
    def generator(self):
        n = len(self.sd)
        return np.zeros((1, 1)) if n == 1 else np.array(self.leaving)[:, None] * (1 - n * np.eye(n)) / (n - 1)

    @property
    def shares(self):
        vector = null_space(self.generator.T)[:, 0]
        return vector / vector.sum()


def motion(sd, persistence, hours):
    """The transition and the noise of (position, velocity), from the textbook's formulas."""
    lost = -np.expm1(-hours / persistence)
    zz = sd**2 * persistence * (2 * hours - persistence * (2 * lost + lost**2))
    zv, vv = sd**2 * persistence * lost**2, sd**2 * lost * (2 - lost)
    transition = np.array([[1 + 0 * lost, persistence * lost], [0 * lost, 1 - lost]])
    return (np.moveaxis(each, (0, 1), (-2, -1)) for each in (transition, np.array([[zz, zv], [zv, vv]])))


def simulate(truth, hours, rng, name="a"):
    """Fixes at these hours, with `true_state`, and the share of the whole time that each state took."""
    n = len(truth.sd)
    state, now, spent, rows = rng.choice(n, p=truth.shares), hours[0], np.zeros(n), []
    point = np.array([[0, 0], truth.sd[state] * rng.normal(size=2)])
    for hour in hours:
        while now < hour:
            wait = rng.exponential(1 / truth.leaving[state]) if n > 1 else np.inf
            step = min(wait, hour - now)
            transition, noise = motion(truth.sd[state], truth.persistence[state], step)
            values, vectors = np.linalg.eigh(noise)
            point = transition @ point + vectors * np.sqrt(values.clip(0)) @ rng.normal(size=(2, 2))
            spent[state] += step
            now = hour if wait > step else now + step
            if wait == step:
                state = (state + rng.integers(1, n)) % n
                point[1] = truth.sd[state] * rng.normal(size=2) if truth.fresh else point[1]
        if truth.success is None or rng.random() < truth.success[state]:
            rows.append((hour, *(point[0] + truth.error * rng.normal(size=2)), state + 1, *point[0]))
    fixes = pd.DataFrame(rows, columns=["time", "x", "y", "true_state", "true_x", "true_y"])
    time = START + pd.to_timedelta(np.round(fixes["time"] * 3600), unit="s")
    return fixes.assign(id=name, time=time), spent / spent.sum()


def irregular_hours(n, rng):
    """Whole seconds apart, about an hour on average."""
    return np.cumsum(np.round(rng.gamma(2, 1800, n)) + 1) / 3600


def hours_of(times):
    return (pd.DatetimeIndex(times) - START).total_seconds().to_numpy() / 3600


def walk_at(truth, fixes, **errors):
    """A result whose parameters are the truth's. Its errors are normal unless `errors` gives a tail."""
    tails = any("tail" in name for name in errors)
    model = ContinuousWalk(len(truth.sd), heavy_tails=tails, missed_fixes=truth.success is not None)
    record = record_for(model, fixes)
    vars(record)["require_movement"] = lambda n_parameters: None
    structure, nodes = learn(model, record)
    structure = replace(structure, fresh_velocity=truth.fresh, has_swerves=truth.swerves is not None)
    parts = structure.split(theta := np.zeros(structure.size))
    parts.speed[:], parts.persistence[:] = np.log(truth.sd) - np.log(3600), np.log(truth.persistence) + np.log(3600)
    parts.rates[:, 0] = np.log(truth.generator[structure.moves] / 3600)
    parts.success[:], parts.swerves[:] = logit(truth.success or []), np.log(truth.swerves or []) - np.log(3600)
    sizes = {"error_scale": truth.error} | errors
    parts.errors[:] = [(logit if "tail" in n or n == "carry_over" else np.log)(sizes[n]) for n in structure.error_names]
    likelihood = Likelihood(structure, nodes, record.errors)
    outcome = Outcome(likelihood.values(theta[None])[0], likelihood.n_observations, True, 0, pd.DataFrame(), None)
    solution = Solution(structure, theta, outcome, WalkLandscape(likelihood))
    return ContinuousFit(model, solution, Applied(solution, record, nodes))


def position_covariance(sd, persistence, hours):
    """Along one axis, of a one-state walk that starts at 0."""
    t = (hours - hours.min()) / persistence
    a, b = t[:, None], t[None]
    return (sd * persistence) ** 2 * (2 * np.minimum(a, b) - 1 + np.exp(-a) + np.exp(-b) - np.exp(-np.abs(a - b)))


def _observe(mean, covariance, point, variance):
    """A Kalman update of means [..., 2, axes] and covariances [..., 2, 2], and the fix's log density."""
    total, surprise = covariance[..., 0, 0] + variance, point - mean[..., 0, :]
    gain = covariance[..., 0] / total[..., None]
    density = -np.log(2 * np.pi * total) - (surprise**2).sum(axis=-1) / total / 2
    covariance = covariance - gain[..., None] * covariance[..., None, 0, :]
    return mean + gain[..., None] * surprise[..., None, :], covariance, density


def _start(truth, states, point):
    mean, covariance = np.zeros((2, len(states), 2, 2))
    mean[:, 0], covariance[:, 0, 0], covariance[:, 1, 1] = point, truth.error**2, np.take(truth.sd, states) ** 2
    return mean, covariance


def _advance(truth, states, hours, mean, covariance):
    transition, noise = motion(np.take(truth.sd, states), np.take(truth.persistence, states), hours)
    return transition @ mean, transition @ covariance @ transition.swapaxes(1, 2) + noise


def _refresh(truth, rows, states, mean, covariance):
    mean[rows, 1] = covariance[rows, 0, 1] = covariance[rows, 1, 0] = 0
    covariance[rows, 1, 1] = np.take(truth.sd, states[rows]) ** 2


def enumerate_paths(truth, fixes, hours):
    """The log-likelihood, and the chances [hours, states], over every path that switches midway between hours."""
    n, points = len(truth.sd), dict(zip(hours_of(fixes["time"]), fixes[["x", "y"]].to_numpy(), strict=True))
    # A code of n or more is a swerve within its state.
    codes = np.array(list(product(range(n), *[range(n * (2 if truth.swerves else 1))] * (len(hours) - 1))))
    paths, swerved = codes % n, codes >= n
    weights = np.log(truth.shares[paths[:, 0]])
    mean, covariance = _start(truth, paths[:, 0], points[hours[0]])
    for k, step in enumerate(np.diff(hours), 1):
        before, after = paths[:, k - 1], paths[:, k]
        steady = np.where(before == after, np.exp(-step * np.take(truth.swerves or [0] * n, after)), 1)
        with np.errstate(divide="ignore"):
            weights += np.log(expm(truth.generator * step)[before, after] * np.where(swerved[:, k], 1 - steady, steady))
        mean, covariance = _advance(truth, before, step / 2, mean, covariance)
        _refresh(truth, swerved[:, k] | ((before != after) & truth.fresh), after, mean, covariance)
        mean, covariance = _advance(truth, after, step / 2, mean, covariance)
        if hours[k] in points:
            mean, covariance, density = _observe(mean, covariance, points[hours[k]], truth.error**2)
            weights += density
    total = logsumexp(weights)
    return total, np.einsum("p,ptk->tk", np.exp(weights - total), np.eye(n)[paths])


def particle_filter(truth, fixes, n_particles, rng):
    """The log-likelihood with switches at any moment. Each particle is a path of states with its Kalman filter."""
    n, points, total = len(truth.sd), fixes[["x", "y"]].to_numpy(), 0.0
    states = rng.choice(n, n_particles, p=truth.shares)
    mean, covariance = _start(truth, states, points[0])
    for gap, point in zip(np.diff(hours_of(fixes["time"])), points[1:], strict=True):
        left, rows = np.full(n_particles, gap), np.arange(n_particles)
        while len(rows):
            step = np.minimum(left[rows], rng.exponential(1 / np.take(truth.leaving, states[rows])))
            mean[rows], covariance[rows] = _advance(truth, states[rows], step, mean[rows], covariance[rows])
            left[rows] -= step
            rows = rows[left[rows] > 0]
            states[rows] = (states[rows] + rng.integers(1, n, len(rows))) % n
            _refresh(truth, rows if truth.fresh else rows[:0], states, mean, covariance)
        mean, covariance, density = _observe(mean, covariance, point, truth.error**2)
        total += logsumexp(density) - np.log(n_particles)
        cumulative = np.cumsum(np.exp(density - logsumexp(density)))
        kept = np.searchsorted(cumulative[:-1], (np.arange(n_particles) + rng.random()) / n_particles)
        states, mean, covariance = states[kept], mean[kept], covariance[kept]
    return total
