"""The optimiser: many starts climb in lockstep, so that each round is one batched evaluation.

It is limited-memory BFGS whose base metric is the objective's own information. For an HMM that is what the data would
hold if the states were known, so its first steps are those of EM, which are safe from far away.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.inference.objective import Evaluation
from movestate.kernels.ascent import CONVERGED, Climbers, advance

MAX_ROUNDS = 150
_MEMORY = 40


class Ends(NamedTuple):
    theta: Floats
    value: Floats
    converged: Booleans
    """Whether the gradient test passed: no step is expected to gain more than the tolerance."""


def climb(
    objective: Callable[[Floats, Integers, bool], Evaluation],
    starts: Floats,
    rounds: int | None = None,
    tolerance: float = 0.0,
    blocks: Integers | None = None,
) -> Ends:
    """The objective takes points [B, P], which of the starts they belong to, and whether to give the information.

    `blocks` are those of the arrow whose shape the information has.
    """
    climbers = Climbers.at(starts, _MEMORY, tolerance, blocks)
    active: Integers = np.arange(len(starts))
    no_information = np.empty((0, 0, 0))
    for turn in range(rounds or MAX_ROUNDS):
        # The metric soon settles, and then costs more than it saves.
        refresh = turn < 6 or turn % (3 if turn < 30 else 8) == 0
        value, gradient, information = objective(climbers.trial[active], active, refresh)
        active = advance(climbers, active, value, gradient, information if refresh else no_information)
        if len(active) == 0:
            break
    return Ends(climbers.theta, climbers.value, climbers.status == CONVERGED)
