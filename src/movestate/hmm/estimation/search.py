"""The search for the best sound optimum of an HMM."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from movestate.common.arrays import Floats
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.estimation.ascent import Penalised, maximise
from movestate.hmm.estimation.penalties import first_precision
from movestate.hmm.estimation.settling import settled_starts
from movestate.hmm.estimation.soundness import fault_in
from movestate.inference.climbing import Ends
from movestate.inference.search import OUTRUN, Fault, Optimum, search

_MAX_ROUNDS = 3
_CARRIED = 4
_FAR_LOGIT = 8.0
_LONG = 5000
_ROUGH, _ROUGH_BY_ROW = 0.01, 2e-7


def rough_gain(n_rows: int) -> float:
    """On a long series, it is slow to follow a needless state along its flat ridges any closer than this gain."""
    return max(_ROUGH, _ROUGH_BY_ROW * n_rows) if n_rows > _LONG else 0.0


def find_optima(
    objective: Penalised,
    draw_starts: Callable[[int], Floats],
    rng: np.random.Generator,
    starts: int | None,
    smaller: tuple[Structure, Floats] | None = None,
) -> list[Optimum]:
    """The distinct ends, highest first. Unless `starts` is given, it goes on until the best is confirmed.

    On a long series, less is spent on ends that do not beat the `smaller` fit by BIC.
    """
    structure = objective.likelihood.structure
    landscape = _Landscape(objective, smaller if len(objective.likelihood.series) > _LONG else None)
    if starts or structure.n_states == 1:
        return search(landscape, draw_starts, rng, starts or 1, 1)
    if structure.chain.transitions.penalties():
        return _through_plain_chain(landscape, draw_starts, rng)
    # Short series have the most local optima, and also the cheapest starts.
    count = min(structure.n_states - 1, 4) * (24 if landscape.n_rows <= 2000 else 12)

    def settled(count: int) -> Floats:
        return settled_starts(objective.likelihood, draw_starts(count), rng)

    return search(
        landscape, settled, rng, count, _MAX_ROUNDS - bool(structure.learnt.designs), floor_of=attrgetter("floor")
    )


def _through_plain_chain(
    landscape: "_Landscape", draw_starts: Callable[[int], Floats], rng: np.random.Generator
) -> list[Optimum]:
    """Smooths and random effects on the moves are costly and start at 0, so the starts first climb without them."""
    full, series = landscape.objective.likelihood.structure, landscape.objective.likelihood.series
    plain = Structure(replace(full.model, transitions="~ 1"), full.learnt)

    def carried(theta: Floats, origin: Structure, target: Structure) -> Floats:
        moved = np.zeros((len(theta), target.size))
        moved[:, : origin.chain.transitions.span.start] = theta[:, : origin.chain.transitions.span.start]
        moved[:, target.chain.initial.span] = theta[:, origin.chain.initial.span]
        # A move that never happens without covariates must be able to come back with them.
        intercepts = origin.chain.transitions.coefficients(theta)[..., 0]
        target.chain.transitions.store_intercepts(intercepts.clip(-_FAR_LOGIT, _FAR_LOGIT), moved)
        return moved

    simpler = Penalised(Likelihood(plain, series), first_precision(plain))
    if below := landscape.smaller:
        fewer = plain.resized(below[0].n_states)
        below = fewer, carried(below[1][None], below[0], fewer)[0]
    found = find_optima(simpler, lambda count: carried(draw_starts(count), full, plain), rng, None, below)
    leading = sorted((each for each in found if each.fault is not OUTRUN), key=lambda each: bool(each.fault))[:_CARRIED]
    starts = np.repeat(
        carried(np.array([each.theta for each in leading]), plain, full), [each.starts for each in leading], 0
    )
    optima = search(landscape, lambda _: starts, rng, 1, 1)
    others = sum(each.starts for each in found) - len(starts)
    return optima + [Optimum(starts[0], np.nan, others, False, OUTRUN)] * bool(others)


@dataclass
class _Landscape:
    objective: Penalised
    smaller: tuple[Structure, Floats] | None = None

    @cached_property
    def floor(self) -> float:
        """The height at which the further state begins to pay for its parameters."""
        if self.smaller is None:
            return -np.inf
        (structure, theta), series = self.smaller, self.objective.likelihood.series
        smaller = Penalised(Likelihood(structure, series), first_precision(structure))
        # A penalised coefficient is charged as by AIC, and any other as by BIC.
        price = np.log(series.observed.sum()) / 2
        own, fewer = (np.where(each.precision > 0, 1, price).sum() for each in (self.objective, smaller))
        return float(maximise(smaller, theta[None], rough_gain(self.n_rows)).value[0] + own - fewer)

    @property
    def n_rows(self) -> int:
        return len(self.objective.likelihood.series)

    @property
    def description(self) -> str:
        return f"Fitting {self.objective.likelihood.structure.n_states} states to {self.n_rows:,} rows"

    @property
    def batch_size(self) -> int:
        return self.objective.likelihood.batch_size

    def sample(self, n_rows: int, rng: np.random.Generator) -> "_Landscape":
        whole, precision = self.objective
        return _Landscape(
            Penalised(Likelihood(whole.structure, whole.series.sample(n_rows, rng)), precision), self.smaller
        )

    def heights(self, theta: Floats) -> Floats:
        return self.objective(theta).value

    def maximise(self, starts: Floats) -> Ends:
        if self.smaller is None:
            return maximise(self.objective, starts)
        theta, value, converged = maximise(self.objective, starts, rough_gain(self.n_rows))
        if (pays := converged & (value > self.floor)).any():
            theta[pays], value[pays], converged[pays] = maximise(self.objective, theta[pays])
        return Ends(theta, value, converged)

    def judge(self, optimum: Optimum) -> tuple[Floats, Fault | None]:
        if optimum.value == -np.inf:
            return optimum.theta, Fault("impossible", "fixed values, known states or forbidden moves rule the data out")
        with np.errstate(all="ignore"):
            theta = self.objective.likelihood.structure.canonical(optimum.theta)
            return theta, fault_in(self.objective.likelihood, theta)
