"""The calls that serve every kind of model, each of which hands on to the right one."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from movestate import hmm
from movestate.common.errors import ModelError

# A saved model names its format first.
_HEAD = 200


def compare_states(model: Any, data: Any, n_states: int | Iterable[int] | None = None, seed: int | None = 0) -> Any:
    """Fit a model with each number of states, and recommend the number of distinct behaviours.

    model: an `HMM` or a `ContinuousWalk`. Its own `n_states` is ignored.
    data: a table, as for the model's `fit`.
    n_states: the sizes to compare. By default, 1 to 4 for an HMM, and for a walk 1 to 3 and on until one adds
        no behaviour.
    seed: one seed gives one result, whatever the number of workers.

    >>> counts = pd.DataFrame({"count": np.random.default_rng(1).poisson(np.tile(np.repeat([1, 9], 25), 6))})
    >>> ms.compare_states(ms.HMM({"count": ms.Poisson()}), counts, n_states=range(1, 4)).recommended
    2
    """
    if not isinstance(model, hmm.HMM) and isinstance(model, _walk().ContinuousWalk):
        sizes = n_states if n_states is None or isinstance(n_states, Iterable) else [n_states]
        return _walk().compare_walks(model, data, sizes, seed)
    return hmm.compare_states(model, data, range(1, 5) if n_states is None else n_states, seed)


def compare_fits(fits: Mapping[str, Any] | Sequence[Any]) -> pd.DataFrame:
    """Rank fits of the same data: HMMs by AIC, and switching walks by WAIC.

    fits: a list of fits, or a dict of them by name. Fits of different rows, columns or units are refused.

    >>> counts = pd.DataFrame({"count": np.random.default_rng(1).poisson(np.repeat([1, 9, 1, 9], 50))})
    >>> fits = {n: ms.HMM({"count": ms.Poisson()}, n_states=n).fit(counts) for n in (1, 2)}
    >>> ms.compare_fits(fits)["model"].tolist()
    [2, 1]
    """
    each = list(fits.values() if isinstance(fits, Mapping) else fits)
    if all(isinstance(fit, hmm.Fit) for fit in each):
        return hmm.compare_fits(fits)
    if all(isinstance(fit, _walk().Posterior) for fit in each):
        return _walk().compare_posteriors(fits)
    raise ModelError("compare_fits ranks fits that are all of an HMM, or all of a SwitchingWalk.")


def load(path: str | PathLike[str]) -> Any:
    """Read what any model's `save` wrote.

    path: the file. If its model has a family of your own, import that class first.

    >>> counts = pd.DataFrame({"count": np.random.default_rng(1).poisson(np.repeat([1, 9, 1, 9], 50))})
    >>> ms.HMM({"count": ms.Poisson()}).fit(counts).save("model.json")
    >>> ms.load("model.json").decode(counts)["state"].value_counts().tolist()
    [100, 100]
    """
    try:
        with Path(path).open("rb") as file:
            head = file.read(_HEAD)
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from error
    if head.startswith(b"\x89HDF"):
        return _walk().load_posterior(Path(path))
    if b'"movestate pooled model"' in head:
        return import_module("movestate.imputation").load_pooled(path)
    return _walk().load_walk(path) if b'"movestate continuous walk"' in head else hmm.load(path)


def _walk() -> Any:
    """The walks are slow to load, and most calls are for an HMM."""
    return import_module("movestate.walk")
