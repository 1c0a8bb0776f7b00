"""From a record to the best sound optimum, with no starting values."""

from dataclasses import replace
from functools import partial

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
from movestate.walk.continuous.estimation.structure import Structure

_PILOT_NODES = 10_000
_ROUNDS = 2
_SAME = 0.25


def likelihood_of(structure: Structure, record: Record, nodes: Nodes) -> Likelihood:
    """Of the segments in which the position changes."""
    if not record.moving.all():
        nodes = nodes.taking(np.flatnonzero(record.moving[np.cumsum(nodes.course.elapsed < 0) - 1]))
    return Likelihood(structure, nodes, record.errors)


def find_optima(
    likelihood: Likelihood, record: Record, n_starts: int | None, rng: np.random.Generator
) -> tuple[list[Optimum], Optimum]:
    """All the ends of the search, and the best: a sound one if there is any."""
    structure, landscape = likelihood.structure, WalkLandscape(likelihood)
    if structure.n_states == 1:
        centre = _first_guess(structure, record)
        starts = partial(_scattered, structure, centre, rng)
        optima = search(landscape, starts, rng, n_starts or 2, 1, same=_SAME)
    else:
        starts = partial(_spread_out, structure, *_pilot(structure, record, rng), rng)
        optima = search(
            landscape, starts, rng, n_starts or 3 * structure.n_states, 1 if n_starts else _ROUNDS, same=_SAME
        )
    finite = [each for each in optima if np.isfinite(each.value)]
    if not finite:
        raise ModelError("The walk's likelihood is not finite at any start. Look for wild positions or stated errors.")
    return optima, best_sound(optima) or max(finite, key=lambda each: (each.converged, each.value))


def _pilot(structure: Structure, record: Record, rng: np.random.Generator) -> tuple[Structure, Floats]:
    """A walk with one state, which shows the size of the errors and the scale of the movement."""
    plain = replace(structure, n_states=1, design=Design.learn("~ 1", record.labels))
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
    parts.success[:] = known.success
    parts.errors[:] = known.errors + rng.normal(0, 0.3, parts.errors.shape)
    return np.clip(theta, *structure.walls)
