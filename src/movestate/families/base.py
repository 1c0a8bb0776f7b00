"""What a family of distributions must supply, and what it gets for free."""

import copy
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats
from movestate.common.columns import numbers_in
from movestate.common.errors import ModelError
from movestate.families.links import LOCATION, Link

Setting = float | Sequence[float | None] | str | None
POINT_MASSES = {"zero_mass": 0.0, "one_mass": 1.0}


class Family:
    """A distribution for one stream.

    Each keyword names a parameter: a number fixes it in every state, a list fixes it state by state (`None`
    leaves one free), and a formula makes it depend on covariates, as in `Gamma(mean="~ temperature")`.

    A subclass gives `links`, `log_density`, `cdf`, `sample` and `estimate`. These take the parameters in the
    order of `links`, as arrays that broadcast against the observations `y`.

    >>> ms.Gamma(mean=["~ 1", "~ temperature"], sd="shared")
    Gamma(mean=['~ 1', '~ temperature'], sd='shared')
    """

    links: Any
    """Each parameter's name and `Link`."""
    discrete: ClassVar[bool] = False
    circular: ClassVar[bool] = False
    masses: ClassVar[tuple[str, ...]] = ()
    """Which of `POINT_MASSES` are added when the data hold that value."""
    support: ClassVar[str] = "a finite number"
    """What `allows` accepts, in words."""
    known: ClassVar[dict[str, type["Family"]]] = {}
    """Every family by its lower-case name, which is how saved models and the command line find it."""

    def __init_subclass__(cls) -> None:
        Family.known[cls.__name__.lower()] = cls

    def __init__(self, **settings: Setting) -> None:
        self.settings = {
            name: value if isinstance(value, str) else _plain(value)
            for name, value in settings.items()
            if value is not None
        }
        self.learnt: dict[str, Any] = {}
        if isinstance(type(self).links, dict):
            self.check_settings()

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return f"{type(self).__name__}({settings})"

    @classmethod
    def named(cls, name: str) -> type["Family"]:
        """The family called `name`, whatever its case, spaces or hyphens."""
        key = "".join(filter(str.isalnum, name.lower())).replace("gaussian", "normal")
        usable = {key: family for key, family in cls.known.items() if hasattr(family, "links")}
        if key not in usable:
            raise ModelError(
                f"There is no family {name!r}. Choose from {', '.join(sorted(usable))}, "
                "or first import the module that defines yours."
            )
        return usable[key]

    @property
    def point_masses(self) -> dict[str, float]:
        """The exact values that have a probability of their own, by the name of that parameter."""
        points = POINT_MASSES | self.learnt.get("points", {})
        return {name: points[name] for name in self.learnt.get("masses", ())}

    def log_density(self, y: Floats, *parameters: Any) -> Floats:
        raise NotImplementedError

    def cdf(self, y: Floats, *parameters: Any) -> Floats:
        raise NotImplementedError

    def sample(self, rng: np.random.Generator, *parameters: Any) -> Floats:
        """One draw for each element of the parameters, which have one shape."""
        raise NotImplementedError

    def estimate(self, y: Floats, weights: Floats) -> Sequence[Floats]:
        """Rough parameters for a start. `weights` [..., rows] sum to 1, so `weights @ y` is a mean."""
        raise NotImplementedError

    def score(self, y: Floats, *parameters: Any) -> Sequence[Floats]:
        """Derivatives of the log-density by each parameter on its link scale. By default, numerical ones."""
        scores = []
        for k, link in enumerate(self.links.values()):
            step = 1e-4 * self.unit(k)
            above, below = (
                self.log_density(
                    y, *parameters[:k], link.inverse(link.forward(parameters[k]) + shift), *parameters[k + 1 :]
                )
                for shift in (step, -step)
            )
            scores.append((above - below) / (2 * step))
        return scores

    def summed_derivatives(
        self, y: Floats, weights: Floats, curvature: bool, *parameters: Any
    ) -> tuple[Floats, Floats | None] | None:
        """A short cut for parameters [B, N, 1] that all rows share, or None to have `score` summed row by row.

        From `weights` [B, N, rows] come the total scores [B, N, K] and, if asked for, information [B, N, K, K].
        """
        return None

    def allows(self, y: Floats) -> Booleans:
        """Which finite values the distribution can give, apart from its point masses."""
        return np.ones(y.shape, dtype=bool)

    def mean(self, *parameters: Any) -> Any:
        """The mean, by which states are ordered. By default, the first parameter."""
        return parameters[0]

    def spread(self, *parameters: Any) -> Any:
        """A width that shrinks to 0 as a state collapses. By default, an interquartile range by simulation."""
        each = np.broadcast(*parameters)
        draws = [self.sample(np.random.default_rng(0), *(np.full(200, value) for value in one)) for one in each]
        return np.subtract(*np.quantile(draws, [0.75, 0.25], axis=1)).reshape(each.shape)

    def pooled(self, shares: Floats, *parameters: Any) -> Sequence[Floats]:
        """The parameters of the one distribution that is most like a mixture, by its moments where it can be.

        All broadcast to [..., N, U], and `shares` sum to 1 over N, which the result drops. By default, each
        parameter is averaged on its link scale.
        """
        pairs = zip(self.links.values(), parameters, strict=True)
        return [link.inverse(mixed(shares, link.forward(value))) for link, value in pairs]

    def report(self, *parameters: Any) -> dict[str, tuple[Link, Any]]:
        """The values that users see, each with the link on which its interval is made."""
        return {name: (link, value) for (name, link), value in zip(self.links.items(), parameters, strict=True)}

    def learn(self, columns: pd.DataFrame) -> dict[str, Any]:
        """What the stream's columns decide for good, as plain JSON. It is kept in `learnt`."""
        if LOCATION not in self.links.values():
            return {}
        y = self.read(columns)
        y = y[np.isfinite(y)]
        return {"centre": float(y.mean()), "unit": float(y.std()) or 1.0}

    def unit(self, parameter: int) -> float:
        """A large change in the numbered parameter, on its link scale."""
        return float(self.learnt.get("unit", 1)) if list(self.links.values())[parameter] == LOCATION else 1.0

    def read(self, columns: pd.DataFrame) -> Floats:
        """The stream as numbers, NaN where missing."""
        if columns.shape[1] != 1:
            raise ModelError(f"{type(self).__name__} describes one column, not {columns.shape[1]}.")
        return numbers_in(columns.iloc[:, 0])

    def write(self, y: Floats) -> list[Any]:
        """The inverse of `read`: one array for each column."""
        return [y.astype(np.int64) if self.discrete and np.isfinite(y).all() else y]

    def having(self, learnt: dict[str, Any]) -> Self:
        family = copy.copy(self)
        family.learnt = learnt
        family.check_settings()
        return family

    def check_settings(self) -> None:
        names = [*self.links, *(self.masses or ("zero_mass",) * (not self.discrete))]
        for name in self.settings.keys() - names:
            raise ModelError(f"{type(self).__name__} has no parameter {name!r}. It has {', '.join(names)}.")


class ExponentialFamily(Family):
    """A family whose log-density is a sum of coefficients times statistics of the data.

    The statistics are computed once, and the gradient needs only their weighted totals, so no logarithm or
    special function is evaluated row by row. Such a subclass gives the four methods below in place of
    `log_density` and `score`.
    """

    def statistics(self, y: Floats) -> Sequence[Any]:
        """Those after the first, which is always 1."""
        raise NotImplementedError

    def coefficients(self, *parameters: Any) -> Sequence[Any]:
        """Of 1, and then of each statistic."""
        raise NotImplementedError

    def total_score(self, totals: Sequence[Any], *parameters: Any) -> Sequence[Floats]:
        """`score` summed over rows, from the count and the totals of the statistics."""
        raise NotImplementedError

    def information(self, *parameters: Any) -> dict[tuple[int, int], Any]:
        """One observation's Fisher information on the link scale: its non-zero entries (i, j), i ≤ j.

        It only guides the optimiser, so an approximation will do.
        """
        raise NotImplementedError

    def log_density(self, y: Floats, *parameters: Any) -> Floats:
        terms = zip(self.coefficients(*parameters), (1.0, *self.statistics(y)), strict=True)
        return np.asarray(sum(coefficient * statistic for coefficient, statistic in terms))

    def score(self, y: Floats, *parameters: Any) -> Sequence[Floats]:
        return self.total_score((1.0, *self.statistics(y)), *parameters)


def moments(y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Weighted mean and standard deviation; the latter is kept above 0, so that it can start a search."""
    centre = y.mean()
    shift = weights @ (y - centre)
    variance = weights @ (y - centre) ** 2 - shift**2
    return centre + shift, np.sqrt(np.maximum(variance, 1e-12 * (y.var() or 1.0)))


def mixed(shares: Floats, values: Any) -> Any:
    """The average over the states of a mixture, which are the last axis but one."""
    return np.sum(shares * values, axis=-2)


def mixed_moments(shares: Floats, mean: Any, sd: Any) -> tuple[Floats, Floats]:
    """The mean and standard deviation of a mixture."""
    overall = mixed(shares, mean)
    return overall, np.sqrt(mixed(shares, sd**2 + (mean - overall[..., None, :]) ** 2))


def _plain(value: Any) -> Any:
    """Python's own numbers and lists, which print and save cleanly."""
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value
