"""Stored paths at any times.

The model joins its nodes by straight lines, which no animal follows. Between two nodes a drawn path therefore
strays from the line along a Brownian bridge, which is pulled through any fixes of that step but Argos ones, whose
errors are too dependent to say much about one step.
"""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Complexes, Floats, Integers
from movestate.kernels.compiling import kernel
from movestate.walk.data.drawing import DrawnPaths
from movestate.walk.switching.results.sample import Sample


class StoredPaths:
    """A `PathSource`."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.n_states = sample, sample.model.n_states

    @cached_property
    def nodes(self) -> pd.DataFrame:
        return self.sample.grid.keys()

    @cached_property
    def fixes(self) -> pd.DataFrame:
        setting, guide = self.sample.setting, self.sample.guide
        if setting is None:
            return self.nodes[["id", "time"]].assign(**guide.surface.coordinates(guide.points)).head(0)
        return setting.table.loc[setting.grid.rows].reset_index(drop=True)

    def draw(self, at: pd.DataFrame, n: int, rng: np.random.Generator) -> DrawnPaths:
        sample, paths, (node, share) = self.sample, self._chosen(n, rng), self.sample.grid.find(at)
        offsets = self._on_line(paths, node, share)
        if (between := share < 1).any():
            offsets[:, between] += self._strays(paths, node[between], share[between], rng)
        x, y = sample.guide.surface.coordinates(sample.guide.place(offsets, node, share)).values()
        return DrawnPaths(x, y, self._states(paths, node))

    def draw_states(self, at: pd.DataFrame, n: int, rng: np.random.Generator) -> Integers:
        return self._states(self._chosen(n, rng), self.sample.grid.find(at)[0])

    def _chosen(self, n: int, rng: np.random.Generator) -> Integers:
        return np.sort(rng.choice(len(self.sample.offsets), n, replace=False))[:, None]

    def _states(self, paths: Integers, node: Integers) -> Integers:
        return np.where(self.sample.grid.place_in_segment[node] < 2, -1, self.sample.states[paths, node])

    def _on_line(self, paths: Integers, node: Integers, share: Floats) -> Complexes:
        """Offsets from the guide on the plane."""
        offsets, east = self.sample.offsets, self.sample.guide.east
        line: Complexes = offsets[paths, node] * (share * east[node])
        if (share < 1).any():
            line += offsets[paths, node - 1] * ((1 - share) * east[node - 1])
        return line

    def _strays(self, paths: Integers, node: Integers, share: Floats, rng: np.random.Generator) -> Complexes:
        sample, grid, wanted = self.sample, self.sample.grid, len(node)
        pulling, targets, variance = self._pulls(node)
        node, share = np.append(node, grid.node[pulling]), np.append(share, grid.share[pulling])
        misses = np.zeros((len(paths), len(node)), complex)
        misses[:, wanted:] = targets - self._on_line(paths, node[wanted:], share[wanted:])
        order = np.lexsort([share, node])
        node, east = node[order], sample.guide.east[node[order]]
        misses, variance = misses[:, order] / east, np.append(np.full(wanted, np.inf), variance)[order]

        track = grid.track_of_segment[grid.segment_of_node[node]]
        # A segment's first step has no state, and takes that of the second.
        states = sample.states[paths, node + (grid.place_in_segment[node] < 2)]
        roughness = _roughness(sample.persistence[paths[:, 0]])[np.arange(len(paths))[:, None], track, states]
        x, y = (
            _bridges(node, share[order], variance, roughness * noise[paths, track] ** 2, np.array(miss, order="C"), rng)
            for noise, miss in zip(np.moveaxis(sample.noise, 2, 0), (misses.real, misses.imag), strict=True)
        )
        return np.asarray(((x + 1j * y) * east)[:, np.argsort(order)[:wanted]])

    def _pulls(self, node: Integers) -> tuple[Booleans, Complexes, Floats]:
        """Which fixes pull on the steps into some nodes, their offsets, and their variances."""
        sample, grid = self.sample, self.sample.grid
        if sample.setting is None:
            return np.zeros(0, bool), np.zeros(0, complex), np.zeros(0)
        errors = sample.setting.errors
        pulling = ~errors.argos & (grid.share > 0) & (grid.share < 1) & np.isin(grid.node, node)
        # The factor on GPS errors is left out, as it stands for the very straying that is drawn here.
        sizes = [sample.variables[name].draws.mean() if name == "unstated_scale" else 1 for name in errors.names]
        scale = errors.lengths[pulling, 0] * np.array([0, 1, *sizes])[errors.size_of[pulling, 0]]
        return pulling, sample.setting.problem.fixes.offset[pulling], scale**2 / sample.weights[pulling]


def _roughness(persistence: Floats) -> Floats:
    """The bridge's variance over a step as a share of the noise's: 1 with no persistence, and 1/8 with full.

    Its middle then strays as far as that of a walk with an Ornstein-Uhlenbeck velocity and the same steps.
    """
    decay = np.geomspace(1e3, 1e-2, 200)  # the interval over the velocity's time scale
    whole, half = decay + np.expm1(-decay), decay / 2 + np.expm1(-decay / 2)  # variances of displacements
    correlation = np.expm1(-decay) ** 2 / (2 * whole)
    return np.asarray(np.interp(persistence, correlation, (4 * half / whole - 1) / (1 - correlation**2)))


@kernel
def _bridges(
    node: Integers, share: Floats, variance: Floats, rates: Floats, seen: Floats, rng: np.random.Generator
) -> Floats:
    """Overwrite seen[paths, moments], of the given variance, with Brownian bridges that are 0 at every node."""
    count = len(node)
    means, spreads = np.empty(count), np.empty(count)
    for path in range(len(seen)):
        mean, spread, clock, value = 0.0, 0.0, 1.0, 0.0
        for i in range(count - 1, -1, -1):
            if i + 1 == count or node[i + 1] != node[i]:
                mean, spread, clock = 0.0, 0.0, 1.0
            spread, clock = spread + rates[path, i] * (clock - share[i]), share[i]
            gain = spread / (spread + variance[i])
            mean, spread = mean + gain * (seen[path, i] - mean), spread * (1 - gain)
            means[i], spreads[i] = mean, spread
        for i in range(count):
            if i == 0 or node[i - 1] != node[i]:
                value, clock = 0.0, 0.0
            spread, clock = rates[path, i] * (share[i] - clock), share[i]
            if spread > 0:
                gain = spread / (spread + spreads[i])
                value += gain * (means[i] - value) + math.sqrt(spread * (1 - gain)) * rng.standard_normal()
            seen[path, i] = value
    return seen
