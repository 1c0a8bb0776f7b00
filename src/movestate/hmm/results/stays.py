"""How long stays last, by the model and by the decoded states."""

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import ModelError
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.data.series import Series

_SIMULATED_ROWS = 400_000


def stay_table(likelihood: Likelihood, theta: Floats, seed: int | None) -> pd.DataFrame:
    """The model's own stays are simulated on the same rows, so that covariates and cut-off ends count alike."""
    series, n_states = likelihood.series, likelihood.structure.n_behaviours
    if series.elapsed is not None:
        raise ModelError("In continuous time a stay has no length in rows: see `bouts()` and the `dwell_time`.")
    terms, rng = likelihood.terms(theta), np.random.default_rng(seed)
    decoded = _whole_stays(terms.most_probable_path(), series)
    paths = (terms.simulated_path(rng.random(len(series))) for _ in range(1 + _SIMULATED_ROWS // len(series)))
    fitted = np.hstack([_whole_stays(terms.behaviour_of_state[path], series) for path in paths])
    tables = []
    for state in range(n_states):
        seen, expected = (lengths[states == state] for states, lengths in (decoded, fitted))
        longest = int(max(seen.max(initial=1), np.quantile(expected, 0.99) if len(expected) else 1))
        shares = {
            name: np.bincount(lengths, minlength=longest + 1)[1 : longest + 1] / max(len(lengths), 1)
            for name, lengths in (("fitted", expected), ("decoded", seen))
        }
        tables.append(pd.DataFrame({"state": state + 1, "length": np.arange(longest) + 1} | shares))
    return pd.concat(tables, ignore_index=True)


def _whole_stays(path: Integers, series: Series) -> Integers:
    """The state and length, [2, stays], of those that begin and end within a segment."""
    edges = series.bout_edges(path)
    inside = ~np.isin(edges, series.bounds)
    return np.stack([path[edges[:-1]], np.diff(edges)])[:, inside[:-1] & inside[1:]]
