"""Everything that follows from the fixes and the model before any sampling."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Complexes, Floats
from movestate.common.durations import format_interval, parse_interval
from movestate.common.errors import DataError
from movestate.formula import Design, Formula
from movestate.geo.guide import Guide
from movestate.walk.data.covariates import covariates_at, switching_design
from movestate.walk.data.fix_errors import FixErrors
from movestate.walk.data.fixes import clean, complex_points, numbers, surface_of
from movestate.walk.switching.sampler.convergence import Convergence, examine
from movestate.walk.switching.sampler.problem import ChainState, Draws, Nodes, Observations, Problem, Switching
from movestate.walk.switching.sampler.tuning import untuned
from movestate.walk.switching.setup.grid import Grid, suggest_interval
from movestate.walk.switching.setup.parameters import Parameters, Variable, flatten
from movestate.walk.switching.setup.specification import Specification

MAX_COEFFICIENTS = 60


@dataclass(frozen=True)
class Setting:
    table: pd.DataFrame  # every row that was given, by animal and time
    grid: Grid
    guide: Guide
    errors: FixErrors
    design: Design
    covariates: pd.DataFrame  # at the nodes whose state follows another
    parameters: Parameters
    problem: Problem
    typical_steps: Floats  # [tracks]
    notes: list[str]

    @classmethod
    def of(cls, model: Specification, fixes: pd.DataFrame) -> "Setting":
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
        design, switching, covariates = _switching(model, used, grid, guide)
        parameters = Parameters.arrange(model, grid, errors, len(design.names), noise_scales)
        starts_moving = model.noise_prior is None if model.starts_moving is None else bool(model.starts_moving)
        arrays = (
            Nodes(grid.bounds, guide.step, guide.east, starts_moving),
            _observations(errors, grid, guide, points, float(model.df)),
        )
        problem = Problem(*arrays, parameters.layout, switching, untuned(len(parameters.layout.prior_kind)))
        notes += grid.notes + errors.notes
        return cls(table, grid, guide, errors, design, covariates, parameters, problem, typical_steps, notes)

    @property
    def typical(self) -> dict[str, Any]:
        """A value of each covariate that occurs, since numbers may stand for categories."""
        return {
            name: values.quantile(0.5, "lower") if values.dtype.kind in "fiu" else values.mode().iloc[0]
            for name, values in self.covariates.items()
        }

    def start(self, rng: np.random.Generator) -> ChainState:
        return self.parameters.start(self.problem, self.typical_steps, rng)

    def variables(self, values: Floats) -> dict[str, Variable]:
        return self.parameters.variables(values, self.grid, self.errors, self.design)

    def assess(self, draws: Draws, sweeps: int, scarce: bool) -> Convergence:
        return assess(self.variables(draws.values), self.grid, draws.paths, sweeps, scarce)


def assess(
    variables: dict[str, Variable], grid: Grid, paths: Complexes | None, sweeps: int, scarce: bool
) -> Convergence:
    """The verdict on every parameter and on both coordinates of every position."""
    (labels, values), keys = flatten(variables), grid.keys()

    def name_parameter(row: int) -> str:
        name, animal, state = labels.loc[row, ["parameter", "id", "state"]]
        return str(name + f" in state {state}" * pd.notna(state) + f" of animal {animal}" * pd.notna(animal))

    def name_position(column: int) -> str:
        animal, _, time = keys.iloc[column // 2]
        return f"the {('east', 'north')[column % 2]} position of animal {animal} at {time:%Y-%m-%d %H:%M:%S}"

    tables = [examine(values, name_parameter, scarce)]
    tables += [] if paths is None else [examine(paths.view(np.float32), name_position, scarce)]
    return Convergence(pd.concat(tables).sort_values("r_hat", ascending=False, ignore_index=True), sweeps)


def _switching(
    model: Specification, fixes: pd.DataFrame, grid: Grid, guide: Guide
) -> tuple[Design, Switching, pd.DataFrame]:
    formula, n_states = Formula(model.transitions), model.n_states
    # A segment's first state, at its third node, follows no other.
    follows = grid.place_in_segment > 2
    covariates = covariates_at(grid.keys(), formula, fixes, guide, *grid.moments)[follows]
    design = switching_design(formula, covariates, n_states, MAX_COEFFICIENTS)
    rows, row_of_node = np.unique(design.matrix(covariates), axis=0, return_inverse=True)
    matrix_of_node = np.full(grid.n_nodes, len(rows), np.int32)
    matrix_of_node[follows] = row_of_node.ravel()
    concentration = 1 + (model.stay_prior - 1.0) * np.eye(n_states)
    return design, Switching(np.ascontiguousarray(rows.T), matrix_of_node, concentration), covariates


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
