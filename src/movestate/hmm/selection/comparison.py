"""From a model and a table to a `Choice`."""

from collections.abc import Iterable
from typing import Any

from movestate.hmm.model import HMM
from movestate.hmm.selection.choice import Choice
from movestate.hmm.selection.criteria import criteria_table, preferred_sizes
from movestate.hmm.selection.extra_states import extra_state_table
from movestate.hmm.selection.held_out import Folds, held_out_scores
from movestate.hmm.selection.sizes import checked_sizes, fit_sizes
from movestate.hmm.selection.states import States, animals_in
from movestate.hmm.series import Table


def compare_states(model: HMM, data: Any, n_states: int | Iterable[int] = range(1, 5), seed: int | None = 0) -> Choice:
    """Fit the model with each number of states, and recommend one."""
    sizes = checked_sizes(model, n_states)
    table = Table(data)
    table.warn_if_irregular()
    fits, failures = fit_sizes(model, table, sizes, seed)
    states = {n: States(fit) for n, fit in fits.items()}
    folds = Folds.of(next(iter(states.values())).series, animals_in(table))
    criteria = criteria_table(sizes, states, folds, held_out_scores(fits, folds))
    extra = extra_state_table(states)
    recommended = preferred_sizes(criteria)["ICL"]
    reasons = [f"ICL is lowest with {recommended} states.", *extra["sentence"], *failures.values()]
    return Choice(criteria, fits, recommended, reasons, extra)
