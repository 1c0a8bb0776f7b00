"""The options of the switching walk, which `SwitchingWalk` explains."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np

from movestate.common.durations import parse_interval
from movestate.common.errors import ModelError
from movestate.formula import Formula
from movestate.results.names import checked_names

MAX_STATES = 6


@dataclass(frozen=True)
class Specification:
    n_states: int = 2
    interval: str | timedelta | None = None
    _: KW_ONLY
    transitions: str = "~ 1"
    shared_persistence: bool | None = None
    df: float = 5
    max_gap: str | timedelta | None = None
    noise_prior: float | None = None
    persistence_prior: tuple[float, float] = (1, 1)
    stay_prior: float = 1
    starts_moving: bool | None = None
    state_names: Sequence[str] | None = None
    avoid: Any = None

    def __post_init__(self) -> None:
        require_count("n_states", self.n_states, 1, MAX_STATES)
        object.__setattr__(self, "state_names", checked_names(self.state_names, self.n_states))
        for name in ("interval", "max_gap"):
            if getattr(self, name) is not None:
                parse_interval(getattr(self, name), name)
        if Formula(self.transitions).terms and self.n_states == 1:
            raise ModelError("With one state there are no transitions for a formula to describe.")
        if not (isinstance(self.df, Real) and self.df >= 1):
            raise ModelError(f"`df` must be a number of at least 1, not {self.df!r}.")
        if np.shape(self.persistence_prior) != (2,):
            raise ModelError("`persistence_prior` must be the two shapes of a beta distribution, as in (1, 1).")
        _require_positive("persistence_prior", *self.persistence_prior)
        _require_positive("stay_prior", self.stay_prior)
        if self.noise_prior is not None:
            _require_positive("noise_prior", self.noise_prior)


def require_count(name: str, value: object, least: int, most: int) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise ModelError(f"`{name}` must be a whole number from {least:,} to {most:,}, not {value!r}.")


def _require_positive(name: str, *values: object) -> None:
    for value in values:
        if not (isinstance(value, Real) and 0 < float(value) < np.inf):
            raise ModelError(f"`{name}` must be positive and finite, not {value!r}.")
