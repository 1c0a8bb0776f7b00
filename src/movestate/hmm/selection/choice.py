"""The result of comparing sizes."""

from dataclasses import dataclass
from html import escape
from textwrap import fill

import pandas as pd

from movestate.common.errors import ModelError
from movestate.hmm.fit import Fit
from movestate.hmm.selection.likelihood_ratio import LikelihoodRatio, bootstrap_ratio
from movestate.hmm.selection.robustness import robustness_table
from movestate.hmm.summary import specification
from movestate.results.recommendation import Recommendation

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
class Choice(Recommendation):
    """The result of `compare_states`. In `table`, the row of a size without a sound fit is empty.

    >>> counts = {"count": np.random.default_rng(1).poisson(np.tile(np.repeat([1, 9], 25), 4))}
    >>> choice = ms.compare_states(ms.HMM({"count": ms.Poisson()}), counts, n_states=[1, 2])
    >>> choice.recommended, choice.best.n_states, list(choice.fits)
    (2, 2, [1, 2])
    """

    fits: dict[int, Fit]
    """Every sound plain fit, by its number of states."""
    best: Fit
    """The fit whose states are the recommended behaviours. Each may be a group of the states of a larger fit."""
    extra_states: pd.DataFrame
    """What each size adds to the one before it, in numbers and a `sentence`."""

    @property
    def recommended(self) -> int:
        """The number of behaviours."""
        return self.best.n_states

    def robustness(self, seed: int | None = 0) -> pd.DataFrame:
        """The shares of the behaviours, and the agreement with `best`, under other reasonable choices.

        There is a row for `best`, one state more and fewer, another family for each stream, twice the interval,
        and each animal left out. A row that could not be made is empty, and its `note` says why.

        seed: decides the starts of the new fits.

        >>> counts = np.random.default_rng(0).poisson(np.tile(np.repeat([2, 15], 20), 5))
        >>> choice = ms.compare_states(ms.HMM({"count": ms.Poisson()}), {"count": counts}, n_states=range(1, 4))
        >>> choice.robustness()["change"].tolist()
        ['none', 'states', 'states', 'family', 'interval']
        """
        return robustness_table(self.best, self.fits, seed)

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
        fitted = f"{self.best.n_observations:,} rows; {specification(self.best.model)}"
        return (
            f"Recommended number of states: {self.recommended}{'' if self.settled else ', but not settled'} ({fitted})"
        )

    def _overview(self) -> pd.DataFrame:
        cells = {name: self.table[name].map(form.format, na_action="ignore") for name, form in _SHOWN.items()}
        return pd.DataFrame(cells).fillna("")
