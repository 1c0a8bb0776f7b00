"""Time budgets and bouts of a walk. The state of each spell between nodes is the one at its middle."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.results.bouts import Bouts
from movestate.results.budgets import Budget
from movestate.walk.paths.ground import Plane
from movestate.walk.paths.grouping import Grouping
from movestate.walk.paths.intervals import Intervals
from movestate.walk.paths.positions import place_columns
from movestate.walk.paths.sampler import Sampler

_DRAWS = 400
_PLACE_DRAWS = 32, 64


def budget_table(
    sampler: Sampler, grouping: Grouping, level: float, draws: int | None, rng: np.random.Generator
) -> pd.DataFrame:
    middles, timeline, keys = grouping.spells(sampler.segments.nodes)
    budget = Budget(timeline, keys, sampler.source.n_states)
    batches = sampler.state_batches(middles, draws or sampler.usual_draws(_DRAWS, middles, free=True), rng)
    return budget.table((budget.tally(states) for batch in batches for states in filled(batch)), level)


def bout_table(
    sampler: Sampler,
    rivals: Sequence[Sampler],
    radius: float | None,
    level: float,
    draws: int | None,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The limits hold under each of the `rivals` too. A wrong choice among them would move every bout the same way."""
    middles, timeline, _ = Grouping(sampler, (), None).spells(sampler.segments.nodes)
    n = draws or sampler.usual_draws(_DRAWS, middles, free=True)
    drawn = [filled(batch) for batch in sampler.state_batches(middles, n, rng)]
    best, n_places = likeliest(drawn, sampler.source.n_states), min(n, max(n // 3, _PLACE_DRAWS[0]), _PLACE_DRAWS[1])
    if radius is not None:
        batches = sampler.batches(middles, n_places, rng, free=True)
        path = np.sum([sampler.ground.in_space(paths.points).sum(axis=1) for paths in batches], axis=0)
        best = _without_outings(sampler.ground, path / n_places, best, timeline.opens, radius)
    bouts = Bouts(timeline, best)
    matches = [bouts.match(states, rng) for batch in drawn for states in batch]
    geographic = "lon" in sampler.ground.axes
    x, y = np.transpose(
        [
            bouts.places(points.real, points.imag, geographic)
            for paths in sampler.batches(middles, n_places, rng)
            for points in paths.points
        ],
        (1, 2, 0),
    )
    place = place_columns(sampler.ground, x + 1j * y, Intervals(level, "eti"))
    if sampler.route is not None:
        place |= sampler.ground.columns(sampler.route.outside(sampler.ground.points(place)))
    table = bouts.table(matches, level, {name: place[name] for name in (*sampler.ground.axes, "x_sd", "y_sd")})
    for rival in rivals:
        sequences = (states for batch in rival.state_batches(middles, n // 2, rng) for states in filled(batch))
        other = bouts.table([bouts.match(states, rng) for states in sequences], level, {})
        for name in table.filter(regex="_(lower|upper)$"):
            table[name] = table[name].clip(**{"upper" if name.endswith("lower") else "lower": other[name]})
    return table


def _without_outings(ground: Plane, path: Floats, best: Integers, opens: Booleans, radius: float) -> Integers:
    """Time out of the first state counts as in it, if the path stays within `radius` of where it was before."""
    begins = opens | (np.diff(best > 0, prepend=False) != 0)
    first, run = np.flatnonzero(begins), np.cumsum(begins) - 1
    reach = np.maximum.reduceat(ground.lengths(path - path[:, (first - ~opens[first])[run]]), first)
    return np.where(reach[run] <= radius, 0, best)


def likeliest(batches: Iterable[Integers], n_states: int) -> Integers:
    """The commonest state at each moment, from batches that are [draws, moments]."""
    counts = sum(np.array([(batch == state).sum(axis=0) for state in range(n_states)]) for batch in batches)
    return np.asarray(np.argmax(counts, axis=0))


def filled(states: Integers) -> Integers:
    """A spell with no state, as the first step of a switching walk is, takes the next one's."""
    known = np.flatnonzero(states[0] >= 0)
    if len(known) == states.shape[1]:
        return states
    return states[:, known[np.minimum(np.searchsorted(known, np.arange(states.shape[1])), len(known) - 1)]]
