"""Everything that follows from the fixes and the model before any sampling."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from movestate.common.arrays import Complexes, Floats
from movestate.common.durations import format_interval, parse_interval
from movestate.common.errors import DataError
from movestate.formula import Design, Formula
from movestate.geo.guide import Guide
from movestate.geo.surfaces import Globe
from movestate.walk.data.fix_errors import FixErrors
from movestate.walk.data.fixes import clean, complex_points, numbers, surface_of
from movestate.walk.switching.covariates import design_switching
from movestate.walk.switching.grid import Grid, suggest_interval
from movestate.walk.switching.problem import Nodes, Observations, Switching

if TYPE_CHECKING:
    from movestate.walk.switching.model import SwitchingWalk


@dataclass(frozen=True)
class Setting:
    table: pd.DataFrame  # every row that was given, by animal and time
    grid: Grid
    guide: Guide
    errors: FixErrors
    design: Design
    nodes: Nodes
    observations: Observations
    switching: Switching
    typical_steps: Floats  # [tracks]
    noise_scales: Floats  # [tracks] of the half-normal prior
    notes: list[str]

    @classmethod
    def of(cls, model: "SwitchingWalk", fixes: pd.DataFrame) -> "Setting":
        table, usable, notes = clean(fixes)
        interval = suggest_interval(table) if model.interval is None else parse_interval(model.interval)
        if model.interval is None:
            notes.append(f"The interval of {format_interval(interval)} was chosen from the times of the fixes.")
        grid = Grid.over(
            table[usable], interval, None if model.max_gap is None else parse_interval(model.max_gap, "max_gap")
        )
        used = table.loc[grid.rows]
        points = complex_points(used)
        guide = Guide.through(surface_of(used), points, *grid.moments)
        typical_steps, noise_scales = _step_sizes(used, grid, guide)
        if model.noise_prior is not None:
            noise_scales = np.full(len(noise_scales), float(model.noise_prior))
        errors = FixErrors.of(used, grid.segment_of_fix, float(np.median(typical_steps)))
        concentration = 1 + (model.stay_prior - 1.0) * np.eye(model.n_states)
        design, switching = design_switching(Formula(model.transitions), used, grid, guide, concentration)
        return cls(
            table,
            grid,
            guide,
            errors,
            design,
            Nodes(grid.bounds, guide.step, guide.east),
            _observations(errors, grid, guide, points, float(model.df)),
            switching,
            typical_steps,
            noise_scales,
            notes + grid.notes + errors.notes,
        )

    @property
    def geographic(self) -> bool:
        return isinstance(self.guide.surface, Globe)


def _observations(errors: FixErrors, grid: Grid, guide: Guide, points: Complexes, df: float) -> Observations:
    offset, east = guide.locate(points, grid.node, grid.share)
    placed = (grid.node, np.searchsorted(grid.node, np.arange(grid.n_nodes + 1)), grid.share, offset)
    carried = (errors.jumps(guide.surface, points), errors.roundness)
    return Observations(*placed, errors.major_axis * east, errors.lengths, *carried, errors.size_of, df)


def _step_sizes(fixes: pd.DataFrame, grid: Grid, guide: Guide) -> tuple[Floats, Floats]:
    """For each track, a typical step, and a generous bound on the noise.

    Distances between fixes are scaled to one interval as a walk without persistence would scale them. That walk
    needs the most noise to cover a distance, and the errors of the fixes only add to it.
    """
    points, follows = complex_points(fixes), np.diff(grid.segment_of_fix) == 0
    intervals = np.maximum(np.diff(grid.node + grid.share), 1)
    lengths = (np.abs(guide.surface.offset(points[:-1], points[1:])) / np.sqrt(intervals))[follows]
    track = grid.track_of_segment[grid.segment_of_fix]
    # An animal that never seems to move may still have moved by as much as its fixes are off.
    errors = np.nan_to_num(np.minimum(numbers(fixes, "x_scale"), numbers(fixes, "y_scale")))[1:][follows]
    squares = pd.Series(lengths**2 + errors**2).replace(0, np.nan).groupby(track[1:][follows])
    typical, mean = np.sqrt(squares.median().to_numpy()), np.sqrt(squares.mean().to_numpy())
    if not np.all(typical > 0):
        still = grid.tracks[np.argmin(typical > 0)]
        raise DataError(f"All fixes of animal {still} are at one place and state no error: there is no walk to fit.")
    return typical, 2 * np.maximum(mean, typical)
