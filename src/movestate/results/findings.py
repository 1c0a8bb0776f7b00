"""What a reader of a result should know, as records. Displays choose by `kind`, and never read the sentence."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Finding(NamedTuple):
    kind: str
    """A fixed key, such as "not_converged"."""
    sentence: str
    is_doubt: bool = False
    """Whether it is a reason not to rely on the result."""
    advice: str = ""
    """What to do about it."""

    def __str__(self) -> str:
        return f"{self.sentence} {self.advice}".strip()


def search_findings(optima: pd.DataFrame, converged: bool, n_states: int) -> Iterator[Finding]:
    """What a table of optima, highest first, says about whether the best was found."""
    kinds, starts, values = (optima[column].to_numpy() for column in ("kind", "starts", "log_likelihood"))
    best, more = kinds.tolist().index("best"), "Try more starts, or fewer states."
    if not converged:
        sentence = f"The {n_states}-state fit did not converge: its estimates and intervals are unreliable."
        yield Finding("not_converged", sentence, True, "Try fewer states or covariates.")
    if (values[kinds == "did not converge"] > values[best] + 0.1).any():
        sentence = f"A start that did not converge rose above the best {n_states}-state optimum: see `optima`."
        yield Finding("outclimbed", sentence, True, more)
    if starts[best] == 1 < starts.sum():
        sentence = (
            f"The best {n_states}-state optimum was reached by only 1 of {starts.sum()} starts, so a better "
            "one may exist. That is usual when a model has more states than the data support."
        )
        yield Finding("found_once", sentence, True, more)
    if rejected := best - np.isin(kinds[:best], ["sound", "did not converge"]).sum():
        yield Finding(
            "rejected", f"Rejected for a collapsed or empty state: {rejected} higher optima, listed in `optima`."
        )


def starts_at_best(optima: pd.DataFrame) -> int:
    return int(optima["starts"][optima["kind"] == "best"].sum())


def search_line(optima: pd.DataFrame, converged: bool) -> str:
    """For the heading of a fit."""
    verdict = "Converged" if converged else "NOT converged"
    return f"{verdict}; {starts_at_best(optima)} of {optima['starts'].sum()} starts reached this optimum"


def typical_covariates(typical: Mapping[str, Any]) -> Finding:
    held = ", ".join(f"{n} = {v:.4g}" if isinstance(v, float) else f"{n} = {v}" for n, v in typical.items())
    return Finding("typical_covariates", f"Parameters that depend on covariates are shown at {held}.")
