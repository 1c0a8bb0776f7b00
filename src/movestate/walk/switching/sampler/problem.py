"""Data and model as the arrays that the sampler's kernels read.

Plane vectors are complex numbers. Positions are offsets from the guide (see `geo/guide.py`), which keeps them small.
"""

from typing import NamedTuple

import numpy as np

from movestate.common.arrays import Complexes, Floats, Integers

# The scale on which a parameter is sampled, and its prior. A share is the squared sine of its value: unlike
# a logit, that leaves no long tail to wander in when a share near 0 or 1 fits.
ARCSINE_BETA, LOG_HALF_NORMAL, NORMAL, FLAT = range(4)
# Where each term of the quadratic in `integration.py` starts, in a row of evidence or beliefs. Matrices are held as
# xx, xy and yy. The last column is the constant of the evidence, or the yx entry of the beliefs' asymmetric pv.
PP, PV, VV, FOR_P, FOR_V, CONSTANT, PV_YX, _COLUMNS = 0, 3, 6, 9, 11, 13, 13, 14


class Nodes(NamedTuple):
    """The grid, all segments end to end."""

    bounds: Integers  # [segments + 1] where each segment starts
    guide_step: Complexes  # [nodes] the guide's step into each node
    east: Complexes  # [nodes] the unit vector that points east there
    starts_moving: bool  # whether a first step has the spread of steady travel, or only that of the noise


class Observations(NamedTuple):
    """The fixes. `data/fix_errors.py` explains their errors."""

    node: Integers  # [fixes] the node that ends the fix's interval
    first_of_node: Integers  # [nodes + 1] where each node's fixes start
    share: Floats  # [fixes] how much of that interval had passed
    offset: Complexes  # [fixes] from the guide at that moment
    major_axis: Complexes  # [fixes] a unit vector
    lengths: Floats  # [fixes, 2] the stated scales along and across it
    jump: Complexes  # [fixes] from the Argos fix before, along + i across
    roundness: Floats  # [fixes] the carry-over across, relative to that along
    size_of: Integers  # [fixes, 4] two factors, scatter and carry-over, among (0, 1, *the estimated sizes)
    df: float


class Layout(NamedTuple):
    """Where each parameter lies in the vector of values, and its prior."""

    n_states: int
    persistence_at: Integers  # [segments] the first of n_states
    noise_at: Integers  # [segments] the first of two logarithms
    sizes_at: int  # the sizes of the errors, up to the coefficients
    coefficients_at: int  # [moves between states, design columns], up to the end
    block_edges: Integers  # [blocks + 2] of the blocks of values that move together; the coefficients are the last
    segments_of_block: Integers  # [blocks, 2] the range of segments that each of the others governs
    prior_kind: Integers  # [values]
    prior_shape: Floats  # [values, 2]


class Switching(NamedTuple):
    """What the transition matrices depend on."""

    design: Floats  # [columns, distinct rows]
    matrix_of_node: Integers  # [nodes] a distinct row; one past the last where no earlier state counts
    concentration: Floats  # [n_states, n_states] of the Dirichlet prior


class Tuning(NamedTuple):
    """Learnt between rounds of sampling. It changes how fast the chains mix, not what they converge to."""

    centre: Floats  # [values] of the independence proposals
    cholesky: Floats  # [values, widest block] for each block, the Cholesky factor of their scale
    slow_stretches: Integers  # [stretches, 3] the first and last node, and how many more times to draw them


class Problem(NamedTuple):
    nodes: Nodes
    fixes: Observations
    layout: Layout
    switching: Switching
    tuning: Tuning


class ChainState(NamedTuple):
    """All that a Markov chain carries from one sweep to the next."""

    values: Floats  # [values]
    states: Integers  # [nodes] from 0; meaningless at a segment's first two nodes
    weights: Floats  # [fixes] the gamma weights that make normal errors Student-t
    path: Complexes  # [nodes]
    proposals: Floats  # [values, widest block] for each block, a square root of its random walk's covariance


class Draws(NamedTuple):
    """What is kept of one chain, or of all with chains as a first axis."""

    values: Floats  # [draws, values]
    paths: Complexes  # [draws, nodes] offsets from the guide, east + i north
    states: Integers  # [draws, nodes]
    weight_sums: Floats  # [fixes + 1] over the draws, whose number comes last


class Workspace(NamedTuple):
    """Working arrays. Nothing in them outlasts a sweep."""

    targets: Complexes  # [fixes] where each points, as an offset
    precisions: Floats  # [fixes, 3]
    evidence: Floats  # [nodes, columns] what the fixes of each step say
    beliefs: Floats  # [nodes, columns] what those and all later fixes say
    density: Floats  # [n_states, nodes]

    @classmethod
    def of(cls, problem: Problem) -> "Workspace":
        n_fixes, n_nodes = len(problem.fixes.node), len(problem.nodes.east)
        evidence, beliefs = np.zeros((2, n_nodes, _COLUMNS))
        density = np.ones((problem.layout.n_states, n_nodes))
        return cls(np.zeros(n_fixes, complex), np.zeros((n_fixes, 3)), evidence, beliefs, density)
