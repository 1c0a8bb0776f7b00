"""Plain words for states that have no names, from their numbers alone."""

from collections.abc import Mapping
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from movestate.common.arrays import Floats

# Speeds within this ratio of each other get the same word, and so do other means within this share of their range.
_SAME_SPEED, _SAME_MEAN = 1.15, 0.05
_COURSES = {"reversing": -0.5, "turning": 0.4, "meandering": 0.7, "straight": np.inf}
"""Each word, and the mean cosine of the turns below which it holds."""
_MOST_STREAMS = 2


def describe_states(
    *,
    speed: ArrayLike | None = None,
    straightness: ArrayLike | None = None,
    means: Mapping[str, ArrayLike] | None = None,
) -> tuple[str, ...]:
    """A few words for each state. They say how it moves, and never guess what the animal is doing.

    speed: each state's mean speed or step, in any unit. It is described relative to the other states.
    straightness: each state's mean cosine of the turning angle, or its correlation of successive velocities.
    means: each state's mean of any other streams, by name. The first two that differ between states are described.

    >>> from movestate.results.descriptions import describe_states
    >>> describe_states(speed=[0.1, 2.0], straightness=[0.1, 0.9])
    ('slow, turning', 'fast, straight')
    >>> describe_states(means={"depth": [40, 3, 12]})
    ('high depth', 'low depth', 'medium depth')
    """
    aspects = []
    if speed is not None:
        with np.errstate(divide="ignore"):
            aspects.append(_ranked(np.log(np.asarray(speed, dtype=float)), np.log(_SAME_SPEED), "slow", "fast"))
        aspects[0] = ["medium speed" if word == "medium" else word for word in aspects[0]]
    if straightness is not None:
        aspects.append([_course(cosine) for cosine in np.asarray(straightness, dtype=float)])
    others = [_levels(name, np.asarray(values, dtype=float)) for name, values in (means or {}).items()]
    aspects += others[:1] if not any(map(any, others)) else islice(filter(any, others), _MOST_STREAMS)
    return tuple(", ".join(filter(None, words)) for words in zip(*aspects, strict=True))


def _course(cosine: float) -> str:
    return next((word for word, limit in _COURSES.items() if cosine < limit), "")


def _levels(name: str, means: Floats) -> list[str]:
    finite = means[np.isfinite(means)]
    words = _ranked(means, _SAME_MEAN * float(np.ptp(finite)) if len(finite) else 0, "low", "high")
    return [word and f"{word} {name}" for word in words]


def _ranked(values: Floats, tolerance: float, low: str, high: str) -> list[str]:
    """A word for each value's rank. It is empty where the value is unknown, or where all are alike."""
    known = np.unique(values[~np.isnan(values)])
    firsts = known[np.diff(known, prepend=np.nan) > tolerance]
    ladder = _ladder(len(firsts) + 1, low, high)
    return ["" if np.isnan(value) else ladder[np.searchsorted(firsts, value, "right")] for value in values]


def _ladder(n_ranks: int, low: str, high: str) -> list[str]:
    if n_ranks == 1:
        return [""]
    grades = ["very ", "", "fairly "] if n_ranks > 5 else ["very ", ""] if n_ranks > 3 else [""]
    middle = ["medium"] * (n_ranks - 2 * len(grades))
    return [grade + low for grade in grades] + middle + [grade + high for grade in reversed(grades)]
