"""The vector of unbounded values that the sampler moves: its layout, its priors, its start and its meaning."""

from dataclasses import dataclass
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.formula import Design
from movestate.kernels.transitions import transition_matrices
from movestate.walk.data.fix_errors import FixErrors
from movestate.walk.switching.sampler.problem import (
    ARCSINE_BETA,
    FLAT,
    LOG_HALF_NORMAL,
    NORMAL,
    ChainState,
    Layout,
    Problem,
)
from movestate.walk.switching.setup.grid import Grid
from movestate.walk.switching.setup.specification import Specification

_EFFECT_SPREAD = 1.5  # prior sd of a change in log-odds for one sd of a covariate


class Variable(NamedTuple):
    """A parameter as users see it."""

    component: str
    labels: dict[str, list[object]]  # of each axis after chain and draw
    draws: Floats


@dataclass(frozen=True)
class Parameters:
    """Values come in this order: each track's persistences and noises; shared persistences; error factors;
    transition coefficients."""

    layout: Layout
    persistence: Integers  # [tracks, or 1 if shared; states] places in the vector
    noise: Integers  # [tracks, 2]

    @classmethod
    def arrange(
        cls, model: Specification, grid: Grid, errors: FixErrors, columns: int, noise_scales: Floats
    ) -> "Parameters":
        n, track = model.n_states, grid.track_of_segment
        n_tracks, shared = len(grid.tracks), model.shared_persistence
        # States must mean the same for all animals. With one state, or one animal, they do anyway.
        own = 0 if shared or (shared is None and min(n, n_tracks) > 1) else n
        of_tracks = np.arange(n_tracks * (own + 2)).reshape(n_tracks, -1)
        persistence = of_tracks[:, :own] if own else of_tracks.size + np.arange(n)[None]
        noise, sizes_at = of_tracks[:, own:], of_tracks.size + n - own
        coefficients_at = sizes_at + len(errors.names)

        kind = np.full(coefficients_at + n * (n - 1) * columns, NORMAL)
        shape = np.tile([0, _EFFECT_SPREAD], (len(kind), 1))
        kind[persistence], shape[persistence] = ARCSINE_BETA, model.persistence_prior
        kind[noise], shape[noise] = LOG_HALF_NORMAL, noise_scales[:, None, None]
        for place, name in enumerate(errors.names, start=sizes_at):
            kind[place], shape[place] = (ARCSINE_BETA, (1, 1)) if name == "carry_over" else (NORMAL, errors.prior(name))
        kind[coefficients_at::columns] = FLAT  # intercepts have the Dirichlet prior instead

        segments = np.searchsorted(track, np.arange(n_tracks + 1))
        edges = np.append(np.unique([*of_tracks[:, 0], of_tracks.size, coefficients_at]), len(kind))
        governed = np.column_stack([np.append(segments[:-1], 0), np.append(segments[1:], len(track))])
        places = (persistence[track % len(persistence), 0], noise[track, 0], sizes_at, coefficients_at)
        layout = Layout(n, *places, edges, governed[: len(edges) - 2], kind, shape)
        return cls(layout, persistence, noise)

    def start(self, problem: Problem, typical_steps: Floats, rng: np.random.Generator) -> ChainState:
        """Scattered, so that chains which agree in the end have shown something."""
        layout, n_nodes = self.layout, len(problem.nodes.east)
        values = rng.normal(0, 0.5, len(layout.prior_kind))
        shares = layout.prior_kind == ARCSINE_BETA
        values[shares] = rng.uniform(0.2, 1.4, shares.sum())
        values[self.persistence] = np.sort(values[self.persistence])
        values[self.noise] += np.log(typical_steps / 2)[:, None]
        values[layout.prior_kind == FLAT] -= 2
        centred = layout.prior_kind == NORMAL
        values[centred] += layout.prior_shape[centred, 0]
        edges = layout.block_edges
        proposals = np.zeros((len(values), max(np.diff(edges))))
        for first, size in zip(edges, np.diff(edges), strict=False):
            proposals[first : first + size, :size] = 0.1 * np.eye(size)
        # Distant fixes start as outliers: a path that began by chasing one could be slow to let go.
        variance = np.sum(problem.fixes.lengths**2, axis=1) + np.median(typical_steps) ** 2
        weights = 1 / (1 + np.abs(problem.fixes.offset) ** 2 / variance / problem.fixes.df)
        states = rng.integers(layout.n_states, size=n_nodes, dtype=np.int8)
        return ChainState(values, states, weights, np.zeros(n_nodes, complex), proposals)

    def variables(self, values: Floats, grid: Grid, errors: FixErrors, design: Design) -> dict[str, Variable]:
        """From values[chains, draws, values]."""
        layout = self.layout
        states: list[object] = list(range(1, layout.n_states + 1))
        ids = {"id": list(grid.tracks)}
        natural = natural_values(layout, values)
        persistence = natural[..., self.persistence]
        shared = self.persistence[0, 0] > 0
        found = {
            "persistence": Variable("movement", {"state": states}, persistence[:, :, 0])
            if shared
            else Variable("movement", {**ids, "state": states}, persistence),
            "noise_x": Variable("movement", ids, natural[..., self.noise[:, 0]]),
            "noise_y": Variable("movement", ids, natural[..., self.noise[:, 1]]),
        }
        for place, name in enumerate(errors.names, start=layout.sizes_at):
            found[name] = Variable("error", {}, natural[..., place])
        if layout.n_states > 1:
            coefficients = values[..., layout.coefficients_at :].reshape(*values.shape[:2], -1, len(design.names))
            logits = np.ascontiguousarray(coefficients[..., 0].reshape(-1, coefficients.shape[2]).T)
            matrices = transition_matrices(logits).reshape(*values.shape[:2], len(states), len(states))
            found["stay"] = Variable("transition", {"state": states}, np.einsum("...ii->...i", matrices))
            moves: list[object] = [f"{i}->{j}" for i, j in permutations(states, 2)]
            found["switch"] = Variable("transition", {"move": moves}, matrices[..., ~np.eye(len(states), dtype=bool)])
            if len(design.names) > 1:
                labels = {"move": moves, "term": list[object](design.names)}
                found["coefficient"] = Variable("transition", labels, coefficients @ design.to_user_units.T)
        return found


def natural_values(layout: Layout, values: Floats) -> Floats:
    """Persistences, noises and sizes of errors as users know them."""
    return np.where(layout.prior_kind == ARCSINE_BETA, np.sin(values) ** 2, np.exp(values))


def flatten(variables: dict[str, Variable]) -> tuple[pd.DataFrame, Floats]:
    """A row for each number (component, parameter, id, state, to_state, term), and draws[chains, draws, rows]."""
    rows, moves = [], list(permutations(variables["persistence"].labels["state"], 2))
    for name, variable in variables.items():
        for at in product(*(moves if axis == "move" else labels for axis, labels in variable.labels.items())):
            place: dict[str, Any] = dict(zip(variable.labels, at, strict=True))
            state, to_state = place.get("move", (place.get("state"), place.get("state") if name == "stay" else 0))
            term = place.get("term", "")
            shown = f"to_{to_state}" + f":{term}" * bool(term) if "move" in place else name
            rows.append((variable.component, shown, place.get("id"), state, to_state, term))
    kinds = {"component": str, "parameter": str, "id": object, "state": "Int64", "to_state": int, "term": str}
    draws = [variable.draws.reshape(*variable.draws.shape[:2], -1) for variable in variables.values()]
    return pd.DataFrame(rows, columns=list(kinds), dtype=object).astype(kinds), np.concatenate(draws, axis=2)
