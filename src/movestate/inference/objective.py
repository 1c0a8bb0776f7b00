"""What the optimiser and the intervals need of a model."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from movestate.common.arrays import Floats
from movestate.inference.arrows import Arrow


class Evaluation(NamedTuple):
    value: Floats
    """[B]"""
    gradient: Floats
    """[B, P]"""
    information: Any
    """[B, P, width] or None: a positive approximation to minus the Hessian, as an `Arrow` holds it."""

    def penalised(self, theta: Floats, precision: Floats, arrow: Arrow | None = None) -> "Evaluation":
        """Less half the sum of `precision` times theta squared."""
        if not precision.any():
            return self
        pull, information = precision * theta, self.information
        if information is not None:
            information = (arrow or Arrow(len(precision))).plus_diagonal(information, precision)
        return Evaluation(self.value - np.sum(pull * theta, axis=1) / 2, self.gradient - pull, information)


class Objective(Protocol):
    def __call__(self, theta: Floats, information: bool = False) -> Evaluation:
        """At each of the parameter vectors [B, P]."""
