"""Starting points. Each begins as a guess at every row's state, from which the families estimate parameters."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np

from movestate.common.arrays import Floats
from movestate.common.errors import ModelError
from movestate.common.ties import stays
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.series import Series, is_observed

_ROWS = 2000
_WINDOWS = (1, 1, 3, 9, 31)
_NEARLY_ALWAYS = 25.0


def diverse_starts(structure: Structure, series: Series, count: int, rng: np.random.Generator) -> Floats:
    """[count, P]. The first cuts the first stream at even quantiles, and the others vary at random."""
    sample, n_states = series.sample(_ROWS, rng), structure.n_states
    features = _features(structure, sample)
    smoothed = [np.array([_moving_mean(feature, window) for feature in features]) for window in _WINDOWS]
    guesses = np.empty((count, n_states, len(sample)))
    for start in range(count):
        seen = smoothed[rng.integers(len(_WINDOWS)) if start else 0]
        guess = _cut(seen[0], n_states, rng, even=start == 0) if start % 3 == 0 else _cluster(seen, n_states, rng)
        guesses[start] = guess[rng.permutation(n_states)] if start else guess
    if sample.known is not None:
        known = sample.known >= 0
        # The known rows, however few, must decide what their state looks like.
        guesses[:, structure.learnt.pinned] *= 10.0 ** -rng.integers(0, 4, (count, 1, 1))
        guesses[:, :, known] = sample.known[known] == np.arange(n_states)[:, None]
    theta = _estimate(structure, series, sample, guesses)
    structure.chain.store_matrices(_matrices(guesses, rng), theta)
    theta[1:2] = theta[0]
    _rest_on_points(structure, sample, theta[2::3][: max(3, count // 8)])
    _cross(structure, theta[1::3], rng)
    return theta


def guessed_start(structure: Structure, series: Series, probabilities: Floats) -> Floats:
    """[1, P] from the state probabilities [N, T] of every row."""
    theta = _estimate(structure, series, series, probabilities[None])
    structure.chain.store_matrices(_moves(probabilities[None]), theta)
    return theta


def split_starts(smaller: Structure, theta: Floats, larger: Structure, count: int, rng: np.random.Generator) -> Floats:
    """[count, P] for a model with one more state, made by dividing a state of the smaller fit in two.

    The two halves of the first start are the same, so its likelihood is exactly that of the smaller fit.
    """
    n, starts = smaller.n_states, np.zeros((count, larger.size))
    parents = np.arange(count) % n
    sources = np.c_[np.tile(np.arange(n), (count, 1)), parents]
    each, vary = np.arange(count), np.arange(count) > 0
    share = np.where(vary, rng.choice([0.5, 0.5, 0.2, 0.05], count), 0.5)
    for old, new in zip(smaller.emissions, larger.emissions, strict=True):
        coefficients = old.predictors.coefficients(theta[None])[0][sources]
        shape = (count, len(old.links))
        shift = rng.normal(size=shape) * rng.choice([0.1, 0.3, 0.8], shape) * old.predictors.units * vary[:, None]
        coefficients[each, n, :, 0] += shift * (1 - share[:, None])
        coefficients[each, parents, :, 0] -= shift * share[:, None]
        new.predictors.store(coefficients, starts)
    table = np.zeros((count, n + 1, n + 1, larger.chain.transitions.free.shape[-1]))
    if n > 1:
        table += smaller.chain.logit_table(theta[None])[0][sources[:, :, None], sources[:, None, :]]
    # Arrivals divide between the halves, and so do the moves that used to stay.
    mixing = rng.choice([0.01, 0.1, 0.5, 1.0], count)
    logits = table[..., 0]
    if n > 1:
        np.maximum(logits, np.where(vary, -6.0, -np.inf)[:, None, None], out=logits)
    logits[each, :, n] += np.log(share[:, None])
    logits[each, :, parents] += np.log1p(-share[:, None])
    for half, other, leaving in ((parents, n, mixing * share), (n, parents, mixing * (1 - share))):
        logits[each, half, other] = np.log(leaving)
        logits[each, half] -= np.log1p(-leaving)[:, None]
    larger.chain.store_logit_table(table, starts)
    if larger.chain.initial.free.size:
        initial = smaller.chain.shared_initial(theta[None])[0][sources] + 0.01 * vary[:, None]
        initial[each, n] *= share
        initial[each, parents] *= 1 - share
        larger.chain.store_initial(initial, starts)
    return starts


def given_start(structure: Structure, series: Series, init: Mapping[str, Any], rng: np.random.Generator) -> Floats:
    """[1, P] from the user's values. What they leave out comes from the rows that suit what they give."""
    n_states, first = structure.n_states, structure.emissions[0]
    if not isinstance(init, Mapping):
        raise ModelError('init must be a fit, or values such as {"step": {"mean": [0.1, 1]}}.')
    names = {stream: [*family.links, *family.learnt["masses"]] for stream, family in structure.learnt.families.items()}
    for key in init.keys() - {"transition_matrix", "initial"}:
        if key not in names or not isinstance(init[key], Mapping) or init[key].keys() - names[key]:
            raise ModelError(
                f"init cannot use what it has for {key!r}. It takes transition_matrix, initial and {names}."
            )
    complete = all(name in init.get(stream, ()) for stream in names for name in names[stream])
    theta = np.zeros((1, structure.size)) if complete else diverse_starts(structure, series, 1, rng)
    leading = init.get(first.stream, {}).get(first.names[0])
    if leading is not None and not complete:
        theta = structure.relabel(theta[0], np.argsort(np.argsort(_checked(leading, (n_states,)))))[None]
    for emission in structure.emissions:
        coefficients = emission.predictors.coefficients(theta)
        for k, (name, link) in enumerate(zip(emission.names, emission.links, strict=True)):
            if (values := init.get(emission.stream, {}).get(name)) is not None:
                with np.errstate(all="ignore"):
                    coefficients[0, :, k, 0] = link.forward(_checked(values, (n_states,)))
        emission.predictors.store(coefficients, theta)
    matrix = init.get("transition_matrix", 0.9 * np.eye(n_states) + 0.1 / n_states)
    structure.chain.store_matrices(_checked(matrix, (n_states, n_states))[None], theta)
    structure.chain.store_initial(_checked(init.get("initial", np.ones(n_states)), (n_states,))[None] + 1e-6, theta)
    if not np.isfinite(theta).all():
        raise ModelError("A value in init lies outside its parameter's range, or on the edge of it.")
    return theta


def _checked(values: Any, shape: tuple[int, ...]) -> Floats:
    if np.shape(values) != shape:
        raise ModelError(f"init needs values of shape {shape}, one for each state, not {values}.")
    return np.asarray(values, dtype=float)


def _features(structure: Structure, sample: Series) -> Floats:
    """[F, T]: each stream on a common scale, on which a missing value is average."""
    features = []
    for stream, family in structure.learnt.families.items():
        y = sample.values[stream]
        for values in (np.cos(y), np.sin(y)) if family.circular else np.atleast_2d(y):
            # Ranks tame outliers, but hide gaps and rare states, so both views are offered.
            ordered = np.sort(values[~np.isnan(values)])
            ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
            views = [np.where(np.isnan(values), np.nan, ranks)] + ([] if family.circular else [values])
            features += [np.nan_to_num(_standardised(view)) for view in views]
    return np.array(features)


def _standardised(values: Floats) -> Floats:
    seen = values[~np.isnan(values)]
    return np.asarray((values - seen.mean()) / (seen.std() or 1) if len(seen) else values)


def _moving_mean(values: Floats, window: int) -> Floats:
    window = min(window, len(values))
    return _standardised(np.convolve(values, np.ones(window), "same"))


def _cut(values: Floats, n_states: int, rng: np.random.Generator, *, even: bool) -> Floats:
    shares = np.full(n_states, 1 / n_states) if even else rng.dirichlet(np.full(n_states, 1.5))
    rank = np.argsort(np.argsort(values + 1e-6 * rng.random(len(values)))) / len(values)
    return np.asarray(np.searchsorted(np.cumsum(shares)[:-1], rank, "right") == np.arange(n_states)[:, None])


def _cluster(features: Floats, n_states: int, rng: np.random.Generator) -> Floats:
    """Soft groups around rows that are picked far apart, under a random weighting of the features."""
    importance = rng.dirichlet(np.full(len(features), 0.7))
    distances = np.empty((n_states, features.shape[1]))
    nearest = np.ones(features.shape[1])
    for state in range(n_states):
        centre = np.searchsorted(np.cumsum(nearest), rng.random() * nearest.sum())
        distances[state] = importance @ (features - features[:, min(centre, len(nearest) - 1), None]) ** 2
        nearest = distances[: state + 1].min(axis=0) + 1e-12
    closeness = np.exp((nearest - distances) * rng.choice([1, 4, 20]))
    return np.asarray(closeness / closeness.sum(axis=0))


def _estimate(structure: Structure, series: Series, sample: Series, guesses: Floats) -> Floats:
    theta = np.zeros((len(guesses), structure.size))
    for emission in structure.emissions:
        y = emission.observations(sample)
        weights = guesses[..., is_observed(y)]
        if weights.size == 0:
            y = emission.observations(series)
            y = y[..., is_observed(y)][..., :_ROWS]
            weights = np.ones((*guesses.shape[:2], y.shape[-1]))
        # Every state keeps a little of every row, so that none starts empty or collapsed.
        weights += (0.1 + 0.002 * weights.sum(axis=-1, keepdims=True)) / weights.shape[-1]
        parameters = emission.family.estimate(y[..., is_observed(y)], weights / weights.sum(axis=-1, keepdims=True))
        linked = [link.forward(value) for link, value in zip(emission.links, parameters, strict=True)]
        emission.predictors.store_intercepts(np.stack(linked, axis=-1), theta)
    return theta


def _cross(structure: Structure, theta: Floats, rng: np.random.Generator) -> None:
    """In each start, let two states exchange their values in one part of the model, taking the parts in turn.

    Guesses from the data always pair the parts in the obvious way, such as zeros with short steps, so they can all
    agree and yet miss a higher optimum.
    """
    parts = sorted(structure.emissions[1:], key=lambda emission: emission.mass is None)
    if not parts or structure.n_states == 1:
        return
    for start, emission in zip(theta[:, None], cycle(parts), strict=False):
        coefficients, pair = emission.predictors.coefficients(start), rng.choice(structure.n_states, 2, replace=False)
        free = emission.predictors.free[pair].all(axis=0)
        coefficients[:, pair] = np.where(free, coefficients[:, pair[::-1]], coefficients[:, pair])
        emission.predictors.store(coefficients, start)


def _rest_on_points(structure: Structure, sample: Series, theta: Floats) -> None:
    """Where the series stays on an exact value, give that value a state to itself in each start.

    From any other start, the unused width of such a state tends to collapse on a stray row.
    """
    resting = [(e, y) for e in structure.emissions if e.mass and stays(y := e.observations(sample) == 1)]
    n_states = structure.n_states
    for k, start in enumerate(theta[:, None] if resting and n_states > 1 and sample.known is None else ()):
        # With too few states for all such values, the starts take them in turn.
        chosen = (resting * 2)[k % len(resting) :][: min(len(resting), n_states - 1)]
        guess = np.zeros((n_states, len(sample)))
        feature = _moving_mean(_features(structure, sample)[0], _WINDOWS[k % len(_WINDOWS)])
        free = ~np.any([rows for _, rows in chosen], axis=0)
        guess[len(chosen) :, free] = _cut(feature[free], n_states - len(chosen), np.random.default_rng(k), even=k == 0)
        guess[: len(chosen)] = [rows for _, rows in chosen]
        # Values fixed state by state may call for the resting state under another number.
        start[:] = guessed_start(structure, sample, np.roll(guess, k, axis=0))
        for state, (emission, _) in enumerate(chosen):
            coefficients = emission.predictors.coefficients(start)
            coefficients[0, (state + k) % n_states, 0, 0] = _NEARLY_ALWAYS
            emission.predictors.store(coefficients, start)


def _moves(guesses: Floats) -> Floats:
    moves = guesses[:, :, :-1] @ guesses[:, :, 1:].transpose(0, 2, 1) + 1
    return np.asarray(moves / moves.sum(axis=-1, keepdims=True))


def _matrices(guesses: Floats, rng: np.random.Generator) -> Floats:
    """The guessed states' own moves, mixed with staying and with moves at random."""
    count, n_states, _ = guesses.shape
    random = rng.dirichlet(np.full(n_states, 0.5), (count, n_states))
    stay, stray = rng.choice([0, 0.5, 0.9], (count, 1, 1)), rng.choice([0, 0, 0.7], (count, 1, 1))
    stay[0], stray[0] = 0.5, 0
    return np.asarray(stay * np.eye(n_states) + (1 - stay) * (stray * random + (1 - stray) * _moves(guesses)))
