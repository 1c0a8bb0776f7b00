"""Behaviours that are each made of several inner states: their parameters and moves, from those of the states."""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.hmm.core.emissions import Emission


class Grouping:
    """Within a behaviour, each inner state counts by its `occupancy`, [B, R, states], at each row of covariates."""

    def __init__(self, behaviour_of_state: Integers, occupancy: Floats) -> None:
        self.members = behaviour_of_state == np.arange(behaviour_of_state.max() + 1)[:, None]
        self.occupancy = occupancy

    def shares(self, probabilities: Floats) -> Floats:
        """[..., states] to [..., behaviours]"""
        return np.asarray(probabilities @ self.members.T)

    def moves(self, moves: Floats) -> Floats:
        """Chances or rates [B, R, states, states] as those between behaviours."""
        flows = self.members @ (self.occupancy[..., None] * moves) @ self.members.T
        return np.asarray(flows / self.shares(self.occupancy)[..., None])

    def parameters(self, emissions: list[Emission], parameters: list[list[Floats]]) -> list[list[Floats]]:
        """Each emission's parameters [B, states, R] as those of the one distribution most like each mixture."""
        weights = {emission.stream: self.occupancy.mT for emission in emissions}
        pooled = {}
        # A point mass takes its rows before the next one does, and the stream's own family has the rest.
        for k in sorted(range(len(emissions)), key=lambda k: not emissions[k].mass):
            emission, weight = emissions[k], weights[emissions[k].stream]
            each = [
                emission.family.pooled(
                    weight[:, own] / weight[:, own].sum(1, keepdims=True), *(p[:, own] for p in parameters[k])
                )
                for own in self.members
            ]
            pooled[k] = [np.stack(values, axis=1) for values in zip(*each, strict=True)]
            if emission.mass:
                weights[emission.stream] = weight * np.maximum(1 - parameters[k][0], 1e-300)
        return [pooled[k] for k in range(len(emissions))]
