"""One model at several sizes, each searched with the help of the size below."""

from collections.abc import Iterable

import numpy as np

from movestate.common.errors import ModelError
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.table import Table
from movestate.hmm.fit import Fit
from movestate.hmm.fitting import fit_likelihood
from movestate.hmm.spec.model import MAX_STATES, Specification


def checked_sizes(model: Specification, n_states: int | Iterable[int]) -> list[int]:
    """The distinct sizes in increasing order, if the model can take them all."""
    if not isinstance(model, Specification):
        raise ModelError(f"compare_states takes an HMM and then the data, not {type(model).__name__}.")
    if model.dwell is not None:
        raise ModelError("A model with dwell= cannot be resized. Fit each size, and rank the fits with compare_fits.")
    given = list(n_states) if isinstance(n_states, Iterable) else [n_states]
    if not given or not all(isinstance(n, int | np.integer) and 1 <= n <= MAX_STATES for n in given):
        raise ModelError(f"n_states must be whole numbers from 1 to {MAX_STATES}, as in range(1, 5), not {n_states!r}.")
    sizes = sorted({int(n) for n in given})
    if sizes != [model.n_states] and (pins := model.pins()):
        raise ModelError(
            f"This model cannot be resized, because it has {' and '.join(pins)}, which belong to its "
            f"{model.n_states} states. Remove that, or write one model for each size and rank them with compare_fits."
        )
    return sizes


def fit_sizes(
    model: Specification, table: Table, sizes: list[int], seed: int | None
) -> tuple[dict[int, Fit], dict[int, str]]:
    """The fit of each size up to the largest, and the reason for each that has none.

    None is skipped, since only the size just below guarantees a rising likelihood and shows what a state adds.
    """
    smallest = sizes[0] if model.pins() else 1
    structure, series = Structure.learn(model.resized(smallest), table)
    fits: dict[int, Fit] = {}
    failures: dict[int, str] = {}
    for n in range(smallest, sizes[-1] + 1):
        try:
            likelihood = Likelihood(structure.resized(n), series)
            fits[n] = fit_likelihood(likelihood, table, seed=seed, smaller=fits.get(n - 1))
            # A likelihood holds statistics of every row, which most sizes will not need again.
            fits[n].solution.fitted = Likelihood(likelihood.structure, series)
        except ModelError as error:
            failures[n] = str(error)
    if not fits.keys() & sizes:
        raise ModelError(failures[sizes[0]])
    return fits, failures
