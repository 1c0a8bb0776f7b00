"""The posterior in other programs' formats."""

import warnings
from typing import Any

import numpy as np

from movestate.common.arrays import Integers
from movestate.geo.geojson import geojson as geojson
from movestate.walk.switching.sampler.problem import Draws
from movestate.walk.switching.setup.parameters import Variable
from movestate.walk.switching.setup.setting import Setting

PATH_POSITIONS = 1_750_000  # 17 bytes each


def tree(setting: Setting, variables: dict[str, Variable], draws: Draws, chosen: Integers) -> Any:
    """An xarray tree in ArviZ's layout, with the paths of the `chosen` draws of each chain."""
    import xarray as xr

    chains, length = draws.values.shape[:2]
    labels = {axis: names for variable in variables.values() for axis, names in variable.labels.items()}
    labels["id"] = [str(name) for name in labels["id"]]
    posterior = xr.Dataset(
        {name: (["chain", "draw", *variable.labels], variable.draws) for name, variable in variables.items()},
        {"chain": np.arange(chains), "draw": np.arange(length), **labels},
        {"inference_library": "movestate", "interval_seconds": setting.grid.interval.total_seconds()},
    )
    guide, keys = setting.guide, setting.grid.keys()
    columns = guide.surface.coordinates(guide.surface.place(guide.points, draws.paths[:, chosen]))
    columns["state"] = np.where(setting.grid.place_in_segment < 2, np.int8(0), draws.states[:, chosen] + 1)
    paths = xr.Dataset(
        {name: (["chain", "draw", "node"], values) for name, values in columns.items()},
        {
            "chain": np.arange(chains),
            "draw": chosen,
            "id": ("node", keys["id"].to_numpy(str)),
            "segment": ("node", keys["segment"].to_numpy()),
            "time": ("node", keys["time"].dt.tz_localize(None).to_numpy("datetime64[ns]")),
        },
    )
    return xr.DataTree.from_dict({"posterior": posterior, "paths": paths})


def as_arviz(data: Any) -> Any:
    """ArviZ works on the tree itself from version 1, and on its own container before that."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        import arviz

    return arviz.from_datatree(data) if arviz.__version__.startswith("0.") else data
