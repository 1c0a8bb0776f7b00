"""The serial parts of a simulation."""

import numpy as np

from movestate.common.arrays import Complexes, Floats, Integers
from movestate.kernels.compiling import kernel


@kernel
def recur(kept: Floats, added: Complexes) -> None:
    """In place, added[t] += kept[t] added[t - 1]."""
    for t in range(1, len(added)):
        added[t] += kept[t] * added[t - 1]


@kernel
def follow(successors: Integers) -> Integers:
    """The state after each event, from the one that each state would lead to there, [events, states]."""
    states, state = np.empty(len(successors), np.int64), 0
    for t in range(len(successors)):
        state = states[t] = successors[t, state]
    return states
