"""The result of comparing sizes."""

from dataclasses import dataclass
from html import escape
from textwrap import fill

import pandas as pd

from movestate.common.errors import ModelError
from movestate.hmm.fit import Fit
from movestate.hmm.results.summary import specification
from movestate.hmm.selection.likelihood_ratio import LikelihoodRatio, bootstrap_ratio

_SHOWN = {
    "n_states": "{:d}",
    "n_parameters": "{:.4g}",
    "log_likelihood": "{:.2f}",
    "delta_aic": "{:.1f}",
    "delta_bic": "{:.1f}",
    "delta_icl": "{:.1f}",
    "held_out": "{:.1f}",
    "held_out_se": "{:.1f}",
    "n_optima": "{:d}",
    "share_best": "{:.0%}",
}


@dataclass(frozen=True, repr=False, eq=False)
class Choice:
    """The result of `compare_states`."""

    table: pd.DataFrame
    """The criteria, one row for each size. The row of a size without a sound fit is empty."""
    fits: dict[int, Fit]
    """Every sound fit, by its number of states."""
    recommended: int
    reasons: list[str]
    """The case for the recommendation and its limits, in plain sentences."""
    extra_states: pd.DataFrame
    """What each size adds to the one before it, in numbers and a `sentence`."""

    @property
    def best(self) -> Fit:
        """The fit with the recommended number of states."""
        return self.fits[self.recommended]

    def likelihood_ratio_test(self, n_states: int, replicates: int = 99, seed: int | None = 0) -> LikelihoodRatio:
        """Test `n_states` against one more, by fitting both to series simulated from the smaller fit."""
        if n_states not in self.fits or n_states + 1 not in self.fits:
            raise ModelError(f"The test needs fits with {n_states} states and one more. There are {list(self.fits)}.")
        return bootstrap_ratio(self.fits[n_states], self.fits[n_states + 1], replicates, seed)

    def __repr__(self) -> str:
        reasons = [fill(reason, 110, initial_indent="- ", subsequent_indent="  ") for reason in self.reasons]
        return "\n".join([self._heading(), "", self._overview().to_string(index=False), "", *reasons])

    def _repr_html_(self) -> str:
        reasons = "".join(f"<li>{escape(reason)}</li>" for reason in self.reasons)
        return f"<p>{escape(self._heading())}</p>{self._overview().to_html(index=False)}<ul>{reasons}</ul>"

    def _heading(self) -> str:
        fitted = f"{self.best.n_observations:,} rows; {specification(self.best)}"
        return f"Recommended number of states: {self.recommended} ({fitted})"

    def _overview(self) -> pd.DataFrame:
        cells = {name: self.table[name].map(form.format, na_action="ignore") for name, form in _SHOWN.items()}
        return pd.DataFrame(cells).fillna("")
