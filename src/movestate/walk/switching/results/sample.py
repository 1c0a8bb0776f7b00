"""Everything that a run of the sampler leaves, whether fresh or read from a file."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from movestate.common.arrays import Complexes, Floats, Integers
from movestate.common.errors import DataError
from movestate.geo.guide import Guide
from movestate.walk.switching.sampler.convergence import Convergence
from movestate.walk.switching.sampler.problem import Draws
from movestate.walk.switching.setup.grid import Grid
from movestate.walk.switching.setup.parameters import Variable
from movestate.walk.switching.setup.setting import Setting
from movestate.walk.switching.setup.specification import Specification

_SURVEYED_POSITIONS = 4_000_000


@dataclass(frozen=True)
class Sample:
    """Methods number the stored paths through all chains."""

    model: Specification
    seed: int | None
    convergence: Convergence
    notes: list[str]
    grid: Grid
    guide: Guide
    variables: dict[str, Variable]
    draws: Draws
    with_paths: Integers  # those draws of each chain whose paths are held
    setting: Setting | None  # None from a file that holds no fixes

    def fitted(self, purpose: str) -> Setting:
        if self.setting is None:
            raise DataError(f"{purpose} needs the fixes, which this posterior's file does not hold. Fit it again.")
        return self.setting

    @cached_property
    def offsets(self) -> Complexes:
        """[paths, nodes] from the guide, east + i north."""
        return self.draws.paths.reshape(-1, self.grid.n_nodes)

    @cached_property
    def states(self) -> Integers:
        return self.draws.states.reshape(self.offsets.shape)

    @cached_property
    def values(self) -> Floats:
        """[paths, values] on the sampler's scale."""
        return self.draws.values[:, self.with_paths].reshape(len(self.offsets), -1)

    @cached_property
    def weights(self) -> Floats:
        """The posterior mean for each fix of the grid."""
        sums = self.draws.weight_sums.sum(axis=0)
        return np.asarray(sums[:-1] / sums[-1])

    @property
    def shared_persistence(self) -> bool:
        return "id" not in self.variables["persistence"].labels

    @cached_property
    def persistence(self) -> Floats:
        """[paths, tracks, states]"""
        drawn = self.variables["persistence"].draws[:, self.with_paths]
        shape = len(self.offsets), len(self.grid.tracks), self.model.n_states
        return np.broadcast_to(drawn.reshape(shape[0], -1, shape[2]), shape)

    @cached_property
    def noise(self) -> Floats:
        """[paths, tracks, 2]"""
        drawn = np.stack([self.variables[name].draws[:, self.with_paths] for name in ("noise_x", "noise_y")], axis=-1)
        return drawn.reshape(len(self.offsets), -1, 2)

    def spread(self, most: int) -> Integers:
        """Paths evenly spaced through the chains, fewer of them on a large grid."""
        n = min(len(self.offsets), most, max(40, _SURVEYED_POSITIONS // self.grid.n_nodes))
        return np.arange(n) * len(self.offsets) // n

    def step_lengths(self, paths: Integers) -> Floats:
        """[paths, nodes] of the step into each node, and 0 where there is none."""
        steps = self.guide.step + np.diff(self.offsets[paths] * self.guide.east, prepend=0)
        return np.where(self.grid.place_in_segment > 0, np.abs(steps), 0)
