"""The search for the best sound optimum, from many starts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from movestate.arrays import Floats
from movestate.hmm.ascent import Penalised, maximise
from movestate.hmm.likelihood import Likelihood
from movestate.hmm.soundness import fault_in
from movestate.jobs import run_jobs

SAME_OPTIMUM = 1e-3
"""Ends whose log-likelihoods differ by less than this are one optimum, whatever their labels."""
_SCREENING_ROWS = 8000
_GROWTH = 12
_FINALISTS = 4
_MAX_ROUNDS = 4
_CONFIRMATIONS = 3
OUTRUN = "outrun on a sample of the rows"


@dataclass
class Optimum:
    theta: Floats
    value: float
    starts: int
    converged: bool
    fault: str | None = None


def search(
    objective: Penalised, draw_starts: Callable[[int], Floats], rng: np.random.Generator, starts: int | None
) -> list[Optimum]:
    """The distinct ends, highest first. Unless `starts` is given, it goes on until the best is confirmed."""
    n_states, n_rows = objective.likelihood.structure.n_states, len(objective.likelihood.series)
    count = starts or _round_size(n_states, n_rows)
    stages = [_Stage(objective)] if count <= _FINALISTS else _stages(objective, rng)
    for _ in range(1 if starts or n_states == 1 else _MAX_ROUNDS):
        stages[0].run(draw_starts(count))
        for earlier, later in pairwise(stages):
            later.take_finalists(earlier)
        optima = stages[-1].tally()
        if (best := best_sound(optima)) and best.converged and best.starts >= _CONFIRMATIONS:
            break
    return optima + [optimum for stage in stages[:-1] for optimum in stage.left_behind()]


def best_sound(optima: list[Optimum]) -> Optimum | None:
    """The highest sound end; one that converged wins over an equal one that did not."""
    sound = [optimum for optimum in optima if optimum.fault is None]
    return max(sound, key=lambda optimum: optimum.value + optimum.converged * SAME_OPTIMUM, default=None)


def _round_size(n_states: int, n_rows: int) -> int:
    """Short series have the most local optima, and also the cheapest starts."""
    return 1 if n_states == 1 else min(n_states - 1, 4) * (24 if n_rows <= 2000 else 12)


def _stages(objective: Penalised, rng: np.random.Generator) -> list["_Stage"]:
    """Samples of growing size, and then all the rows."""
    likelihood, stages, size = objective.likelihood, [], _SCREENING_ROWS
    while 2 * size <= len(likelihood.series):
        sample = Likelihood(likelihood.structure, likelihood.series.sample(size, rng))
        stages.append(_Stage(Penalised(sample, objective.precision)))
        size *= _GROWTH
    return [*stages, _Stage(objective)]


class _Stage:
    """The optima found on one sample of the rows. Those of an earlier stage pass on their counts of starts."""

    def __init__(self, objective: Penalised) -> None:
        self.objective = objective
        self.optima: list[Optimum] = []
        self.successors: dict[int, Optimum] = {}
        self.earlier: _Stage | None = None

    def run(self, starts: Floats) -> list[Optimum]:
        """Climb from the starts, and return the optimum that each reached."""
        likelihood = self.objective.likelihood
        n_batches = min(len(starts), 2 * -(-len(starts) // (2 * likelihood.batch_size)))
        description = f"Fitting {likelihood.structure.n_states} states to {len(likelihood.series):,} rows"
        batches = run_jobs(maximise, self.objective, np.array_split(starts, n_batches), description)
        known = len(self.optima)
        reached = [self._record(*end) for batch in batches for end in zip(*batch, strict=True)]
        fresh = self.optima[known:]
        for optimum, verdict in zip(fresh, run_jobs(_judge, likelihood, fresh, local=True), strict=True):
            optimum.theta, optimum.fault = verdict
        return reached

    def take_finalists(self, earlier: "_Stage") -> None:
        """Carry on from the earlier stage's optima that do best on these rows.

        Sound ones come first, but a rejected one also goes on: with more rows its state may prove real.
        """
        self.earlier, candidates = earlier, earlier.optima
        values = np.nan_to_num(self.objective(np.array([c.theta for c in candidates])).value, nan=-np.inf)
        ranked = np.argsort(-values, kind="stable").tolist()
        sound = [k for k in ranked if candidates[k].fault is None][:_FINALISTS]
        wanted = sound + [k for k in ranked if candidates[k].fault is not None][: max(1, _FINALISTS - len(sound))]
        if new := [k for k in wanted if k not in earlier.successors]:
            earlier.successors |= zip(new, self.run(np.array([candidates[k].theta for k in new])), strict=True)

    def tally(self) -> list[Optimum]:
        if self.earlier is not None:
            self.earlier.tally()
            for optimum in self.optima:
                optimum.starts = 0
            for k, successor in self.earlier.successors.items():
                successor.starts += self.earlier.optima[k].starts
        return sorted(self.optima, key=lambda optimum: -optimum.value)

    def left_behind(self) -> list[Optimum]:
        dropped = [optimum for k, optimum in enumerate(self.optima) if k not in self.successors]
        starts = sum(optimum.starts for optimum in dropped)
        return [replace(first, value=np.nan, starts=starts, converged=False, fault=OUTRUN) for first in dropped[:1]]

    def _record(self, theta: Floats, value: float, converged: bool) -> Optimum:
        for optimum in self.optima:
            if optimum.converged == converged and (optimum.value == value or abs(optimum.value - value) < SAME_OPTIMUM):
                optimum.starts += 1
                return optimum
        self.optima.append(Optimum(theta, float(value), 1, bool(converged)))
        return self.optima[-1]


def _judge(likelihood: Likelihood, optimum: Optimum) -> tuple[Floats, str | None]:
    if optimum.value == -np.inf:
        return optimum.theta, "impossible: the data have no probability at this start"
    with np.errstate(all="ignore"):
        theta = likelihood.structure.canonical(optimum.theta)
        return theta, fault_in(likelihood, theta)
