"""What the optimiser and the intervals need of a model."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from movestate.common.arrays import Floats


class Evaluation(NamedTuple):
    value: Floats
    """[B]"""
    gradient: Floats
    """[B, P]"""
    information: Any
    """[B, P, P] or None: a positive approximation to minus the Hessian, which guides the optimiser."""

    def penalised(self, theta: Floats, precision: Floats) -> "Evaluation":
        """Less half the sum of `precision` times theta squared."""
        if not precision.any():
            return self
        pull = precision * theta
        information = None if self.information is None else self.information + np.diag(precision)
        return Evaluation(self.value - np.sum(pull * theta, axis=1) / 2, self.gradient - pull, information)


class Objective(Protocol):
    def __call__(self, theta: Floats, information: bool = False) -> Evaluation:
        """At each of the parameter vectors [B, P]."""
