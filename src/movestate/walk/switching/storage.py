"""A posterior from its netCDF file."""

import json
from dataclasses import replace
from io import BytesIO
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.errors import DataError, MovestateError
from movestate.geo.guide import Guide
from movestate.geo.surfaces import Globe, Plane
from movestate.walk.paths.avoided import avoid_from_json
from movestate.walk.switching.export import FORMAT
from movestate.walk.switching.model import SwitchingWalk
from movestate.walk.switching.posterior import Posterior
from movestate.walk.switching.results.sample import Sample
from movestate.walk.switching.sampler.convergence import Convergence
from movestate.walk.switching.sampler.problem import Draws
from movestate.walk.switching.setup.grid import Grid
from movestate.walk.switching.setup.parameters import Variable
from movestate.walk.switching.setup.setting import Setting, assess

_COMPONENTS = dict.fromkeys(["persistence", "noise_x", "noise_y"], "movement")
_COMPONENTS |= dict.fromkeys(["stay", "switch", "coefficient"], "transition")
_NO_FIXES = (
    "This file holds parameters and thinned paths, but not the fixes, the seed, the formula, the priors or df. "
    "Convergence was judged again from the stored draws."
)


def load_posterior(path: str | PathLike[str]) -> Posterior:
    """Open the file that `Posterior.save`, `Posterior.to_netcdf` or `movestate track` wrote.

    >>> time = pd.date_range("2024-01-01", periods=12, freq="h")
    >>> fixes = pd.DataFrame({"time": time, "x": np.arange(12), "y": np.arange(12) % 2, "x_scale": 1, "y_scale": 1})
    >>> ms.SwitchingWalk(1).fit(fixes).save("posterior.nc")
    >>> len(load_posterior("posterior.nc").track())
    12
    """
    import xarray as xr

    try:
        with xr.open_datatree(path, engine="h5netcdf") as opened:
            whole = "sampler" in opened
            return Posterior(
                _whole(opened["sampler"]) if whole else _without_fixes(opened["posterior"], opened["paths"])
            )
    except MovestateError:
        raise
    except (OSError, KeyError, IndexError, TypeError, ValueError) as error:
        raise DataError(f"{path} cannot be read as the posterior of a switching walk: {error}") from error


def _whole(group: Any) -> Sample:
    saved = json.loads(group.attrs["description"])
    if saved["format"] > FORMAT:
        raise DataError("This posterior was saved by a later version of movestate. Upgrade to open it.")
    options = saved["model"] | {"persistence_prior": tuple(saved["model"]["persistence_prior"])}
    model = SwitchingWalk(**options | {"avoid": avoid_from_json(options["avoid"])})
    fixes = pd.read_parquet(BytesIO(group["fixes"].to_numpy().tobytes()))
    setting = Setting.of(replace(model, interval=pd.Timedelta(saved["interval"])), fixes)
    arrays = {name: group[name].to_numpy() for name in (*Draws._fields, "with_paths", "guide")}
    guide = Guide.along(setting.guide.surface, arrays["guide"].view(complex)[:, 0], setting.grid.segment_of_node)
    draws = Draws(arrays["values"], arrays["paths"].view(np.complex64)[..., 0], arrays["states"], arrays["weight_sums"])
    verdict = Convergence(pd.DataFrame(saved["convergence"]), saved["sweeps"])
    drawn = setting.variables(draws.values), draws, arrays["with_paths"]
    return Sample(model, saved["seed"], verdict, saved["notes"], setting.grid, guide, *drawn, setting)


def _without_fixes(posterior: Any, paths: Any) -> Sample:
    """From the two groups that ArviZ reads."""
    variables = {
        name: Variable(
            _COMPONENTS.get(name, "error"), {axis: array[axis].values.tolist() for axis in array.dims[2:]}, array.values
        )
        for name, array in posterior.data_vars.items()
    }
    interval = pd.Timedelta(seconds=posterior.attrs["interval_seconds"])
    nodes = pd.DataFrame({name: paths[name].values for name in ("id", "segment", "time")})
    first = np.flatnonzero(~nodes.duplicated(["id", "segment"]))
    segments = nodes.iloc[first].reset_index(drop=True).rename(columns={"time": "start"})
    segments["start"] = segments["start"].dt.tz_localize("UTC")
    grid = Grid(interval, segments, np.append(first, len(nodes)), np.zeros(0, int), np.zeros(0, int), np.zeros(0), [])

    surface, (x, y) = (Globe(), ("lon", "lat")) if "lon" in paths else (Plane(), ("x", "y"))
    points = paths[x].values + 1j * paths[y].values
    guide = Guide.along(surface, points[0, 0], grid.segment_of_node)
    origins = np.broadcast_to(guide.points, points.shape).ravel()
    offsets = surface.offset(origins, points.ravel()).reshape(points.shape).astype(np.complex64)
    states = np.maximum(paths["state"].values - 1, 0).astype(np.int8)
    draws = Draws(np.zeros((len(points), posterior.sizes["draw"], 0)), offsets, states, np.ones((1, 1)))
    shared = "id" not in variables["persistence"].labels
    model = SwitchingWalk(posterior.sizes["state"], interval, shared_persistence=shared, starts_moving=False)
    # Thinned paths are too few to judge, but the slowest positions wait for the parameters.
    verdict = assess(variables, grid, None, posterior.sizes["draw"], False)
    return Sample(model, None, verdict, [_NO_FIXES], grid, guide, variables, draws, paths["draw"].values, None)
