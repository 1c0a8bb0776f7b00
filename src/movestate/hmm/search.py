"""The search for the best sound optimum, from many starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from movestate.arrays import Floats
from movestate.hmm.ascent import Penalised, maximise
from movestate.hmm.likelihood import Likelihood
from movestate.hmm.soundness import fault_in
from movestate.jobs import run_jobs

SAME_OPTIMUM = 1e-3
"""Ends whose log-likelihoods differ by less than this are one optimum, whatever their labels."""
_SCREENING_ROWS = 8000
_SAMPLES = 3
_GROWTH = 12
_FINALISTS = 4
_MAX_ROUNDS = 3
_CONFIRMATIONS = 3
OUTRUN = "outrun on a sample of the rows"


@dataclass
class Optimum:
    theta: Floats
    value: float
    starts: int
    converged: bool
    fault: str | None = None
    successor: "Optimum | None" = None
    """Where it went on to, if it was found on a sample of the rows."""


def search(
    objective: Penalised, draw_starts: Callable[[int], Floats], rng: np.random.Generator, starts: int | None
) -> list[Optimum]:
    """The distinct ends, highest first. Unless `starts` is given, it goes on until the best is confirmed."""
    n_states, n_rows = objective.likelihood.structure.n_states, len(objective.likelihood.series)
    count = starts or _round_size(n_states, n_rows)
    samples, heats = ([_Stage(objective)], []) if count <= _FINALISTS else _stages(objective, rng)
    rounds = _MAX_ROUNDS - bool(objective.likelihood.structure.learnt.designs)
    for _ in range(1 if starts or n_states == 1 else rounds):
        drawn = draw_starts(count)
        for k, sample in enumerate(samples):
            sample.run(drawn[k :: len(samples)])
        for heat in heats:
            heat.take_finalists()
        optima = sorted((heats or samples)[-1].optima, key=lambda optimum: -optimum.value)
        if (best := best_sound(optima)) and best.converged and best.starts >= _CONFIRMATIONS:
            break
    if outrun := [optimum for heat in heats for optimum in heat.candidates() if optimum.successor is None]:
        optima.append(Optimum(outrun[0].theta, np.nan, sum(optimum.starts for optimum in outrun), False, OUTRUN))
    return optima


def best_sound(optima: list[Optimum]) -> Optimum | None:
    """The highest sound end, of those that converged if any did."""
    sound = [optimum for optimum in optima if optimum.fault is None]
    return max(sound, key=lambda optimum: (optimum.converged, optimum.value), default=None)


def _round_size(n_states: int, n_rows: int) -> int:
    """Short series have the most local optima, and also the cheapest starts."""
    return 1 if n_states == 1 else min(n_states - 1, 4) * (24 if n_rows <= 2000 else 12)


def _stages(objective: Penalised, rng: np.random.Generator) -> tuple[list["_Stage"], list["_Stage"]]:
    """The stages that take the starts, and the ever larger ones that follow them, the last of all the rows.

    The starts are shared among several samples, because one alone can lack an optimum that the whole has.
    """
    structure, series = objective.likelihood.structure, objective.likelihood.series

    def on_sample(size: int) -> Penalised:
        return Penalised(Likelihood(structure, series.sample(size, rng)), objective.precision)

    if len(series) < _SAMPLES * _SCREENING_ROWS:
        return [_Stage(objective)], []
    samples = [_Stage(on_sample(_SCREENING_ROWS)) for _ in range(_SAMPLES)]
    heats: list[_Stage] = []
    size = _GROWTH * _SCREENING_ROWS
    while 2 * size <= len(series):
        heats.append(_Stage(on_sample(size), heats[-1:] or samples))
        size *= _GROWTH
    return samples, [*heats, _Stage(objective, heats[-1:] or samples)]


class _Stage:
    """The optima found on one set of rows. Those of earlier stages pass on their counts of starts."""

    def __init__(self, objective: Penalised, earlier: Sequence["_Stage"] = ()) -> None:
        self.objective, self.earlier = objective, earlier
        self.optima: list[Optimum] = []

    def __len__(self) -> int:
        return len(self.objective.likelihood.series)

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

    def candidates(self) -> list[Optimum]:
        return [optimum for stage in self.earlier for optimum in stage.optima]

    def take_finalists(self) -> None:
        """Carry on from the optima of each earlier stage that do best on these rows.

        Sound ones come first, but a rejected one can also go on: with more rows its state may prove real.
        """
        finalists, places = [], max(2, _FINALISTS // len(self.earlier))
        for stage in self.earlier:
            values = np.nan_to_num(self.objective(np.array([each.theta for each in stage.optima])).value, nan=-np.inf)
            # More rows lift an optimum by about half this. One that trails by several times as much is out.
            lift = self.objective.likelihood.structure.size * len(self) / len(stage)
            leader = max((v for v, each in zip(values, stage.optima, strict=True) if not each.fault), default=-np.inf)
            ranked = [stage.optima[k] for k in np.argsort(-values, kind="stable") if values[k] >= leader - 3 * lift]
            chosen = sorted(ranked, key=lambda each: each.fault is not None and each is not ranked[0])[:places]
            finalists += [each for each in chosen if each.successor is None]
        if finalists:
            for finalist, end in zip(finalists, self.run(np.array([each.theta for each in finalists])), strict=True):
                finalist.successor = end
        for optimum in self.optima:
            optimum.starts = sum(each.starts for each in self.candidates() if each.successor is optimum)

    def _record(self, theta: Floats, value: float, converged: bool) -> Optimum:
        for optimum in self.optima:
            if optimum.converged == converged and (optimum.value == value or abs(optimum.value - value) < SAME_OPTIMUM):
                optimum.starts += 1
                return optimum
        self.optima.append(Optimum(theta, float(value), 1, bool(converged)))
        return self.optima[-1]


def _judge(likelihood: Likelihood, optimum: Optimum) -> tuple[Floats, str | None]:
    if optimum.value == -np.inf:
        return optimum.theta, "impossible: fixed values, known states or forbidden moves rule the data out"
    with np.errstate(all="ignore"):
        theta = likelihood.structure.canonical(optimum.theta)
        return theta, fault_in(likelihood, theta)
