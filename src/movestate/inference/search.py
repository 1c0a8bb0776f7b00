"""The search for the best sound optimum, from many starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.jobs import run_jobs
from movestate.inference.climbing import Ends

SAME_OPTIMUM = 1e-3
"""Ends whose log-likelihoods differ by less than this are one optimum, whatever their labels."""
_SCREENING_ROWS = 8000
_SAMPLES = 3
_GROWTH = 12
_FINALISTS = 4
_CONFIRMATIONS = 3


class Fault(NamedTuple):
    """Why an optimum is rejected."""

    kind: str
    """A fixed key, such as "empty", "collapsed" or "impossible"."""
    reason: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.reason}"


OUTRUN = Fault("outrun", "others did better at an earlier stage of the search")


@dataclass
class Optimum:
    theta: Floats
    value: float
    starts: int
    converged: bool
    fault: Fault | None = None
    successor: "Optimum | None" = None
    """Where it went on to, if it was found on a sample of the rows."""


class Landscape(Protocol):
    """One model on some rows."""

    @property
    def n_rows(self) -> int: ...

    @property
    def description(self) -> str:
        """For a progress bar."""

    @property
    def batch_size(self) -> int:
        """How many starts are worth taking up together."""

    def sample(self, n_rows: int, rng: np.random.Generator) -> Self:
        """The same model on about so many of the rows."""

    def heights(self, theta: Floats) -> Floats:
        """The objective [B] at parameter vectors [B, P]."""

    def maximise(self, starts: Floats) -> Ends: ...

    def judge(self, optimum: Optimum) -> tuple[Floats, Fault | None]:
        """Its parameters with the states in order, and why it is rejected, if it is."""


def search(
    landscape: Landscape,
    draw_starts: Callable[[int], Floats],
    rng: np.random.Generator,
    count: int,
    rounds: int,
    same: float = SAME_OPTIMUM,
    floor_of: Callable[[Any], float] = lambda _: -np.inf,
) -> list[Optimum]:
    """The distinct ends, highest first, of rounds of `count` starts that go on until the best is confirmed.

    `floor_of` a landscape is a height below which it does not matter which end is best.
    """
    samples, widening = ([_Stage(landscape)], []) if count <= _FINALISTS else _stages(landscape, rng)
    for stage in samples + widening:
        stage.same, stage.floor = same, floor_of(stage.landscape)
    for _ in range(rounds):
        drawn = draw_starts(count)
        for k, sample in enumerate(samples):
            sample.run(drawn[k :: len(samples)])
        for stage in widening:
            stage.take_finalists()
        last = (widening or samples)[-1]
        optima = sorted(last.optima, key=lambda optimum: -optimum.value)
        best = best_sound(optima)
        if best and (best.value < last.floor or (best.converged and best.starts >= _CONFIRMATIONS)):
            break
    if outrun := [optimum for stage in widening for optimum in stage.candidates() if optimum.successor is None]:
        optima.append(Optimum(outrun[0].theta, np.nan, sum(optimum.starts for optimum in outrun), False, OUTRUN))
    return optima


def best_sound(optima: list[Optimum]) -> Optimum | None:
    """The highest sound end, of those that converged if any did."""
    sound = [optimum for optimum in optima if optimum.fault is None]
    return max(sound, key=lambda optimum: (optimum.converged, optimum.value), default=None)


def optima_table(optima: list[Optimum], best: Optimum, **columns: Floats) -> pd.DataFrame:
    """A row for each end. `kind` is a fixed key, and `status` says the same in words. Any further `columns` follow."""
    kinds = [
        "best" if each is best else each.fault.kind if each.fault else "sound" if each.converged else "did not converge"
        for each in optima
    ]
    return pd.DataFrame(
        {
            "log_likelihood": [each.value if np.isfinite(each.value) else np.nan for each in optima],
            "starts": [each.starts for each in optima],
            "converged": [each.converged for each in optima],
            "status": [str(each.fault or kind) for each, kind in zip(optima, kinds, strict=True)],
            "kind": kinds,
        }
        | columns
    )


def _stages(landscape: Landscape, rng: np.random.Generator) -> tuple[list["_Stage"], list["_Stage"]]:
    """The stages that take the starts, and the ever larger ones that follow them, the last of all the rows.

    The starts are shared among several samples, because one alone can lack an optimum that the whole has.
    """
    if landscape.n_rows < _SAMPLES * _SCREENING_ROWS:
        return [_Stage(landscape)], []
    samples = [_Stage(landscape.sample(_SCREENING_ROWS, rng)) for _ in range(_SAMPLES)]
    widening: list[_Stage] = []
    size = _GROWTH * _SCREENING_ROWS
    while 2 * size <= landscape.n_rows:
        widening.append(_Stage(landscape.sample(size, rng), widening[-1:] or samples))
        size *= _GROWTH
    return samples, [*widening, _Stage(landscape, widening[-1:] or samples)]


class _Stage:
    """The optima found on one set of rows. Those of earlier stages pass on their counts of starts."""

    def __init__(self, landscape: Landscape, earlier: Sequence["_Stage"] = ()) -> None:
        self.landscape, self.earlier = landscape, earlier
        self.optima: list[Optimum] = []
        self.same, self.floor = SAME_OPTIMUM, -np.inf

    def __len__(self) -> int:
        return self.landscape.n_rows

    @property
    def is_futile(self) -> bool:
        """Whether there is a sound end, and no end of any kind rises above the floor."""
        return best_sound(self.optima) is not None and all(each.value < self.floor for each in self.optima)

    def run(self, starts: Floats) -> list[Optimum]:
        """Climb from the starts, and return the optimum that each reached."""
        landscape = self.landscape
        # Equal starts climb once, and still count as many.
        places: dict[bytes, int] = {}
        copy_of = [places.setdefault(start.tobytes(), len(places)) for start in starts]
        starts = starts[np.unique(copy_of, return_index=True)[1]]
        # An even number of batches shares well among cores, unless all the starts are too little work to share.
        pairs = -(-len(starts) // (2 * landscape.batch_size))
        n_batches = min(len(starts), 2 * pairs) if 8 * len(starts) > landscape.batch_size else 1
        batches = run_jobs(
            type(landscape).maximise, landscape, np.array_split(starts, n_batches), landscape.description
        )
        known = len(self.optima)
        ends = [end for batch in batches for end in zip(*batch, strict=True)]
        reached = [self._record(*ends[k]) for k in copy_of]
        fresh = self.optima[known:]
        verdicts = run_jobs(type(landscape).judge, landscape, fresh, local=True, rows=len(self))
        for optimum, verdict in zip(fresh, verdicts, strict=True):
            optimum.theta, optimum.fault = verdict
        return reached

    def candidates(self) -> list[Optimum]:
        return [optimum for stage in self.earlier for optimum in stage.optima]

    def take_finalists(self) -> None:
        """Carry on from the optima of each earlier stage that do best on these rows.

        Sound ones come first, but a rejected one can also go on: with more rows its state may prove real.
        """
        finalists, places = list[tuple[float, Optimum]](), max(2, _FINALISTS // len(self.earlier))
        is_promising = not all(stage.is_futile for stage in self.earlier)
        for stage in self.earlier:
            values = np.nan_to_num(self.landscape.heights(np.array([each.theta for each in stage.optima])), nan=-np.inf)
            # More rows lift an optimum by about half this. One that trails by several times as much is out.
            lift = len(stage.optima[0].theta) * len(self) / len(stage)
            leader = max((v for v, each in zip(values, stage.optima, strict=True) if not each.fault), default=-np.inf)
            ranked = [stage.optima[k] for k in np.argsort(-values, kind="stable") if values[k] >= leader - 3 * lift]
            chosen = sorted(ranked, key=lambda each: each.fault is not None and each is not ranked[0])[:places]
            finalists += [(each.value - stage.floor, each) for each in chosen if each.successor is None]
            is_promising |= bool(values.max() > self.floor)
        if finalists and not is_promising:
            # The one that came nearest to its floor shows whether it is worth the others' while.
            scout = max(finalists, key=lambda pair: pair[0])[1]
            (scout.successor,) = self.run(scout.theta[None])
        if (rest := [each for _, each in finalists if each.successor is None]) and not self.is_futile:
            for finalist, end in zip(rest, self.run(np.array([each.theta for each in rest])), strict=True):
                finalist.successor = end
        for optimum in self.optima:
            optimum.starts = sum(each.starts for each in self.candidates() if each.successor is optimum)

    def _record(self, theta: Floats, value: float, converged: bool) -> Optimum:
        for optimum in self.optima:
            if optimum.converged == converged and (optimum.value == value or abs(optimum.value - value) < self.same):
                optimum.starts += 1
                return optimum
        self.optima.append(Optimum(theta, float(value), 1, bool(converged)))
        return self.optima[-1]
