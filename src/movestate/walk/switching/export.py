"""The posterior as an xarray tree: two groups in ArviZ's layout, and one from which `storage.py` restores it."""

import json
import warnings
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Integers
from movestate.common.errors import ModelError
from movestate.walk.paths.avoided import avoid_to_json
from movestate.walk.switching.results.sample import Sample
from movestate.walk.switching.setup.specification import Specification

FORMAT = 1
_PATH_POSITIONS = 1_750_000  # 17 bytes each


def as_arviz(sample: Sample, path_draws: int | None) -> Any:
    """ArviZ works on the tree itself from version 1, and on its own container before that."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        import arviz

    data = tree(sample, path_draws, None)
    return arviz.from_datatree(data) if arviz.__version__.startswith("0.") else data


def tree(sample: Sample, path_draws: int | None, model: Specification | None) -> Any:
    """With the group `sampler` if given the `model` to save in it."""
    import xarray as xr

    grid, guide, variables, (chains, held, n_nodes) = (
        sample.grid,
        sample.guide,
        sample.variables,
        sample.draws.paths.shape,
    )
    if path_draws is not None and not (isinstance(path_draws, int | np.integer) and 1 <= path_draws <= held):
        raise ModelError(f"The number of paths must be a whole number from 1 to {held:,}, not {path_draws!r}.")
    count = path_draws or min(held, max(1, _PATH_POSITIONS // (chains * n_nodes)))
    chosen = np.arange(count) * held // count
    labels = {axis: names for variable in variables.values() for axis, names in variable.labels.items()}
    labels["id"] = [str(name) for name in labels["id"]]
    posterior = xr.Dataset(
        {name: (["chain", "draw", *variable.labels], variable.draws) for name, variable in variables.items()},
        {"chain": np.arange(chains), "draw": np.arange(sample.draws.values.shape[1]), **labels},
        {"inference_library": "movestate", "interval_seconds": grid.interval.total_seconds()},
    )
    keys = grid.keys()
    columns = guide.surface.coordinates(guide.surface.place(guide.points, sample.draws.paths[:, chosen]))
    columns["state"] = np.where(grid.place_in_segment < 2, np.int8(0), sample.draws.states[:, chosen] + 1)
    paths = xr.Dataset(
        {name: (["chain", "draw", "node"], values) for name, values in columns.items()},
        {
            "chain": np.arange(chains),
            "draw": sample.with_paths[chosen],
            "id": ("node", keys["id"].to_numpy(str)),
            "segment": ("node", keys["segment"].to_numpy()),
            "time": ("node", keys["time"].dt.tz_localize(None).to_numpy("datetime64[ns]")),
        },
    )
    groups = {"posterior": posterior, "paths": paths}
    if model is not None and sample.setting is not None:
        arrays = _arrays(sample, sample.setting.table, chosen if path_draws else slice(None))
        groups["sampler"] = xr.Dataset(arrays, attrs={"description": _description(sample, model)})
    return xr.DataTree.from_dict(groups)


def _arrays(sample: Sample, fixes: pd.DataFrame, chosen: Integers | slice) -> dict[str, Any]:
    draws = sample.draws
    # Parquet keeps every column's type, but takes no column that mixes types.
    mixed = [name for name in fixes if pd.api.types.infer_dtype(fixes[name]).startswith(("mixed", "unknown"))]
    parquet = fixes.astype(dict.fromkeys(mixed, "string")).rename(columns=str).to_parquet(index=False)
    return {
        "values": (["chain", "draw", "value"], draws.values),
        "with_paths": (["path"], sample.with_paths[chosen]),
        "paths": (["chain", "path", "node", "axis"], draws.paths[:, chosen, :, None].view(np.float32)),
        "states": (["chain", "path", "node"], draws.states[:, chosen]),
        "weight_sums": (["chain", "fix"], draws.weight_sums),
        "guide": (["node", "axis"], sample.guide.points[:, None].view(float)),
        "fixes": (["byte"], np.frombuffer(parquet, np.uint8)),
    }


def _description(sample: Sample, model: Specification) -> str:
    return json.dumps(
        {
            "format": FORMAT,
            "model": vars(model) | {"avoid": avoid_to_json(model.avoid)},
            "interval": sample.grid.interval.value,
            "seed": sample.seed if isinstance(sample.seed, int | np.integer) else None,
            "notes": sample.notes,
            "sweeps": sample.convergence.sweeps,
            "convergence": sample.convergence.table.to_dict("list"),
        },
        default=_plain,
    )


def _plain(value: Any) -> Any:
    if isinstance(value, timedelta | np.timedelta64):
        return f"{pd.Timedelta(value).total_seconds():f}s"
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
