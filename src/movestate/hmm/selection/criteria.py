"""The table of criteria, with one row for each size."""

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.hmm.selection.held_out import Folds
from movestate.hmm.selection.states import States
from movestate.results.findings import starts_at_best

COLUMNS = [
    *("n_states", "n_parameters", "log_likelihood", "aic", "bic", "icl", "delta_aic", "delta_bic", "delta_icl"),
    *("held_out", "held_out_se", "delta_held_out", "delta_held_out_se", "n_optima", "share_best", "converged"),
]


def criteria_table(
    sizes: list[int], states: dict[int, States], folds: Folds, scores: dict[int, Floats]
) -> pd.DataFrame:
    """A size without a sound fit has an empty row."""
    best_scores = max(scores.values(), key=lambda each: np.nan_to_num(each.sum(), nan=-np.inf))
    rows = [
        _of_fit(states[n]) | _of_scores(folds, scores[n], best_scores)
        if n in states
        else {"n_optima": 0, "converged": False}
        for n in sizes
    ]
    table = pd.DataFrame(rows).assign(n_states=sizes)
    for criterion in ("aic", "bic", "icl"):
        table[f"delta_{criterion}"] = table[criterion] - table[criterion].min()
    return table[COLUMNS]


def preferred_sizes(table: pd.DataFrame) -> dict[str, int]:
    """The size that each criterion would choose."""
    losses = {"AIC": table["aic"], "BIC": table["bic"], "ICL": table["icl"], "held-out likelihood": -table["held_out"]}
    return {name: int(table["n_states"][loss.idxmin()]) for name, loss in losses.items() if np.isfinite(loss).any()}


def _of_fit(states: States) -> dict[str, float]:
    fit = states.fit
    status, starts = fit.optima["status"], fit.optima["starts"]
    return {name: getattr(fit, name) for name in ("n_parameters", "log_likelihood", "aic", "bic", "converged")} | {
        "icl": fit.bic + 2 * (fit.log_likelihood - states.path_log_probability),
        "n_optima": int(status.isin(["best", "sound"]).sum()),
        "share_best": starts_at_best(fit.optima) / starts.sum(),
    }


@np.errstate(invalid="ignore")
def _of_scores(folds: Folds, scores: Floats, best: Floats) -> dict[str, float]:
    return {
        "held_out": scores.sum(),
        "held_out_se": folds.standard_error(scores),
        "delta_held_out": (best - scores).sum(),
        "delta_held_out_se": folds.standard_error(best - scores),
    }
