"""One table for any fits of the same data."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from movestate.common.errors import ModelError
from movestate.hmm.fit import Fit
from movestate.hmm.summary import specification


def compare_fits(fits: Mapping[str, Fit] | Sequence[Fit]) -> pd.DataFrame:
    """Rank fits by AIC. Fits of different rows, columns or units are refused, as their likelihoods are unlike."""
    named = list(fits.items()) if isinstance(fits, Mapping) else [(specification(fit.model), fit) for fit in fits]
    if not named:
        raise ModelError("There are no fits to compare.")
    for name, fit in named[1:]:
        _require_same_data(named[0], (name, fit))
    fields = ["n_states", "n_parameters", "log_likelihood", "converged", "aic", "bic"]
    table = pd.DataFrame([{"model": name} | {field: getattr(fit, field) for field in fields} for name, fit in named])
    table["delta_aic"], table["delta_bic"] = (table["aic"] - table["aic"].min(), table["bic"] - table["bic"].min())
    table["aic_weight"] = np.exp(-table["delta_aic"] / 2) / np.exp(-table["delta_aic"] / 2).sum()
    return table.sort_values("aic", kind="stable", ignore_index=True)


def _require_same_data(first: tuple[str, Fit], second: tuple[str, Fit]) -> None:
    ours, theirs = first[1].solution.fingerprint, second[1].solution.fingerprint
    for column in ours | theirs:
        if column not in ours or column not in theirs:
            reason = f"only one of them models {column}"
        elif ours[column].split()[-1] != theirs[column].split()[-1]:
            reason = f"their values of {column} differ"
        elif ours[column] != theirs[column]:
            reason = f"one gives values of {column} a probability where the other gives a density"
        else:
            continue
        raise ModelError(f"{first[0]!r} and {second[0]!r} are not fits of the same data: {reason}.")
