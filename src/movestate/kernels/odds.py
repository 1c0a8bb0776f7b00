"""Log-odds of states, which hold however near to 0 or 1 a probability is."""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel
from movestate.kernels.lanes import WIDTH, as_lanes, lane, larger, registers, spread
from movestate.kernels.stretches import Densities, load_log_densities


@kernel
def fill_log_odds(
    states: tuple[int, ...], densities: Densities, priors: Floats, groups: Integers, odds: Floats
) -> None:
    """Fill `odds` [WIDTH, steps, groups] for each group of states against the rest, for a batch of one.

    A state's weight is its density times its entry in `priors` [N, steps, WIDTH].
    """
    coefficients, rest = densities.coefficients[0], as_lanes(densities.rest)[0]
    statistics, before, joint = as_lanes(densities.statistics), as_lanes(priors), registers(states)
    for step in range(np.uint64(odds.shape[1])):
        load_log_densities(states, coefficients, statistics, rest, step, joint)
        for j in range(len(states)):
            joint[j] += np.log(before[j, step])
        for g in range(odds.shape[2]):
            own_top, other_top, own, other = spread(-1e300), spread(-1e300), spread(0.0), spread(0.0)
            for j in range(len(states)):
                if groups[j] == g:
                    own_top = larger(own_top, joint[j])
                else:
                    other_top = larger(other_top, joint[j])
            for j in range(len(states)):
                if groups[j] == g:
                    own += np.exp(joint[j] - own_top)
                else:
                    other += np.exp(joint[j] - other_top)
            found = own_top - other_top + np.log(own / other)
            for place in range(WIDTH):
                odds[place, step, g] = lane(found, place)
