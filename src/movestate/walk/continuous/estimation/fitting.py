"""From a record to the best sound optimum, with no starting values."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from movestate.common.arrays import Floats
from movestate.common.errors import ModelError
from movestate.formula import Design
from movestate.inference.search import Optimum, best_sound, search
from movestate.walk.continuous.data.nodes import Nodes
from movestate.walk.continuous.data.record import Record
from movestate.walk.continuous.estimation.landscape import WalkLandscape
from movestate.walk.continuous.estimation.likelihood import Likelihood
from movestate.walk.continuous.estimation.soundness import stays
from movestate.walk.continuous.estimation.structure import Structure

_PILOT_NODES = 10_000
_ROUNDS = 3
# Differences in log-likelihood.
_SAME, _OUT, _FAR = 0.25, 4.0, 10.0


def likelihood_of(structure: Structure, record: Record, nodes: Nodes) -> Likelihood:
    """Of the segments in which the position changes."""
    if not record.moving.all():
        nodes = nodes.taking(np.flatnonzero(record.moving[np.cumsum(nodes.course.elapsed < 0) - 1]))
    return Likelihood(structure, nodes, record.errors)


class Found(NamedTuple):
    likelihood: Likelihood
    optima: list[Optimum]
    best: Optimum
    """A sound one, if there is any."""
    rival: "Found | None" = None
    """The best with the other kind of velocity at a switch, if the fixes hardly tell the two apart."""

    @property
    def is_good(self) -> bool:
        return self.best.fault is None and self.best.converged

    @property
    def is_patched(self) -> bool:
        """Whether the fixes would far rather have states that are no behaviours."""
        return any(each.fault and each.value > self.best.value + _FAR for each in self.optima)


def find_optima(
    likelihood: Likelihood, record: Record, n_starts: int | None, rng: np.random.Generator, *, may_carry: bool
) -> Found:
    """The best walk of the plain kind or, where the fixes call for it, of one of two others.

    If states are spent on sharp turns, it has swerves as well. If animals coast into a new state, velocity carries on.
    """
    structure = likelihood.structure
    if structure.n_states == 1:
        return _search(
            likelihood, partial(_scattered, structure, _first_guess(structure, record), rng), rng, n_starts or 1, 1
        )
    # The search screens starts on samples of a long track only if there are more of them than it has finalists.
    is_long = len(likelihood.nodes.clock) > 2 * _PILOT_NODES
    pilot, count = _pilot(structure, record, rng), n_starts or (2 + is_long) * structure.n_states
    found = _search(likelihood, partial(_spread_out, structure, *pilot, rng), rng, count, 1 if n_starts else _ROUNDS)
    if found.is_good and not found.is_patched:
        return _carried(found, rng) if may_carry else found
    swerving = replace(structure, has_swerves=True)
    other = _search(replace(likelihood, structure=swerving), partial(_spread_out, swerving, *pilot, rng), rng, count, 1)
    return other if other.is_good and (not found.is_good or other.best.value > found.best.value + _FAR) else found


def _search(
    likelihood: Likelihood, starts: Callable[[int], Floats], rng: np.random.Generator, count: int, rounds: int
) -> Found:
    optima = search(WalkLandscape(likelihood), starts, rng, count, rounds, same=_SAME)
    finite = [each for each in optima if np.isfinite(each.value)]
    if not finite:
        raise ModelError("The walk's likelihood is not finite at any start. Look for wild positions or stated errors.")
    # An end that stalled just short of the top is still better than one that converged far below it.
    top = max((each.value for each in finite if each.fault is None), default=-np.inf)
    best = best_sound([each for each in finite if each.value > top - _FAR])
    return Found(likelihood, optima, best or max(finite, key=lambda each: each.value))


def _carried(found: Found, rng: np.random.Generator) -> Found:
    """The better of an optimum and its like with velocity that carries on through a switch."""
    fresh, structure = WalkLandscape(found.likelihood), replace(found.likelihood.structure, fresh_velocity=False)
    theta = found.best.theta
    sizes = [_PILOT_NODES] * (fresh.n_rows > 2 * _PILOT_NODES)
    for landscape in [*(fresh.sample(size, rng) for size in sizes), fresh]:
        carried = WalkLandscape(replace(landscape.likelihood, structure=structure))
        to_match = found.best if landscape is fresh else landscape.end_from(found.best.theta)
        end = replace(carried.end_from(theta), starts=found.best.starts)
        theta = end.theta
        # A state that is left before it has forgotten its first velocity does not move at its own speed.
        coasts = (
            np.exp(structure.split(theta).persistence) > stays(structure, theta, carried.likelihood.nodes.course)[1]
        )
        if end.fault or not end.converged or coasts.any() or end.value < to_match.value - _OUT:
            return found
    others = [each for each in found.optima if each is not found.best]
    optima = sorted([end, *others], key=lambda each: -np.nan_to_num(each.value, nan=-np.inf))
    worse, better = sorted([found, Found(carried.likelihood, optima, end)], key=lambda each: each.best.value)
    return better._replace(rival=worse if worse.best.value > better.best.value - _OUT else None)


def _pilot(structure: Structure, record: Record, rng: np.random.Generator) -> tuple[Structure, Floats]:
    """A walk with one state, which shows the size of the errors and the scale of the movement."""
    plain = replace(structure, n_states=1, has_swerves=False, design=Design.learn("~ 1", record.labels))
    landscape = WalkLandscape(likelihood_of(plain, record, Nodes.of(record, 1)))
    if landscape.n_rows > 2 * _PILOT_NODES:
        landscape = landscape.sample(_PILOT_NODES, rng)
    return plain, landscape.maximise(_first_guess(plain, record)[None]).theta[0]


def _first_guess(structure: Structure, record: Record) -> Floats:
    theta = np.zeros(structure.size)
    parts, timed = structure.split(theta), record.gaps > 0
    steps = np.abs(record.guide.step[timed]) / np.maximum(record.gaps[timed], structure.interval)
    parts.speed[:] = np.log(np.quantile(steps, 0.75) + 0.1 * structure.step / structure.interval)
    parts.persistence[:] = np.log(2 * structure.interval)
    parts.success[:] = logit((record.hit.sum() + 1) / (record.hit.sum() + len(record.missed) + 2))
    guesses = {
        "error_scale": np.log(np.quantile(record.lengths[record.lengths > 0], 0.2) / 2),
        "argos_power": np.log(0.6),
        "major_factor": np.log(0.4),
        "minor_factor": np.log(0.6),
        "class_factor": np.log(0.6),
        "carry_over": 1,
        "drift_scale": np.log(0.5),
        "drift_time": np.log(4 * 3600),
        "tail": -3,
        "argos_tail": -1.5,
    }
    parts.errors[:] = [guesses.get(name, 0) for name in structure.error_names]
    return np.clip(theta, *structure.walls)


def _scattered(structure: Structure, centre: Floats, rng: np.random.Generator, count: int) -> Floats:
    noise = rng.normal(0, 0.7, (count, structure.size))
    noise[0] = 0
    return np.clip(centre + noise, *structure.walls)


def _spread_out(structure: Structure, plain: Structure, pilot: Floats, rng: np.random.Generator, count: int) -> Floats:
    """Speeds from far below the pilot's to a little above it, with stays of a few to many fixes."""
    theta, n_states = np.zeros((count, structure.size)), structure.n_states
    # A parameter that the pilot left at a wall would have no slope to bring it back.
    lower, upper = plain.walls
    parts, known = structure.split(theta), plain.split(np.clip(pilot, lower + (upper - lower) / 4, upper))
    reach = 1 + 3 * (rng.permutation(count) + rng.random(count))[:, None] / count
    ladder = np.linspace(-1, 0, n_states) + rng.normal(0, 0.2 / n_states, parts.speed.shape)
    parts.speed[:] = known.speed + 0.3 + reach * ladder
    parts.persistence[:] = known.persistence + rng.normal(0, 0.7, parts.speed.shape)
    stays = structure.interval * np.exp(rng.uniform(np.log(5), np.log(50), (count, 1)))
    parts.rates[..., 0] = -np.log(stays * (n_states - 1)) + rng.normal(0, 0.3, parts.rates.shape[:2])
    parts.success[:], parts.swerves[:] = known.success, -np.log(30 * structure.interval)
    parts.errors[:] = known.errors + rng.normal(0, 0.3, parts.errors.shape)
    return np.clip(theta, *structure.walls)
