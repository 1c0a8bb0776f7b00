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
from movestate.hmm.selection.reasons import Reasoning
from movestate.hmm.selection.rule import best_division, judge
from movestate.hmm.selection.sizes import checked_sizes, fit_sizes
from movestate.hmm.selection.states import States, animals_in
from movestate.hmm.spec.model import Specification


def compare_states(
    model: Specification, data: Any, n_states: int | Iterable[int] = range(1, 5), seed: int | None = 0
) -> Choice:
    """Fit the model with each number of states, and recommend the number of distinct behaviours.

    model: its streams and formulas are kept, and its own `n_states` is ignored. Any `state_names` go to
        `best`, if there are as many as behaviours.
    data: a table, as for `HMM.fit`.
    n_states: the sizes to compare. Smaller ones that are not listed are fitted too, as evidence and as starts.
    seed: one seed gives one result, whatever the number of workers.

    >>> counts = np.random.default_rng(0).poisson(np.tile(np.repeat([2, 15], 20), 5))
    >>> choice = ms.compare_states(ms.HMM({"count": ms.Poisson()}), {"count": counts}, n_states=range(1, 4))
    >>> choice.recommended, choice.settled, choice.best.n_states
    (2, True, 2)
    """
    sizes = checked_sizes(model, n_states)
    table = Table(data, as_given=model.time is not None)
    every_fit, failures = fit_sizes(model, table, sizes, seed)
    fits, animals = {n: every_fit[n] for n in sizes if n in every_fit}, animals_in(table)
    states = {n: States.of(fit, animals) for n, fit in every_fit.items()}
    verdicts = judge(list(states.values()))
    behaviours = verdicts[max(verdicts)].behaviours
    if len(sizes) > 1 and behaviours > 1 and behaviours in sizes:
        division = best_division(verdicts)
        inner, groups = division.states.fit, division.numbers()
    else:
        inner = fits[min(fits, key=lambda n: abs(n - behaviours))]
        groups = list(range(1, inner.n_states + 1))
    best = inner if max(groups) == inner.n_states else inner.grouped(groups)
    if model.state_names is not None and model.n_states == best.n_states:
        best = best.named(model.state_names)
    folds = Folds.of(inner.solution.scored()[1].series, animals)
    criteria = criteria_table(sizes, states, folds, held_out_scores(fits, folds))
    extra_states = extra_state_table(verdicts)
    findings = Reasoning(model, best, verdicts, criteria, extra_states, folds, failures).findings()
    for doubt in best.doubts():
        warnings.warn(doubt, MovestateWarning, stacklevel=3)
    return Choice(criteria, findings, fits, best, extra_states)
