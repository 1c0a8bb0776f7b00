"""What the kernels read: the course of the tracks, and the values of the parameters."""

from typing import NamedTuple

from movestate.common.arrays import Floats, Integers

SPREADS = (1.0, 3.5, 12.0, 42.0)
"""An error is normal with one of these multiples of its scale. Each is `tail` times as likely as the one before."""
STRAY = 2e-4
"""Added to the odds of the widest, so that a few wild fixes need not fatten the whole tail."""

# The columns of `Course.fixes`, all on the plane.
STEP, OFFSET, AXIS, JUMP, LOG_LENGTHS, ROUNDNESS, N_FIX_COLUMNS = 0, 2, 4, 6, 8, 10, 11
# The columns of `Values.errors`.
FACTORS, POWER, FLOOR, CARRY_OVER, TAIL, DRIFTS, N_ERROR_COLUMNS = 0, 2, 3, 4, 5, 6, 7
# The columns of `Values.states`.
VARIANCE, PERSISTENCE, LOG_HIT, LOG_MISS, SWERVES, CARRIES, N_STATE_COLUMNS = range(7)


class Course(NamedTuple):
    """Nodes are the moments at which the filter stops: the fixes, and fillers between them."""

    elapsed: Floats
    """[nodes] seconds since the node before, and -1 at the fix that opens a segment."""
    fix: Integers
    """[nodes] the row of `fixes`, and -1 at a filler."""
    attempts: Floats
    """[nodes, 2] how many fixes that were due here arrived, and how many did not."""
    design_row: Integers
    """[nodes] the row of `design` for the step into the node."""
    design: Floats
    """[rows, columns] of the switching rates."""
    fixes: Floats
    """[fixes, N_FIX_COLUMNS]: the guide's step from the fix before; the fix's offset from the guide; its error's
    major axis; its jump from the Argos fix before, along and across that axis; the logarithms of its stated
    scales; its roundness."""
    kind: Integers
    """[fixes] the row of `Values.errors`."""


class Values(NamedTuple):
    """Each array has lanes as its last axis."""

    states: Floats
    """[states, N_STATE_COLUMNS]: the velocity's variance and persistence time, the log chances of a fix and a miss,
    the rate of swerves, and 1 where velocity carries on through a switch into the state, or 0 where it is fresh."""
    rates: Floats
    """[states, states, columns] coefficients of the log rates of switching, per second."""
    errors: Floats
    """[kinds, N_ERROR_COLUMNS]: factors on the two stated scales, and their power; the least variance; the
    carry-over; the tail; and 1 where the drift applies."""
    drift: Floats
    """[2] the variance and the persistence time of the error that lasts from one Argos fix to the next."""
