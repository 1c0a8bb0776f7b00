"""Fits to many drawn paths, pooled."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import MovestateError
from movestate.families import LOGIT
from movestate.hmm.fit import Fit
from movestate.hmm.results import quantities, tables
from movestate.hmm.solution import Method
from movestate.imputation import storage
from movestate.imputation.rubin import between, pool
from movestate.imputation.solution import PooledSolution
from movestate.inference.intervals import Intervals, z_for
from movestate.results.findings import Finding
from movestate.results.names import with_names

_NUMBERS = ["estimate", "se", "lower", "upper"]


@dataclass(repr=False, eq=False)
class PooledFit(Fit):
    """The result of `impute`. It answers as a `Fit` does, and its intervals hold the error of positions too.

    `log_likelihood`, `aic` and `bic` are means over the paths. `data`, `residuals` and `check` use the first path.

    >>> x, y = np.random.default_rng(0).normal(1, 0.5, (2, 97)).cumsum(axis=1)
    >>> fixes = pd.DataFrame({"time": pd.date_range("2024-05-01", periods=97, freq="h"), "x": x, "y": y})
    >>> pooled = ms.impute(ms.HMM({"step": ms.Gamma()}, 1), ms.ContinuousWalk(1).fit(fixes), "2h", draws=5)
    >>> len(pooled.fits), "position_share" in pooled.parameters()
    (5, True)
    """

    solution: PooledSolution

    @property
    def fits(self) -> list[Fit]:
        """One for each drawn path, with its states in the same order."""
        return [Fit(part) for part in self.solution.named_parts()]

    def parameters(self, level: float = 0.95, method: Method = "delta") -> pd.DataFrame:
        """As for a `Fit`. `position_share` is the share of each variance that comes from the error of positions."""
        table, structure, parts = super().parameters(level, method), self.solution.structure, self.solution.parts
        with np.errstate(all="ignore"):
            entries = quantities.parameter_entries(structure)(np.array([part.theta for part in parts]))
            estimates = np.hstack([entry.link.inverse(entry.linked) for entry in entries])
        if estimates.shape[1] < len(table):
            spreads = [tables.random_sds(structure, part.precision, part.quadratic, z_for(level)) for part in parts]
            each = _stacked(np.array([spread[_NUMBERS].to_numpy(float).T for spread in spreads]))
            table.loc[estimates.shape[1] :, _NUMBERS] = np.maximum(np.transpose(pool(each, level)[:4]), 0)
            estimates = np.hstack([estimates, each.estimate])
        with np.errstate(all="ignore"):
            return table.assign(position_share=np.where(table["se"] > 0, between(estimates) / table["se"] ** 2, 0))

    def values(self) -> dict[str, Any]:
        """The pooled estimates as arrays by state."""
        with np.errstate(all="ignore"):
            entries = quantities.parameter_entries(self.solution.structure)(self.solution.theta[None])
            pooled = [
                entry._replace(linked=entry.link.forward(np.array([[estimate]])))
                for entry, estimate in zip(entries, self.parameters()["estimate"], strict=False)
            ]
            return quantities.natural_values(pooled, self.solution.structure)

    def decode(
        self,
        data: Any = None,
        *,
        level: float | None = None,
        method: Method = "delta",
        rows: Any = None,
        states: Sequence[int] | None = None,
        past_only: bool = False,
    ) -> pd.DataFrame:
        """As for a `Fit`, with positions and probabilities averaged over paths. `state` is the most probable."""
        options: dict[str, Any] = {"level": level, "method": method, "rows": rows, "past_only": past_only}
        every = set(range(1, self.n_states + 1))
        if not (wanted := every if states is None else set(states)) <= every:
            raise MovestateError(f"states must be numbers from 1 to {self.n_states}, not {states}.")
        suffixes = [""] if level is None else ["", "_se", "_lower", "_upper"]
        names = [f"p{state + 1}{suffix}" for suffix in suffixes for state in range(self.n_states)]
        decoded = (fit.decode(data, **options) for fit in self.fits)
        table = next(decoded).drop(columns="state_name", errors="ignore")
        each = np.array([one[names].to_numpy().T for one in chain([table], decoded)])
        pooled = each.mean(axis=0)
        if level is not None:
            pooled = np.array(pool(_stacked(each.reshape(len(each), len(suffixes), -1)), level, LOGIT)[:4])
        pooled = pooled.reshape(len(suffixes), self.n_states, -1)
        best = pooled[0].argmax(axis=0)
        columns = dict(zip(names, pooled.reshape(len(names), -1), strict=True))
        columns |= {
            f"p_max{suffix}": part[best, np.arange(len(best))] for suffix, part in zip(suffixes, pooled, strict=True)
        }
        columns |= {"state": best + 1, "most_probable": best + 1}
        if data is None:
            columns |= {axis: values[table.index] for axis, values in self.solution.places.items()}
        table = table.assign(**{name: values for name, values in columns.items() if name in table})
        unwanted = [f"p{state}{suffix}" for state in every - wanted for suffix in suffixes]
        return with_names(table.drop(columns=unwanted), self.state_names)

    def findings(self) -> list[Finding]:
        shares = self.parameters().query("se > 0 and se < inf")["position_share"]
        pooled = (
            f"These estimates pool {len(self.solution.parts)} drawn paths. The error of positions makes up "
            f"{shares.median():.0%} of a typical parameter's variance, and at most {shares.max():.0%}."
        )
        return [*self.solution.findings, *super().findings(), Finding("pooled", pooled)]

    def doubts(self) -> list[str]:
        return [str(finding) for finding in self.solution.findings if finding.is_doubt] + super().doubts()

    def methods(self) -> str:
        return (
            f"{super().methods()} To carry the error of positions through, the model was fitted to each of "
            f"{len(self.solution.parts)} paths drawn from a fitted walk, and the results were pooled by Rubin's rules."
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model of every drawn path as one JSON file, which `ms.load` pools again. It holds no data."""
        storage.save(self.solution, path)


def load_pooled(path: str | PathLike[str]) -> PooledFit:
    """What `PooledFit.save` wrote."""
    return PooledFit(storage.read(path))


def _stacked(numbers: Floats) -> Intervals:
    """From [imputations, 4, quantities]."""
    estimate, se, lower, upper = numbers.swapaxes(0, 1)
    return Intervals(estimate, se, lower, upper, np.zeros(estimate.shape, int))
