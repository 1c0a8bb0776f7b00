"""Whether one noise for all states and times suits the animals.

Under the model, the noise of a drawn path is independent and normal, however little the fixes say. An
animal that keeps still between moves leaves sums of it that have heavy tails, or whose sizes come in runs.
"""

import numpy as np

from movestate.common.arrays import Complexes
from movestate.walk.switching.results.sample import Sample

_PATHS = 40
_SPANS = (1, 4, 16, 64)
"""In steps. The fixes may show the movement at only some of these."""
_FEWEST_SUMS = 20
_CLEAR = 3.0


def is_uneven(sample: Sample) -> bool:
    noise = _noise(sample)
    for span in _SPANS:
        if (count := noise.shape[1] // span) >= _FEWEST_SUMS:
            # Exponential with a mean of 1. Each score below has a mean of 0 and a variance of 1.
            sizes = np.abs(noise[:, : count * span].reshape(len(noise), count, span).sum(axis=2)) ** 2 / (2 * span)
            ranks = np.sqrt(12) * (0.5 - np.exp(-sizes))
            scores = sizes**2 / 2 - 2 * sizes + 1, ranks[:, 1:] * ranks[:, :-1]
            if max(each.mean() for each in scores) * np.sqrt(count) > _CLEAR:
                return True
    return False


def _noise(sample: Sample) -> Complexes:
    """[paths, steps] in standard deviations, east + i north."""
    grid, guide, paths = sample.grid, sample.guide, sample.spread(_PATHS)
    node = np.flatnonzero(grid.place_in_segment > 1)
    track = grid.track_of_segment[grid.segment_of_node[node]]
    steps = guide.step + np.diff(sample.offsets[paths] * guide.east, prepend=0)
    persistence = sample.persistence[paths[:, None], track, sample.states[paths][:, node]]
    jolts, scales = (
        (steps[:, node] - persistence * steps[:, node - 1]) / guide.east[node],
        sample.noise[paths][:, track],
    )
    return np.asarray(jolts.real / scales[..., 0] + 1j * jolts.imag / scales[..., 1])
