"""New tracks from the fitted walk, in continuous time and so with none of the filter's approximations."""

from itertools import pairwise

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Complexes, Floats, Integers
from movestate.geo.surfaces import Plane
from movestate.walk.continuous.data.schedule import TICKS
from movestate.walk.continuous.estimation.structure import stationary
from movestate.walk.continuous.kernels import arrays
from movestate.walk.continuous.kernels.filtering import spread_odds, variances
from movestate.walk.continuous.kernels.motion import glide
from movestate.walk.continuous.kernels.simulating import follow, recur
from movestate.walk.continuous.solution import Applied

# Points that are placed on the globe from one chart.
_CHART = 64


def simulate_table(applied: Applied, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each fix that was taken or missed. One that was due arrives by the chance of its state."""
    record, structure = applied.record, applied.solution.structure
    clock = np.concatenate([record.clock, record.missed])
    order = np.argsort(clock, kind="stable")
    clock, is_fix = clock[order], order < len(record.clock)
    fix = np.where(is_fix, order, record.last_fix(clock))
    opens = is_fix & record.opens[fix]
    values = structure.values(applied.solution.theta[None], record.errors)
    states, plane = _walk(applied, values.states[..., 0], clock, opens, rng)
    truth, east = _rolled_out(record.guide.surface, plane, opens, record.points[record.opens])
    errors = _errors(applied, values.drift[:, 0], fix, clock, opens, plane, east, rng)
    due = ~is_fix | record.hit[fix]
    arrives = ~due | (np.log(rng.random(len(clock))) < values.states[states, arrays.LOG_HIT, 0])
    table = record.fixes.iloc[fix].reset_index(drop=True)
    described = ["x_scale", "y_scale", "xy_correlation", "error_model", "argos_class", "dop", *structure.typical]
    table = table[[name for name in table if name in described and name != "id"]]
    surface = record.guide.surface
    true = {f"true_{name}": axis for name, axis in surface.coordinates(truth).items()}
    drawn = record.keys(clock)[["id", "time"]].assign(**surface.coordinates(surface.place(truth, errors / east)))
    table = table.drop(columns=drawn.columns, errors="ignore")
    return pd.concat([drawn.assign(state=states + 1, **true), table], axis=1)[arrives].reset_index(drop=True)


def _normals(n: int, rng: np.random.Generator) -> Complexes:
    return rng.standard_normal(2 * n).view(complex)


def _switches(applied: Applied, swerves: Floats, rng: np.random.Generator) -> tuple[Integers, Integers, Booleans]:
    """Moments on the clock, the state from each on, and whether the velocity starts afresh there.

    They are thinned from a faster Poisson process.
    """
    structure, nodes = applied.solution.structure, applied.nodes
    course, identity = nodes.course, np.eye(structure.n_states)
    generators = structure.generators(applied.solution.theta, course.design)
    pace = np.abs(generators).max(axis=(1, 2)) + swerves.max() + 1e-300
    opens = course.elapsed < 0
    node = np.repeat(np.arange(len(opens)), opens + rng.poisson(pace[course.design_row] * course.elapsed.clip(0)))
    moments = np.sort(
        nodes.clock[node] - (rng.random(len(node)) * course.elapsed[node].clip(0) * TICKS).astype(np.int64)
    )
    row = course.design_row[node]
    chances = np.where(
        opens[node, None, None],
        stationary(generators[row])[:, None],
        identity + generators[row] / pace[row, None, None],
    )
    successors = (chances.cumsum(axis=2)[..., :-1] < rng.random((len(node), 1, 1))).sum(axis=2)
    states = follow(successors)
    stays = states == np.roll(states, 1)
    swerved = stays & (
        rng.random(len(node)) * pace[row] * chances[np.arange(len(node)), states, states] < swerves[states]
    )
    return moments, states, opens[node] | swerved | (~stays & structure.fresh_velocity)


def _walk(
    applied: Applied, by_state: Floats, clock: Integers, opens: Booleans, rng: np.random.Generator
) -> tuple[Integers, Complexes]:
    """The states, and the positions on the plane, at moments on the clock."""
    switches, entered, afresh = _switches(applied, by_state[:, arrays.SWERVES], rng)
    moments = np.union1d(clock, switches)
    states, fresh = entered[np.searchsorted(switches, moments, side="right") - 1], np.isin(moments, switches[afresh])
    variance, persistence = by_state[states, arrays.VARIANCE], by_state[states, arrays.PERSISTENCE]
    reach, kept, zz, zv, vv = glide(np.roll(variance, 1), np.roll(persistence, 1), np.diff(moments, prepend=0) / TICKS)
    shock, own, new = _normals(3 * len(moments), rng).reshape(3, -1)
    velocity = np.where(fresh, np.sqrt(variance) * new, np.sqrt(vv) * shock)
    recur(kept * ~fresh, velocity)
    steps = reach * np.roll(velocity, 1) + zv / np.sqrt(vv) * shock + np.sqrt(np.maximum(zz - zv**2 / vv, 0)) * own
    places = np.searchsorted(moments, clock)
    return states[places], np.cumsum(steps * ~np.isin(moments, clock[opens]))[places]


def _rolled_out(surface: Plane, plane: Complexes, opens: Booleans, origins: Complexes) -> tuple[Complexes, Complexes]:
    """The points of the surface, with each segment starting at its origin, and the direction of east on the plane."""
    points, east = np.empty(len(plane), complex), np.ones(len(plane), complex)
    points[opens] = origins
    cuts = np.union1d(np.flatnonzero(opens), np.arange(0, len(plane), _CHART))
    for first, stop in zip(cuts, [*cuts[1:], len(plane)], strict=True):
        centre = slice(first - (not opens[first]), first + bool(opens[first]))
        points[first:stop] = surface.place(points[centre], (plane[first:stop] - plane[centre]) / east[centre])
        east[first:stop] = east[centre] * surface.turn(points[centre], points[first:stop])
    return points, east


def _errors(
    applied: Applied,
    drift: Floats,
    fix: Integers,
    clock: Integers,
    opens: Booleans,
    plane: Complexes,
    east: Complexes,
    rng: np.random.Generator,
) -> Complexes:
    """On the plane."""
    errors, table = applied.record.errors, applied.error_table[:, fix]
    columns = errors.columns[fix].T
    axis = (columns[arrays.AXIS] + 1j * columns[arrays.AXIS + 1]) / errors.east[fix] * east
    kept = np.exp(-np.diff(clock, prepend=0) / TICKS / drift[1]) * ~opens
    lasting = np.sqrt(drift[0] * (1 - kept**2)) * _normals(len(fix), rng)
    recur(kept, lasting)
    chances = np.cumsum([spread_odds(k, table[arrays.TAIL]) for k in range(len(arrays.SPREADS))], axis=0)
    noise = np.take(arrays.SPREADS, (chances < chances[-1] * rng.random(len(fix))).sum(axis=0)) * _normals(
        len(fix), rng
    )
    major, minor = np.sqrt(variances(errors.columns, fix, table))
    lasting *= table[arrays.DRIFTS]
    found = lasting + axis * (major * noise.real + 1j * minor * noise.imag)
    argos = np.flatnonzero(table[arrays.DRIFTS])
    for before, t in pairwise(argos):
        if share := table[arrays.CARRY_OVER, t]:
            back = (plane[before] + found[before] - plane[t] - lasting[t]) / axis[t]
            found[t] += axis[t] * share * (back.real + 1j * columns[arrays.ROUNDNESS, t] * back.imag)
    return np.asarray(found)
