"""Data and model as the arrays that the sampler's kernels read.

Plane vectors are complex numbers. Positions are offsets from the guide (see `guide.py`), which keeps them small.
"""

from typing import NamedTuple

from movestate.arrays import Floats, Integers

# How a parameter is unbounded for sampling, and its prior.
LOGIT_BETA, LOG_HALF_NORMAL, NORMAL, FLAT = range(4)


class Nodes(NamedTuple):
    """The grid, all segments end to end."""

    bounds: Integers  # [segments + 1] where each segment starts
    guide_step: Floats  # [nodes] the guide's step into each node
    east: Floats  # [nodes] the unit vector that points east there


class Observations(NamedTuple):
    """The fixes. Each has the scale matrix Σ_k factor[part_factor[k]]² parts[k]."""

    node: Integers  # [fixes] the node that ends the fix's interval
    share: Floats  # [fixes] how much of that interval had passed
    offset: Floats  # [fixes] from the guide at that moment
    parts: Floats  # [fixes, parts, 3] xx, xy and yy
    part_factor: Integers  # [fixes, parts] counted from 1; 0 is a factor fixed at one
    df: float


class Layout(NamedTuple):
    """Where each parameter lies in the vector of unbounded values, and its prior."""

    n_states: int
    persistence_at: Integers  # [segments] the first of n_states logits
    noise_at: Integers  # [segments] the first of two logarithms
    factors_at: int  # logarithms of the error factors, up to the coefficients
    coefficients_at: int  # [moves between states, design columns], up to the end
    blocks: (
        Integers  # [blocks, 4] a range of values that move together, and the range of segments they govern
    )
    prior_kind: Integers  # [values]
    prior_shape: Floats  # [values, 2]


class Switching(NamedTuple):
    """What the transition matrices depend on."""

    design: Floats  # [columns, distinct rows]
    matrix_of_node: Integers  # [nodes] a distinct row; one past the last where no earlier state counts
    concentration: Floats  # [n_states, n_states] of the Dirichlet prior


class Problem(NamedTuple):
    nodes: Nodes
    fixes: Observations
    layout: Layout
    switching: Switching


class Chain(NamedTuple):
    """All that a Markov chain carries from one sweep to the next."""

    values: Floats  # [values]
    states: Integers  # [nodes] from 0; meaningless at a segment's first two nodes
    weights: Floats  # [fixes] the gamma weights that make normal errors Student-t
    path: Floats  # [nodes]
    proposals: Floats  # [values, widest block] for each block, a square root of its proposal's covariance


class Draws(NamedTuple):
    """What is kept of one chain, or of all with chains as a first axis."""

    values: Floats  # [draws, values]
    paths: Floats  # [draws, nodes] offsets from the guide, east + i north
    states: Integers  # [draws, nodes]
    weight_sums: Floats  # [fixes + 1] over the draws, whose number comes last
