"""Links carry a parameter to the whole real line, where it is optimised and where intervals are symmetric."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit


class Link(NamedTuple):
    name: str
    forward: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    slope: Callable[[Any], Any]
    """The derivative of `inverse`."""


def wrap(angle: Any) -> Any:
    """The same direction in (-π, π]."""
    return np.pi - (np.pi - angle) % (2 * np.pi)


def capped_log(ceiling: float) -> Link:
    """Like the log well below the ceiling. It is for parameters whose limit at infinity is a simpler family."""
    return Link("log", *(partial(part, ceiling) for part in (_capped_forward, _capped_inverse, _capped_slope)))


def _capped_forward(ceiling: float, value: Any) -> Any:
    return -np.log(1 / value - 1 / ceiling)


def _capped_inverse(ceiling: float, linked: Any) -> Any:
    return 1 / (np.exp(-linked) + 1 / ceiling)


def _capped_slope(ceiling: float, linked: Any) -> Any:
    return ceiling * _logistic_slope(linked - np.log(ceiling))


def _logistic_slope(linked: Any) -> Any:
    return expit(linked) * expit(-linked)


def _tanh_slope(linked: Any) -> Any:
    return 4 * _logistic_slope(2 * linked)


LOG = Link("log", np.log, np.exp, np.exp)
LOGIT = Link("logit", logit, expit, _logistic_slope)
CORRELATION = Link("atanh", np.arctanh, np.tanh, _tanh_slope)
IDENTITY = Link("identity", np.positive, np.positive, np.ones_like)
LOCATION = Link("location", np.positive, np.positive, np.ones_like)
"""The identity, for a parameter in the unit of the data."""
ANGLE = Link("angle", np.positive, np.positive, np.ones_like)
"""The identity, for a direction, which is reported in (-π, π]."""
