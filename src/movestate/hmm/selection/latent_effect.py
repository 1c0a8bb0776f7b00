"""The rival to an extra state: the same states as before, each of which varies by degree.

One latent random effect, autocorrelated and cut into five levels, moves every state's parameters, each along its own
slope. An effect that never changes stands for differences between animals, a slow one for a drift, and a
fleeting one for heavy tails. The level may also follow a regular cycle, which no such wandering can foresee.
"""

from typing import NamedTuple, cast

import numpy as np
from scipy.special import expit

from movestate.common.arrays import Floats, Integers
from movestate.common.jobs import check_interrupt
from movestate.hmm.core.chain import ChainTerms
from movestate.hmm.data.series import Series
from movestate.hmm.fit import Fit
from movestate.hmm.selection.effect_levels import LEVELS, N_LEVELS, SHARES, Cycle, level_matrix, smooth_with_levels
from movestate.inference.objective import Evaluation
from movestate.kernels.ascent import Climbers, advance
from movestate.kernels.filtering import scale_densities

_MAX_ROUNDS = 80
# A climb ends once so many rounds gain less than this, or less than this share of the way to an earlier climb's end.
_PATIENCE, _LEAST_GAIN, _CATCHING_UP = 4, 0.2, 0.3
# The logits of persistence from which the climbs start. They seldom cross from one kind of effect to the other.
_LASTING, _FLEETING = 2.5, -1.0
_START_SLOPE = 0.5
# A probability that the plain fit put at 0 could not come back from further out.
_LARGEST_LOGIT = 6.0


class LatentEffectFit(NamedTuple):
    n_states: int
    log_likelihood: float
    n_parameters: float
    persistence: float
    """The level's autocorrelation from one row to the next."""
    period: float | None = None
    """In rows, if the level follows a cycle."""


def fit_latent_effect(fit: Fit, series: Series) -> LatentEffectFit:
    """The best of a lasting effect, a fleeting one and a cycle, on these rows."""
    objective = LatentEffectLikelihood(fit, series)
    start = objective.start()
    lasting, point = _climb(objective, start)
    fleeting, _ = _climb(objective, np.r_[start[:-1], _FLEETING], lasting.log_likelihood)
    best = max(lasting, fleeting, key=lambda each: each.log_likelihood)
    # Without persistence, each row's expected level rests on that row alone.
    objective(np.r_[point[:-1], -_LARGEST_LOGIT])
    objective.cycle = Cycle.strongest(LEVELS @ objective.smoothed.sum(axis=1), series.bounds)
    # Each phase gains by chance alone, and is charged as by AIC.
    phases = len(series.bounds) - 1
    cyclic, _ = _climb(objective, point, best.log_likelihood + phases)
    if (value := cyclic.log_likelihood - phases) > best.log_likelihood:
        return cyclic._replace(log_likelihood=value, persistence=1.0, period=objective.cycle.period)
    return best


def _climb(
    objective: "LatentEffectLikelihood", start: Floats, to_beat: float = -np.inf
) -> tuple[LatentEffectFit, Floats]:
    climbers, values = Climbers.at(start[None], 20, blocks=objective.arrow.blocks), list[float]()
    active: Integers = np.arange(1)
    while len(active) and len(values) < _MAX_ROUNDS:
        check_interrupt()
        value, gradient, information = objective(climbers.trial[0])
        active = advance(climbers, active, value, gradient, information)
        point = climbers.theta[0]
        values.append(float(climbers.value[0] + objective.precision @ point**2 / 2))
        least = max(_LEAST_GAIN, _CATCHING_UP * (to_beat - values[-1]))
        if len(values) > _PATIENCE and abs(values[-1] - values[-1 - _PATIENCE]) < least:
            break
    fit = objective.fit
    n_parameters = fit.n_parameters + len(point) - len(fit.solution.theta)
    return LatentEffectFit(fit.n_states, values[-1], n_parameters, float(expit(point[-1]))), point


class LatentEffectLikelihood:
    """A point holds theta, the slopes of the emissions' intercepts, and the logit of the level's persistence."""

    def __init__(self, fit: Fit, series: Series) -> None:
        self.fit, self.series, structure = fit, series, fit.solution.structure
        self.cycle: Cycle | None = None
        """If there is one, it gives each row's level, and the persistence plays no part."""
        self.emissions = [emission.on(series) for emission in structure.emissions]
        self.chain = cast(ChainTerms, structure.chain.on(series))
        intercepts = np.concatenate([emission.predictors.index[..., 0].ravel() for emission in structure.emissions])
        self.sloped = intercepts[intercepts >= 0]
        self.precision = np.r_[fit.solution.precision, np.zeros(len(self.sloped) + 1)]
        self.arrow = structure.arrow.extended(len(self.sloped) + 1)

    def start(self) -> Floats:
        """The first parameter of each state varies by a share of what one row tells of it."""
        structure = self.fit.solution.structure
        point = np.r_[self.fit.solution.theta, np.zeros(len(self.sloped)), _LASTING]
        for places in structure.odds:
            point[places] = np.clip(point[places], -_LARGEST_LOGIT, _LARGEST_LOGIT)
        information = self(point).information[0, self.sloped][:, self.arrow.column[self.sloped]]
        rows = np.maximum(self.smoothed.sum(axis=(0, 2)), 1)
        leading = max(structure.emissions, key=lambda emission: bool(emission.predictors.free.any()))
        for state, places in enumerate(leading.predictors.index[..., 0]):
            for k in np.flatnonzero(np.isin(self.sloped, places))[:1]:
                variance = np.linalg.pinv(information / rows[state], hermitian=True)[:, k]
                point[structure.size : -1] += _START_SLOPE * variance / np.sqrt(variance[k] + 1e-12)
        return np.asarray(point)

    @np.errstate(all="ignore")
    def __call__(self, point: Floats) -> Evaluation:
        arrow, chain = self.fit.solution.structure.arrow, self.chain
        persistence = 0.0 if self.cycle else expit(point[-1])
        thetas = point[: arrow.size] + np.outer(LEVELS, np.bincount(self.sloped, point[arrow.size : -1], arrow.size))
        density = np.zeros((N_LEVELS, self.fit.n_states, len(self.series)))
        parameters = [terms.emission.parameters(thetas, terms.basis) for terms in self.emissions]
        for terms, own in zip(self.emissions, parameters, strict=True):
            terms.add_log_density(own, density)
        if self.cycle:
            density += np.where(self.cycle.levels == LEVELS[:, None], -np.log(SHARES)[:, None], -np.inf)[:, None]
        log_factor = scale_densities(density.reshape(-1, len(self.series)))
        (matrices, initial), moves = chain.probabilities(thetas[:1]), level_matrix(persistence)
        by_segment = initial[0, chain.initial_of_segment]
        value, smoothed, slopes, segment_slopes, move_slopes = smooth_with_levels(
            density, matrices[0], chain.matrix_of_row, by_segment, self.series.bounds, moves
        )
        self.smoothed = smoothed

        gradients, informations = np.zeros(thetas.shape), np.zeros((*thetas.shape, arrow.width))
        start_slopes = np.zeros(initial.shape)
        np.add.at(start_slopes[0], chain.initial_of_segment, segment_slopes)
        chain.add_derivatives(
            (matrices, initial), (slopes[None], start_slopes), gradients[:1], informations[:1], thetas[:1]
        )
        for terms, own in zip(self.emissions, parameters, strict=True):
            terms.add_derivatives(thetas, own, smoothed, gradients, informations)
        gradient = np.r_[gradients.sum(axis=0), LEVELS @ gradients[:, self.sloped], 0] - self.precision * point
        information, of_slopes = np.zeros((len(point), self.arrow.width)), informations[..., arrow.column[self.sloped]]
        information[: arrow.size, :-1] = np.c_[informations.sum(axis=0), cross := np.tensordot(LEVELS, of_slopes, 1)]
        among_slopes = np.tensordot(LEVELS**2, of_slopes[:, self.sloped], 1)
        information[arrow.size : -1, arrow.depth : -1] = np.c_[cross[arrow.border].T, among_slopes]
        information = self.arrow.plus_diagonal(information, self.precision)
        if not self.cycle:
            change = (level_matrix(expit(point[-1] + 1e-6)) - moves) / 1e-6
            gradient[-1], information[-1, -1] = np.sum(move_slopes * change), np.sum(move_slopes * change**2 / moves)
        value += log_factor - self.precision @ point**2 / 2
        return Evaluation(np.array([value]), gradient[None], information[None])
