"""From a model and a table to a `Choice`."""

import warnings
from collections.abc import Iterable
from typing import Any

from movestate.common.errors import MovestateWarning
from movestate.hmm.data.table import Table
from movestate.hmm.selection.choice import Choice
from movestate.hmm.selection.criteria import criteria_table
from movestate.hmm.selection.extra_states import extra_state_table
from movestate.hmm.selection.held_out import Folds, held_out_scores
from movestate.hmm.selection.reasons import Case
from movestate.hmm.selection.rule import judge
from movestate.hmm.selection.sizes import checked_sizes, fit_sizes
from movestate.hmm.selection.states import States, animals_in
from movestate.hmm.spec.model import HMM


def compare_states(model: HMM, data: Any, n_states: int | Iterable[int] = range(1, 5), seed: int | None = 0) -> Choice:
    """Fit the model with each number of states, and recommend the number of distinct behaviours.

    model: its streams and formulas are kept, and its own `n_states` is ignored.
    data: a table, as for `HMM.fit`.
    n_states: the sizes to compare. Smaller ones that are not listed are fitted too, as evidence and as starts.
    seed: one seed gives one result, whatever the number of workers.
    """
    sizes = checked_sizes(model, n_states)
    table = Table(data)
    every_fit, failures = fit_sizes(model, table, sizes, seed)
    fits, animals = {n: every_fit[n] for n in sizes if n in every_fit}, animals_in(table)
    states = {n: States.of(fit, animals) for n, fit in every_fit.items()}
    verdicts = judge(list(states.values()), seed)
    behaviours = verdicts[max(verdicts)].behaviours
    recommended = min(fits, key=lambda n: abs(n - behaviours))
    folds = Folds.of(fits[recommended].scored(None)[1].series, animals)
    criteria = criteria_table(sizes, states, folds, held_out_scores(fits, folds))
    case = Case(recommended, verdicts, criteria, extra_state_table(verdicts), folds, failures)
    for doubt in case.doubts():
        warnings.warn(doubt, MovestateWarning, stacklevel=2)
    return Choice(criteria, fits, recommended, case.reasons(), case.extra_states)
